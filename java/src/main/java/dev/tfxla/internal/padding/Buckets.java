package dev.tfxla.internal.padding;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.tensor.ElementType;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorView;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;
import org.tensorflow.proto.TensorShapeProto;

/** The bucketed lengths of one signature. Arrays of sizes have one entry for each of its axes. */
public final class Buckets {
  /** The batch comes first, if it is bucketed. */
  public final List<BucketedAxis> axes = new ArrayList<>();

  public final boolean hasBatch;

  /** Whether every output has the batch's axis, so that the answers for its parts can be joined. */
  public final boolean canSplit;

  private final SignatureDef signature;

  public Buckets(SignatureDef signature, long[] batchBuckets, List<BucketedAxis> wanted) {
    this.signature = signature;
    List<TensorAxis> rowsIn = withFreeRows(signature.getInputsMap(), false);
    List<TensorAxis> rowsOut = withFreeRows(signature.getOutputsMap(), true);
    hasBatch = batchBuckets.length > 0 && !rowsIn.isEmpty();
    canSplit = hasBatch && rowsOut.size() == signature.getOutputsCount();
    if (hasBatch) {
      axes.add(new BucketedAxis(batchBuckets, rowsIn, rowsOut));
    }
    for (BucketedAxis axis : wanted) {
      if (axis.inputs.stream().allMatch(use -> signature.containsInputs(use.name))) {
        List<TensorAxis> outputs =
            Lists.filter(axis.outputs, use -> signature.containsOutputs(use.name));
        axes.add(new BucketedAxis(axis.buckets, axis.inputs, outputs));
      }
    }
    Set<String> taken = new HashSet<>();
    axes.forEach(axis -> axis.inputs.forEach(use -> checkInput(use, taken)));
  }

  private Buckets(Buckets all, List<BucketedAxis> kept) {
    signature = all.signature;
    axes.addAll(kept);
    hasBatch = all.hasBatch && kept.contains(all.axes.get(0));
    canSplit = hasBatch && all.canSplit;
  }

  /** With only these of its axes, in their order. */
  public Buckets keeping(List<BucketedAxis> kept) {
    return kept.equals(axes) ? this : new Buckets(this, kept);
  }

  /** Whether it has inputs, and a free first axis in each input and output. */
  public static boolean takesRows(SignatureDef signature) {
    return signature.getInputsCount() > 0
        && withFreeRows(signature.getInputsMap(), false).size() == signature.getInputsCount()
        && withFreeRows(signature.getOutputsMap(), true).size() == signature.getOutputsCount();
  }

  /** Throws unless the inputs that share a length agree on it. */
  public long[] sizesOf(Map<String, TensorView> inputs) {
    return sizesOf(name -> inputs.get(name).shape);
  }

  public long[] sizesOf(Function<String, long[]> inputs) {
    long[] sizes = new long[axes.size()];
    for (int i = 0; i < sizes.length; i++) {
      TensorAxis first = axes.get(i).inputs.get(0);
      sizes[i] = size(inputs, first);
      for (TensorAxis use : axes.get(i).inputs) {
        if (size(inputs, use) != sizes[i]) {
          throw new IllegalArgumentException(
              String.format(
                  "%s is %d and %s is %d, but they share their buckets, so they must be equal",
                  first, sizes[i], use, size(inputs, use)));
        }
      }
    }
    return sizes;
  }

  /** What is too large, if anything is. */
  public Optional<String> oversize(long[] sizes) {
    for (int i = canSplit ? 1 : 0; i < sizes.length; i++) {
      BucketedAxis axis = axes.get(i);
      if (sizes[i] > axis.largest()) {
        String form = "%s is %d, past the largest bucket, %d";
        return Optional.of(
            String.format(Locale.ROOT, form, axis.inputs.get(0), sizes[i], axis.largest()));
      }
    }
    return Optional.empty();
  }

  /** Whether this input has a bucketed length that no other input shares. */
  boolean padsAlone(String input) {
    return lengths().stream()
        .anyMatch(axis -> axis.inputs.stream().allMatch(use -> use.name.equals(input)));
  }

  /** The axes other than the batch. */
  public List<BucketedAxis> lengths() {
    return axes.subList(hasBatch ? 1 : 0, axes.size());
  }

  /** Whether each size is a bucket, so that nothing is padded or split. */
  public boolean has(long[] sizes) {
    for (int i = 0; i < sizes.length; i++) {
      if (Arrays.binarySearch(axes.get(i).buckets, sizes[i]) < 0) {
        return false;
      }
    }
    return true;
  }

  public boolean isBatch(int axis) {
    return hasBatch && axis == 0;
  }

  public long[] smallest() {
    return axes.stream().mapToLong(axis -> axis.buckets[0]).toArray();
  }

  /** The inputs' free axes that have no buckets, so that each new size compiles again. */
  public Set<String> unbucketed() {
    Set<String> free = new TreeSet<>();
    for (String name : signature.getInputsMap().keySet()) {
      long[] shape = Signatures.sizes(signature.getInputsOrThrow(name));
      IntStream.range(0, shape.length)
          .filter(axis -> shape[axis] < 0)
          .forEach(axis -> free.add(new TensorAxis(name, axis, null).toString()));
    }
    axes.forEach(axis -> axis.inputs.forEach(use -> free.remove(use.toString())));
    return free;
  }

  /** Every combination of buckets. */
  public List<long[]> all() {
    List<long[]> all = Collections.singletonList(smallest());
    for (int i = 0; i < axes.size(); i++) {
      List<long[]> more = new ArrayList<>();
      for (long[] sizes : all) {
        for (long bucket : axes.get(i).buckets) {
          more.add(Shapes.with(sizes, i, bucket));
        }
      }
      all = more;
    }
    return all;
  }

  private static long size(Function<String, long[]> inputs, TensorAxis use) {
    long[] shape = inputs.apply(use.name);
    if (use.axis >= shape.length) {
      throw new IllegalArgumentException(
          use + " is bucketed, but the shape is " + Arrays.toString(shape));
    }
    return shape[use.axis];
  }

  private void checkInput(TensorAxis use, Set<String> taken) {
    TensorInfo info = signature.getInputsOrThrow(use.name);
    TensorShapeProto shape = info.getTensorShape();
    String problem = null;
    if (!taken.add(use.toString())) {
      problem = "has two sets of buckets";
    } else if (shape.getDimCount() > 0
        && (use.axis >= shape.getDimCount() || shape.getDim(use.axis).getSize() >= 0)) {
      problem = "is not a free axis of " + Signatures.shape(info);
    } else if (use.fill != null && !ElementType.of(info.getDtype()).holds(use.fill)) {
      problem = "is " + info.getDtype() + ", and cannot be filled with " + use.fill;
    }
    if (problem != null) {
      throw Kind.BAD_OPTIONS.exception("%s %s. Correct the XlaAxis.", use, problem);
    }
  }

  private static List<TensorAxis> withFreeRows(
      Map<String, TensorInfo> tensors, boolean orOfUnknownRank) {
    List<TensorAxis> uses = new ArrayList<>();
    for (String name : new TreeSet<>(tensors.keySet())) {
      TensorShapeProto shape = tensors.get(name).getTensorShape();
      if (shape.getDimCount() > 0
          ? shape.getDim(0).getSize() < 0
          : orOfUnknownRank && shape.getUnknownRank()) {
        uses.add(new TensorAxis(name, 0, null));
      }
    }
    return uses;
  }
}
