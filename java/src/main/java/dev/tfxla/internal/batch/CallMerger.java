package dev.tfxla.internal.batch;

import dev.tfxla.XlaException;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.serve.LoadedModel;
import dev.tfxla.internal.serve.ServedSignature;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorScope;
import dev.tfxla.internal.tensor.TensorView;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** Answers the calls of one signature, together where it can, and each as it would be alone. */
final class CallMerger {
  /** One that waits in the queue. Whoever takes it out answers it. */
  final class Call extends CallQueue.Call {
    final CompletableFuture<Outputs> answer = new CompletableFuture<>();
    private final Map<String, TensorView> inputs;
    private final TensorScope scope;

    private Call(
        CallQueue.Group group, long rows, Map<String, TensorView> inputs, TensorScope scope) {
      super(group, rows, sizeOf(inputs), maxWaitNanos);
      this.inputs = inputs;
      this.scope = scope;
    }

    CallMerger merger() {
      return CallMerger.this;
    }

    private void succeed(Outputs outputs) {
      scope.close();
      answer.complete(outputs);
    }

    void fail(Throwable failure) {
      scope.close();
      answer.completeExceptionally(failure);
    }
  }

  private static final long QUICK_NANOS = 500_000;

  final ServedSignature signature;
  private final LoadedModel model;
  private final Batching batching;
  private final long maxWaitNanos;
  private final boolean strict;
  private volatile boolean merges;
  private volatile long lastRunNanos = Long.MAX_VALUE;

  CallMerger(LoadedModel model, ServedSignature signature, boolean strict) {
    this.model = model;
    this.signature = signature;
    this.strict = strict;
    batching = new Batching(model, signature);
    maxWaitNanos = signature.maxWait.orElse(Duration.ZERO).toNanos();
    merges = signature.maxWait.isPresent();
  }

  /** Whether a call could share a batch. Throws if its inputs do not agree on their sizes. */
  boolean canMerge(Map<String, TensorView> inputs) {
    if (!merges || signature.tooLarge(name -> inputs.get(name).shape)) {
      return false;
    }
    long rows = Batching.rowsOf(inputs);
    return rows > 0 && rows <= batching.mostRows();
  }

  /** Whether a run is so short that the cost of waking its callers matters. */
  boolean isQuick() {
    return lastRunNanos < QUICK_NANOS;
  }

  /** It closes {@code scope} as it ends. */
  Call toQueue(Map<String, TensorView> inputs, TensorScope scope) {
    return canMerge(inputs)
        ? new Call(batching.groupOf(inputs), Batching.rowsOf(inputs), inputs, scope)
        : new Call(CallQueue.ALONE, 0, inputs, scope);
  }

  /** As a batch of its own, if it {@code couldMerge}. */
  Outputs runAlone(Map<String, TensorView> inputs, boolean couldMerge) {
    long start = System.nanoTime();
    Outputs outputs = model.call(signature, inputs, 1, 0);
    if (couldMerge) {
      noteBatch(Batching.rowsOf(inputs), start);
    }
    return outputs;
  }

  private void noteBatch(long rows, long start) {
    lastRunNanos = System.nanoTime() - start;
    model.counter.addBatches((int) rows, 1);
  }

  /** A batch that fails is halved, until the failure is one call's own. */
  void answer(List<Call> calls) {
    try {
      if (calls.size() == 1) {
        calls.get(0).succeed(runAlone(calls.get(0).inputs, calls.get(0).group != CallQueue.ALONE));
        return;
      } else if (merges) {
        answerTogether(calls);
        return;
      }
    } catch (RuntimeException | Error e) {
      if (calls.size() == 1 || (strict && mixesRows(e))) {
        calls.forEach(call -> call.fail(e));
        return;
      }
    }
    answer(calls.subList(0, calls.size() / 2));
    answer(calls.subList(calls.size() / 2, calls.size()));
  }

  private void answerTogether(List<Call> calls) {
    List<Map<String, TensorView>> batch = Lists.map(calls, call -> call.inputs);
    try {
      batching.check(batch);
    } catch (XlaException e) {
      if (mixesRows(e) && !strict) {
        merges = false;
        Log.warning(
            "The calls of the signature %s run alone from now on. %s",
            Text.harmless(signature.name()), e.getMessage());
      }
      throw e;
    }
    long start = System.nanoTime();
    List<Outputs> answers = batching.run(batch, calls.size());
    noteBatch(calls.stream().mapToLong(call -> call.rows).sum(), start);
    for (int i = 0; i < calls.size(); i++) {
      calls.get(i).succeed(answers.get(i));
    }
  }

  private static long sizeOf(Map<String, TensorView> inputs) {
    long bytes = 0;
    for (TensorView input : inputs.values()) {
      bytes += input.size();
    }
    return bytes;
  }

  private static boolean mixesRows(Throwable e) {
    return e instanceof XlaException
        && ((XlaException) e).kind() == XlaException.Kind.ANSWERS_DIFFER;
  }
}
