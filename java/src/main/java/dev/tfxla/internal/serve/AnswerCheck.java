package dev.tfxla.internal.serve;

import dev.tfxla.internal.Log;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.Tolerance;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.rewrite.SignatureVariants;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorView;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.tensorflow.proto.SignatureDef;

/** Compares compiled answers with those of the model as it was saved. */
final class AnswerCheck {
  /** Auto-clustering waits for a shape to recur. */
  static final int RUNS_TO_CLUSTER = 3;

  /** What one comparison showed. */
  static final class Verdict {
    static final Verdict PASSED = new Verdict(Optional.empty());

    /** The source could not run, or there was nothing but NaN to compare. */
    static final Verdict UNKNOWN = new Verdict(Optional.empty());

    /** What XLA does, such as "changes the output y". */
    final Optional<String> difference;

    private Verdict(Optional<String> difference) {
      this.difference = difference;
    }

    static Verdict differs(String how) {
      return new Verdict(Optional.of(how));
    }
  }

  /** Where this is false, everything passes. */
  final boolean compares;

  /** How many calls of a shape it takes until all of it is compiled. */
  final int runs;

  private final SignatureVariants variants;
  private final Tolerance tolerance;
  private final Map<InputShapes, Integer> passes = new ConcurrentHashMap<>();
  private final AtomicBoolean warned = new AtomicBoolean();

  AnswerCheck(SignatureVariants variants, Tolerance tolerance, int runs, boolean compares) {
    this.variants = variants;
    this.tolerance = tolerance;
    this.runs = runs;
    this.compares = compares && variants.source != null;
  }

  /** For a caller who still waits. Throws what the source throws, if it rejects these inputs. */
  Verdict judge(Map<String, TensorView> inputs, Outputs compiled, CallContext call) {
    // There are no values to compare, and oneDNN's convolutions get the shape wrong.
    boolean allEmpty =
        inputs.values().stream().anyMatch(TensorView::isEmpty) && compiled.haveNoValues();
    if (!compares || allEmpty) {
      return Verdict.PASSED;
    }
    Verdict byPlain = judgeByPlain(inputs, compiled, call);
    if (byPlain == Verdict.PASSED) {
      return byPlain;
    }
    try {
      return compare(variants.source, inputs, compiled, call);
    } catch (RuntimeException e) {
      String said = NativeErrors.messageOrRethrow(e);
      if (!NativeErrors.isNoFaultOfTheInput(e)) {
        throw e;
      } else if (warned.compareAndSet(false, true)) {
        Log.warning(
            "XLA's answer for %s could not be checked, since the model cannot run without it. Each"
                + " call tries again, unless you set checkAnswers(false). TensorFlow said: %s",
            new InputShapes(inputs), Text.gist(said));
      }
      return Verdict.UNKNOWN;
    }
  }

  /** For an answer that no caller waits for, so that a rejection is a difference like any other. */
  Verdict review(Map<String, TensorView> inputs, Outputs compiled, CallContext call) {
    try {
      return judge(inputs, compiled, call);
    } catch (RuntimeException e) {
      String said = Text.gist(NativeErrors.messageOrRethrow(e));
      return Verdict.differs("answers an input that the model rejects (" + said + ")");
    }
  }

  /** Runs both ways, and compares the answers or the errors. */
  Verdict probe(Map<String, TensorView> inputs, CallContext call) {
    try (Outputs compiled = call.aside().run(variants.loaded, inputs)) {
      return review(inputs, compiled, call);
    } catch (RuntimeException e) {
      String said = Text.gist(NativeErrors.messageOrRethrow(e));
      return NativeErrors.isNoFaultOfTheInput(e)
              || call.refusalOf(variants.source, inputs).isPresent()
          ? Verdict.UNKNOWN
          : Verdict.differs("fails on an input that the model answers (" + said + ")");
    }
  }

  /** Whether the source answers both of these, and otherwise. */
  boolean tellsApart(Map<String, TensorView> one, Map<String, TensorView> other, CallContext call) {
    try (Outputs answer = call.aside().run(variants.source, one)) {
      return compare(variants.source, other, answer, call).difference.isPresent();
    } catch (RuntimeException e) {
      NativeErrors.messageOrRethrow(e);
      return false;
    }
  }

  /** Counts a call that passed, and tells whether that settles its shape. */
  boolean settles(InputShapes key) {
    return passes.merge(key, 1, Integer::sum) >= runs;
  }

  /** Where this passes, the author's own marks need not compile again just for the check. */
  private Verdict judgeByPlain(Map<String, TensorView> inputs, Outputs compiled, CallContext call) {
    try {
      return variants.hasMarkedSource() && variants.canAvoidXla()
          ? compare(variants.plain, inputs, compiled, call)
          : Verdict.UNKNOWN;
    } catch (RuntimeException e) {
      NativeErrors.messageOrRethrow(e);
      return Verdict.UNKNOWN;
    }
  }

  private Verdict compare(
      SignatureDef variant, Map<String, TensorView> inputs, Outputs compiled, CallContext call) {
    try (Outputs expected = call.aside().run(variant, inputs)) {
      return tolerance
          .excess(expected, compiled)
          .map(excess -> Verdict.differs("changes " + excess))
          .orElseGet(() -> expected.haveOnlyNaN() ? Verdict.UNKNOWN : Verdict.PASSED);
    }
  }
}
