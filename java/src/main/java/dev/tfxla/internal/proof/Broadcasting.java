package dev.tfxla.internal.proof;

import java.util.ArrayList;
import java.util.List;

/** How the axes of several tensors meet. */
final class Broadcasting {
  private Broadcasting() {}

  /** The axes of these tensors, once they are broadcast. Their padding is not yet worked out. */
  static List<Axis> of(List<List<Axis>> shapes) {
    List<Axis> result = new ArrayList<>();
    int rank = shapes.stream().mapToInt(List::size).max().orElse(0);
    for (int fromEnd = rank; fromEnd > 0; fromEnd--) {
      Axis axis = Axis.ONE;
      for (List<Axis> shape : shapes) {
        axis = of(axis, fromEnd(shape, fromEnd));
      }
      result.add(axis);
    }
    return result;
  }

  /** A plain axis of any size but 1 would meet a different row in each batch. */
  static Axis of(Axis axis, Axis other) {
    if (axis.matches(other) || other.size.is(1) || axis.size.is(1)) {
      return axis.size.is(1) ? other : axis;
    }
    Unproven.unless(!axis.isFollowed() && !other.isFollowed());
    return axis.size.isConstant() ? axis : other.size.isConstant() ? other : Axis.unknown();
  }

  static Axis fromEnd(List<Axis> shape, int fromEnd) {
    return fromEnd > shape.size() ? Axis.ONE : shape.get(shape.size() - fromEnd);
  }
}
