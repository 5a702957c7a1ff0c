package dev.tfxla.internal.policy;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.RecordedShapes;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;
import org.tensorflow.proto.TensorProto;
import org.tensorflow.proto.TensorShapeProto;

/**
 * A tensor of a function or of the main graph, with what is known of it. There is one object for
 * each.
 */
public final class Value {
  public static final long UNKNOWN = -1;

  private static final List<String> SHAPE_IN_ATTRIBUTE =
      Arrays.asList("Placeholder", "VariableV2", "VarHandleOp");
  private static final List<String> SHAPE_OF_INPUT =
      Arrays.asList("Identity", "ReadVariableOp", "Cast");

  public final String reference;

  /** {@code DT_INVALID} if it cannot be told. */
  public final DataType type;

  /** The empty node for a function's argument. */
  final NodeDef producer;

  /** What the op's definition calls this output. */
  final String outputName;

  final Set<Fact> facts = EnumSet.noneOf(Fact.class);

  /** A tensor that is handed into or out of a function is the same on both sides. */
  final List<Value> handedTo = new ArrayList<>();

  final List<Value> handedFrom = new ArrayList<>();

  private final Supplier<Optional<Value>> firstInput;
  private final AttrValue recorded;
  private final int position;

  private Value(
      String reference,
      NodeDef producer,
      String outputName,
      DataType type,
      AttrValue recorded,
      int position,
      Supplier<Optional<Value>> firstInput) {
    this.firstInput = firstInput;
    this.reference = reference;
    this.producer = producer;
    this.outputName = outputName;
    this.type = type;
    this.recorded = recorded;
    this.position = position;
  }

  static Value argument(OpDef.ArgDef argument, FunctionDef.ArgAttrs attrs) {
    AttrValue recorded = attrs.getAttrOrDefault(Attrs.SHAPES, AttrValue.getDefaultInstance());
    NodeDef none = NodeDef.getDefaultInstance();
    return new Value(
        argument.getName(), none, "", argument.getType(), recorded, 0, Optional::empty);
  }

  static Value output(
      String reference,
      NodeDef node,
      String name,
      int position,
      DataType type,
      Function<String, Value> resolve) {
    String bare = GraphIndex.nodeName(name);
    return new Value(
        reference,
        node,
        bare,
        type,
        Attrs.get(node, Attrs.SHAPES),
        position,
        () -> node.getInputList().stream().findFirst().map(resolve));
  }

  static Value unknown(String reference) {
    return output(
        reference, NodeDef.getDefaultInstance(), "", 0, DataType.DT_INVALID, Value::unknown);
  }

  /** As the exporter recorded it, with {@link #UNKNOWN} for a free axis. */
  public Optional<List<Long>> shape() {
    // Graphs built from Java record no shapes, so it follows the plainest producers too.
    Value value = behind(it -> !it.recorded.hasList() && SHAPE_OF_INPUT.contains(it.op()));
    List<TensorShapeProto> shapes = value.recorded.getList().getShapeList();
    if (value.recorded.hasList()) {
      return value.position < shapes.size() ? sizes(shapes.get(value.position)) : Optional.empty();
    } else if (value.op().equals("Const")) {
      return sizes(value.constant().getTensorShape());
    }
    return SHAPE_IN_ATTRIBUTE.contains(value.op()) && value.producer.containsAttr("shape")
        ? sizes(Attrs.get(value.producer, "shape").getShape())
        : Optional.empty();
  }

  /** That of an axis, which may count from the end, or {@link #UNKNOWN}. */
  public long size(long axis) {
    List<Long> shape = shape().orElse(Collections.emptyList());
    long at = axis < 0 ? axis + shape.size() : axis;
    return at >= 0 && at < shape.size() ? shape.get((int) at) : UNKNOWN;
  }

  boolean hasKnownShape() {
    return isKnownFrom(0);
  }

  boolean isKnownFrom(int axis) {
    return shape().filter(shape -> shape.lastIndexOf(UNKNOWN) < axis).isPresent();
  }

  public boolean isHandle() {
    return type == DataType.DT_RESOURCE || type == DataType.DT_VARIANT;
  }

  public boolean isFloat() {
    return Facts.of("float_types").contains(type.name());
  }

  boolean is(Fact fact) {
    return facts.contains(fact);
  }

  /** The tensor that this is, behind any Identity. */
  Value source() {
    return behind(it -> it.op().equals("Identity"));
  }

  String op() {
    return producer.getOp();
  }

  /** The values of a constant. One that fills its shape may stand only once. */
  Optional<List<Long>> integers() {
    Value source = source();
    if (!source.op().equals("Const") || (type != DataType.DT_INT32 && type != DataType.DT_INT64)) {
      return Optional.empty();
    }
    List<Long> values =
        Arrays.stream(RecordedShapes.integers(source.producer))
            .boxed()
            .collect(Collectors.toList());
    boolean isZero = values.isEmpty() && !source.shape().orElse(values).contains(0L);
    return Optional.of(isZero ? Collections.singletonList(0L) : values);
  }

  boolean isAllOnes() {
    return integers().map(HashSet::new).filter(Collections.singleton(1L)::equals).isPresent();
  }

  /** The magnitude of a float32 or float64 constant that stores one value, and otherwise 0. */
  double magnitude() {
    TensorProto tensor = constant();
    ByteBuffer packed =
        tensor.getTensorContent().asReadOnlyByteBuffer().order(ByteOrder.LITTLE_ENDIAN);
    if (type == DataType.DT_FLOAT && packed.remaining() == Float.BYTES) {
      return Math.abs(packed.getFloat());
    } else if (type == DataType.DT_DOUBLE && packed.remaining() == Double.BYTES) {
      return Math.abs(packed.getDouble());
    } else if (tensor.getFloatValCount() == 1) {
      return Math.abs(tensor.getFloatVal(0));
    }
    return tensor.getDoubleValCount() == 1 ? Math.abs(tensor.getDoubleVal(0)) : 0;
  }

  private TensorProto constant() {
    return Attrs.get(producer, "value").getTensor();
  }

  private Value behind(Predicate<Value> handsOn) {
    Value value = this;
    Set<Value> seen = new HashSet<>(); // a damaged graph may go in a circle
    while (handsOn.test(value) && seen.add(value)) {
      value = value.firstInput.get().orElse(value);
    }
    return value;
  }

  private static Optional<List<Long>> sizes(TensorShapeProto shape) {
    return shape.getUnknownRank()
        ? Optional.empty()
        : Optional.of(Lists.map(shape.getDimList(), dim -> Math.max(dim.getSize(), UNKNOWN)));
  }
}
