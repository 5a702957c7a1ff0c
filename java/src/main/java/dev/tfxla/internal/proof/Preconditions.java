package dev.tfxla.internal.proof;

import dev.tfxla.internal.padding.BucketedAxis;
import dev.tfxla.internal.padding.TensorAxis;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorView;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.DoublePredicate;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** What a proof takes for granted about a call's inputs. A call that differs is not padded. */
public final class Preconditions {
  private static final int MOST_LENGTHS = 1 << 20;

  private final BucketedAxis bucketed;
  private long leastLength = 1;

  /** Infinite while the floats may be anything. */
  private double largestFloat = Double.POSITIVE_INFINITY;

  /** The inputs whose first axes were taken to be equal. */
  final List<String> ofOneBatch = new ArrayList<>();

  private final Set<Mask> masks = new HashSet<>();

  /** These inputs were taken to hold whole numbers from 0 to below this. */
  final Map<String, Long> indexLimits = new HashMap<>();

  Preconditions(BucketedAxis bucketed) {
    this.bucketed = bucketed;
  }

  /** {@code size} never falls as the length grows, and must be this or more. */
  void requireAtLeast(Size size, long least) {
    Unproven.unless(size.isComputable() && size.at(bucketed.largest()) >= least);
    for (long enough = bucketed.largest(); leastLength < enough; ) {
      long middle = (leastLength + enough) / 2;
      if (size.at(middle) >= least) {
        enough = middle;
      } else {
        leastLength = middle + 1;
      }
    }
  }

  /** Leaves out the lengths up to the longest that fails this test. False if none would be left. */
  boolean tryToRequire(Size test) {
    long longest = bucketed.largest();
    if (!test.isComputable() || longest > MOST_LENGTHS || test.at(longest) == 0) {
      return false;
    }
    leastLength = lengths().filter(it -> test.at(it) == 0).max().orElse(leastLength - 1) + 1;
    return true;
  }

  /** The lengths that may be padded, or the shortest million of them. */
  LongStream lengths() {
    return LongStream.rangeClosed(leastLength, bucketed.largest()).limit(MOST_LENGTHS);
  }

  /** An infinity or a NaN could reach the padding, and survive being multiplied by zero. */
  void requireFinite() {
    largestFloat = Math.min(largestFloat, Double.MAX_VALUE);
  }

  /** Some real position must be unmasked, or the padding would weigh as much as they do. */
  void requireUnmasked(Mask mask) {
    requireFinite();
    masks.add(mask);
    if (mask.hasScores) { // which may be products of two inputs, and must stay below the penalty
      largestFloat = Math.min(largestFloat, Math.sqrt(-mask.penalty().high) / 10);
    }
  }

  /** Whether they still hold once another axis has been padded. */
  boolean survivePadding(BucketedAxis other) {
    for (TensorAxis use : other.inputs) {
      boolean isOutOfRange =
          use.fill instanceof Number
              && !(isInRange(((Number) use.fill).doubleValue())
                  && isIndex(use.name, ((Number) use.fill).doubleValue()));
      if (isOutOfRange || masks.stream().anyMatch(mask -> isSpoiledBy(mask, use))) {
        return false;
      }
    }
    return true;
  }

  /** Whether this fill could mask a whole line, or break what the mask assumes. */
  private static boolean isSpoiledBy(Mask mask, TensorAxis use) {
    return mask.input.equals(use.name)
        ? !isOpen(mask).test(((Number) use.fill).doubleValue()) || !mask.assumed.isEmpty()
        : mask.assumed.stream().anyMatch(it -> it.input.equals(use.name));
  }

  /** Also true if there is nothing to pad. */
  public boolean holdFor(Map<String, TensorView> inputs) {
    long length = bucketed.lengthIn(inputs);
    if (Arrays.binarySearch(bucketed.buckets, length) >= 0) {
      return true;
    }
    return length >= leastLength
        && ofOneBatch.stream().mapToLong(name -> inputs.get(name).shape[0]).distinct().count() <= 1
        && (largestFloat == Double.POSITIVE_INFINITY
            || inputs.values().stream()
                .filter(input -> input.type.isFloat())
                .allMatch(input -> Arrays.stream(input.toDoubles()).allMatch(this::isInRange)))
        && indexLimits.keySet().stream()
            .allMatch(
                name ->
                    Arrays.stream(inputs.get(name).toDoubles()).allMatch(it -> isIndex(name, it)))
        && masks.stream().allMatch(mask -> leavesSomething(mask, inputs));
  }

  private boolean isIndex(String input, double value) {
    return !indexLimits.containsKey(input) || (value >= 0 && value < indexLimits.get(input));
  }

  private boolean isInRange(double value) {
    return largestFloat == Double.POSITIVE_INFINITY || Math.abs(value) <= largestFloat;
  }

  private static DoublePredicate isOpen(Mask mask) {
    double threshold = mask.penalty().high / 2;
    return value -> mask.function.apply(Interval.of(value)).low > threshold;
  }

  private static boolean leavesSomething(Mask mask, Map<String, TensorView> inputs) {
    for (Mask other : mask.assumed) {
      if (!Arrays.stream(inputs.get(other.input).toDoubles())
          .allMatch(value -> other.function.apply(Interval.of(value)).is(1))) {
        return false;
      }
    }
    long[] shape = inputs.get(mask.input).shape;
    double[] values = inputs.get(mask.input).toDoubles();
    int length = (int) shape[mask.axis];
    int stride = (int) Shapes.count(Arrays.copyOfRange(shape, mask.axis + 1, shape.length));
    DoublePredicate isOpen = isOpen(mask);
    return IntStream.range(0, values.length / length)
        .map(line -> line / stride * stride * length + line % stride)
        .allMatch(
            first ->
                IntStream.range(0, length).anyMatch(i -> isOpen.test(values[first + i * stride])));
  }
}
