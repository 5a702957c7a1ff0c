package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Ops that reshape, reorder, repeat or join tensors. */
final class LayoutRules {
  private LayoutRules() {}

  static void addTo(Rules rules) {
    rules.add("EnsureShape", LayoutRules::ensureShape);
    rules.add("Reshape", LayoutRules::reshape);
    rules.add("ExpandDims", step -> expanded(step.reshapable(0), step.size(1).constant()));
    rules.add("Squeeze", LayoutRules::squeeze);
    rules.add("Transpose", step -> step.input(0).rearranged(transposed(step)));
    rules.add("Tile", LayoutRules::tile);
    rules.add("BroadcastTo", LayoutRules::broadcastTo);
    rules.add(
        "ConcatV2",
        step -> joined(parts(step, step.count() - 1), step.size(step.count() - 1).constant()));
    rules.add("Pack", LayoutRules::pack);
    rules.add("Pad PadV2 MirrorPad", LayoutRules::pad);
  }

  /** It may not fix the followed size, or the larger run could pass where a lone call fails. */
  private static Symbolic ensureShape(Step step) {
    Symbolic input = step.reshapable(0);
    long[] shape = Signatures.sizes(Attrs.get(step.operation.node, "shape").getShape());
    for (int i = 0; i < shape.length; i++) {
      Unproven.unless(shape[i] < 0 || !input.axis(i).isFollowed());
    }
    return input;
  }

  private static Symbolic reshape(Step step) {
    Symbolic input = step.reshapable(0);
    List<Size> sizes = new ArrayList<>(step.sizes(1));
    int free = sizes.indexOf(Size.of(-1));
    if (free >= 0) {
      Size total = input.hasRank() ? Size.product(input.sizes()) : Size.unknown();
      Size given = Size.product(Lists.with(sizes, free, Size.ONE));
      Optional<Size> left = total.dividedBy(given);
      Unproven.unless(left.isPresent() || total.varyingPart().equals(given.varyingPart()));
      sizes.set(free, left.orElseGet(Size::unknown));
    }
    List<Axis> followed = input.followed();
    List<Size> before = new ArrayList<>();
    for (int i = 0; !followed.isEmpty() && i < input.rank(); i++) {
      Axis axis = input.axis(i);
      if (axis.isFollowed()) {
        Size outer = axis.size.quotient(axis.extent.times(axis.stride));
        before.add(Size.product(input.sizes().subList(0, i)).times(outer));
      }
    }
    // A followed axis stays whole if as many elements come before it as did, in the order of axes.
    List<Axis> axes = new ArrayList<>();
    int next = 0;
    for (Size size : sizes) {
      if (size.varies()) {
        Unproven.unless(next < followed.size());
        Axis axis = followed.get(next);
        Size earlier = Size.product(sizes.subList(0, axes.size()));
        Size outer = before.get(next++).dividedBy(earlier).orElseThrow(Unproven::new);
        axes.add(
            axis.folded(size, size.dividedBy(outer.times(axis.extent)).orElseThrow(Unproven::new)));
      } else {
        axes.add(Axis.plain(size));
      }
    }
    Unproven.unless(next == followed.size());
    return input.reshaped(axes);
  }

  private static Symbolic expanded(Symbolic input, long axis) {
    List<Axis> axes = input.axes();
    axes.add(Math.toIntExact(axis < 0 ? axis + axes.size() + 1 : axis), Axis.ONE);
    return input.reshaped(axes);
  }

  /** Without a list of axes, it drops the batch of a lone row too. */
  private static Symbolic squeeze(Step step) {
    Symbolic input = step.reshapable(0);
    List<Integer> dropped = Lists.map(step.integers("squeeze_dims"), input::position);
    List<Axis> axes = new ArrayList<>();
    for (int i = 0; i < input.rank(); i++) {
      if (dropped.isEmpty() ? input.axis(i).size.constant() != 1 : !dropped.contains(i)) {
        axes.add(input.axis(i));
      } else {
        Unproven.unless(!input.axis(i).isFollowed());
      }
    }
    return input.reshaped(axes);
  }

  private static List<Axis> transposed(Step step) {
    return Lists.map(step.constants(1), step.input(0)::axis);
  }

  private static Symbolic tile(Step step) {
    Symbolic input = step.input(0, Kind.SAME, Kind.POSITIONS);
    List<Axis> axes = input.axes();
    for (int i = 0; i < axes.size(); i++) {
      Axis axis = axes.get(i);
      Size size = axis.size.times(step.sizes(1).get(i));
      if (axis.isFollowed()) {
        axes.set(i, axis.folded(size, axis.stride));
      } else {
        Axis repeated = step.subject.axisOf(size).padded(input.values);
        // Each row must get whole copies.
        Unproven.unless(!repeated.isFollowed() || repeated.stride.dividedBy(axis.size).isPresent());
        axes.set(i, repeated);
      }
    }
    return input.rearranged(axes);
  }

  private static Symbolic broadcastTo(Step step) {
    Symbolic input = step.input(0, Kind.SAME, Kind.POSITIONS);
    List<Axis> wanted =
        Lists.map(step.sizes(1), size -> step.subject.axisOf(size).padded(input.values));
    int extra = wanted.size() - input.rank();
    for (int i = 0; i < input.rank(); i++) {
      Axis axis = input.axis(i);
      if (axis.isFollowed() || wanted.get(extra + i).isFollowed()) {
        Unproven.unless(axis.size.is(1) || axis.size.equals(wanted.get(extra + i).size));
        wanted.set(extra + i, axis.isFollowed() ? axis : wanted.get(extra + i));
      }
    }
    return input.rearranged(wanted);
  }

  private static List<Symbolic> parts(Step step, int count) {
    return step.inputs(count, Kind.SAME, Kind.SIZES, Kind.POSITIONS);
  }

  private static Symbolic pack(Step step) {
    long axis = step.integer("axis", 0);
    return joined(Lists.map(parts(step, step.count()), part -> expanded(part, axis)), axis);
  }

  private static Symbolic joined(List<Symbolic> parts, long axis) {
    Symbolic first = parts.get(0);
    int along = first.position(axis);
    List<Axis> axes = first.axes();
    Interval values = parts.stream().map(part -> part.values).reduce(first.values, Interval::union);
    for (Symbolic part : parts.subList(1, parts.size())) {
      for (int i = 0; i < axes.size(); i++) {
        Axis mine = axes.get(i);
        Axis other = part.axis(i);
        if (i == along) {
          axes.set(i, appended(mine, other, values));
        } else {
          IndexRules.requireAligned(mine, other);
          axes.set(
              i,
              (other.size.isConstant() ? other : mine).padded(mine.padding.union(other.padding)));
        }
      }
    }
    if (along == 0
        && parts.stream().anyMatch(part -> part.elements != null)
        && first.followed().isEmpty()) {
      boolean areFew =
          axes.stream().allMatch(it -> it.size.isConstant())
              && Size.product(Lists.map(axes, it -> it.size)).constant() <= Step.MOST_ELEMENTS;
      if (areFew) {
        List<Size> elements = new ArrayList<>();
        parts.forEach(part -> elements.addAll(Step.elementsOf(part)));
        return Symbolic.ofElements(axes, elements);
      }
    }
    Symbolic result = Symbolic.withPadding(axes, values);
    Unproven.unless(parts.stream().skip(1).allMatch(part -> part.kind == Kind.SAME));
    if (first.kind == Kind.POSITIONS) {
      Unproven.unless(along == axes.size() - 1 && first.axis(along).size.is(1));
      return result.indexing(Kind.COORDINATES, first.indexed);
    }
    Unproven.unless(first.kind == Kind.SAME);
    return result;
  }

  /** Two followed axes of one layout give a third, with each row's elements in two runs. */
  private static Axis appended(Axis axis, Axis other, Interval values) {
    Size size = axis.size.plus(other.size);
    if (!axis.isFollowed() || !other.isFollowed()) {
      return Axis.plain(size);
    }
    Unproven.unless(axis.stride.equals(other.stride));
    return axis.folded(size, axis.stride).padded(values);
  }

  private static Symbolic pad(Step step) {
    Symbolic input = step.input(0);
    boolean mirrors = step.op().equals("MirrorPad");
    Interval added =
        mirrors ? input.values : step.count() > 2 ? step.shared(2).values : Interval.ZERO;
    Interval values = input.values.union(added);
    List<Axis> axes = input.axes();
    for (int i = 0; i < axes.size(); i++) {
      Axis axis = axes.get(i);
      Size before = step.sizes(1).get(2 * i);
      Size after = step.sizes(1).get(2 * i + 1);
      Unproven.unless(!before.varies() && !after.varies());
      Size size = axis.size.plus(before).plus(after);
      if (!axis.isFollowed()) {
        axes.set(i, Axis.plain(size));
      } else if (before.is(0) && after.is(0)) {
        axes.set(i, axis.padded(axis.padding.union(added)));
      } else {
        // What the op adds at the end must be what the padding holds there.
        Unproven.unless(
            !mirrors && (after.is(0) || (added.isExact() && axis.padding.is(added.low))));
        if (!after.is(0)) { // padding times an infinity would be NaN
          step.subject.preconditions.requireFinite();
        }
        axes.set(i, step.subject.resized(axis, size).padded(axis.padding.union(added)));
      }
    }
    return Symbolic.withPadding(axes, values);
  }
}
