package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;

/** Ops that combine the values along some axes. Along a padded one, the padding must not count. */
final class ReductionRules {
  private ReductionRules() {}

  static void addTo(Rules rules) {
    rules.add("Sum Mean Prod Max Min All Any EuclideanNorm ArgMax ArgMin", ReductionRules::reduce);
    rules.add("Softmax LogSoftmax", ReductionRules::softmax);
    rules.add("Cumsum Cumprod CumulativeLogsumexp", ReductionRules::scan);
    rules.add("ReverseV2", step -> reordered(step, step.constants(1)));
    rules.add("Roll", step -> reordered(step, step.constants(2)));
    rules.add("ReverseSequence", ReductionRules::reverseSequence);
    rules.addMany("TopKV2", ReductionRules::topK);
  }

  private static Symbolic reduce(Step step) {
    Symbolic input = step.input(0, Kind.SAME, Kind.SIZES, Kind.AT_LEAST, Kind.AT_MOST);
    String op = step.op();
    List<Integer> along = Lists.map(step.constants(1), input::position);
    UnaryOperator<Interval> bounds = values -> reduced(op, values).in(step.type());
    List<Axis> axes = new ArrayList<>();
    for (int i = 0; i < input.rank(); i++) {
      Axis axis = input.axis(i);
      if (!along.contains(i)) {
        axes.add(axis.padded(bounds.apply(axis.padding)));
      } else if (step.operation.isTrue("keep_dims")) {
        axes.add(Axis.ONE);
      }
    }
    List<Axis> lost = Lists.map(new HashSet<>(along), at -> input.axis(at));
    lost.removeIf(axis -> !axis.isFollowed());
    if (input.elements != null && along.size() == input.rank() && op.matches("Prod|All")) {
      return Symbolic.ofElements(axes, Collections.singletonList(Size.product(input.elements)));
    } else if (input.kind == Kind.SAME && lost.isEmpty()) {
      return Symbolic.withPadding(axes, bounds.apply(input.values));
    }
    Symbolic result = Symbolic.of(axes, bounds.apply(input.values));
    if (input.kind == Kind.SAME && lost.size() == 1 && ignoresPadding(step, input, lost.get(0))) {
      step.subject.preconditions.requireFinite();
      return result;
    }
    // A float's extremes depend on where a NaN is.
    Unproven.unless(op.matches("Max|Any|Min|All") && SourceRules.isWhole(step.type()));
    Kind side = op.matches("Max|Any") ? Kind.AT_LEAST : Kind.AT_MOST;
    Unproven.unless(input.kind == Kind.SAME || input.kind == side);
    return result.asBound(side, input.obstacle == null ? step.operation : input.obstacle);
  }

  private static Interval reduced(String op, Interval values) {
    if (op.matches("Max|Min|All|Any")) {
      return values;
    } else if (op.startsWith("Arg")) {
      return Interval.FINITE;
    }
    return op.equals("Sum") || op.equals("Mean") ? values.summed() : Interval.ANY;
  }

  private static boolean ignoresPadding(Step step, Symbolic input, Axis axis) {
    if (!step.subject.isPadded(axis)) {
      return false;
    }
    switch (step.op()) {
      case "Sum":
      case "Any":
      case "EuclideanNorm":
        return axis.padding.is(0);
      case "Prod":
      case "All":
        return axis.padding.is(1);
      case "Max":
        return axis.padding.isBelow(input.values, true).is(1) || isMasked(step, axis);
      case "Min":
        return input.values.isBelow(axis.padding, true).is(1);
      case "ArgMax":
        return isMasked(step, axis);
      default:
        return false;
    }
  }

  private static boolean isMasked(Step step, Axis axis) {
    Optional<Mask> mask =
        axis.mask.filter(it -> step.subject.isPadded(axis) && it.penalty().isPenalty());
    mask.ifPresent(step.subject.preconditions::requireUnmasked);
    return mask.isPresent();
  }

  private static Symbolic softmax(Step step) {
    Symbolic input = step.input(0);
    Axis along = input.axis(-1);
    Unproven.unless(!along.isFollowed() || isMasked(step, along));
    boolean hasOpenPosition = along.mask.filter(mask -> mask.assumed.isEmpty()).isPresent();
    boolean isFinite = input.values.isFinite() || (hasOpenPosition && !input.values.mayBeNaN());
    if (step.op().equals("LogSoftmax")) {
      return Symbolic.of(input.axes(), input.values.blurred());
    }
    Symbolic result = Symbolic.of(input.axes(), isFinite ? Interval.UNIT : Interval.ANY);
    return result.reshaped(
        Lists.with(result.axes(), input.rank() - 1, along.padded(Interval.ZERO)));
  }

  /** Forwards, a real position sees only earlier ones. */
  private static Symbolic scan(Step step) {
    Symbolic input = step.input(0);
    Axis along = input.axis(step.size(1).constant());
    Unproven.unless(
        !along.isFollowed() || (step.subject.isPadded(along) && !step.operation.isTrue("reverse")));
    return Symbolic.of(
        input.axes(), step.op().equals("Cumsum") ? input.values.summed() : Interval.ANY);
  }

  private static Symbolic reordered(Step step, List<Long> along) {
    Symbolic input = step.input(0);
    Unproven.unless(along.stream().map(input::axis).noneMatch(Axis::isFollowed));
    return input.rearranged(input.axes());
  }

  private static Symbolic reverseSequence(Step step) {
    Symbolic input = step.input(0);
    Axis batch = input.axis(step.integer("batch_dim", 0));
    Unproven.unless(!input.axis(step.integer("seq_dim", 0)).isFollowed());
    IndexRules.requireAligned(batch, step.input(1).axis(0));
    return Symbolic.of(input.axes(), input.values);
  }

  private static List<Symbolic> topK(Step step) {
    Symbolic input = step.input(0);
    Unproven.unless(!input.axis(-1).isFollowed());
    List<Axis> axes = Lists.with(input.axes(), input.rank() - 1, Axis.plain(step.size(1)));
    return Arrays.asList(Symbolic.of(axes, input.values), Symbolic.of(axes, Interval.FINITE));
  }
}
