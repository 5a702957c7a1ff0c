package dev.tfxla;

import dev.tfxla.internal.Facade;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.batch.ScheduledModel;
import dev.tfxla.internal.load.Plan;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.serve.LoadedModel;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.SortedMap;
import java.util.concurrent.CompletableFuture;
import org.tensorflow.Tensor;

/**
 * A loaded SavedModel that compiles for a bounded set of shapes. Calls are thread-safe.
 *
 * <p>Inputs stay the caller's, and are neither changed nor closed. Outputs belong to the {@link
 * XlaResult}, which the caller closes. A method that takes no signature's name uses {@code
 * serving_default}, or the only one.
 *
 * @see XlaOptions#load
 */
public final class XlaModel extends Facade<ScheduledModel> implements AutoCloseable {
  private final LoadedModel model;

  XlaModel(Path folder, Settings settings) {
    super(new ScheduledModel(folder, settings));
    this.model = inner.loaded;
  }

  /**
   * Loads a model as its plan from {@code tfxla tune} says, or else as it was saved. To choose its
   * GPUs or their memory, use {@code XlaOptions.fromPlan(folder).config(config).build().load}.
   *
   * @see XlaOptions#fromPlan
   */
  public static XlaModel load(Path folder) {
    return Plan.follow(folder, settings -> new XlaModel(folder, settings));
  }

  /** The signatures that it serves, by name. */
  public SortedMap<String, XlaSignature> signatures() {
    return Collections.unmodifiableSortedMap(
        Maps.mapValues(model.signatures, (name, each) -> new XlaSignature(each.definition())));
  }

  /**
   * Completes once every bucket is compiled, or fails as the warm-up did. Without {@link
   * XlaOptions.Builder#compileInBackground}, it is complete from the start.
   */
  public CompletableFuture<Void> warmedUp() {
    return inner.warmedUp();
  }

  /**
   * Runs the model, and waits for its answer.
   *
   * @throws IllegalArgumentException if the inputs do not fit the signature
   * @throws XlaException of the kind {@code QUEUE_FULL} if too many calls wait to be merged
   * @throws java.util.concurrent.CancellationException if the thread is interrupted while the call
   *     waits to be merged. The thread stays interrupted.
   */
  public XlaResult call(XlaInputs inputs) {
    return call(model.defaultSignature(), inputs);
  }

  public XlaResult call(String signature, XlaInputs inputs) {
    return new XlaResult(inner.call(signature, inputs.values));
  }

  /** Like {@link #call(XlaInputs)}, with tensors. */
  public XlaResult call(Map<String, ? extends Tensor> inputs) {
    return call(model.defaultSignature(), inputs);
  }

  public XlaResult call(String signature, Map<String, ? extends Tensor> inputs) {
    return new XlaResult(inner.call(signature, inputs));
  }

  /**
   * Copies the inputs, queues the call and returns. Every refusal or failure comes through the
   * future. Ending it early, as {@code cancel} and {@code orTimeout} do, takes the call out of the
   * queue, or closes its result.
   */
  public CompletableFuture<XlaResult> callAsync(XlaInputs inputs) {
    return callAsync(model.defaultSignature(), inputs);
  }

  public CompletableFuture<XlaResult> callAsync(String signature, XlaInputs inputs) {
    return inner.callAsync(signature, inputs.values, XlaResult::new, XlaResult::close);
  }

  /** Like {@link #callAsync(XlaInputs)}, with tensors, which can be closed once it returns. */
  public CompletableFuture<XlaResult> callAsync(Map<String, ? extends Tensor> inputs) {
    return callAsync(model.defaultSignature(), inputs);
  }

  public CompletableFuture<XlaResult> callAsync(
      String signature, Map<String, ? extends Tensor> inputs) {
    return inner.callAsync(signature, inputs, XlaResult::new, XlaResult::close);
  }

  /** Runs what {@link #call(XlaInputs)} runs when it is alone, and tells what XLA did in it. */
  public XlaTrace trace(XlaInputs inputs) {
    return trace(model.defaultSignature(), inputs);
  }

  public XlaTrace trace(String signature, XlaInputs inputs) {
    return new XlaTrace(model.trace(signature, inputs.values));
  }

  /** Like {@link #trace(XlaInputs)}, with tensors. */
  public XlaTrace trace(Map<String, ? extends Tensor> inputs) {
    return trace(model.defaultSignature(), inputs);
  }

  public XlaTrace trace(String signature, Map<String, ? extends Tensor> inputs) {
    return new XlaTrace(model.trace(signature, inputs));
  }

  /** The totals since loading began. They can still be read after {@link #close}. */
  public XlaStats stats() {
    return new XlaStats(model.counter.snapshot());
  }

  /**
   * Finishes the calls that it has accepted, then frees the model. Results that are open stay
   * usable.
   */
  @Override
  public void close() {
    inner.close();
  }
}
