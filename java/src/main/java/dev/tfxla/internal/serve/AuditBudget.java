package dev.tfxla.internal.serve;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;

/** Chooses the calls to audit, one at a time, so that audits take 1% of the time at most. */
final class AuditBudget {
  /** So many times as long as an audit took pass before the next. */
  static final int REST = 100;

  /** So many calls pass after that, or an idle model would have every call audited. */
  static final int CALLS_BETWEEN = 64;

  private final LongSupplier clock;
  private final AtomicInteger calls = new AtomicInteger();
  private volatile boolean isAuditing;
  private volatile long restsUntil;

  AuditBudget(LongSupplier clock) {
    this.clock = clock;
    this.restsUntil = clock.getAsLong();
  }

  /** Whoever gets true must call {@link #release}. Most calls only read the clock. */
  boolean claim() {
    if (isAuditing
        || clock.getAsLong() - restsUntil < 0
        || calls.incrementAndGet() != CALLS_BETWEEN) {
      return false;
    }
    isAuditing = true;
    return true;
  }

  long now() {
    return clock.getAsLong();
  }

  void release(long spentNanos) {
    restsUntil = clock.getAsLong() + REST * spentNanos;
    calls.set(0);
    isAuditing = false;
  }
}
