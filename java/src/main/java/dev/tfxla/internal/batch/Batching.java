package dev.tfxla.internal.batch;

import dev.tfxla.internal.Maps;
import dev.tfxla.internal.padding.BucketedAxis;
import dev.tfxla.internal.padding.Buckets;
import dev.tfxla.internal.padding.PaddedBatch;
import dev.tfxla.internal.serve.LoadedModel;
import dev.tfxla.internal.serve.ServedSignature;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorView;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Which rows of one signature may share a batch, and how one runs. It is thread-safe. */
final class Batching {
  private static final double MOST_PADDED_ROWS = 0.25;

  private final LoadedModel model;
  private final ServedSignature served;
  private final long[] batches;
  private final List<BucketedAxis> axes;
  private final RowCheck check;

  Batching(LoadedModel model, ServedSignature served) {
    this.model = model;
    this.served = served;
    Buckets buckets = served.buckets;
    batches = buckets.hasBatch ? buckets.axes.get(0).buckets : new long[] {1};
    axes = buckets.lengths();
    check = new RowCheck(model, served);
  }

  long mostRows() {
    return batches[batches.length - 1];
  }

  /**
   * Equal for those that can share a batch. An empty, oversize or unproven call is never padded.
   */
  CallQueue.Group groupOf(Map<String, TensorView> member) {
    Map<String, long[]> shapes =
        Maps.mapValues(member, (name, view) -> Shapes.with(view.shape, 0, 1));
    for (BucketedAxis axis : served.proven.suit(member) ? axes : axes.subList(0, 0)) {
      long length = axis.lengthIn(member);
      if (length > 0 && length <= axis.largest()) {
        axis.inputs.forEach(use -> shapes.get(use.name)[use.axis] = axis.bucketFor(length));
      }
    }
    return new Alike(shapes.values().toArray());
  }

  static long rowsOf(Map<String, TensorView> member) {
    return member.values().iterator().next().shape[0];
  }

  /** Throws if sharing a batch changes these members' answers. Only the first few cost a run. */
  void check(List<Map<String, TensorView>> members) {
    check.run(members);
  }

  /** Each member's outputs. The statistics count it as so many {@code calls}. */
  List<Outputs> run(List<Map<String, TensorView>> members, int calls) {
    long real = members.stream().mapToLong(TensorView::elements).sum();
    return PaddedBatch.together(
        served.buckets,
        members,
        fed -> model.call(served, fed, calls, TensorView.elements(fed) - real));
  }

  private final class Alike implements CallQueue.Group {
    private final Object[] shapes;
    private final int hash;

    Alike(Object[] shapes) {
      this.shapes = shapes;
      this.hash = Arrays.deepHashCode(shapes);
    }

    @Override
    public long mostRows() {
      return Batching.this.mostRows();
    }

    /** Where the next bucket would be mostly padding, a smaller batch is filled first. */
    @Override
    public long rowsToRun(long waiting) {
      long smaller = 0;
      for (long size : batches) {
        if (size >= waiting) {
          boolean wasteful = served.pads() && size - waiting > MOST_PADDED_ROWS * size;
          return wasteful && smaller > 1 ? smaller : waiting;
        }
        smaller = size;
      }
      return smaller;
    }

    private Batching owner() {
      return Batching.this;
    }

    @Override
    public boolean equals(Object other) {
      return other instanceof Alike
          && ((Alike) other).owner() == owner()
          && Arrays.deepEquals(shapes, ((Alike) other).shapes);
    }

    @Override
    public int hashCode() {
      return hash;
    }
  }
}
