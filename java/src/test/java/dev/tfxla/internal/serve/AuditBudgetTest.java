package dev.tfxla.internal.serve;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class AuditBudgetTest {
  private static final int CALLS = 1_000_000;

  /** Like nanoTime, it may wrap around. */
  private long now = Long.MAX_VALUE - 5000;

  private final AuditBudget budget = new AuditBudget(() -> now);

  private int auditsAmongCalls(long callNanos, long auditNanos) {
    int audits = 0;
    for (int i = 0; i < CALLS; i++) {
      now += callNanos;
      if (budget.claim()) {
        audits++;
        now += auditNanos;
        budget.release(auditNanos);
      }
    }
    return audits;
  }

  @Test
  void auditsGoOnAndTakeUnderTwoPercentOfTheTime() {
    for (long auditNanos : new long[] {1000, 5000, 200_000}) {
      double share = auditsAmongCalls(1000, auditNanos) * auditNanos / (1000.0 * CALLS);
      assertTrue(share > 0.005 && share < 0.02, auditNanos + ": " + share);
    }
  }

  @Test
  void anIdleModelStillHasFewCallsAudited() {
    assertEquals(CALLS / AuditBudget.CALLS_BETWEEN, auditsAmongCalls(1_000_000_000, 1000));
  }

  @Test
  void onlyOneAuditIsUnderWay() {
    assertEquals(1, IntStream.range(0, CALLS).parallel().filter(i -> budget.claim()).count());
  }
}
