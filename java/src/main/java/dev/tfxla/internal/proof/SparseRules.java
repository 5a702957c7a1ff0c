package dev.tfxla.internal.proof;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.Disagreements;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.tensorflow.proto.TensorShapeProto;

/** Ops that give each row any number of entries, and those that make them dense again. */
final class SparseRules {
  private SparseRules() {}

  static void addTo(Rules rules) {
    rules.add(
        "Where",
        step -> coordinates(step.subject.entries(), rows(step.input(0)), step.input(0).rank()));
    rules.addMany(
        "StringSplit StringSplitV2", step -> sparse(step, rows(step.input(0)), Size.varying()));
    rules.addMany("SparseCross", SparseRules::cross);
    rules.addMany("ParseExampleV2", step -> parse(step, step.integer("num_sparse", 0)));
    rules.addMany("ParseExample", step -> parse(step, step.integer("Nsparse", 0)));
    rules.add("SparseToDense", SparseRules::toDense);
    rules.add("RaggedTensorToTensor", SparseRules::raggedToDense);
    rules.add("DenseBincount", SparseRules::bincount);
  }

  /** Its first axis, which must be the only one that is followed. */
  private static Axis rows(Symbolic input) {
    Unproven.unless(input.axis(0).isFollowed() && input.followed().size() == 1);
    return input.axis(0);
  }

  private static Symbolic coordinates(Axis entries, Axis rows, int rank) {
    return Symbolic.of(Arrays.asList(entries, Axis.plain(Size.of(rank))), Interval.FINITE)
        .indexing(Kind.COORDINATES, rows);
  }

  /** The indices, the values and the shape of a sparse matrix. */
  private static List<Symbolic> sparse(Step step, Axis rows, Size width) {
    Axis entries = step.subject.entries();
    return Arrays.asList(
        coordinates(entries, rows, 2),
        Symbolic.of(Collections.singletonList(entries), Interval.ANY),
        Symbolic.vector(Arrays.asList(rows.size, width)));
  }

  private static List<Symbolic> cross(Step step) {
    Unproven.unless(step.integer("N", 0) == 0);
    List<Symbolic> columns = step.inputs(step.count(), Kind.SAME);
    Axis rows = rows(columns.get(0));
    Unproven.unless(columns.stream().allMatch(column -> rows(column).matches(rows)));
    return sparse(step, rows, Size.product(Lists.map(columns, column -> column.axis(1).size)));
  }

  private static List<Symbolic> parse(Step step, long sparseCount) {
    Axis rows = rows(step.input(0));
    Unproven.unless(step.input(0).rank() == 1 && step.shared(1).axis(0).size.is(0));
    List<List<Symbolic>> features = new ArrayList<>();
    for (int i = 0; i < Math.min(sparseCount, step.operation.outputs.size()); i++) {
      features.add(sparse(step, rows, Size.varying()));
    }
    List<Symbolic> outputs = new ArrayList<>();
    for (int part = 0; part < 3; part++) {
      for (List<Symbolic> feature : features) {
        outputs.add(feature.get(part));
      }
    }
    for (TensorShapeProto shape :
        Attrs.get(step.operation.node, "dense_shapes").getList().getShapeList()) {
      List<Axis> axes = SourceRules.axesOf(shape);
      // A feature of free length is padded to the longest in the batch.
      boolean isFixed = axes.stream().allMatch(axis -> axis.size.isConstant());
      axes.add(0, rows);
      outputs.add(isFixed ? Symbolic.of(axes, Interval.ANY) : Symbolic.unproven(step.operation));
    }
    return outputs;
  }

  private static Symbolic toDense(Step step) {
    Symbolic indices = step.input(0, Kind.COORDINATES);
    Symbolic values = step.input(2);
    Unproven.unless(values.rank() == 0 || values.axis(0).matches(indices.axis(0)));
    List<Size> sizes = step.sizes(1);
    Unproven.unless(sizes.get(0).equals(indices.indexed.size));
    List<Axis> axes = Lists.map(sizes.subList(1, sizes.size()), Axis::plain);
    axes.add(0, indices.indexed);
    return Symbolic.of(axes, values.values.union(step.shared(3).values));
  }

  /** Only for rows that are padded or cut to one fixed length, as a tokeniser's are. */
  private static Symbolic raggedToDense(Step step) {
    List<String> partitions =
        Lists.map(
            Attrs.get(step.operation.node, "row_partition_types").getList().getSList(),
            it -> it.toStringUtf8());
    Unproven.unless(partitions.equals(Arrays.asList("FIRST_DIM_SIZE", "VALUE_ROWIDS")));
    Symbolic values = step.input(1);
    Symbolic owners = step.input(4, Kind.POSITIONS);
    Axis rows = owners.indexed;
    List<Size> sizes = step.sizes(0);
    Unproven.unless(
        values.rank() == 1
            && values.axis(0).matches(owners.axis(0))
            && step.size(3).equals(rows.size));
    Unproven.unless(
        (sizes.get(0).is(-1) || sizes.get(0).equals(rows.size)) && sizes.get(1).constant() >= 0);
    return Symbolic.of(
        Arrays.asList(rows, Axis.plain(sizes.get(1))), values.values.union(step.shared(2).values));
  }

  private static Symbolic bincount(Step step) {
    Symbolic input = step.input(0);
    Symbolic weights = step.input(2);
    Unproven.unless(
        Collections.disjoint(Facts.of("bincount_crosses_rows"), Disagreements.RELEASES_TO_HEED));
    Unproven.unless(input.rank() == 2 && !input.axis(1).isFollowed());
    if (!Size.product(weights.sizes()).is(0)) {
      IndexRules.requireAligned(input.axis(0), weights.axis(0));
      IndexRules.requireAligned(input.axis(1), weights.axis(1));
    }
    return Symbolic.of(
        Arrays.asList(input.axis(0), Axis.plain(step.size(1))), weights.values.blurred());
  }
}
