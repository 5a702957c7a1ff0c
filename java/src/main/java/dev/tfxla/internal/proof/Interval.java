package dev.tfxla.internal.proof;

import java.util.Arrays;
import java.util.function.DoubleUnaryOperator;
import org.tensorflow.proto.DataType;

/**
 * Bounds on a tensor's values, with 0 and 1 for booleans. Only {@link #ANY} may hold NaN. Sums and
 * products of finite values are taken not to overflow.
 */
final class Interval {
  /** A score this far below the others has no weight in a softmax. */
  static final double LEAST_PENALTY = 9000;

  static final Interval ANY =
      new Interval(Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY, true);
  static final Interval FINITE = between(-Double.MAX_VALUE, Double.MAX_VALUE);
  static final Interval UNIT = between(0, 1);
  static final Interval ZERO = of(0);

  private static final double LEAST_LARGE = 1000;

  final double low;
  final double high;

  /** Whether a large constant went into it, which could outweigh a mask's penalty. */
  final boolean isLarge;

  private Interval(double low, double high, boolean isLarge) {
    this.low = low;
    this.high = high;
    this.isLarge = isLarge;
  }

  static Interval between(double low, double high) {
    return new Interval(low, high, false);
  }

  static Interval of(double value) {
    return Double.isNaN(value) ? ANY : new Interval(value, value, Math.abs(value) >= LEAST_LARGE);
  }

  static Interval of(boolean truth) {
    return of(truth ? 1 : 0);
  }

  boolean isExact() {
    return low == high;
  }

  boolean is(double value) {
    return low == value && high == value;
  }

  boolean isFinite() {
    return Double.isFinite(low) && Double.isFinite(high);
  }

  boolean isOrdinary() {
    return isFinite() && !isLarge;
  }

  boolean mayBeNaN() {
    return low == Double.NEGATIVE_INFINITY && high == Double.POSITIVE_INFINITY;
  }

  boolean isPenalty() {
    return high <= -LEAST_PENALTY;
  }

  boolean excludesZero() {
    return low > 0 || high < 0;
  }

  boolean covers(Interval other) {
    return low <= other.low && high >= other.high && (isLarge || !other.isLarge);
  }

  Interval union(Interval other) {
    return new Interval(
        Math.min(low, other.low), Math.max(high, other.high), isLarge || other.isLarge);
  }

  /** All that a sum of any number of them keeps: finiteness and sign. */
  Interval summed() {
    double most = Double.MAX_VALUE;
    return isFinite() ? new Interval(low < 0 ? -most : 0, high > 0 ? most : 0, isLarge) : ANY;
  }

  /** Nothing but finiteness. */
  Interval blurred() {
    return union(FINITE).summed();
  }

  Interval negated() {
    return new Interval(-high, -low, isLarge);
  }

  Interval plus(Interval other) {
    return mayBeNaN() || other.mayBeNaN()
        ? ANY
        : spanning(other, low + other.low, high + other.high);
  }

  Interval times(Interval other) {
    if (is(0) || other.is(0)) {
      return isFinite() && other.isFinite() ? ZERO : ANY;
    } else if ((!isFinite() && !other.excludesZero()) || (!other.isFinite() && !excludesZero())) {
      return ANY;
    }
    return spanning(other, low * other.low, low * other.high, high * other.low, high * other.high);
  }

  Interval dividedBy(Interval other) {
    return other.excludesZero() && other.isFinite() && !mayBeNaN()
        ? spanning(ZERO, low / other.low, low / other.high, high / other.low, high / other.high)
        : ANY;
  }

  Interval max(Interval other) {
    return mayBeNaN() || other.mayBeNaN()
        ? ANY
        : spanning(other, Math.max(low, other.low), Math.max(high, other.high));
  }

  Interval min(Interval other) {
    return negated().max(other.negated()).negated();
  }

  /** {@code function} only rises, or only falls. */
  Interval through(DoubleUnaryOperator function) {
    double first = function.applyAsDouble(low);
    double last = function.applyAsDouble(high);
    return mayBeNaN() || !Double.isFinite(first) || !Double.isFinite(last)
        ? ANY
        : spanning(ZERO, first, last);
  }

  Interval isBelow(Interval other, boolean orEqual) {
    if (mayBeNaN() || other.mayBeNaN()) {
      return UNIT;
    }
    boolean always = orEqual ? high <= other.low : high < other.low;
    boolean never = orEqual ? low > other.high : low >= other.high;
    return always || never ? of(always) : UNIT;
  }

  /** As a tensor of this type holds it. */
  Interval in(DataType type) {
    switch (type) {
      case DT_DOUBLE:
        return this;
      case DT_FLOAT:
        return new Interval(single(low), single(high), isLarge).finiteUpTo(Float.MAX_VALUE);
      case DT_BFLOAT16:
        return coarse(Float.MIN_NORMAL).finiteUpTo(Float.MAX_VALUE);
      case DT_HALF:
        return coarse(1e-7).finiteUpTo(65504);
      case DT_BOOL:
        return is(0) || excludesZero() ? of(excludesZero()) : UNIT;
      case DT_INT32:
      case DT_INT64:
        return low >= Integer.MIN_VALUE && high <= Integer.MAX_VALUE
            ? through(value -> (double) (long) value)
            : new Interval(FINITE.low, FINITE.high, isLarge && isFinite());
      case DT_UINT8:
        return low >= 0 && high < 256 ? through(Math::floor) : between(0, 255);
      default:
        return ANY;
    }
  }

  private static double single(double value) {
    return Math.abs(value) > Float.MAX_VALUE ? value : (float) value;
  }

  /** Sixteen bits hold small whole numbers exactly. */
  private Interval coarse(double least) {
    if (!isFinite() || (isExact() && low == Math.rint(low) && Math.abs(low) <= 256)) {
      return this;
    }
    DoubleUnaryOperator down = x -> x >= 0 && x < least ? 0 : x - Math.abs(x) / 128;
    return spanning(ZERO, down.applyAsDouble(low), -down.applyAsDouble(-high));
  }

  /** A large constant may overflow as it is narrowed, which an ordinary value is taken not to. */
  private Interval finiteUpTo(double most) {
    return isFinite() && isLarge && Math.max(-low, high) > most && Math.max(-low, high) < 1e100
        ? ANY
        : this;
  }

  private Interval spanning(Interval other, double... ends) {
    double most = isFinite() && other.isFinite() ? Double.MAX_VALUE : Double.POSITIVE_INFINITY;
    double[] sorted = Arrays.stream(ends).map(x -> Math.max(-most, Math.min(x, most))).toArray();
    Arrays.sort(sorted);
    double last = sorted[sorted.length - 1];
    if (Double.isNaN(last)) {
      return ANY;
    }
    boolean isSmall = Math.max(-sorted[0], last) < LEAST_LARGE;
    return sorted[0] == last
        ? of(last)
        : new Interval(sorted[0], last, (isLarge || other.isLarge) && !isSmall);
  }
}
