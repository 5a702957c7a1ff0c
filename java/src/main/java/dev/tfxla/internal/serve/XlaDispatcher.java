package dev.tfxla.internal.serve;

import dev.tfxla.XlaException;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Failure;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.rewrite.SignatureVariants;
import dev.tfxla.internal.runtime.Advice;
import dev.tfxla.internal.runtime.DiskCache;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorView;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.tensorflow.proto.SignatureDef;

/** Sends each run of one signature to XLA, or to one of its twins. */
final class XlaDispatcher {
  private enum State {
    COMPILING,
    CHECKING,
    COMPILED,
    FAILED
  }

  final String name;
  final SignatureDef loaded;
  private final SignatureVariants variants;
  private final AnswerCheck check;

  /** Whether a failed run can have changed nothing, so that it may be run again. */
  private final boolean canRepeat;

  private final Settings settings;
  private final StatsCounter counter;
  private final ShapeBudget budget;

  /** Null where callers compile. */
  private final BackgroundCompiler background;

  /** Callers compile these themselves, and so get the exception. */
  private final Set<InputShapes> failedInBackground = ConcurrentHashMap.newKeySet();

  private final Map<InputShapes, State> shapes = new ConcurrentHashMap<>();
  private final AtomicBoolean warnedOfBound = new AtomicBoolean();

  /** The variant for the runs that XLA failed on. */
  private volatile SignatureDef retreat;

  private volatile boolean gaveUp;

  XlaDispatcher(
      String name,
      SignatureVariants variants,
      AnswerCheck check,
      boolean canRepeat,
      Settings settings,
      StatsCounter counter,
      ShapeBudget budget,
      BackgroundCompiler background) {
    this.name = name;
    this.loaded = variants.loaded;
    this.variants = variants;
    this.check = check;
    this.canRepeat = canRepeat;
    this.settings = settings;
    this.counter = counter;
    this.budget = budget;
    this.background = background;
  }

  boolean compiles() {
    return variants.plain != loaded && !gaveUp;
  }

  /** Sends every later run to the uncompiled twin, if there is one. */
  void giveUpXla(String reason) {
    if (variants.plain != null) {
      fallBack(variants.plain, reason, true);
    }
  }

  /** Outside all accounts. It compiles only where there is no other way to run. */
  Outputs runUnrecorded(Map<String, TensorView> inputs, CallContext call) {
    return call.run(variants.plain == null ? loaded : variants.plain, inputs);
  }

  /** What TensorFlow throws at these inputs, if anything. It is unrecorded too. */
  Optional<RuntimeException> refusalOf(Map<String, TensorView> sample, ModelSession session) {
    try {
      runUnrecorded(sample, new CallContext(session)).close();
      return Optional.empty();
    } catch (RuntimeException e) {
      NativeErrors.messageOrRethrow(e);
      return Optional.of(e);
    }
  }

  /** As far as that keeps the answer. */
  Outputs runWithoutXla(Map<String, TensorView> inputs, CallContext call) {
    if (gaveUp) {
      call.fellBack = true;
      return call.run(retreat, inputs);
    }
    return variants.canAvoidXla() ? call.run(variants.plain, inputs) : run(inputs, call);
  }

  Outputs run(Map<String, TensorView> inputs, CallContext call) {
    if (!compiles()) {
      return runWithoutXla(inputs, call);
    }
    InputShapes key = new InputShapes(inputs);
    State state = shapes.get(key);
    if (state != State.COMPILED && state != State.FAILED && defers(key, call)) {
      return runBeforeCompiled(key, inputs, call);
    } else if (state == null) {
      state = shapes.computeIfAbsent(key, absent -> admit(absent, call));
    }
    if (state == State.COMPILED) {
      return call.run(loaded, inputs);
    } else if (state == null) {
      return call.run(variants.plain, inputs);
    } else if (state == State.FAILED) {
      call.fellBack = true;
      return call.run(retreat, inputs);
    }
    return call.isInBackground ? compileFully(key, inputs, call) : compile(key, inputs, call);
  }

  private boolean defers(InputShapes key, CallContext call) {
    return background != null && !call.isInBackground && !failedInBackground.contains(key);
  }

  /** The twin answers first, so inputs that it refuses cost no compilation. */
  private Outputs runBeforeCompiled(
      InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    Outputs result = call.run(variants.plain, inputs);
    if (background.takesShapes()) {
      shapes.computeIfAbsent(key, absent -> admitToBackground(key, inputs, call));
    }
    return result;
  }

  /** Null where the shape is past the bound, or must come again when fewer are waiting. */
  private State admitToBackground(
      InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    if (admit(key, call) == null) {
      return null;
    }
    Map<String, TensorView> copy = Maps.mapValues(inputs, (name, input) -> input.copyOnHeap());
    if (background.offer(() -> compileAside(key, copy, call.aside()))) {
      return State.COMPILING;
    }
    budget.release();
    return null;
  }

  private void compileAside(InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    call.isInBackground = true;
    try {
      if (compiles()) {
        compileFully(key, inputs, call).close();
      }
    } catch (RuntimeException e) {
      Log.warning("Compiling %s for %s failed: %s", this, key, Text.gist(e.getMessage()));
    }
  }

  /** Auto-clustering compiles only once a shape recurs. */
  private Outputs compileFully(InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    try {
      Outputs result = compile(key, inputs, call);
      while (shapes.get(key) == State.CHECKING && compiles()) {
        result.close();
        result = compile(key, inputs, call);
      }
      return result;
    } catch (RuntimeException e) {
      failedInBackground.add(key);
      throw e;
    }
  }

  /** Null where the shape is to run without XLA. */
  private State admit(InputShapes key, CallContext call) {
    boolean needsXla = !variants.canAvoidXla();
    if (budget.reserve(needsXla && !settings.strict)) {
      return State.COMPILING;
    }
    call.pastBound = true;
    String news = "The bound on compiled shapes is reached, and " + this + " got " + key + ". ";
    String remedy = " Add buckets, or raise maxCompiledShapes.";
    if (needsXla && settings.strict) {
      throw Failure.TOO_MANY_SHAPES.of("%sIt cannot run without XLA.%s", news, remedy);
    } else if (warnedOfBound.compareAndSet(false, true)) {
      String next = needsXla ? "It needs XLA, so it compiles on." : "New shapes run without XLA.";
      Log.warning("%s%s%s", news, next, remedy);
    }
    return needsXla ? State.COMPILING : null;
  }

  private Outputs compile(InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    long start = System.nanoTime();
    Outputs result;
    try {
      result = call.run(loaded, inputs);
    } catch (RuntimeException failure) {
      try {
        return recover(key, inputs, call, failure);
      } finally {
        if (shapes.remove(key, State.COMPILING)) {
          budget.release();
        }
      }
    }
    noteCompilation(key, System.nanoTime() - start, call);
    Optional<String> difference;
    try {
      difference = check.difference(inputs, result, call);
    } catch (RuntimeException | Error e) {
      result.close();
      throw e;
    }
    if (difference.isPresent()) {
      result.close();
      distrust("for " + key + ", XLA changes " + difference.get() + ".");
      return runWithoutXla(inputs, call);
    } else if (check.settles(key)) {
      shapes.put(key, State.COMPILED);
    }
    return result;
  }

  private void noteCompilation(InputShapes key, long nanos, CallContext call) {
    State before = shapes.put(key, State.CHECKING);
    if (before == null) { // another thread's bad input gave the place back
      budget.reserve(true);
    }
    // In AUTO, TensorFlow does not tell whether it compiled.
    if (!hasCompiled(before) && settings.mode != XlaMode.AUTO) {
      counter.addCompilation(nanos, call.isInBackground);
      Log.info(
          "Compiled %s for %s in %.2f s, %s", this, key, nanos / 1e9, key.causeAmong(compiled()));
      DiskCache.publishNewEntries();
    }
  }

  /** A wrong answer may depend on the values, so no other shape is trusted after it. */
  private void distrust(String difference) {
    String reason = difference + " To use XLA's answers anyway, call checkAnswers(false).";
    if (settings.strict) {
      throw Failure.ANSWERS_DIFFER.of("In %s, %s", this, reason);
    }
    fallBack(variants.source, reason, true);
  }

  /** A twin tells whose fault it was: if it fails too, the input's. */
  private Outputs recover(
      InputShapes key, Map<String, TensorView> inputs, CallContext call, RuntimeException failure) {
    String said = NativeErrors.messageOrRethrow(failure);
    if (!canRepeat || (variants.plain == null && variants.source == null)) {
      throw failure;
    }
    String reason =
        String.format(
            "XLA could not compile %s. %sTensorFlow said: %s",
            key, Advice.about(said), Text.gist(said));
    if (settings.strict) {
      throw isModelsOwnCheck(said)
          ? failure
          : Failure.XLA_FAILED.of("In %s, %s", this, reason, failure);
    }
    SignatureDef variant =
        variants.canAvoidXla() || variants.source == null ? variants.plain : variants.source;
    Outputs result;
    try {
      result = call.run(variant, inputs);
    } catch (RuntimeException again) {
      if (variant == variants.plain || variants.plain == null) {
        throw again;
      }
      variant = variants.plain; // the author's own marks fail too
      result = call.run(variant, inputs);
    }
    try {
      fallBack(variant, reason, compiled().isEmpty());
    } catch (XlaException e) {
      result.close();
      throw e;
    }
    call.fellBack = true;
    shapes.computeIfPresent(key, (same, state) -> State.FAILED);
    return result;
  }

  private static boolean isModelsOwnCheck(String said) {
    return said.contains("assertion failed") || said.contains("Tensor had ");
  }

  private List<InputShapes> compiled() {
    return Lists.filter(shapes.keySet(), key -> hasCompiled(shapes.get(key)));
  }

  private static boolean hasCompiled(State state) {
    return state == State.CHECKING || state == State.COMPILED;
  }

  private synchronized void fallBack(SignatureDef variant, String reason, boolean forGood) {
    boolean plain = variant == variants.plain;
    if (plain && !variants.canAvoidXla()) {
      String news = "the answers differ from XLA's, under which: " + variants.plainDiffersAt;
      if (!settings.acceptDifferences) {
        throw Failure.ANSWERS_DIFFER.of(
            "In %s, XLA failed, and without it %s. To go on all the same, call"
                + " XlaOptions.Builder.acceptDifferences(). The failure: %s",
            this, news, reason);
      }
      reason += " Without XLA " + news + ".";
    }
    retreat = gaveUp ? retreat : variant;
    gaveUp |= forGood;
    if (counter.addFallback(name, reason)) {
      String how = plain ? "without XLA" : "with only the author's XLA marks";
      Log.warning("Going on %s in %s: %s", how, this, reason);
    }
  }

  @Override
  public String toString() {
    return "the signature " + Text.harmless(name);
  }
}
