package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import java.util.Collections;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * Says that along a padded axis, a tensor is a function of one input's values along that axis. If
 * the fill gives a large penalty and a real value does not, a softmax or a maximum ignores padding.
 */
final class Mask {
  final String input;
  final int axis;
  final UnaryOperator<Interval> function;

  /** Whether ordinary values were added to the function's. */
  final boolean hasScores;

  /** It holds only if these are true at every real position. */
  final List<Mask> assumed;

  /** How many ops went into it. */
  final int depth;

  private final Interval fill;

  private Mask(Mask like, UnaryOperator<Interval> function, boolean hasScores, List<Mask> assumed) {
    this.input = like.input;
    this.axis = like.axis;
    this.fill = like.fill;
    this.depth = like.depth + 1 + assumed.size();
    this.function = function;
    this.hasScores = hasScores;
    this.assumed = assumed;
  }

  Mask(String input, int axis, Interval fill) {
    this.input = input;
    this.axis = axis;
    this.fill = fill;
    this.depth = 0;
    this.function = UnaryOperator.identity();
    this.hasScores = false;
    this.assumed = Collections.emptyList();
  }

  /** What the function makes of the fill. */
  Interval penalty() {
    return function.apply(fill);
  }

  Mask then(UnaryOperator<Interval> next) {
    return new Mask(this, value -> next.apply(function.apply(value)), hasScores, assumed);
  }

  Mask withScores() {
    return new Mask(this, function, true, assumed);
  }

  Mask assuming(Mask other) {
    return new Mask(
        this, function, hasScores, Lists.concat(assumed, Lists.plus(other.assumed, other)));
  }
}
