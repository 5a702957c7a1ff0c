package dev.tfxla.internal.bridge;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Phaser;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.DoubleStream;

/** Times threads that each make one call after another. The tuner and the benchmarks use it. */
public final class LoadTest {
  /** From the common start to the end of the last call. */
  public final double seconds;

  /** Each call's seconds. */
  public final double[] calls;

  private long start;

  /** Each thread makes calls at random, at least one, and begins none after {@code duration}. */
  public LoadTest(int threads, List<Runnable> choices, double duration)
      throws InterruptedException {
    Phaser gate =
        new Phaser(threads) {
          @Override
          protected boolean onAdvance(int phase, int parties) {
            start = System.nanoTime();
            return true;
          }
        };
    List<Callable<DoubleStream>> callers = new ArrayList<>();
    for (int i = 0; i < threads; i++) {
      callers.add(
          () -> {
            gate.arriveAndAwaitAdvance();
            return callUntil(start + (long) (duration * 1e9), choices);
          });
    }
    ExecutorService pool = Executors.newFixedThreadPool(threads);
    try {
      List<Future<DoubleStream>> done = pool.invokeAll(callers);
      seconds = (System.nanoTime() - start) / 1e9;
      List<DoubleStream> times = new ArrayList<>();
      for (Future<DoubleStream> each : done) {
        times.add(each.get());
      }
      calls = times.stream().flatMapToDouble(each -> each).toArray();
    } catch (ExecutionException e) {
      throw new IllegalStateException(e.getCause().getMessage(), e.getCause());
    } finally {
      pool.shutdown();
    }
  }

  private static DoubleStream callUntil(long end, List<Runnable> choices) {
    DoubleStream.Builder times = DoubleStream.builder();
    long now = System.nanoTime();
    do {
      long before = now;
      choices.get(ThreadLocalRandom.current().nextInt(choices.size())).run();
      now = System.nanoTime();
      times.add((now - before) / 1e9);
    } while (now - end < 0);
    return times.build();
  }
}
