package dev.tfxla;

import dev.tfxla.internal.serve.StatsCounter;
import dev.tfxla.internal.serve.StatsCounter.Count;
import java.time.Duration;
import java.util.Locale;
import java.util.SortedMap;

/** An immutable snapshot of what an {@link XlaModel} has done. Warm-up adds compilations only. */
public final class XlaStats {

  private final StatsCounter snapshot;

  XlaStats(StatsCounter snapshot) {
    this.snapshot = snapshot;
  }

  /** The calls that returned a result. */
  public long calls() {
    return snapshot.get(Count.CALLS);
  }

  /** The sets of input shapes that XLA compiled for. In {@code AUTO} they are not known. */
  public long compilations() {
    return snapshot.get(Count.COMPILATIONS);
  }

  /** How long the runs took that compiled. */
  public Duration compileTime() {
    return Duration.ofNanos(snapshot.get(Count.COMPILE_NANOS));
  }

  /** Those of the compilations that no caller waited for. */
  public long backgroundCompilations() {
    return snapshot.get(Count.BACKGROUND_COMPILATIONS);
  }

  /**
   * How many batches of each number of rows ran under {@link XlaOptions.Builder#mergeCalls}, before
   * padding. A call that found no other is a batch too.
   */
  public SortedMap<Integer, Long> batchSizes() {
    return snapshot.batches();
  }

  /** The calls that waited in the queue, and then ran. */
  public long queuedCalls() {
    return snapshot.get(Count.QUEUED_CALLS);
  }

  /** How long those waited, in all. */
  public Duration queueTime() {
    return Duration.ofNanos(snapshot.get(Count.QUEUE_NANOS));
  }

  /** The calls that found the queue full. */
  public long refusedCalls() {
    return snapshot.get(Count.REFUSED_CALLS);
  }

  /** The share of padding, from 0 to 1, among the input elements of calls that went to a bucket. */
  public double paddingWaste() {
    long padding = snapshot.get(Count.PADDING_ELEMENTS);
    return padding == 0 ? 0 : (double) padding / (padding + snapshot.get(Count.REAL_ELEMENTS));
  }

  /** The calls that were past the largest bucket, and were not split. */
  public long oversizeCalls() {
    return snapshot.get(Count.OVERSIZE_CALLS);
  }

  /** The calls with a new shape that came after the bound on compiled shapes was reached. */
  public long pastBoundCalls() {
    return snapshot.get(Count.PAST_BOUND_CALLS);
  }

  /** The calls that ran without XLA because it is missing, failed or changed an answer. */
  public long fallbackCalls() {
    return snapshot.get(Count.FALLBACK_CALLS);
  }

  /**
   * The compiled calls that were compared with the model as it was saved after they had returned. A
   * merged batch counts as one.
   */
  public long auditedCalls() {
    return snapshot.get(Count.AUDITED_CALLS);
  }

  /** Why XLA was given up, by signature. */
  public SortedMap<String, String> fallbacks() {
    return snapshot.fallbacks();
  }

  /** What has happened since an earlier snapshot. */
  public XlaStats minus(XlaStats earlier) {
    return new XlaStats(snapshot.minus(earlier.snapshot));
  }

  @Override
  public String toString() {
    return String.format(
        Locale.ROOT,
        "%d calls, %d compilations in %.1f s, %.0f%% padding, %d oversize, %d past the bound,"
            + " %d fell back%s",
        calls(),
        compilations(),
        compileTime().toMillis() / 1e3,
        paddingWaste() * 100,
        oversizeCalls(),
        pastBoundCalls(),
        fallbackCalls(),
        queuedCalls() + refusedCalls() == 0 ? "" : describeQueue());
  }

  private String describeQueue() {
    return String.format(
        Locale.ROOT,
        ", %d queued for %.1f s in all, %d refused",
        queuedCalls(),
        queueTime().toMillis() / 1e3,
        refusedCalls());
  }
}
