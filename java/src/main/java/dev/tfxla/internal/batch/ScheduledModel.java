package dev.tfxla.internal.batch;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.batch.CallMerger.Call;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.natives.Machine;
import dev.tfxla.internal.serve.LoadedModel;
import dev.tfxla.internal.serve.ModelLoader;
import dev.tfxla.internal.serve.StatsCounter.Count;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorScope;
import dev.tfxla.internal.tensor.TensorView;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import java.util.function.Function;

/** A model with its queue. It decides whether a call runs on its caller's thread, or waits. */
public final class ScheduledModel implements AutoCloseable {
  private static final int MOST_YIELDS = 8;

  public final LoadedModel loaded;
  private final Map<String, CallMerger> mergers;
  private final Settings settings;
  private final CallQueue<Call> queue;
  private final Completions completions = new Completions();

  public ScheduledModel(Path folder, Settings settings) {
    loaded = ModelLoader.of(folder, settings).load();
    mergers =
        Maps.mapValues(
            loaded.signatures, (name, each) -> new CallMerger(loaded, each, settings.strict));
    this.settings = settings;
    queue =
        new CallQueue<>(
            mostRunning(), settings.maxQueuedCalls, settings.maxQueuedBytes, this::answer);
    loaded.beforeCompiling(queue::stepAside);
  }

  /** As many as keep the cores busy. A second is set up while the first computes. */
  private int mostRunning() {
    boolean merges = loaded.signatures.values().stream().anyMatch(s -> s.maxWait.isPresent());
    int threads = settings.toConfig().getIntraOpParallelismThreads();
    int coresForEach = threads > 0 ? threads : merges ? Machine.cores() : 1;
    return Math.max(Machine.cores() / coresForEach, 2);
  }

  /** Each value of {@code given} is a Tensor or JavaValues. */
  public Outputs call(String signature, Map<String, ?> given) {
    CallMerger merger = Signatures.named(mergers, signature);
    try (TensorScope scope = new TensorScope()) {
      Map<String, TensorView> inputs = merger.signature.viewsOf(given, false, scope);
      if (!merger.canMerge(inputs)) {
        return merger.runAlone(inputs, false);
      } else if (!queue.beginAlone()) {
        Call call = merger.toQueue(inputs, scope);
        return merger.isQuick() ? combine(call) : await(enqueue(call));
      }
      try {
        return merger.runAlone(inputs, true);
      } finally {
        queue.end();
      }
    }
  }

  /** A result that no one takes goes to {@code discard}. */
  public <T> CompletableFuture<T> callAsync(
      String signature, Map<String, ?> given, Function<Outputs, T> wrap, Consumer<T> discard) {
    TensorScope scope = new TensorScope();
    Call call;
    try {
      CallMerger merger = Signatures.named(mergers, signature);
      call = enqueue(merger.toQueue(merger.signature.viewsOf(given, true, scope), scope));
    } catch (RuntimeException e) {
      scope.close();
      CompletableFuture<T> refused = new CompletableFuture<>();
      refused.completeExceptionally(e);
      return refused;
    }
    CompletableFuture<T> future = completions.relay(call.answer.thenApply(wrap), discard);
    future.whenComplete((value, failure) -> withdraw(call));
    return future;
  }

  public CompletableFuture<Void> warmedUp() {
    return completions.relay(loaded.warmedUp(), nothing -> {});
  }

  private Call enqueue(Call call) {
    if (!queue.offer(call)) {
      loaded.counter.add(Count.REFUSED_CALLS, 1);
      throw Kind.QUEUE_FULL.exception(
          "The model's queue is at its bound of %d calls or %d bytes. Try again later, or raise"
              + " maxQueuedCalls or maxQueuedBytes.",
          settings.maxQueuedCalls, settings.maxQueuedBytes);
    }
    return call;
  }

  private void withdraw(Call call) {
    if (!call.answer.isDone() && queue.withdraw(call)) {
      call.fail(new CancellationException("The call was given up while it waited for the model"));
    }
  }

  /**
   * Flat combining: waking a worker costs several times what a small model's row does. So the
   * caller yields while other threads add their calls, and then runs the batch itself.
   */
  private Outputs combine(Call call) {
    call.state = CallQueue.State.COMBINING;
    enqueue(call);
    for (int i = 0; i < MOST_YIELDS && !call.answer.isDone(); i++) {
      Thread.yield();
      if (!call.answer.isDone()) {
        queue.tryCombine(call);
      }
    }
    if (!call.answer.isDone()) {
      queue.park(call);
    }
    return await(call);
  }

  /** A batch that has begun reads the caller's tensors, so an interrupt then waits for its end. */
  private Outputs await(Call call) {
    try {
      return call.answer.get();
    } catch (InterruptedException e) {
      withdraw(call);
      Thread.currentThread().interrupt();
    } catch (ExecutionException e) {
      // It is thrown below, as it would be without a queue.
    }
    Throwable failure = call.answer.handle((outputs, e) -> e).join();
    if (failure instanceof Error) {
      throw (Error) failure;
    } else if (failure != null) {
      throw (RuntimeException) failure;
    }
    return call.answer.join();
  }

  private void answer(List<Call> batch) {
    long now = System.nanoTime();
    batch.forEach(call -> loaded.counter.add(Count.QUEUE_NANOS, now - call.arrived));
    loaded.counter.add(Count.QUEUED_CALLS, batch.size());
    batch.get(0).merger().answer(batch);
  }

  @Override
  public void close() {
    queue.close();
    loaded.close();
    completions.close();
  }
}
