package dev.tfxla.internal.serve;

import dev.tfxla.internal.Log;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** One model's thread for its warm-up, and after that for callers' new shapes and for audits. */
final class BackgroundCompiler implements AutoCloseable {
  /** Each keeps a copy of a call's inputs. */
  private static final int MOST_WAITING = 8;

  final CompletableFuture<Void> warmedUp = new CompletableFuture<>();

  /** Its thread is no daemon, since exiting in the midst of a compilation can crash the JVM. */
  private final ThreadPoolExecutor worker =
      new ThreadPoolExecutor(
          0,
          1,
          100,
          TimeUnit.MILLISECONDS,
          new ArrayBlockingQueue<>(MOST_WAITING),
          job -> {
            Thread thread = new Thread(job, "tfxla-compiler");
            thread.setDaemon(false);
            return thread;
          });

  private final Lock working = new ReentrantLock();
  private volatile boolean closed;

  /** {@code atEnd} runs even if a step fails. */
  void warmUp(List<Runnable> steps, boolean inBackground, Runnable atEnd) {
    if (!inBackground) {
      warmUp(steps, atEnd);
      return;
    }
    worker.execute(
        () -> {
          try {
            warmUp(steps, atEnd);
          } catch (RuntimeException | Error e) {
            Log.warning("The warm-up failed, so the model may be slow or fail: %s", e.getMessage());
            warmedUp.completeExceptionally(e);
          }
        });
  }

  private void warmUp(List<Runnable> steps, Runnable atEnd) {
    try {
      steps.forEach(this::runUnlessClosed);
    } finally {
      atEnd.run();
    }
    if (!closed) {
      warmedUp.complete(null);
    }
  }

  /** Not during warm-up, whose shapes have the first claim on the bound. */
  boolean takesShapes() {
    return warmedUp.isDone();
  }

  /** False if too many are waiting. */
  boolean offer(Runnable job) {
    try {
      worker.execute(() -> runUnlessClosed(job));
      return true;
    } catch (RejectedExecutionException e) {
      return false;
    }
  }

  private void runUnlessClosed(Runnable step) {
    working.lock();
    try {
      if (!closed) {
        step.run();
      }
    } finally {
      working.unlock();
    }
  }

  /** Waits for the job that is running, which nothing can stop, and drops the others. */
  @Override
  public void close() {
    closed = true;
    worker.shutdown();
    working.lock();
    working.unlock();
    warmedUp.completeExceptionally(
        new IllegalStateException("close() was called on the XlaModel before it had warmed up"));
  }
}
