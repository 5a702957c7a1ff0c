package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.policy.Body.Operation;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * How a tensor of the padded or merged run relates to the same tensor when a call runs alone. A
 * variable stands for its value, and a list for its items stacked. It is immutable.
 */
final class Symbolic {
  enum Kind {
    /** Without its padding or the other calls' rows, it is the lone run's tensor. */
    SAME,
    /** It holds sizes, of which one or more vary. */
    SIZES,
    /** Each element is the position of its own row in {@link #indexed}. */
    POSITIONS,
    /** The first element along its last axis is such a position, and the rest are the same. */
    COORDINATES,
    /** No element is below the lone run's. */
    AT_LEAST,
    /** No element is above the lone run's. So if it is true, that is true too. */
    AT_MOST,
    /** A list in which nothing is set. Its only axis is its length. */
    UNSET,
    UNPROVEN
  }

  final Kind kind;

  /** Null if the rank is not known. No axis is followed then. */
  private final List<Axis> axes;

  /** All its values, with the padding. */
  final Interval values;

  /** The elements of a few whole numbers or booleans, or else null. */
  final List<Size> elements;

  /** Null but for positions and coordinates. */
  final Axis indexed;

  /** The op that stands in the way if this reaches an output. Null where there is none yet. */
  final Operation obstacle;

  private Symbolic(
      Kind kind,
      List<Axis> axes,
      Interval values,
      List<Size> elements,
      Axis indexed,
      Operation obstacle) {
    this.kind = kind;
    this.axes = axes;
    this.values = values;
    this.elements = elements;
    this.indexed = indexed;
    this.obstacle = obstacle;
  }

  /** Its axes say what their padding is. */
  static Symbolic withPadding(List<Axis> axes, Interval values) {
    return new Symbolic(Kind.SAME, axes, values, null, null, null);
  }

  /** Nothing more is known of its padding than of its other values. */
  static Symbolic of(List<Axis> axes, Interval values) {
    return withPadding(Lists.map(axes, axis -> axis.padded(values)), values);
  }

  static Symbolic ofUnknownRank(Interval values) {
    return withPadding(null, values);
  }

  static Symbolic ofElements(List<Axis> axes, List<Size> elements) {
    Interval values =
        elements.stream()
            .map(it -> it.isConstant() ? Interval.of((double) it.constant()) : Interval.FINITE)
            .reduce(Interval::union)
            .orElse(Interval.ZERO);
    Kind kind = elements.stream().anyMatch(Size::varies) ? Kind.SIZES : Kind.SAME;
    return new Symbolic(kind, axes, values, elements, null, null);
  }

  static Symbolic scalar(Size value) {
    return ofElements(Collections.emptyList(), Collections.singletonList(value));
  }

  static Symbolic vector(List<Size> elements) {
    return ofElements(Collections.singletonList(Axis.plain(Size.of(elements.size()))), elements);
  }

  static Symbolic unproven(Operation obstacle) {
    return new Symbolic(Kind.UNPROVEN, null, Interval.ANY, null, null, obstacle);
  }

  /** An unproven scalar that is known to be this or more. */
  static Symbolic unproven(Operation obstacle, Size floor) {
    return new Symbolic(
        Kind.UNPROVEN, null, Interval.ANY, Collections.singletonList(floor), null, obstacle);
  }

  static Symbolic unset(Axis length) {
    return new Symbolic(
        Kind.UNSET, Collections.singletonList(length), Interval.ZERO, null, null, null);
  }

  /** The first op that mixed the axis on the way here. */
  static Operation blame(Operation it, List<Symbolic> inputs) {
    return inputs.stream()
        .map(input -> input.obstacle)
        .filter(Objects::nonNull)
        .findFirst()
        .orElse(it);
  }

  Symbolic asBound(Kind side, Operation origin) {
    Unproven.unless(followed().isEmpty());
    return new Symbolic(side, axes, values, null, null, origin);
  }

  Symbolic indexing(Kind how, Axis axis) {
    return new Symbolic(how, axes, values, null, axis, null);
  }

  /** The same elements in the same order, in other axes. */
  Symbolic reshaped(List<Axis> newAxes) {
    return new Symbolic(kind, newAxes, values, elements, indexed, obstacle);
  }

  /** Some of its elements, in any order. Each followed axis keeps its padding. */
  Symbolic rearranged(List<Axis> newAxes) {
    Unproven.unless(kind == Kind.SAME || kind == Kind.POSITIONS);
    return new Symbolic(kind, newAxes, values, null, indexed, null);
  }

  boolean hasRank() {
    return axes != null;
  }

  /** A copy that the caller may change. */
  List<Axis> axes() {
    Unproven.unless(hasRank());
    return new ArrayList<>(axes);
  }

  int rank() {
    return axes().size();
  }

  /** A negative one counts from the end. */
  int position(long axis) {
    Unproven.unless(axis >= -rank() && axis < rank());
    return (int) (axis < 0 ? axis + rank() : axis);
  }

  Axis axis(long axis) {
    return axes().get(position(axis));
  }

  List<Size> sizes() {
    return Lists.map(axes(), axis -> axis.size);
  }

  List<Axis> followed() {
    return hasRank() ? Lists.filter(axes, Axis::isFollowed) : Collections.emptyList();
  }

  /** Whether it is the same tensor in both runs, as weights are. */
  boolean isShared() {
    return (kind == Kind.SAME || kind == Kind.UNSET) && followed().isEmpty();
  }

  /**
   * What holds for both tensors. It returns this very object if that already covers the other. New
   * sizes go into {@code widened}, and are not widened again, so that a loop settles.
   */
  Symbolic join(Symbolic other, Set<Size> widened, Operation where) {
    if (this == other || kind == Kind.UNPROVEN) {
      return this == other || elements == null ? this : unproven(obstacle);
    } else if (other.obstacle != null || obstacle != null) {
      return unproven(obstacle == null ? other.obstacle : obstacle);
    }
    try {
      return joinProven(other, widened);
    } catch (Unproven e) {
      return unproven(where);
    }
  }

  private Symbolic joinProven(Symbolic other, Set<Size> widened) {
    if (kind == Kind.UNSET || other.kind == Kind.UNSET) {
      Symbolic filled = other.kind == Kind.UNSET ? this : other;
      Axis length = join(axis(0), other.axis(0), widened);
      List<Axis> joined = filled.axes();
      return joined.get(0).matches(length)
          ? filled
          : filled.reshaped(Lists.with(joined, 0, length));
    }
    boolean keepsElements = elements != null && elements.equals(other.elements);
    Unproven.unless(kind == other.kind && (kind == Kind.SAME || keepsElements));
    Interval both = widen(values, other.values);
    if (!hasRank() || !other.hasRank() || rank() != other.rank()) {
      Unproven.unless(isShared() && other.isShared());
      return !hasRank() && both == values ? this : ofUnknownRank(both);
    }
    List<Axis> joined = new ArrayList<>();
    IntStream.range(0, rank()).forEach(i -> joined.add(join(axis(i), other.axis(i), widened)));
    // The widened tensor has no elements, and so would hide sizes that vary.
    Unproven.unless(kind == Kind.SAME || joined.equals(axes));
    return joined.equals(axes) && both == values && (keepsElements || elements == null)
        ? this
        : withPadding(joined, both);
  }

  private static Axis join(Axis axis, Axis other, Set<Size> widened) {
    if (axis.isFollowed() || other.isFollowed()) {
      Unproven.unless(axis.matches(other));
      Interval padding = widen(axis.padding, other.padding);
      Optional<Mask> mask = axis.mask.filter(it -> axis.mask.equals(other.mask));
      return padding == axis.padding && mask.equals(axis.mask) ? axis : axis.padded(padding, mask);
    } else if (axis.matches(other) || widened.contains(axis.size)) {
      return axis;
    }
    Axis unknown = Axis.unknown();
    widened.add(unknown.size);
    return unknown;
  }

  private static Interval widen(Interval values, Interval other) {
    return values.covers(other) ? values : values.union(other).blurred();
  }
}
