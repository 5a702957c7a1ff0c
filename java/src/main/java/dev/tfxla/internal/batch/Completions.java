package dev.tfxla.internal.batch;

import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Consumer;

/**
 * Completes users' futures on threads that run no model. So a user's callback holds up no batch or
 * other future, and may call the model or close it.
 */
final class Completions implements AutoCloseable {
  /** It has no bound, since any number of callbacks may block. */
  private final ExecutorService pool =
      Executors.newCachedThreadPool(
          job -> {
            Thread thread = new Thread(job, "tfxla-callback");
            thread.setDaemon(true);
            return thread;
          });

  private final Set<Runnable> pending = ConcurrentHashMap.newKeySet();

  /** A new future that ends as {@code source} does. If it ends first, the value is discarded. */
  <T> CompletableFuture<T> relay(CompletableFuture<T> source, Consumer<T> discard) {
    CompletableFuture<T> future = new CompletableFuture<>();
    Runnable delivery = () -> source.whenComplete((value, e) -> end(future, value, e, discard));
    if (source.isDone()) {
      delivery.run();
      return future;
    }
    pending.add(delivery);
    future.whenComplete((value, e) -> pending.remove(delivery));
    source.whenComplete(
        (value, e) -> {
          try {
            pool.execute(delivery);
          } catch (RejectedExecutionException closed) {
            delivery.run();
          }
        });
    return future;
  }

  /** It may run twice for one future. */
  private static <T> void end(
      CompletableFuture<T> future, T value, Throwable failure, Consumer<T> discard) {
    if (failure != null) {
      future.completeExceptionally(
          failure instanceof CompletionException ? failure.getCause() : failure);
    } else if (!future.complete(value)
        && (future.isCompletedExceptionally() || future.join() != value)) {
      discard.accept(value);
    }
  }

  /** Call it once every source has ended. Every future has then too, whatever the pool is at. */
  @Override
  public void close() {
    pool.shutdown();
    pending.forEach(Runnable::run);
  }
}
