package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.ArrayList;
import java.util.List;

/** Ops that read or write by index. No index that a row computes may choose along the rows. */
final class IndexRules {
  private IndexRules() {}

  static void addTo(Rules rules) {
    rules.add(
        "GatherV2",
        step -> gather(step, step.input(0, Kind.SAME, Kind.SIZES), step.size(2).constant()));
    rules.add("Gather", step -> gather(step, step.input(0, Kind.SAME, Kind.SIZES), 0));
    rules.add("ResourceGather", IndexRules::lookUp);
    rules.add("GatherNd", IndexRules::gatherTuples);
    rules.add("TensorScatterUpdate TensorScatterAdd", IndexRules::scatter);
    rules.add("OneHot", IndexRules::oneHot);
    rules.add("UpperBound LowerBound", IndexRules::search);
  }

  /** For two axes that an op wants equal. */
  static void requireAligned(Axis axis, Axis other) {
    Unproven.unless(axis.matches(other) || (!axis.isFollowed() && !other.isFollowed()));
  }

  /**
   * With batch axes, its kernel adds offsets to the indices, so that one can reach the next row.
   */
  private static Symbolic lookUp(Step step) {
    Unproven.unless(step.integer("batch_dims", 0) == 0);
    return gather(step, step.shared(0), 0);
  }

  private static Symbolic gather(Step step, Symbolic table, long axis) {
    Symbolic indices = step.input(1, Kind.SAME, Kind.POSITIONS);
    int along = table.position(axis);
    long given = step.integer("batch_dims", 0);
    int batches = (int) (given < 0 ? given + indices.rank() : given);
    if (table.elements != null
        && indices.elements != null
        && table.rank() == 1
        && indices.elements.stream().allMatch(Size::isConstant)) {
      return Symbolic.ofElements(
          indices.axes(),
          Lists.map(indices.elements, at -> table.elements.get(Math.toIntExact(at.constant()))));
    }
    if (indices.kind == Kind.POSITIONS) {
      Unproven.unless(batches == 0 && table.axis(along).matches(indices.indexed));
    } else if (table.axis(along).isFollowed()) {
      step.sizes(1).forEach(index -> SliceRules.requirePickable(step, table.axis(along), index));
    }
    for (int i = 0; i < batches; i++) {
      requireAligned(table.axis(i), indices.axis(i));
    }
    List<Axis> axes = new ArrayList<>(table.axes().subList(0, along));
    axes.addAll(indices.axes().subList(batches, indices.rank()));
    axes.addAll(table.axes().subList(along + 1, table.rank()));
    return Symbolic.of(axes, step.input(0).values);
  }

  /** The axes of what these tuples of indices choose. */
  private static List<Axis> chosen(Symbolic table, Symbolic tuples) {
    int depth = Math.toIntExact(tuples.axis(-1).size.constant());
    for (int i = 0; i < depth; i++) {
      boolean isOwnRow = i == 0 && tuples.kind != Kind.SAME;
      Unproven.unless(
          isOwnRow ? table.axis(0).matches(tuples.indexed) : !table.axis(i).isFollowed());
    }
    Unproven.unless(depth > 0 && (tuples.kind != Kind.POSITIONS || depth == 1));
    return Lists.concat(
        tuples.axes().subList(0, tuples.rank() - 1), table.axes().subList(depth, table.rank()));
  }

  private static Symbolic gatherTuples(Step step) {
    Symbolic tuples = step.input(1, Kind.SAME, Kind.POSITIONS, Kind.COORDINATES);
    return Symbolic.of(chosen(step.input(0), tuples), step.input(0).values);
  }

  private static Symbolic scatter(Step step) {
    Symbolic target = step.input(0);
    Symbolic tuples = step.input(1, Kind.SAME, Kind.POSITIONS, Kind.COORDINATES);
    Symbolic updates = step.input(2);
    Unproven.unless(tuples.kind != Kind.SAME || tuples.isShared());
    List<Axis> wanted = chosen(target, tuples);
    Unproven.unless(wanted.size() == updates.rank());
    for (int i = 0; i < wanted.size(); i++) {
      requireAligned(wanted.get(i), updates.axis(i));
    }
    return Symbolic.of(target.axes(), target.values.union(updates.values).summed());
  }

  private static Symbolic oneHot(Step step) {
    List<Axis> axes = step.input(0).axes();
    long axis = step.integer("axis", -1);
    axes.add(axis < 0 ? axes.size() : Math.toIntExact(axis), Axis.plain(step.size(1)));
    return Symbolic.of(axes, step.shared(2).values.union(step.shared(3).values));
  }

  private static Symbolic search(Step step) {
    requireAligned(step.input(0).axis(0), step.input(1).axis(0));
    Unproven.unless(!step.input(0).axis(1).isFollowed());
    return Symbolic.of(step.input(1).axes(), Interval.FINITE);
  }
}
