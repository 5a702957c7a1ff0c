package dev.tfxla.internal.padding;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.tensor.TensorView;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.tensorflow.proto.SignatureDef;

/** The buckets, warm-up samples and merging for a signature. It is immutable. */
public final class BucketSettings {
  public static final BucketSettings NONE =
      new BucketSettings(
          new long[0], Collections.emptyList(), Collections.emptyList(), Optional.empty());

  public final long[] batchBuckets;
  public final List<BucketedAxis> axes;
  public final List<Map<String, TensorView>> samples;

  /** Empty unless calls are to be merged. */
  public final Optional<Duration> maxWait;

  private BucketSettings(
      long[] batchBuckets,
      List<BucketedAxis> axes,
      List<Map<String, TensorView>> samples,
      Optional<Duration> maxWait) {
    this.batchBuckets = batchBuckets;
    this.axes = axes;
    this.samples = samples;
    this.maxWait = maxWait;
  }

  public BucketSettings withBatchBuckets(int... sizes) {
    return withBatchBuckets(BucketedAxis.sorted(sizes));
  }

  /** They are sorted, and there may be none. */
  public BucketSettings withBatchBuckets(long[] sizes) {
    return new BucketSettings(sizes, axes, samples, maxWait);
  }

  public BucketSettings withMaxWait(Optional<Duration> wait) {
    if (wait.filter(it -> it.isNegative() || it.compareTo(Duration.ofDays(1)) > 0).isPresent()) {
      throw new IllegalArgumentException("The wait must be from zero to a day: " + wait.get());
    }
    return new BucketSettings(batchBuckets, axes, samples, wait);
  }

  public BucketSettings withAxis(BucketedAxis axis) {
    if (axis.inputs.isEmpty()) {
      throw new IllegalArgumentException("The XlaAxis pads nothing. Name an input with input().");
    }
    return new BucketSettings(batchBuckets, Lists.plus(axes, axis), samples, maxWait);
  }

  public BucketSettings withSample(Map<String, TensorView> sample) {
    return new BucketSettings(batchBuckets, axes, Lists.plus(samples, sample), maxWait);
  }

  /** Without what names an input or an output that the signature lacks. */
  public BucketSettings fitting(SignatureDef signature) {
    Buckets fit = new Buckets(signature, batchBuckets, axes);
    return new BucketSettings(
        fit.hasBatch ? batchBuckets : new long[0],
        fit.lengths(),
        Lists.filter(samples, sample -> Signatures.takes(signature, sample)),
        maxWait);
  }

  public boolean hasBuckets() {
    return batchBuckets.length > 0 || !axes.isEmpty();
  }

  /** The later one's batch buckets and wait replace these, and its axes and samples are added. */
  public BucketSettings then(BucketSettings later) {
    return new BucketSettings(
        later.batchBuckets.length > 0 ? later.batchBuckets : batchBuckets,
        Lists.concat(axes, later.axes),
        Lists.concat(samples, later.samples),
        later.maxWait.isPresent() ? later.maxWait : maxWait);
  }
}
