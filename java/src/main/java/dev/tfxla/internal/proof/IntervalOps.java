package dev.tfxla.internal.proof;

import java.util.List;
import org.tensorflow.proto.DataType;

/** Bounds the result of an element-wise op. Any op that is not named here may give anything. */
final class IntervalOps {
  private static final Interval SIGNED_UNIT = Interval.between(-1, 1);

  private IntervalOps() {}

  static Interval apply(String op, List<Interval> inputs, DataType type) {
    Interval x = inputs.get(0);
    if (op.startsWith("Select")) {
      return x.isExact() ? inputs.get(x.is(0) ? 2 : 1) : inputs.get(1).union(inputs.get(2));
    } else if (op.equals("AddN")) {
      return inputs.stream().reduce(Interval::plus).orElse(x).in(type);
    } else if (op.equals("ClipByValue")) {
      return x.min(inputs.get(2)).max(inputs.get(1)).in(type);
    }
    Interval result = inputs.size() == 1 ? unary(op, x) : binary(op, x, inputs.get(1));
    return result.in(type);
  }

  private static Interval unary(String op, Interval x) {
    switch (op) {
      case "Cast":
        return x;
      case "Neg":
        return x.negated();
      case "Abs":
        return magnitude(x);
      case "Square":
        return magnitude(x).times(magnitude(x));
      case "Relu":
        return x.max(Interval.ZERO);
      case "Relu6":
        return x.max(Interval.ZERO).min(Interval.of(6));
      case "LogicalNot":
        return not(x);
      case "Sqrt":
        return x.through(Math::sqrt);
      case "Rsqrt":
        return x.through(value -> 1 / Math.sqrt(value));
      case "Log":
        return x.through(Math::log);
      case "Log1p":
        return x.through(Math::log1p);
      case "Exp":
        return x.high < 10 ? x.through(Math::exp) : Interval.ANY;
      case "Floor":
        return x.through(Math::floor);
      case "Ceil":
        return x.through(Math::ceil);
      case "Sign":
        return x.through(Math::signum);
      case "Tanh":
      case "Erf":
      case "Softsign":
      case "Sin":
        return x.is(0) ? x : x.isFinite() ? SIGNED_UNIT : Interval.ANY;
      case "Cos":
        return x.isFinite() ? SIGNED_UNIT : Interval.ANY;
      case "Sigmoid":
        return x.mayBeNaN() ? x : Interval.UNIT;
      case "Erfc":
        return x.mayBeNaN() ? x : Interval.between(0, 2);
      case "Softplus":
        return magnitude(x.blurred());
      case "Elu":
      case "Selu":
      case "Round":
      case "Rint":
        return x.summed();
      case "LeakyRelu":
        return x.is(0) ? x : x.blurred();
      default:
        return Interval.ANY;
    }
  }

  private static Interval binary(String op, Interval x, Interval y) {
    switch (op) {
      case "Add":
      case "AddV2":
      case "BiasAdd":
        return x.plus(y);
      case "Sub":
        return x.plus(y.negated());
      case "Mul":
        return x.times(y);
      case "MulNoNan":
        return y.is(0) ? y : x.times(y);
      case "Div":
      case "RealDiv":
        return x.dividedBy(y);
      case "DivNoNan":
        return x.isFinite() && y.isFinite() ? x.times(Interval.FINITE) : Interval.ANY;
      case "SquaredDifference":
        return unary("Square", x.plus(y.negated()));
      case "Pow":
        boolean isProduct = y.is(1) || y.is(2) || y.is(3);
        return isProduct ? (x.is(0) ? x : x.blurred()) : Interval.ANY;
      case "Maximum":
      case "LogicalOr":
        return x.max(y);
      case "Minimum":
      case "LogicalAnd":
        return x.min(y);
      case "Less":
      case "LessEqual":
        return x.isBelow(y, op.endsWith("Equal"));
      case "Greater":
      case "GreaterEqual":
        return y.isBelow(x, op.endsWith("Equal"));
      case "Equal":
        return x.isBelow(y, true).min(y.isBelow(x, true));
      case "NotEqual":
        return not(binary("Equal", x, y));
      default:
        return Interval.ANY;
    }
  }

  private static Interval not(Interval truth) {
    return Interval.of(1).plus(truth.negated());
  }

  private static Interval magnitude(Interval x) {
    return x.max(x.negated()).max(Interval.ZERO);
  }
}
