package dev.tfxla.internal.serve;

import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorView;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.tensorflow.proto.RunMetadata;
import org.tensorflow.proto.SignatureDef;

/** One call of a model, which may take several runs, and what became of it. */
final class CallContext {
  static final Supplier<Runnable> STAYS = () -> () -> {};

  /** Lets other calls pass while this one compiles, until the result is run. */
  Supplier<Runnable> stepAside = STAYS;

  long realElements;
  long paddingElements;
  boolean oversize;
  boolean pastBound;
  boolean fellBack;

  /** Whether the {@link BackgroundCompiler} makes it, so that no caller waits for it. */
  boolean isInBackground;

  /** The padding that its inputs have from merging calls, which were each fit to be padded. */
  long filledElements;

  /** Null unless the call is traced. */
  List<RunMetadata> traces;

  private final ModelSession session;

  CallContext(ModelSession session) {
    this.session = session;
  }

  Outputs run(SignatureDef signature, Map<String, TensorView> inputs) {
    return session.run(signature, inputs, traces);
  }

  /** What TensorFlow throws at these inputs, if anything. The run is no part of the trace. */
  Optional<RuntimeException> refusalOf(SignatureDef signature, Map<String, TensorView> inputs) {
    try {
      session.run(signature, inputs, null).close();
      return Optional.empty();
    } catch (RuntimeException e) {
      NativeErrors.messageOrRethrow(e);
      return Optional.of(e);
    }
  }

  /** One for runs that are no part of this call's trace or statistics. */
  CallContext aside() {
    return new CallContext(session);
  }
}
