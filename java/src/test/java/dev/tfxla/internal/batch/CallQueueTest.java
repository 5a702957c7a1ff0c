package dev.tfxla.internal.batch;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tfxla.internal.batch.CallQueue.Call;
import dev.tfxla.internal.batch.CallQueue.Group;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A call that is left waiting shows as a test that never ends. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class CallQueueTest {
  private static final long DAY = TimeUnit.DAYS.toNanos(1);

  private static final class OfFour implements Group {
    @Override
    public long mostRows() {
      return 4;
    }

    @Override
    public long rowsToRun(long waiting) {
      return Math.min(waiting, 4);
    }
  }

  private final Group group = new OfFour();
  private final BlockingQueue<List<Call>> ran = new LinkedBlockingQueue<>();

  private Call offer(CallQueue<Call> queue, Group of, long rows) {
    Call call = new Call(of, rows, 1, DAY);
    assertTrue(queue.offer(call));
    return call;
  }

  @Test
  void theOldestCallStartsEachBatchAndThoseThatFitJoinIt() throws InterruptedException {
    CallQueue<Call> queue = new CallQueue<>(1, 9, 1000, ran::add);
    assertTrue(queue.beginAlone());
    Call first = offer(queue, group, 2);
    Call other = offer(queue, new OfFour(), 1);
    Call tooLarge = offer(queue, group, 3);
    Call withdrawn = offer(queue, group, 1);
    Call fitting = offer(queue, group, 2);
    assertTrue(queue.withdraw(withdrawn));
    assertFalse(queue.beginAlone());
    queue.end();
    assertEquals(List.of(first, fitting), ran.take());
    assertEquals(List.of(other), ran.take());
    assertEquals(List.of(tooLarge), ran.take());
    assertFalse(queue.withdraw(first));
    queue.close();
    assertThrows(IllegalStateException.class, () -> offer(queue, group, 1));
  }

  @Test
  void aCombiningCallIsRunByItsCallerOrElseOnceThatParks() throws InterruptedException {
    CallQueue<Call> queue = new CallQueue<>(1, 9, 1000, ran::add);
    for (boolean combines : new boolean[] {true, false}) {
      Call call = new Call(group, 1, 1, DAY);
      call.state = CallQueue.State.COMBINING;
      queue.offer(call);
      assertTrue(ran.isEmpty());
      if (combines) {
        queue.tryCombine(call);
        assertEquals(List.of(call), ran.poll());
      } else {
        queue.park(call);
        assertEquals(List.of(call), ran.take());
      }
    }
    queue.close();
  }

  @Test
  void underAnyMixEachCallRunsOnceOrIsWithdrawnAndFewRunAtATime() {
    AtomicInteger running = new AtomicInteger();
    AtomicInteger mostRunning = new AtomicInteger();
    CallQueue<Call> queue =
        new CallQueue<>(
            2,
            Integer.MAX_VALUE,
            Long.MAX_VALUE,
            batch -> {
              mostRunning.accumulateAndGet(running.incrementAndGet(), Math::max);
              ran.add(batch);
              running.decrementAndGet();
            });
    Group[] groups = {group, new OfFour(), CallQueue.ALONE};
    int kept = IntStream.range(0, 8).parallel().map(seed -> mix(queue, groups, seed)).sum();
    queue.close();
    List<Call> all = new ArrayList<>();
    for (List<Call> batch : ran) {
      assertTrue(batch.stream().allMatch(call -> call.group == batch.get(0).group));
      assertTrue(batch.stream().mapToLong(call -> call.rows).sum() <= 4);
      all.addAll(batch);
    }
    assertEquals(kept, all.size());
    assertEquals(kept, all.stream().distinct().count());
    assertTrue(mostRunning.get() <= 2);
  }

  /** Returns how many calls it left in the queue. */
  private static int mix(CallQueue<Call> queue, Group[] groups, int seed) {
    Random random = new Random(seed);
    int kept = 0;
    for (int i = 0; i < 500; i++) {
      Call call = new Call(groups[random.nextInt(3)], 1 + random.nextInt(4), 1, i % 2 * DAY);
      boolean combines = call.group != CallQueue.ALONE && random.nextBoolean();
      call.state = combines ? CallQueue.State.COMBINING : CallQueue.State.WAITING;
      queue.offer(call);
      if (combines) {
        queue.tryCombine(call);
        queue.park(call);
      }
      kept += random.nextInt(4) == 0 && queue.withdraw(call) ? 0 : 1;
    }
    return kept;
  }
}
