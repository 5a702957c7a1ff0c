package dev.tfxla.internal.batch;

import dev.tfxla.internal.serve.ServedModel;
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
 * <p>Batches run on the queue's own threads, or on a caller that {@link #help}s.
 *
 * <p>A batch that has to compile {@link #stepAside}s, so that compiled shapes do not wait for it.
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

  static class Call {
    /** Null for a call that runs alone. */
    final Group group;

    final long rows;
    final long bytes;
    final long arrived = System.nanoTime();
    private final long maxWait;

    /** Whether its caller is awake and will {@link #help}, so that no thread need be woken. */
    boolean isAttended;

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
  private boolean isTimed;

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
        throw ServedModel.isClosed();
      } else if (waiting.size() >= capacity
          || (!waiting.isEmpty() && waitingBytes + call.bytes > capacityInBytes)) {
        return false;
      }
      waiting.add(call);
      waitingBytes += call.bytes;
      addRows(call, call.rows);
      announce();
      return true;
    } finally {
      lock.unlock();
    }
  }

  /** Runs the next batch on this thread, if there is room and it suits this waiting call. */
  void help(C call) {
    List<C> batch;
    lock.lock();
    try {
      if (!hasRoom()
          || !waiting.contains(call)
          || !call.group.equals(waiting.iterator().next().group)) {
        return;
      }
      batch = beginBatch();
    } finally {
      lock.unlock();
    }
    try {
      runner.accept(batch);
    } finally {
      end();
    }
  }

  /** Its caller is going to sleep. */
  void leave(C call) {
    lock.lock();
    try {
      call.isAttended = false;
      announce();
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
        waitingBytes -= call.bytes;
        addRows(call, -call.rows);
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
        && !waiting.iterator().next().isAttended
        && (!isTimed || nanosUntilStart() <= 0)) {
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
    boolean isFull =
        oldest.group == null || waitingRows.get(oldest.group) >= oldest.group.mostRows();
    return running.isEmpty() || isFull || closed
        ? 0
        : oldest.maxWait - (System.nanoTime() - oldest.arrived);
  }

  private void work() {
    for (List<C> batch = next(false); batch != null; batch = next(true)) {
      runner.accept(batch);
    }
  }

  /** Null once the queue is closed and empty. */
  private List<C> next(boolean endsBatch) {
    lock.lock();
    try {
      running.remove(Thread.currentThread());
      boolean goesOn = endsBatch && !waiting.isEmpty() && hasRoom();
      while (!goesOn && (waiting.isEmpty() || !hasRoom() || nanosUntilStart() > 0)) {
        if (closed && waiting.isEmpty()) {
          announce();
          return null;
        }
        idle();
      }
      return beginBatch();
    } finally {
      lock.unlock();
    }
  }

  private void idle() {
    boolean times = !isTimed && !waiting.isEmpty() && hasRoom();
    isTimed |= times;
    idleWorkers++;
    try {
      work.awaitNanos(times ? nanosUntilStart() : Long.MAX_VALUE);
    } catch (InterruptedException e) {
      // Callers still depend on this thread, which only closing the model ends.
    } finally {
      idleWorkers--;
      isTimed &= !times;
    }
  }

  private List<C> beginBatch() {
    Iterator<C> calls = waiting.iterator();
    C oldest = calls.next();
    calls.remove();
    List<C> batch = new ArrayList<>();
    batch.add(oldest);
    if (oldest.group != null) {
      long wanted = oldest.group.rowsToRun(waitingRows.get(oldest.group));
      long rows = oldest.rows;
      while (rows < wanted && calls.hasNext()) {
        C call = calls.next();
        if (oldest.group.equals(call.group) && rows + call.rows <= wanted) {
          calls.remove();
          batch.add(call);
          rows += call.rows;
        }
      }
      addRows(oldest, -rows);
    }
    batch.forEach(call -> waitingBytes -= call.bytes);
    running.add(Thread.currentThread());
    announce();
    return batch;
  }

  private void addRows(Call call, long rows) {
    if (call.group != null) {
      waitingRows.merge(call.group, rows, (had, more) -> had + more == 0 ? null : had + more);
    }
  }
}
