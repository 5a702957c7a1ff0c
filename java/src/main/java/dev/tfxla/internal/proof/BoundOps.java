package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.tensorflow.proto.DataType;

/**
 * Follows a model's own checks, such as that the largest id is in its table. Those read all rows,
 * but pass only if they would pass for each call alone.
 */
final class BoundOps {
  private BoundOps() {}

  /** Empty unless an input is a bound or a count, and the op keeps it one. */
  static Optional<Symbolic> apply(Step step, List<Symbolic> inputs) {
    List<Kind> sides = Lists.map(inputs, BoundOps::sideOf);
    boolean hasBound = inputs.stream().anyMatch(it -> it.obstacle != null);
    // Two sizes may turn out equal, and arithmetic on one must go on.
    boolean comparesCount =
        step.type() == DataType.DT_BOOL && inputs.size() == 2 && sides.contains(Kind.SAME);
    if ((!hasBound && !comparesCount) || sides.contains(Kind.SIZES) || isLeastSize(step, inputs)) {
      return Optional.empty();
    }
    List<Kind> moved = Lists.filter(directed(step, inputs, sides), side -> side != Kind.SAME);
    if (moved.stream().distinct().count() != 1) {
      return Optional.empty();
    }
    List<Axis> axes = Broadcasting.of(Lists.map(inputs, Symbolic::axes));
    Operation origin = Symbolic.blame(step.operation, inputs);
    return Optional.of(Symbolic.of(axes, Interval.ANY).asBound(moved.get(0), origin));
  }

  /** JAX's test that the followed axis is long enough, which {@link SizeOps} can work out. */
  private static boolean isLeastSize(Step step, List<Symbolic> inputs) {
    return step.op().equals("GreaterEqual")
        && Arrays.asList(step.subject.size).equals(inputs.get(0).elements)
        && inputs.get(1).elements != null
        && (step.subject.isLength || inputs.get(1).values.is(1));
  }

  private static Kind sideOf(Symbolic input) {
    boolean counts = input.kind == Kind.SIZES && input.elements.stream().allMatch(Size::isCount);
    return counts ? Kind.AT_LEAST : input.kind;
  }

  /** How each input moves the result. */
  private static List<Kind> directed(Step step, List<Symbolic> inputs, List<Kind> sides) {
    Kind first = sides.get(0);
    Kind last = sides.get(sides.size() - 1);
    switch (step.op()) {
      case "Cast":
        return step.type() == DataType.DT_INT64 ? sides : Arrays.asList();
      case "LogicalAnd":
      case "LogicalOr":
        return sides;
      case "LogicalNot":
        return Arrays.asList(opposite(first));
      case "Less":
      case "LessEqual":
        return Arrays.asList(opposite(first), last);
      case "Greater":
      case "GreaterEqual":
        return Arrays.asList(first, opposite(last));
      case "Equal":
        boolean isNone = inputs.get(0).kind == Kind.SIZES && inputs.get(1).values.is(0);
        return isNone && last == Kind.SAME ? Arrays.asList(Kind.AT_MOST) : Arrays.asList();
      default:
        return Arrays.asList();
    }
  }

  private static Kind opposite(Kind side) {
    return side == Kind.SAME ? side : side == Kind.AT_LEAST ? Kind.AT_MOST : Kind.AT_LEAST;
  }
}
