package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** Ops that take a part of a tensor. */
final class SliceRules {
  /** What is taken of one axis. A bound that is empty is the axis's own. */
  private static final class Span {
    final Optional<Size> begin;
    final Optional<Size> end;
    final Size step;

    Span(Optional<Size> begin, Optional<Size> end, Size step) {
      this.begin = begin.filter(first -> !first.is(0) || !step.is(1));
      this.end = end;
      this.step = step;
    }

    boolean isAllOf(Axis axis) {
      return !begin.isPresent() && step.is(1) && end.orElse(axis.size).equals(axis.size);
    }

    boolean varies() {
      return step.varies()
          || begin.filter(Size::varies).isPresent()
          || end.filter(Size::varies).isPresent();
    }

    /** The first index and the one after the last, in an axis of this size. */
    long[] within(long size) {
      long first = begin.map(at -> clamped(at.constant(), size)).orElse(0L);
      Unproven.unless(step.constant() > 0);
      return new long[] {
        first, Math.max(first, end.map(at -> clamped(at.constant(), size)).orElse(size))
      };
    }

    private static long clamped(long index, long size) {
      return Math.max(0, Math.min(index < 0 ? index + size : index, size));
    }
  }

  private SliceRules() {}

  static void addTo(Rules rules) {
    rules.add("StridedSlice", SliceRules::stridedSlice);
    rules.add("Slice", SliceRules::slice);
    rules.addMany("Split", step -> split(step, step.input(1), step.size(0), Optional.empty()));
    rules.addMany(
        "SplitV", step -> split(step, step.input(0), step.size(2), Optional.of(step.sizes(1))));
    rules.addMany("Unpack", SliceRules::unpack);
  }

  /** One index of an axis. On a padded one, only an index from the start is the lone run's. */
  static void requirePickable(Step step, Axis axis, Size index) {
    Unproven.unless(!index.varies());
    if (axis.isFollowed()) {
      Unproven.unless(index.constant() >= 0);
      step.subject.requireReal(axis, index.constant() + 1);
    }
  }

  private static Symbolic stridedSlice(Step step) {
    Symbolic input = step.input(0, Kind.SAME, Kind.SIZES, Kind.POSITIONS, Kind.COORDINATES);
    Operation slice = step.operation;
    int count = step.sizes(1).size();
    int named =
        count - Long.bitCount(step.integer("new_axis_mask", 0) | step.integer("ellipsis_mask", 0));
    List<Axis> axes = new ArrayList<>();
    List<Size> elements = input.elements;
    boolean picksFirstColumn = false;
    int next = 0;
    for (int i = 0; i < count; i++) {
      Size begin = step.sizes(1).get(i);
      if (slice.hasBit("ellipsis_mask", i)) {
        axes.addAll(input.axes().subList(next, next + input.rank() - named));
        next += input.rank() - named;
      } else if (slice.hasBit("new_axis_mask", i)) {
        axes.add(Axis.ONE);
      } else if (slice.hasBit("shrink_axis_mask", i)) {
        requirePickable(step, input.axis(next++), begin);
        picksFirstColumn = next == input.rank() && begin.is(0);
        Optional<Size> end = Optional.of(begin.plus(1)).filter(it -> !it.is(0));
        elements = taken(input, new Span(Optional.of(begin), end, Size.ONE));
      } else {
        Span span =
            new Span(
                slice.hasBit("begin_mask", i) ? Optional.empty() : Optional.of(begin),
                slice.hasBit("end_mask", i) ? Optional.empty() : Optional.of(step.sizes(2).get(i)),
                step.sizes(3).get(i));
        axes.add(cut(step, input, input.axis(next++), span));
        elements = taken(input, span);
      }
    }
    step.sizes(2); // an end that is masked may be anything
    axes.addAll(input.axes().subList(next, input.rank()));
    if (input.kind == Kind.COORDINATES) {
      Unproven.unless(picksFirstColumn);
      return Symbolic.of(axes, Interval.FINITE).indexing(Kind.POSITIONS, input.indexed);
    }
    return part(input, axes, elements);
  }

  private static Symbolic slice(Step step) {
    Symbolic input = step.input(0, Kind.SAME, Kind.SIZES, Kind.POSITIONS);
    if (takesAllOrFails(step.operation)) {
      step.inputs(step.count(), Kind.values());
      return input;
    }
    List<Axis> axes = input.axes();
    List<Size> elements = null;
    for (int i = 0; i < axes.size(); i++) {
      Size begin = step.sizes(1).get(i);
      Size count = step.sizes(2).get(i);
      Optional<Size> end = count.is(-1) ? Optional.empty() : Optional.of(begin.plus(count));
      Span span = new Span(Optional.of(begin), end, Size.ONE);
      axes.set(i, cut(step, input, axes.get(i), span));
      elements = taken(input, span);
    }
    return part(input, axes, elements);
  }

  /** Recognises tfxla's check of shapes, a Slice that asks for the tensor's own sizes or more. */
  private static boolean takesAllOrFails(Operation slice) {
    Optional<Operation> size = makerOf(slice, 2);
    for (int left = slice.body.operations.size(); left > 0 && size.isPresent(); left--) {
      Operation it = size.get();
      if (it.op().equals("Shape")) {
        return it.inputs.get(0) == slice.inputs.get(0) && isMadeBy("ZerosLike", slice, 1);
      }
      boolean grows = it.op().equals("AddV2") && isMadeBy("Abs", it, 1);
      if (!grows && !it.op().equals("BroadcastArgs")) {
        return false;
      }
      size = makerOf(it, grows ? 0 : 1);
    }
    return false;
  }

  private static boolean isMadeBy(String op, Operation user, int input) {
    return makerOf(user, input).filter(it -> it.op().equals(op)).isPresent();
  }

  private static Optional<Operation> makerOf(Operation user, int input) {
    return Optional.ofNullable(
        user.body.operations.get(GraphIndex.nodeName(user.inputs.get(input).reference)));
  }

  private static Symbolic part(Symbolic input, List<Axis> axes, List<Size> elements) {
    return elements == null ? input.rearranged(axes) : Symbolic.ofElements(axes, elements);
  }

  /** The elements in a span of a vector, or null if they are not known. */
  private static List<Size> taken(Symbolic input, Span span) {
    if (input.elements == null || input.rank() != 1) {
      return null;
    }
    try {
      long[] bounds = span.within(input.elements.size());
      List<Size> elements = new ArrayList<>();
      for (long i = bounds[0]; i < bounds[1]; i += Math.min(span.step.constant(), bounds[1])) {
        elements.add(input.elements.get((int) i));
      }
      return elements;
    } catch (Unproven e) {
      return null;
    }
  }

  private static Axis cut(Step step, Symbolic input, Axis axis, Span span) {
    if (span.isAllOf(axis)) {
      return axis;
    } else if (axis.isFollowed()) {
      return cutPadded(step.subject, axis, span).padded(input.values);
    } else if (span.varies()) { // such as a table of positions, cut to the length
      Axis start = step.subject.axisOf(span.end.orElseThrow(Unproven::new));
      Unproven.unless(span.isAllOf(start) && step.subject.isPadded(start));
      Unproven.unless(start.size.at(step.subject.longest) <= axis.size.constant());
      return start.padded(input.values);
    }
    try {
      long[] bounds = span.within(axis.size.constant());
      return Axis.plain(Size.of(-Math.floorDiv(bounds[0] - bounds[1], span.step.constant())));
    } catch (Unproven e) {
      return Axis.unknown();
    }
  }

  /** Only positions that count from the start are the lone run's. The end may be cut off. */
  private static Axis cutPadded(Subject subject, Axis axis, Span span) {
    long begin = span.begin.map(Size::constant).orElse(0L);
    long step = span.step.constant();
    Unproven.unless(begin >= 0 && step > 0);
    Optional<Long> end = span.end.filter(it -> !it.equals(axis.size)).map(Size::constant);
    if (end.isPresent() && end.get() >= 0) {
      subject.requireReal(axis, end.get());
      return Axis.plain(Size.of(-Math.floorDiv(Math.min(begin - end.get(), 0), step)));
    }
    return subject.resized(
        axis, axis.size.plus(end.orElse(0L) - begin + step - 1).quotient(span.step));
  }

  private static List<Symbolic> split(
      Step step, Symbolic input, Size axis, Optional<List<Size>> sizes) {
    int along = input.position(axis.constant());
    Unproven.unless(!input.axis(along).isFollowed());
    int count = step.operation.outputs.size();
    Size equal = input.axis(along).size.quotient(Size.of(count));
    return Lists.map(
        sizes.orElse(Collections.nCopies(count, equal)),
        size ->
            input.rearranged(
                Lists.with(input.axes(), along, size.is(-1) ? Axis.unknown() : Axis.plain(size))));
  }

  private static List<Symbolic> unpack(Step step) {
    Symbolic input = step.input(0, Kind.SAME, Kind.SIZES);
    if (input.elements != null && input.rank() == 1) {
      return Lists.map(input.elements, Symbolic::scalar);
    }
    List<Axis> axes = input.axes();
    Unproven.unless(!axes.remove(input.position(step.integer("axis", 0))).isFollowed());
    return Collections.nCopies(step.operation.outputs.size(), input.rearranged(axes));
  }
}
