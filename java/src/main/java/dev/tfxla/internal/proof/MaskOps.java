package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.tensorflow.proto.DataType;

/** Follows a {@link Mask} through an element-wise op. */
final class MaskOps {
  private static final int MOST_DEPTH = 64;

  private MaskOps() {}

  /** {@code along} has each input's axis at the padded one. */
  static Optional<Mask> apply(Step step, List<Symbolic> inputs, List<Axis> along) {
    List<Mask> found = new ArrayList<>();
    for (int n = 0; n < inputs.size(); n++) {
      int carrier = n;
      Optional<Mask> mask = along.get(n).mask.filter(it -> it.depth < MOST_DEPTH);
      mask.flatMap(it -> through(step, inputs, carrier, it)).ifPresent(found::add);
    }
    return found.stream().min(Comparator.comparingDouble(mask -> mask.penalty().high));
  }

  private static Optional<Mask> through(Step step, List<Symbolic> inputs, int carrier, Mask mask) {
    String op = step.op();
    DataType type = step.type();
    List<Interval> values = Lists.map(inputs, input -> input.values);
    Mask computed =
        mask.then(value -> IntervalOps.apply(op, Lists.with(values, carrier, value), type));
    Symbolic other = inputs.get(carrier == 0 ? inputs.size() - 1 : 0);
    if (IntStream.range(0, inputs.size()).allMatch(n -> n == carrier || values.get(n).isExact())
        && (!mask.hasScores || scales(step, carrier, other.values))) {
      return Optional.of(computed);
    } else if (op.matches("Add|AddV2|Sub")
        && other.values.isOrdinary()
        && !SourceRules.isWhole(type)) {
      boolean isTaken = op.equals("Sub") && carrier == 1;
      return Optional.of((isTaken ? mask.then(Interval::negated) : mask).withScores());
    } else if (op.startsWith("Select") && carrier == 0) {
      List<Interval> penalties = Lists.map(values, it -> it.isOrdinary() ? Interval.ZERO : it);
      return Optional.of(
              mask.then(value -> IntervalOps.apply(op, Lists.with(penalties, 0, value), type)))
          .filter(it -> penalties.get(1).isExact() && penalties.get(2).isExact())
          .map(Mask::withScores);
    } else if (op.equals("LogicalAnd")) { // as Keras masks both the queries and the keys
      return other.followed().stream()
          .map(axis -> axis.mask)
          .filter(Optional::isPresent)
          .map(it -> mask.assuming(it.get()))
          .findFirst();
    }
    return Optional.empty();
  }

  /** Whether the scores stay ordinary, and the penalty keeps its lead over them. */
  private static boolean scales(Step step, int carrier, Interval other) {
    return step.op().equals("Cast")
        ? step.type() == DataType.DT_FLOAT || step.type() == DataType.DT_DOUBLE
        : other.isOrdinary()
            && (step.op().equals("Mul")
                || (step.op().equals("RealDiv") && carrier == 0 && other.low >= 1));
  }
}
