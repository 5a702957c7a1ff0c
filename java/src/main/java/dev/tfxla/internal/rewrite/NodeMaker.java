package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.policy.Value;
import java.util.Arrays;
import java.util.List;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.TensorProto;
import org.tensorflow.proto.TensorShapeProto;

/** Adds small ops to a {@link Draft}, and gives their tensors. */
final class NodeMaker {
  static final DataType BOOL = DataType.DT_BOOL;
  static final DataType INT32 = DataType.DT_INT32;
  static final DataType INT64 = DataType.DT_INT64;

  private final Draft draft;
  private final NodeDef beside;

  NodeMaker(Draft draft) {
    this(draft, NodeDef.newBuilder().setName("tfxla").build());
  }

  /** The new ops are named after {@code beside}, and go on its device. */
  NodeMaker(Draft draft, NodeDef beside) {
    this.draft = draft;
    this.beside = beside;
  }

  /** An op whose attribute {@code T} is this type. */
  String op(String op, DataType type, String... inputs) {
    return first(node(op, inputs).putAttr("T", Attrs.type(type)));
  }

  /** An op that has no attribute {@code T}. */
  String op(String op, String... inputs) {
    return first(node(op, inputs));
  }

  /** An op that takes a list of tensors. */
  String joining(String op, DataType type, List<String> inputs) {
    return first(
        node(op, inputs.toArray(new String[0]))
            .putAttr("T", Attrs.type(type))
            .putAttr("N", AttrValue.newBuilder().setI(inputs.size()).build()));
  }

  /** An Identity that Grappler must leave in place. */
  NodeDef.Builder pinned(Value value) {
    NodeDef.Builder identity = node("Identity", value.reference);
    return identity.putAttr("T", Attrs.type(value.type)).putAttr(Attrs.KEEP_APART, Attrs.TRUE);
  }

  String scalar(long value, DataType type) {
    return constant(type, new long[0], value);
  }

  String vector(long value) {
    return constant(INT32, new long[] {1}, value);
  }

  String constant(DataType type, long[] shape, long... values) {
    TensorProto.Builder tensor = TensorProto.newBuilder().setDtype(type);
    TensorShapeProto.Builder sizes = tensor.getTensorShapeBuilder();
    Arrays.stream(shape).forEach(size -> sizes.addDimBuilder().setSize(size));
    for (long value : values) {
      tensor = type == INT64 ? tensor.addInt64Val(value) : tensor.addIntVal((int) value);
    }
    NodeDef.Builder node = node("Const").putAttr("dtype", Attrs.type(type));
    if (draft.name().isEmpty()) { // without an input, it would fall outside a TF1 loop's frame
      node.addInput("^" + GraphIndex.nodeName(beside.getInput(0)));
    }
    return first(node.putAttr("value", AttrValue.newBuilder().setTensor(tensor).build()));
  }

  String cast(String tensor, DataType from, DataType to) {
    return first(
        node("Cast", tensor).putAttr("SrcT", Attrs.type(from)).putAttr("DstT", Attrs.type(to)));
  }

  String slice(String tensor, DataType type, String begin, String size) {
    return first(
        node("Slice", tensor, begin, size)
            .putAttr("T", Attrs.type(type))
            .putAttr("Index", Attrs.type(INT32)));
  }

  /** One value of a vector. A negative position counts from the end. */
  String valueAt(String vector, DataType type, String position) {
    String one = vector(1);
    String at = op("Mul", INT32, position, one);
    return first(
        node("StridedSlice", vector, at, op("AddV2", INT32, at, one), one)
            .putAttr("T", Attrs.type(type))
            .putAttr("Index", Attrs.type(INT32))
            .putAttr("shrink_axis_mask", AttrValue.newBuilder().setI(1).build()));
  }

  String sizeAt(String shape, long axis) {
    return valueAt(shape, INT32, scalar(axis, INT32));
  }

  NodeDef.Builder node(String op, String... inputs) {
    return draft
        .add(beside.getName() + "/" + op, op, Arrays.asList(inputs))
        .setDevice(beside.getDevice());
  }

  private String first(NodeDef.Builder node) {
    return draft.outputs(node).get(0);
  }
}
