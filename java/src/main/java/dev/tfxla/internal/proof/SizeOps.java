package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.tensorflow.proto.DataType;

/** Arithmetic on shapes. */
final class SizeOps {
  private SizeOps() {}

  /** Empty unless this is an element-wise op on a few whole numbers, whose result can be told. */
  static Optional<Symbolic> apply(Step step, List<Symbolic> inputs) {
    if (!SourceRules.isWhole(step.type())
        || !step.operation.inputs.stream().allMatch(input -> SourceRules.isWhole(input.type))
        || inputs.stream().allMatch(input -> input.elements == null)) {
      return Optional.empty();
    }
    try {
      List<Axis> axes = Broadcasting.of(Lists.map(inputs, Symbolic::axes));
      long count = Size.product(Lists.map(axes, axis -> axis.size)).constant();
      Unproven.unless(inputs.stream().allMatch(input -> input.obstacle == null));
      List<List<Size>> operands = Lists.map(inputs, Step::elementsOf);
      Unproven.unless(operands.stream().allMatch(it -> it.size() == 1 || it.size() == count));
      List<Size> elements = new ArrayList<>();
      for (int i = 0; i < count; i++) {
        int at = i;
        elements.add(compute(step, Lists.map(operands, it -> it.get(it.size() == 1 ? 0 : at))));
      }
      return Optional.of(Symbolic.ofElements(axes, elements));
    } catch (Unproven | ArithmeticException e) {
      return Optional.empty();
    }
  }

  private static Size compute(Step step, List<Size> operands) {
    Size x = operands.get(0);
    Size y = operands.get(operands.size() - 1);
    switch (step.op()) {
      case "Cast":
        Unproven.unless(!x.isConstant() || x.constant() == (int) x.constant());
        return step.type() == DataType.DT_BOOL ? differ(x, Size.ZERO) : x;
      case "Add":
      case "AddV2":
        return x.plus(y);
      case "Sub":
        return x.plus(y.times(Size.of(-1)));
      case "Neg":
        return x.times(Size.of(-1));
      case "Mul":
        return x.times(y);
      case "Div":
        return x.quotient(y);
      case "FloorDiv":
        return x.dividedBy(y).orElseGet(() -> x.combined("//", y, Math::floorDiv));
      case "FloorMod":
        return x.dividedBy(y).isPresent() ? Size.ZERO : x.combined("%", y, Math::floorMod);
      case "Maximum":
        return x.equals(y) || (y.is(0) && x.isCount()) ? x : x.combined("max", y, Math::max);
      case "Minimum":
      case "LogicalAnd":
        return x.equals(y) ? x : x.combined("min", y, Math::min);
      case "Equal":
        return x.equals(y) ? Size.ONE : x.combined("==", y, (a, b) -> a == b ? 1 : 0);
      case "NotEqual":
        return differ(x, y);
      case "Less":
        return isLess(x, y);
      case "Greater":
        return isLess(y, x);
      case "LessEqual":
        return isLess(x, y.plus(1));
      case "GreaterEqual":
        // An empty call is neither merged nor padded.
        return x.equals(step.subject.size) && y.is(1) ? Size.ONE : isLess(y, x.plus(1));
      case "SelectV2":
        return operands.get(x.constant() == 0 ? 2 : 1);
      default:
        throw new Unproven();
    }
  }

  static Size isLess(Size x, Size y) {
    return x.combined("<", y, (a, b) -> a < b ? 1 : 0);
  }

  private static Size differ(Size x, Size y) {
    return x.equals(y) ? Size.ZERO : x.combined("!=", y, (a, b) -> a != b ? 1 : 0);
  }
}
