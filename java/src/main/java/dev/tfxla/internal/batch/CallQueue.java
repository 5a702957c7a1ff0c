package dev.tfxla.internal.batch;

import dev.tfxla.internal.serve.LoadedModel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;

/**
 * Decides when waiting calls run, and with which others.
 *
 * <p>A batch starts with the oldest call. It starts at once if nothing is running, and as soon as
 * another batch ends. Beside a running batch, it starts once it is full or its first call is due.
 *
 * <p>A call is in one of three {@link State}s, and only moves down this list:
 *
 * <ul>
 *   <li>COMBINING: it is queued, and its caller is awake and will run a batch in {@link
 *       #tryCombine}. No worker is woken for it. Most calls skip this state.
 *   <li>WAITING: it is queued, and a worker has to run it. {@link #park} leads here.
 *   <li>TAKEN: it has left the queue, in a batch or by {@link #withdraw}.
 * </ul>
 *
 * <p>A thread that runs a batch holds one of {@code mostRunning} places. While it compiles, it
 * gives that up by {@link #stepAside}, so that compiled shapes do not wait for it. A worker without
 * a batch sleeps until it is signalled, except that one of them wakes when the oldest call is due.
 *
 * <p>It waits on no monitor, which would pin a virtual thread.
 */
final class CallQueue<C extends CallQueue.Call> {
  /** Calls with equal groups can share a batch. */
  interface Group {
    long mostRows();

    /** How many of so many rows are best run next. */
    long rowsToRun(long waiting);
  }

  enum State {
    COMBINING,
    WAITING,
    TAKEN
  }

  /** The group of the calls that share no batch. */
  static final Group ALONE =
      new Group() {
        @Override
        public long mostRows() {
          return 0;
        }

        @Override
        public long rowsToRun(long waiting) {
          return 0;
        }
      };

  static class Call {
    final Group group;

    final long rows;
    final long bytes;
    final long arrived = System.nanoTime();
    private final long maxWait;

    /** Once it is offered, the queue's lock guards this. */
    State state = State.WAITING;

    Call(Group group, long rows, long bytes, long maxWaitNanos) {
      this.group = group;
      this.rows = rows;
      this.bytes = bytes;
      this.maxWait = maxWaitNanos;
    }
  }

  /** Each holds a thread. Further batches keep their places while they compile. */
  private static final int MOST_ASIDE = 64;

  private final int mostRunning;
  private final int capacity;
  private final long capacityInBytes;
  private final Consumer<List<C>> runner;

  private final Lock lock = new ReentrantLock();
  private final Condition work = lock.newCondition();
  private final Condition drained = lock.newCondition();
  private final Set<C> waiting = new LinkedHashSet<>();
  private final Map<Group, Long> waitingRows = new HashMap<>();
  private long waitingBytes;

  /** The thread of each running batch. */
  private final List<Thread> running = new ArrayList<>();

  private int aside;
  private int workers;
  private int idleWorkers;

  /** Whether a worker will wake by itself when the oldest call is due. */
  private boolean hasTimer;

  private boolean closed;

  /** {@code runner} answers each call of a batch, and does not throw. */
  CallQueue(int mostRunning, int capacity, long capacityInBytes, Consumer<List<C>> runner) {
    this.mostRunning = mostRunning;
    this.capacity = capacity;
    this.capacityInBytes = capacityInBytes;
    this.runner = runner;
  }

  /** True if nothing runs or waits. The caller then runs its call, and calls {@link #end}. */
  boolean beginAlone() {
    lock.lock();
    try {
      boolean isAlone = running.isEmpty() && waiting.isEmpty();
      return isAlone && running.add(Thread.currentThread());
    } finally {
      lock.unlock();
    }
  }

  void end() {
    lock.lock();
    try {
      running.remove(Thread.currentThread());
      announce();
    } finally {
      lock.unlock();
    }
  }

  /** Frees this thread's place, if it has one, until the result is run. */
  Runnable stepAside() {
    lock.lock();
    try {
      if (aside == MOST_ASIDE || !running.remove(Thread.currentThread())) {
        return () -> {};
      }
      aside++;
      announce();
      return this::stepBack;
    } finally {
      lock.unlock();
    }
  }

  private void stepBack() {
    lock.lock();
    try {
      aside--;
      running.add(Thread.currentThread());
    } finally {
      lock.unlock();
    }
  }

  /** False if the queue is full. An empty one takes a call of any size. */
  boolean offer(C call) {
    lock.lock();
    try {
      if (closed) {
        throw LoadedModel.isClosed();
      } else if (waiting.size() >= capacity
          || (!waiting.isEmpty() && waitingBytes + call.bytes > capacityInBytes)) {
        return false;
      }
      waiting.add(call);
      waitingBytes += call.bytes;
      waitingRows.merge(call.group, call.rows, Long::sum);
      announce();
      return true;
    } finally {
      lock.unlock();
    }
  }

  /** Runs the next batch on this thread, if there is room and it suits this waiting call. */
  void tryCombine(C call) {
    lock.lock();
    try {
      if (call.state != State.TAKEN
          && hasRoom()
          && call.group.equals(waiting.iterator().next().group)) {
        runUnlocked(beginBatch());
        announce();
      }
    } finally {
      lock.unlock();
    }
  }

  /** Leaves the call to the workers, since its caller is going to sleep. */
  void park(C call) {
    lock.lock();
    try {
      if (call.state == State.COMBINING) {
        call.state = State.WAITING;
        announce();
      }
    } finally {
      lock.unlock();
    }
  }

  /** False if it has left the queue already. */
  boolean withdraw(C call) {
    lock.lock();
    try {
      boolean waited = waiting.remove(call);
      if (waited) {
        noteTaken(call);
        announce();
      }
      return waited;
    } finally {
      lock.unlock();
    }
  }

  /** Refuses new calls, and returns once the others have run. */
  void close() {
    lock.lock();
    try {
      closed = true;
      work.signalAll();
      while (!running.isEmpty() || aside > 0 || !waiting.isEmpty()) {
        drained.awaitUninterruptibly();
      }
    } finally {
      lock.unlock();
    }
  }

  /** Wakes a thread only if it has something to do, since that costs as much as a small call. */
  private void announce() {
    if (waiting.isEmpty()) {
      if (closed) {
        drained.signalAll();
        work.signalAll();
      }
    } else if (hasRoom()
        && waiting.iterator().next().state == State.WAITING
        && (!hasTimer || nanosUntilStart() <= 0)) {
      if (idleWorkers > 0) {
        work.signal();
      } else if (workers < mostRunning + aside) {
        Thread thread = new Thread(this::work, "tfxla-batch-" + workers);
        thread.setDaemon(true);
        thread.start();
        workers++;
      }
    }
  }

  private boolean hasRoom() {
    return running.size() < mostRunning;
  }

  private long nanosUntilStart() {
    Call oldest = waiting.iterator().next();
    boolean isFull = waitingRows.getOrDefault(oldest.group, 0L) >= oldest.group.mostRows();
    return running.isEmpty() || isFull || closed
        ? 0
        : oldest.maxWait - (System.nanoTime() - oldest.arrived);
  }

  private void work() {
    lock.lock();
    try {
      while (awaitStart()) {
        do { // whatever waited for this batch has waited long enough
          runUnlocked(beginBatch());
        } while (!waiting.isEmpty() && hasRoom());
      }
      announce();
    } finally {
      lock.unlock();
    }
  }

  private void runUnlocked(List<C> batch) {
    lock.unlock();
    try {
      runner.accept(batch);
    } finally {
      lock.lock();
      running.remove(Thread.currentThread());
    }
  }

  /** False once the queue is closed and empty. */
  private boolean awaitStart() {
    while (waiting.isEmpty() || !hasRoom() || nanosUntilStart() > 0) {
      if (closed && waiting.isEmpty()) {
        return false;
      } else if (hasTimer || waiting.isEmpty() || !hasRoom()) {
        sleep(Long.MAX_VALUE);
      } else {
        hasTimer = true;
        sleep(nanosUntilStart());
        hasTimer = false;
      }
    }
    return true;
  }

  private void sleep(long nanos) {
    idleWorkers++;
    try {
      work.awaitNanos(nanos);
    } catch (InterruptedException e) {
      // Callers still depend on this thread, which only closing the model ends.
    }
    idleWorkers--;
  }

  private List<C> beginBatch() {
    Group group = waiting.iterator().next().group;
    long room = group.rowsToRun(waitingRows.getOrDefault(group, 0L));
    List<C> batch = new ArrayList<>();
    for (Iterator<C> calls = waiting.iterator();
        calls.hasNext() && (batch.isEmpty() || room > 0); ) {
      C call = calls.next();
      if (batch.isEmpty() || (group.equals(call.group) && call.rows <= room)) {
        calls.remove();
        noteTaken(call);
        batch.add(call);
        room -= call.rows;
      }
    }
    running.add(Thread.currentThread());
    announce();
    return batch;
  }

  private void noteTaken(Call call) {
    call.state = State.TAKEN;
    waitingBytes -= call.bytes;
    waitingRows.computeIfPresent(
        call.group, (same, rows) -> rows == call.rows ? null : rows - call.rows);
  }
}
