package dev.tfxla.internal.policy;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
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

  /** For a function's argument, a node that has its attributes and no op. */
  private final NodeDef producer;

  /** What the op's definition calls this output. */
  final String outputName;

  final Set<Fact> facts = EnumSet.noneOf(Fact.class);

  /** A tensor that is handed into or out of a function is the same on both sides. */
  final List<Value> handedTo = new ArrayList<>();

  final List<Value> handedFrom = new ArrayList<>();

  private final Function<String, Value> resolve;
  private final AttrValue recorded;
  private final int position;

  /** {@code resolve} finds the producer's inputs. */
  Value(
      String reference,
      DataType type,
      NodeDef producer,
      String outputName,
      int position,
      Function<String, Value> resolve) {
    this.reference = reference;
    this.type = type;
    this.producer = producer;
    this.outputName = outputName;
    this.position = position;
    this.resolve = resolve;
    this.recorded = Attrs.get(producer, Attrs.SHAPES);
  }

  static Value argument(OpDef.ArgDef argument, FunctionDef.ArgAttrs attrs) {
    NodeDef producer = NodeDef.newBuilder().putAllAttr(attrs.getAttrMap()).build();
    return new Value(argument.getName(), argument.getType(), producer, "", 0, Value::unknown);
  }

  static Value unknown(String reference) {
    NodeDef none = NodeDef.getDefaultInstance();
    return new Value(reference, DataType.DT_INVALID, none, "", 0, Value::unknown);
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

  /** The size of an axis, or {@link #UNKNOWN}. A negative axis counts from the end. */
  public long size(long axis) {
    List<Long> shape = shape().orElse(Collections.emptyList());
    long at = axis < 0 ? axis + shape.size() : axis;
    return at >= 0 && at < shape.size() ? shape.get((int) at) : UNKNOWN;
  }

  public boolean hasKnownShape() {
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

  /** The values of an integer constant. A value that fills the whole shape may appear only once. */
  Optional<List<Long>> integers() {
    Value source = source();
    if (!source.op().equals("Const") || (type != DataType.DT_INT32 && type != DataType.DT_INT64)) {
      return Optional.empty();
    }
    List<Long> values = Lists.map(Attrs.stored(source.constant(), type), Number::longValue);
    boolean isZero = values.isEmpty() && !source.shape().orElse(values).contains(0L);
    return Optional.of(isZero ? Collections.singletonList(0L) : values);
  }

  boolean isAllOnes() {
    return integers().map(HashSet::new).filter(Collections.singleton(1L)::equals).isPresent();
  }

  /** The magnitude of a float32 or float64 constant that stores one value, and otherwise 0. */
  double magnitude() {
    boolean isWide = type == DataType.DT_FLOAT || type == DataType.DT_DOUBLE;
    if (!isWide || constant().getTensorContent().size() > Double.BYTES) {
      return 0;
    }
    List<Number> stored = Attrs.stored(constant(), type);
    return stored.size() == 1 ? Math.abs(stored.get(0).doubleValue()) : 0;
  }

  private TensorProto constant() {
    return Attrs.get(producer, "value").getTensor();
  }

  private Value behind(Predicate<Value> handsOn) {
    Value value = this;
    Set<Value> seen = new HashSet<>(); // a damaged graph may go in a circle
    while (handsOn.test(value) && value.producer.getInputCount() > 0 && seen.add(value)) {
      value = resolve.apply(value.producer.getInput(0));
    }
    return value;
  }

  private static Optional<List<Long>> sizes(TensorShapeProto shape) {
    return shape.getUnknownRank()
        ? Optional.empty()
        : Optional.of(Lists.map(shape.getDimList(), dim -> Math.max(dim.getSize(), UNKNOWN)));
  }
}
