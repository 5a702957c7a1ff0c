package dev.tfxla.internal.padding;

import dev.tfxla.XlaException;
import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.tensor.TensorView;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.LongUnaryOperator;

/** The buckets of one length, and the axes of inputs and outputs that have it. It is immutable. */
public final class BucketedAxis {
  public final long[] buckets;
  public final List<TensorAxis> inputs;
  public final List<TensorAxis> outputs;

  BucketedAxis(long[] buckets, List<TensorAxis> inputs, List<TensorAxis> outputs) {
    this.buckets = buckets;
    this.inputs = inputs;
    this.outputs = outputs;
  }

  public static BucketedAxis of(int... lengths) {
    return new BucketedAxis(sorted(lengths), Collections.emptyList(), Collections.emptyList());
  }

  public BucketedAxis withInput(String name, int axis, Object fill) {
    return new BucketedAxis(buckets, Lists.plus(inputs, new TensorAxis(name, axis, fill)), outputs);
  }

  public BucketedAxis withOutput(String name, int axis, LongUnaryOperator length) {
    TensorAxis output = new TensorAxis(name, axis, null, length);
    return new BucketedAxis(buckets, inputs, Lists.plus(outputs, output));
  }

  public long largest() {
    return buckets[buckets.length - 1];
  }

  /** The smallest bucket that fits. */
  public long bucketFor(long length) {
    int found = Arrays.binarySearch(buckets, length);
    return buckets[found >= 0 ? found : -found - 1];
  }

  public boolean hasOutputFor(long length) {
    return outputs.stream().allMatch(use -> use.length.applyAsLong(length) > 0);
  }

  public long lengthIn(Map<String, TensorView> given) {
    return given.get(inputs.get(0).name).shape[inputs.get(0).axis];
  }

  /** Shortens {@code extent} to what an output keeps once inputs of a padded length are real. */
  public void trim(
      String name, TensorView output, long paddedLength, long realLength, long[] extent) {
    for (TensorAxis use : outputs) {
      if (use.name.equals(name)) {
        long padded = use.length.applyAsLong(paddedLength);
        long trimmed = use.length.applyAsLong(realLength);
        if (use.axis >= extent.length || output.shape[use.axis] != padded || trimmed > padded) {
          throw misshapen(name, output, "its axis " + use.axis + " should be " + padded);
        }
        extent[use.axis] = Math.max(trimmed, 0);
      }
    }
  }

  static XlaException misshapen(String name, TensorView output, String why) {
    return Kind.BAD_OPTIONS.exception(
        "The output %s has the shape %s after padding, but %s. Correct XlaAxis.output, or do not"
            + " bucket this axis.",
        Text.harmless(name), Arrays.toString(output.shape), why);
  }

  static long[] sorted(int[] sizes) {
    if (sizes.length == 0 || Arrays.stream(sizes).anyMatch(size -> size < 1)) {
      throw new IllegalArgumentException(
          "Buckets are one or more positive sizes, unlike " + Arrays.toString(sizes));
    }
    return Arrays.stream(sizes).asLongStream().distinct().sorted().toArray();
  }
}
