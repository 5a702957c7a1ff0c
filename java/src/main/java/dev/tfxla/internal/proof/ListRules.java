package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;

/** The lists that loops read and fill. A list is held as its items stacked. */
final class ListRules {
  private ListRules() {}

  static void addTo(Rules rules) {
    rules.add(
        "TensorListReserve",
        step -> Symbolic.unset(step.subject.axisOf(besideItemShape(step, 0).size(1))));
    rules.add("TensorListFromTensor", step -> besideItemShape(step, 1).input(0));
    rules.add("TensorListStack", step -> besideItemShape(step, 1).input(0));
    rules.add("TensorListLength", step -> Symbolic.scalar(list(step).axis(0).size));
    rules.add("TensorListGetItem", ListRules::get);
    rules.add("TensorListSetItem", ListRules::set);
  }

  /** Accepts the input that gives the items' shape. It is only a check, and may name the batch. */
  private static Step besideItemShape(Step step, int position) {
    step.input(position, Kind.SAME, Kind.SIZES);
    return step;
  }

  private static Symbolic list(Step step) {
    return step.input(0, Kind.SAME, Kind.UNSET);
  }

  /** In a loop over the followed axis, each step may touch only its own item. */
  private static void requireOwnItem(Step step, Axis length) {
    Size index = step.size(1);
    Unproven.unless(length.isFollowed() ? step.subject.isStepOver(index, length) : !index.varies());
  }

  private static Symbolic get(Step step) {
    Symbolic list = besideItemShape(step, 2).input(0);
    List<Axis> axes = list.axes();
    requireOwnItem(step, axes.remove(0));
    // Two items may differ in a size that is not known.
    axes.replaceAll(axis -> axis.isFollowed() || axis.size.isConstant() ? axis : Axis.unknown());
    return Symbolic.of(axes, list.values);
  }

  private static Symbolic set(Step step) {
    Symbolic list = list(step);
    Symbolic item = step.input(2);
    requireOwnItem(step, list.axis(0));
    boolean grows =
        step.operation.isTrue("resize_if_index_out_of_bounds") && !list.axis(0).isFollowed();
    List<Axis> axes =
        Lists.concat(Collections.singletonList(grows ? Axis.unknown() : list.axis(0)), item.axes());
    // An item that is never set stacks as zeros.
    Symbolic written = Symbolic.of(axes, item.values.union(Interval.ZERO));
    return list.join(written, new HashSet<>(), step.operation);
  }
}
