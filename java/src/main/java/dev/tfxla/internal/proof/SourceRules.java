package dev.tfxla.internal.proof;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.proof.Symbolic.Kind;
import dev.tfxla.internal.tensor.Shapes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.TensorProto;
import org.tensorflow.proto.TensorShapeProto;

/** Constants, variables, shapes, and the tensors that are made from sizes. */
final class SourceRules {
  private static final List<DataType> WHOLE =
      Arrays.asList(DataType.DT_INT32, DataType.DT_INT64, DataType.DT_BOOL);

  /** A larger constant is taken for weights, and not for a mask that was worked out ahead. */
  private static final int MOST_SCANNED = 1 << 20;

  private SourceRules() {}

  static void addTo(Rules rules) {
    rules.add("Const", SourceRules::constant);
    rules.add(
        "VarHandleOp VariableV2",
        step -> weights(Attrs.get(step.operation.node, "shape").getShape()));
    rules.add(
        "HashTableV2 HashTable MutableHashTableV2",
        step -> weights(TensorShapeProto.getDefaultInstance()));
    rules.add("ReadVariableOp", step -> step.shared(0));
    rules.add("Shape", step -> Symbolic.vector(measured(step, 0).sizes()));
    rules.add("VariableShape", step -> Symbolic.vector(step.shared(0).sizes()));
    rules.addMany(
        "ShapeN",
        step ->
            IntStream.range(0, step.count())
                .mapToObj(i -> Symbolic.vector(measured(step, i).sizes()))
                .collect(Collectors.toList()));
    rules.add("Size", step -> Symbolic.scalar(Size.product(measured(step, 0).sizes())));
    rules.add("Rank", step -> Symbolic.scalar(Size.of(measured(step, 0).rank())));
    rules.add("ZerosLike", step -> Symbolic.of(measured(step, 0).axes(), Interval.ZERO));
    rules.add("OnesLike", step -> Symbolic.of(measured(step, 0).axes(), Interval.of(1)));
    rules.add(
        "Fill",
        step -> Symbolic.of(Lists.map(step.sizes(0), step.subject::axisOf), step.shared(1).values));
    rules.add("Range", SourceRules::range);
  }

  static boolean isWhole(DataType type) {
    return WHOLE.contains(type);
  }

  static List<Axis> axesOf(List<Long> shape) {
    return Lists.map(shape, size -> size < 0 ? Axis.unknown() : Axis.plain(Size.of(size)));
  }

  static List<Axis> axesOf(TensorShapeProto shape) {
    Unproven.unless(!shape.getUnknownRank());
    return axesOf(Lists.map(shape.getDimList(), TensorShapeProto.Dim::getSize));
  }

  private static Symbolic weights(TensorShapeProto shape) {
    return Symbolic.of(axesOf(shape), Interval.FINITE);
  }

  private static Symbolic measured(Step step, int position) {
    // A list or a variable is followed by its contents, whereas its handle is a scalar.
    Unproven.unless(!step.operation.inputs.get(position).isHandle());
    return step.input(position, Kind.SAME, Kind.SIZES, Kind.POSITIONS, Kind.COORDINATES);
  }

  private static Symbolic constant(Step step) {
    TensorProto tensor = Attrs.get(step.operation.node, "value").getTensor();
    List<Axis> axes = axesOf(tensor.getTensorShape());
    long count = Shapes.count(Signatures.sizes(tensor.getTensorShape()));
    boolean isWhole = isWhole(tensor.getDtype());
    if (isWhole && count <= Step.MOST_ELEMENTS) {
      List<Number> stored = stored(tensor);
      List<Size> elements = new ArrayList<>();
      for (int i = 0; i < count; i++) { // the last that is stored stands for the rest
        elements.add(Size.of(stored.get(Math.min(i, stored.size() - 1)).longValue()));
      }
      return Symbolic.ofElements(axes, elements);
    }
    boolean isNumber = isWhole || Facts.of("float_types").contains(tensor.getDtype().name());
    if (!step.subject.isLength || count > MOST_SCANNED || !isNumber) {
      return Symbolic.of(axes, Interval.FINITE);
    }
    List<Number> stored = stored(tensor);
    double low = stored.stream().mapToDouble(Number::doubleValue).min().orElse(0);
    double high = stored.stream().mapToDouble(Number::doubleValue).max().orElse(0);
    return Symbolic.of(axes, Interval.of(low).union(Interval.of(high)));
  }

  private static List<Number> stored(TensorProto tensor) {
    List<Number> values = Attrs.stored(tensor, tensor.getDtype());
    return values.isEmpty() ? Collections.singletonList(0) : values;
  }

  private static Symbolic range(Step step) {
    Size start = step.size(0);
    Size count = step.size(1).plus(start.times(Size.of(-1)));
    if (!step.size(2).is(1) || !isWhole(step.type())) {
      Unproven.unless(!start.varies() && !step.size(1).varies() && !step.size(2).varies());
      return Symbolic.of(Collections.singletonList(Axis.unknown()), Interval.FINITE);
    } else if (start.isConstant() && count.isConstant() && count.constant() <= Step.MOST_ELEMENTS) {
      List<Size> elements = new ArrayList<>();
      LongStream.range(0, count.constant()).forEach(i -> elements.add(start.plus(i)));
      return Symbolic.vector(elements);
    }
    Axis axis = step.subject.axisOf(count);
    boolean isBounded = step.subject.isLength && start.is(0) && count.equals(step.subject.size);
    Interval values = isBounded ? Interval.between(0, step.subject.longest - 1.0) : Interval.FINITE;
    Symbolic numbers = Symbolic.of(Collections.singletonList(axis), values);
    if (!axis.isFollowed() || step.subject.isPadded(axis)) {
      Unproven.unless(!start.varies());
      return numbers;
    }
    Unproven.unless(start.is(0));
    return numbers.indexing(Kind.POSITIONS, axis);
  }
}
