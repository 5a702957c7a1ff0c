package dev.tfxla.internal.serve;

import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;

/** One model's running totals. It is thread-safe, and callers do not wait for each other. */
public final class StatsCounter {
  public enum Count {
    CALLS,
    COMPILATIONS,
    BACKGROUND_COMPILATIONS,
    COMPILE_NANOS,
    REAL_ELEMENTS,
    PADDING_ELEMENTS,
    OVERSIZE_CALLS,
    PAST_BOUND_CALLS,
    FALLBACK_CALLS,
    AUDITED_CALLS,
    QUEUED_CALLS,
    QUEUE_NANOS,
    REFUSED_CALLS
  }

  private final LongAdder[] counts = new LongAdder[Count.values().length];
  private final Map<Integer, LongAdder> batches = new ConcurrentHashMap<>();
  private final Map<String, String> fallbacks = new ConcurrentHashMap<>();

  public StatsCounter() {
    Arrays.setAll(counts, i -> new LongAdder());
  }

  public long get(Count count) {
    return counts[count.ordinal()].sum();
  }

  /** How many batches there were, by their rows. */
  public SortedMap<Integer, Long> batches() {
    SortedMap<Integer, Long> found = new TreeMap<>();
    batches.forEach((rows, count) -> found.put(rows, count.sum()));
    found.values().removeIf(count -> count == 0);
    return Collections.unmodifiableSortedMap(found);
  }

  /** Why XLA was given up, by signature. */
  public SortedMap<String, String> fallbacks() {
    return Collections.unmodifiableSortedMap(new TreeMap<>(fallbacks));
  }

  public void add(Count count, long amount) {
    if (amount != 0) {
      counts[count.ordinal()].add(amount);
    }
  }

  public void addBatches(int rows, long amount) {
    batches.computeIfAbsent(rows, absent -> new LongAdder()).add(amount);
  }

  void addCompilation(long nanos, boolean inBackground) {
    add(Count.COMPILE_NANOS, nanos);
    add(Count.COMPILATIONS, 1);
    add(Count.BACKGROUND_COMPILATIONS, inBackground ? 1 : 0);
  }

  /** Returns whether this is the signature's first. */
  boolean addFallback(String signature, String reason) {
    return fallbacks.putIfAbsent(signature, reason) == null;
  }

  /** So many {@code calls} shared this one. */
  void addCalls(CallContext call, int calls) {
    add(Count.CALLS, calls);
    add(Count.REAL_ELEMENTS, call.realElements);
    add(Count.PADDING_ELEMENTS, call.paddingElements);
    add(Count.OVERSIZE_CALLS, call.oversize ? calls : 0);
    add(Count.PAST_BOUND_CALLS, call.pastBound ? calls : 0);
    add(Count.FALLBACK_CALLS, call.fellBack ? calls : 0);
  }

  /** A copy that no longer changes. */
  public StatsCounter snapshot() {
    return minus(new StatsCounter());
  }

  /** What has been added since an earlier snapshot. */
  public StatsCounter minus(StatsCounter earlier) {
    StatsCounter since = new StatsCounter();
    for (Count count : Count.values()) {
      since.add(count, get(count) - earlier.get(count));
    }
    batches().forEach(since::addBatches);
    earlier.batches().forEach((rows, count) -> since.addBatches(rows, -count));
    since.fallbacks.putAll(fallbacks);
    since.fallbacks.keySet().removeAll(earlier.fallbacks.keySet());
    return since;
  }
}
