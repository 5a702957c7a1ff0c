package dev.tfxla;

import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.SortedMap;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Supplier;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.Tensor;

/**
 * A loaded SavedModel that compiles for a bounded set of shapes. Calls are thread-safe.
 *
 * <p>Inputs stay the caller's, and are neither changed nor closed. Outputs belong to the {@link
 * XlaResult}. Padded copies belong to the call, which closes them even if it fails.
 *
 * @see XlaOptions#load
 */
public final class XlaModel implements AutoCloseable {
  private final SavedModelBundle bundle;
  private final SortedMap<String, ServedSignature> signatures;
  private final Ledger ledger;
  private final ReadWriteLock lifecycle = new ReentrantReadWriteLock();
  private boolean closed;

  XlaModel(SavedModelBundle bundle, SortedMap<String, ServedSignature> signatures, Ledger ledger) {
    this.bundle = bundle;
    this.signatures = signatures;
    this.ledger = ledger;
  }

  /**
   * Loads a model as its plan from {@code tfxla tune} says, or else as it was saved.
   *
   * @see XlaOptions#fromPlan
   */
  public static XlaModel load(Path folder) {
    return Plan.of(Objects.requireNonNull(folder, "folder"))
        .map(plan -> plan.load(folder))
        .orElseGet(() -> XlaOptions.builder().build().load(folder));
  }

  /** Calls {@code serving_default}, or the only signature. The caller closes the result. */
  public XlaResult call(Map<String, ? extends Tensor> inputs) {
    return call(Signatures.defaultName(signatures), inputs);
  }

  /** Calls a signature by name. The caller closes the result. */
  public XlaResult call(String signature, Map<String, ? extends Tensor> inputs) {
    return run(signature, inputs, new Call(bundle.session(), false));
  }

  /** Runs what {@link #call(Map)} runs, and tells what XLA did in it. */
  public XlaTrace trace(Map<String, ? extends Tensor> inputs) {
    return trace(Signatures.defaultName(signatures), inputs);
  }

  /** Runs a signature by name, and tells what XLA did in it. */
  public XlaTrace trace(String signature, Map<String, ? extends Tensor> inputs) {
    Call call = new Call(bundle.session(), true);
    run(signature, inputs, call).close();
    return call.trace();
  }

  /** The totals since loading began. They can still be read after {@link #close}. */
  public XlaStats stats() {
    return ledger.snapshot();
  }

  /** Waits for running calls, then frees the model. Results that are open stay usable. */
  @Override
  public void close() {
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

  ServedSignature served(String signature) {
    return Signatures.named(signatures, signature);
  }

  /** With no padding, and outside the statistics. */
  XlaResult runUnrecorded(String signature, Map<String, ? extends Tensor> inputs) {
    return whileOpen(
        () -> served(signature).route.runUnrecorded(inputs, new Call(bundle.session(), false)));
  }

  private XlaResult run(String signature, Map<String, ? extends Tensor> inputs, Call call) {
    XlaResult result = whileOpen(() -> served(signature).call(inputs, call));
    ledger.addCall(call);
    return result;
  }

  private XlaResult whileOpen(Supplier<XlaResult> run) {
    lifecycle.readLock().lock();
    try {
      if (closed) {
        throw new IllegalStateException("close() has been called on the XlaModel");
      }
      return run.get();
    } catch (RuntimeException e) {
      throw Advice.addTo(e);
    } finally {
      lifecycle.readLock().unlock();
    }
  }
}
