package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.tensorflow.proto.DataType;

/** Ops that broadcast their inputs against each other, and compute each element alone. */
final class ElementwiseRules {
  private static final String OPS =
      "Abs Neg Sign Square Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Sin Cos Tan Asin"
          + " Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Erfinv Ndtri Lgamma Digamma"
          + " Floor Ceil Round Rint Relu Relu6 LeakyRelu Elu Selu Sigmoid Softplus Softsign IsNan"
          + " IsInf IsFinite LogicalNot Invert Cast Real Imag Conj Angle ComplexAbs Complex Add"
          + " AddV2 AddN Sub Mul MulNoNan Div RealDiv DivNoNan FloorDiv TruncateDiv Mod FloorMod"
          + " TruncateMod Pow Atan2 Xdivy Xlogy Xlog1py SquaredDifference Maximum Minimum"
          + " ClipByValue Less LessEqual Greater GreaterEqual Equal NotEqual ApproximateEqual"
          + " LogicalAnd LogicalOr BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift SelectV2"
          + " Bucketize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars AsString StringToNumber"
          + " StringLower StringUpper StringStrip StringLength StringJoin StringToHashBucket"
          + " StringToHashBucketFast StringToHashBucketStrong StaticRegexReplace RegexReplace"
          + " StaticRegexFullMatch RegexFullMatch DecodeBase64 EncodeBase64 LookupTableFind"
          + " LookupTableFindV2 _MklSwish";

  private ElementwiseRules() {}

  static void addTo(Rules rules) {
    rules.add(OPS, ElementwiseRules::any);
    rules.add("Select", ElementwiseRules::select);
    rules.add("BiasAdd", ElementwiseRules::biasAdd);
    rules.add("Bitcast", ElementwiseRules::bitcast);
  }

  private static Symbolic any(Step step) {
    boolean keepsIntegers = step.type() == DataType.DT_INT32 || step.type() == DataType.DT_INT64;
    if (step.op().equals("Cast") && keepsIntegers && step.is(0, Kind.POSITIONS, Kind.COORDINATES)) {
      return step.input(0, Kind.POSITIONS, Kind.COORDINATES);
    }
    List<Symbolic> inputs =
        step.inputs(step.count(), Kind.SAME, Kind.SIZES, Kind.AT_LEAST, Kind.AT_MOST);
    Optional<Symbolic> bound = BoundOps.apply(step, inputs);
    if (bound.isPresent()) {
      return bound.get();
    }
    Optional<Symbolic> sizes = SizeOps.apply(step, inputs);
    // With this attribute, shapes that do not fit give one boolean, and no error.
    if (Attrs.get(step.operation.node, "incompatible_shape_error").equals(Attrs.FALSE)) {
      for (int fromEnd = 1; fromEnd <= inputs.get(0).rank(); fromEnd++) {
        Size size = Broadcasting.fromEnd(inputs.get(0).axes(), fromEnd).size;
        Size other = Broadcasting.fromEnd(inputs.get(1).axes(), fromEnd).size;
        Unproven.unless(size.equals(other) || size.is(1) || other.is(1));
      }
    }
    return sizes.orElseGet(() -> compute(step, step.inputs(step.count(), Kind.SAME)));
  }

  private static Symbolic compute(Step step, List<Symbolic> inputs) {
    List<Axis> axes = Broadcasting.of(Lists.map(inputs, Symbolic::axes));
    if (!step.subject.isLength) {
      return Symbolic.of(axes, Interval.ANY);
    }
    for (int i = 0; i < axes.size(); i++) {
      if (axes.get(i).isFollowed()) {
        int fromEnd = axes.size() - i;
        List<Axis> along = Lists.map(inputs, input -> Broadcasting.fromEnd(input.axes(), fromEnd));
        List<Interval> padding = new ArrayList<>();
        for (int n = 0; n < inputs.size(); n++) {
          padding.add(along.get(n).isFollowed() ? along.get(n).padding : inputs.get(n).values);
        }
        Interval values = IntervalOps.apply(step.op(), padding, step.type());
        axes.set(i, axes.get(i).padded(values, MaskOps.apply(step, inputs, along)));
      }
    }
    return Symbolic.withPadding(
        axes, IntervalOps.apply(step.op(), Lists.map(inputs, it -> it.values), step.type()));
  }

  /** Its condition may be a vector, with a choice for each row. */
  private static Symbolic select(Step step) {
    List<Axis> condition = step.input(0).axes();
    condition.addAll(
        Collections.nCopies(Math.max(step.input(1).rank() - condition.size(), 0), Axis.ONE));
    return compute(
        step, Arrays.asList(step.input(0).reshaped(condition), step.input(1), step.input(2)));
  }

  private static Symbolic biasAdd(Step step) {
    List<Axis> bias = step.shared(1).axes();
    for (int i = 2; step.isChannelsFirst() && i < step.input(0).rank(); i++) {
      bias.add(Axis.ONE);
    }
    return compute(step, Arrays.asList(step.input(0), step.input(1).reshaped(bias)));
  }

  /** Between other types, it adds or drops an axis. */
  private static Symbolic bitcast(Step step) {
    Unproven.unless(
        step.type() == DataType.DT_QUINT8
            && step.operation.inputs.get(0).type == DataType.DT_UINT8);
    return Symbolic.of(step.input(0).axes(), Interval.FINITE);
  }
}
