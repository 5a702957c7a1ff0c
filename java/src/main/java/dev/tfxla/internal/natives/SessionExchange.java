package dev.tfxla.internal.natives;

import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.tensorflow.Session;
import org.tensorflow.internal.c_api.TF_Session;

/** Swaps the native sessions behind two Sessions, while one of them is in use. */
public final class SessionExchange {
  private SessionExchange() {}

  /**
   * Holds back new runs of {@code live}, waits for those under way, calls {@code whileIdle} and
   * swaps. Nothing is swapped if that throws.
   *
   * @throws TimeoutException if runs are still under way after {@code timeout}
   */
  public static void exchange(Session live, Session spare, Duration timeout, Runnable whileIdle)
      throws InterruptedException, TimeoutException {
    synchronized (NativeSession.lock(live)) {
      drain(live, timeout);
      // From here on, holding the lock keeps every run out.
      TF_Session old = NativeSession.openHandle(live);
      whileIdle.run();
      Reflection.set(live, NativeSession.HANDLE, NativeSession.openHandle(spare));
      Reflection.set(spare, NativeSession.HANDLE, old);
    }
  }

  private static void drain(Session session, Duration timeout)
      throws InterruptedException, TimeoutException {
    Gate gate = new Gate(session);
    Reflection.set(session, NativeSession.HANDLE, gate);
    try {
      long start = System.nanoTime();
      while ((Integer) Reflection.get(session, "numActiveRuns") > 0) {
        long left = timeout.toNanos() - (System.nanoTime() - start);
        if (left <= 0) {
          throw new TimeoutException();
        }
        TimeUnit.NANOSECONDS.timedWait(gate.lock, left);
      }
    } finally {
      if (gate.isInPlace()) { // close() may have come in between
        Reflection.set(session, NativeSession.HANDLE, gate.real);
      }
      gate.lock.notifyAll();
    }
  }

  /**
   * Stands in for a Session's handle, and makes runs that are starting wait.
   *
   * <p>Runs start and finish under one monitor, so holding it would stop both, and waiting on it
   * would let a busy server start new runs for ever. But a starting run first asks its handle
   * {@code isNull()}, and can be kept there while the others finish.
   */
  private static final class Gate extends TF_Session {
    private final Session session;
    private final TF_Session real;
    private final Object lock;

    Gate(Session session) {
      this.session = session;
      this.real = NativeSession.openHandle(session);
      this.lock = NativeSession.lock(session);
      this.address = real.address();
    }

    boolean isInPlace() {
      return NativeSession.handle(session) == this;
    }

    @Override
    public boolean isNull() {
      if (!Thread.holdsLock(lock) || !isCalledByStartingRun()) {
        return real.isNull();
      }
      boolean interrupted = false;
      while (isInPlace()) {
        try {
          lock.wait();
        } catch (InterruptedException e) {
          interrupted = true; // Runner.run is not interruptible
        }
      }
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
      return NativeSession.handle(session) == null;
    }

    @Override
    public boolean releaseReference() {
      return real.releaseReference();
    }

    private static boolean isCalledByStartingRun() {
      return Arrays.stream(new Throwable().getStackTrace())
          .anyMatch(
              frame ->
                  frame.getClassName().endsWith("Session$Runner$Reference")
                      && frame.getMethodName().equals("<init>"));
    }
  }
}
