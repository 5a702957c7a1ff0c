package dev.tfxla.internal.padding;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorScope;
import dev.tfxla.internal.tensor.TensorView;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;

/** Stacks and pads the inputs of one call or more, runs them, and cuts each call's outputs out. */
public final class PaddedBatch {
  private final Buckets buckets;
  private final List<Map<String, TensorView>> members;
  private final List<long[]> ownSizes;
  private final long[] sizes;

  private PaddedBatch(Buckets buckets, List<Map<String, TensorView>> members) {
    this.buckets = buckets;
    this.members = members;
    ownSizes = Lists.map(members, buckets::sizesOf);
    sizes = new long[buckets.axes.size()];
    for (long[] own : ownSizes) {
      Arrays.setAll(
          sizes, i -> buckets.isBatch(i) ? sizes[i] + own[i] : Math.max(sizes[i], own[i]));
    }
  }

  /** Runs the members' rows as one batch, as long as the longest. The caller closes the outputs. */
  public static List<Outputs> together(
      Buckets buckets,
      List<Map<String, TensorView>> members,
      Function<Map<String, TensorView>, Outputs> model) {
    return new PaddedBatch(buckets, members).through(model);
  }

  /** Runs one call in its buckets, in pieces if it has too many rows. No size may be 0. */
  public static Outputs inBuckets(
      Buckets buckets,
      Map<String, TensorView> inputs,
      Function<Map<String, TensorView>, Outputs> model) {
    PaddedBatch batch = new PaddedBatch(buckets, Collections.singletonList(inputs));
    if (buckets.hasBatch && batch.sizes[0] > buckets.axes.get(0).largest()) {
      return batch.inPieces(model);
    }
    Arrays.setAll(batch.sizes, i -> buckets.axes.get(i).bucketFor(batch.sizes[i]));
    return batch.through(model).get(0);
  }

  private Outputs inPieces(Function<Map<String, TensorView>, Outputs> model) {
    BucketedAxis batch = buckets.axes.get(0);
    SortedMap<String, TensorView> joined = new TreeMap<>();
    try (TensorScope outputs = new TensorScope()) {
      for (long row = 0; row < sizes[0]; row += batch.largest()) {
        try (TensorScope copies = new TensorScope()) {
          Map<String, TensorView> piece = new TreeMap<>(members.get(0));
          long rows = Math.min(batch.largest(), sizes[0] - row);
          for (TensorAxis use : batch.inputs) {
            TensorView all = piece.get(use.name);
            piece.put(use.name, slice(all, row, Shapes.with(all.shape, 0, rows), copies));
          }
          try (Outputs answer = inBuckets(buckets, piece, model)) {
            for (String name : answer.names()) {
              TensorView part = answer.view(name);
              batch.trim(name, part, rows, rows, part.shape.clone());
              long[] whole = Shapes.with(part.shape, 0, sizes[0]);
              joined.computeIfAbsent(name, absent -> outputs.allocate(part.type, whole));
              if (!Arrays.equals(joined.get(name).shape, whole)) {
                throw BucketedAxis.misshapen(name, part, "the rows before it have another");
              }
              part.copy(corner(part, 0), joined.get(name), corner(part, row), part.shape);
            }
          }
        }
      }
      return outputs.handOn(joined);
    }
  }

  private List<Outputs> through(Function<Map<String, TensorView>, Outputs> model) {
    if (members.size() == 1 && Arrays.equals(sizes, ownSizes.get(0))) {
      return Collections.singletonList(model.apply(members.get(0)));
    }
    try (TensorScope scope = new TensorScope();
        Outputs result = model.apply(Maps.mapValues(members.get(0), (k, v) -> pad(k, scope)))) {
      List<SortedMap<String, TensorView>> answers = Lists.map(members, each -> new TreeMap<>());
      for (String name : result.names()) {
        long row = 0;
        for (int i = 0; i < members.size(); i++) {
          answers.get(i).put(name, trim(name, result.view(name), row, ownSizes.get(i), scope));
          row += buckets.hasBatch ? ownSizes.get(i)[0] : 0;
        }
      }
      return Lists.map(answers, scope::handOn);
    }
  }

  /** Further positions get their fill value, and further rows are copies of the first. */
  private TensorView pad(String name, TensorScope scope) {
    TensorView first = members.get(0).get(name);
    long[] shape = first.shape.clone();
    List<TensorAxis> filled = new ArrayList<>();
    boolean hasRows = false;
    for (int i = 0; i < sizes.length; i++) {
      for (TensorAxis use : buckets.axes.get(i).inputs) {
        if (use.name.equals(name)) {
          shape[use.axis] = sizes[i];
          if (buckets.isBatch(i)) {
            hasRows = true;
          } else {
            filled.add(use);
          }
        }
      }
    }
    if (Arrays.equals(shape, first.shape)) {
      return first;
    }
    TensorView padded = scope.allocate(first.type, shape);
    if (!filled.isEmpty()) {
      padded.fill(filled.remove(0).fill); // in long runs, which is quicker than around each input
    }
    long row = 0;
    for (Map<String, TensorView> member : members) {
      TensorView own = member.get(name);
      own.copy(corner(own, 0), padded, corner(own, row), own.shape);
      for (TensorAxis use : filled) {
        long[] extent = hasRows ? Shapes.with(shape, 0, own.shape[0]) : shape;
        padded.fillBeyond(corner(own, row), extent, use.axis, own.shape[use.axis], use.fill);
      }
      row += own.shape[0];
    }
    for (; hasRows && row < shape[0]; row++) {
      padded.copy(corner(padded, 0), padded, corner(padded, row), Shapes.with(shape, 0, 1));
    }
    return padded;
  }

  private TensorView trim(String name, TensorView output, long row, long[] own, TensorScope scope) {
    long[] extent = output.shape.clone();
    for (int i = 0; i < own.length; i++) {
      buckets.axes.get(i).trim(name, output, sizes[i], own[i], extent);
    }
    return slice(output, row, extent, scope);
  }

  private static TensorView slice(TensorView from, long row, long[] extent, TensorScope scope) {
    TensorView slice = scope.allocate(from.type, extent);
    from.copy(corner(from, row), slice, corner(from, 0), extent);
    return slice;
  }

  /** The index at which this row starts. */
  private static long[] corner(TensorView view, long row) {
    long[] corner = new long[view.shape.length];
    return row == 0 ? corner : Shapes.with(corner, 0, row);
  }
}
