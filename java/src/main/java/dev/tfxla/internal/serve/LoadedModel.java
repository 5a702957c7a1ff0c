package dev.tfxla.internal.serve;

import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.runtime.Advice;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorScope;
import dev.tfxla.internal.tensor.TensorView;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Supplier;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.proto.RunMetadata;

/** A loaded model: its Session, its signatures and its totals. It is thread-safe. */
public final class LoadedModel implements AutoCloseable {
  public final StatsCounter counter;
  public final SortedMap<String, ServedSignature> signatures;
  private final SavedModelBundle bundle;
  private final ModelSession session;
  private final BackgroundCompiler background;
  private final ReadWriteLock lifecycle = new ReentrantReadWriteLock();
  private volatile Supplier<Runnable> stepAside = CallContext.STAYS;
  private boolean closed;

  LoadedModel(
      SavedModelBundle bundle,
      ModelSession session,
      SortedMap<String, ServedSignature> signatures,
      SharedByModel shared) {
    this.bundle = bundle;
    this.session = session;
    this.signatures = signatures;
    this.background = shared.background;
    this.counter = shared.counter;
  }

  public static IllegalStateException isClosed() {
    return new IllegalStateException("close() has been called on the XlaModel");
  }

  /** A call tells {@code listener} before it compiles, and runs what that gave afterwards. */
  public void beforeCompiling(Supplier<Runnable> listener) {
    stepAside = listener;
  }

  public String defaultSignature() {
    return Signatures.defaultName(signatures);
  }

  public ServedSignature signature(String name) {
    return Signatures.named(signatures, name);
  }

  public CompletableFuture<Void> warmedUp() {
    return background.warmedUp;
  }

  /**
   * {@code inputs} are those of so many {@code calls}, and {@code filled} of their elements are
   * padding already.
   */
  public Outputs call(
      ServedSignature signature, Map<String, TensorView> inputs, int calls, long filled) {
    CallContext call = new CallContext(session);
    call.stepAside = stepAside;
    call.filledElements = filled;
    Outputs result = whileOpen(() -> signature.call(inputs, call));
    counter.addCalls(call, calls);
    return result;
  }

  /** The trace of each run that the call took. */
  public List<RunMetadata> trace(String name, Map<String, ?> given) {
    CallContext call = new CallContext(session);
    call.traces = new ArrayList<>();
    try (TensorScope scope = new TensorScope()) {
      Map<String, TensorView> inputs = signature(name).viewsOf(given, false, scope);
      whileOpen(() -> signature(name).call(inputs, call)).close();
    }
    counter.addCalls(call, 1);
    return call.traces;
  }

  /** With no padding, and outside the statistics. */
  public Outputs runUnrecorded(ServedSignature signature, Map<String, TensorView> inputs) {
    return whileOpen(() -> session.run(signature.dispatcher.unrecorded(), inputs, null));
  }

  private Outputs whileOpen(Supplier<Outputs> run) {
    lifecycle.readLock().lock();
    try {
      if (closed) {
        throw isClosed();
      }
      return run.get();
    } catch (RuntimeException e) {
      throw Advice.addTo(e);
    } finally {
      lifecycle.readLock().unlock();
    }
  }

  @Override
  public void close() {
    background.close();
    lifecycle.writeLock().lock();
    try {
      if (!closed) {
        closed = true;
        bundle.close();
      }
    } finally {
      lifecycle.writeLock().unlock();
    }
  }
}
