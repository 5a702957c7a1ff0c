package dev.tfxla.internal.padding;

import dev.tfxla.internal.Maps;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorScope;
import dev.tfxla.internal.tensor.TensorView;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;

/**
 * Pads one call's inputs to their buckets, runs them in one piece or more, and trims the outputs.
 */
public final class PaddedRun {
  private final Buckets buckets;
  private final Map<String, TensorView> inputs;
  private final long[] sizes;

  private final SortedMap<String, TensorView> joined = new TreeMap<>();

  /** How many elements of the inputs were the caller's, and how many were added. */
  public long realElements;

  public long paddingElements;

  /** No size may be 0 or oversize. */
  public PaddedRun(Buckets buckets, Map<String, TensorView> inputs, long[] sizes) {
    this.buckets = buckets;
    this.inputs = inputs;
    this.sizes = sizes;
  }

  public Outputs through(Function<Map<String, TensorView>, Outputs> model) {
    long rows = buckets.hasBatch ? sizes[0] : 1;
    long most = buckets.hasBatch ? buckets.axes.get(0).largest() : 1;
    if (fitsAsItIs()) {
      inputs.values().forEach(input -> realElements += Shapes.count(input.shape));
      return model.apply(inputs);
    }
    try (TensorScope outputs = new TensorScope()) {
      for (long row = 0; row < rows; row += most) {
        long[] real = buckets.hasBatch ? Shapes.with(sizes, 0, Math.min(most, rows - row)) : sizes;
        try (TensorScope copies = new TensorScope();
            Outputs piece = model.apply(padAll(row, real, copies))) {
          for (String name : piece.names()) {
            trim(name, piece.view(name), row, real, outputs);
          }
        }
      }
      return outputs.handOn(joined);
    }
  }

  public boolean fitsAsItIs() {
    return (!buckets.hasBatch || sizes[0] <= buckets.axes.get(0).largest())
        && Arrays.equals(sizes, bucketsFor(sizes));
  }

  private long[] bucketsFor(long[] real) {
    long[] padded = new long[real.length];
    Arrays.setAll(padded, i -> buckets.axes.get(i).bucketFor(real[i]));
    return padded;
  }

  private Map<String, TensorView> padAll(long firstRow, long[] real, TensorScope copies) {
    return Maps.mapValues(inputs, (name, input) -> pad(name, input, firstRow, real, copies));
  }

  private TensorView pad(
      String name, TensorView input, long firstRow, long[] real, TensorScope copies) {
    long[] given = input.shape;
    long[] corner = new long[given.length];
    long[] extent = given.clone();
    long[] shape = given.clone();
    List<TensorAxis> filled = new ArrayList<>();
    boolean batched = false;
    for (int i = 0; i < real.length; i++) {
      for (TensorAxis use : buckets.axes.get(i).inputs) {
        if (use.name.equals(name)) {
          extent[use.axis] = real[i];
          shape[use.axis] = buckets.axes.get(i).bucketFor(real[i]);
          batched |= use.fill == null;
          if (use.fill != null && shape[use.axis] > real[i]) {
            filled.add(use);
          }
        }
      }
    }
    realElements += Shapes.count(extent);
    paddingElements += Shapes.count(shape) - Shapes.count(extent);
    if (Arrays.equals(shape, given) && Arrays.equals(extent, given)) {
      return input;
    }
    TensorView padded = copies.allocate(input.type, shape);
    for (TensorAxis use : filled) {
      if (use == filled.get(0)) {
        padded.fill(use.fill); // in long runs, which is quicker than around the input
      } else {
        padded.fillBeyond(corner, shape, use.axis, extent[use.axis], use.fill);
      }
    }
    input.copy(batched ? Shapes.with(corner, 0, firstRow) : corner, padded, corner, extent);
    for (long row = extent[0]; batched && row < shape[0]; row++) {
      padded.copy(corner, padded, Shapes.with(corner, 0, row), Shapes.with(shape, 0, 1));
    }
    return padded;
  }

  private void trim(String name, TensorView output, long firstRow, long[] real, TensorScope scope) {
    long[] extent = output.shape.clone();
    for (int i = 0; i < real.length; i++) {
      BucketedAxis axis = buckets.axes.get(i);
      axis.trim(name, output, axis.bucketFor(real[i]), real[i], extent);
    }
    long[] corner = new long[extent.length];
    long[] whole = buckets.canSplit ? Shapes.with(extent, 0, sizes[0]) : extent;
    TensorView target = joined.computeIfAbsent(name, key -> scope.allocate(output.type, whole));
    if (!Arrays.equals(target.shape, whole)) {
      throw BucketedAxis.misshapen(name, output, "it does not fit the earlier part of the batch");
    }
    output.copy(
        corner, target, buckets.canSplit ? Shapes.with(corner, 0, firstRow) : corner, extent);
  }
}
