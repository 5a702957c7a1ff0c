package dev.tfxla.internal.graph;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.tensor.ElementType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.NameAttrList;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;
import org.tensorflow.proto.TensorProto;
import org.tensorflow.proto.TensorShapeProto;

/** The attributes that steer XLA, and short ways to read and make attribute values. */
public final class Attrs {
  public static final String MUST_COMPILE = "_XlaMustCompile";
  public static final String CLUSTER = "_XlaCompile";
  public static final String NO_INLINE = "_noinline";

  /** Keeps Grappler from removing a node, or fusing it with its neighbours. */
  public static final String KEEP_APART = "_grappler_do_not_remove";

  /** Turns a loop or branch into ops that XLA cannot compile, and that may span devices. */
  public static final String TAKE_APART = Facts.of("take_apart").iterator().next();

  /** On the call of a guarded part. It names the function that does the same without XLA. */
  public static final String UNGUARDED = Facts.of("unguarded").get(0);

  /** On a node that tfxla made, and that needs no guard and no exact input. */
  public static final String VOUCHED_FOR = Facts.of("vouched_for").get(0);

  public static final String SHAPES = "_output_shapes";

  public static final AttrValue TRUE = AttrValue.newBuilder().setB(true).build();
  public static final AttrValue FALSE = AttrValue.newBuilder().setB(false).build();

  private Attrs() {}

  public static boolean isTrue(Map<String, AttrValue> attrs, String key) {
    return attrs.containsKey(key) && attrs.get(key).getB();
  }

  public static AttrValue get(NodeDef node, String key) {
    return node.getAttrOrDefault(key, AttrValue.getDefaultInstance());
  }

  public static String text(NodeDef node, String key) {
    return get(node, key).getS().toStringUtf8();
  }

  public static List<Long> integers(NodeDef node, String key) {
    return get(node, key).getList().getIList();
  }

  /** The numbers that a tensor stores. The last one stands for the rest, and none means zeros. */
  public static List<Number> stored(TensorProto tensor, DataType dataType) {
    ElementType type = ElementType.of(dataType);
    List<Number> values = new ArrayList<>(tensor.getFloatValList());
    values.addAll(tensor.getDoubleValList());
    values.addAll(tensor.getIntValList());
    values.addAll(tensor.getInt64ValList());
    tensor.getBoolValList().forEach(truth -> values.add(truth ? 1 : 0));
    for (int bits : tensor.getHalfValList()) {
      values.add(type.read(ElementType.wrap(new byte[Long.BYTES]).putShort(0, (short) bits)));
    }
    ByteBuffer packed =
        tensor.getTensorContent().asReadOnlyByteBuffer().order(ByteOrder.LITTLE_ENDIAN);
    while (packed.remaining() >= type.width) {
      values.add(type.read(packed));
    }
    return values;
  }

  /** The node, with each of its references to a function changed. */
  public static NodeDef.Builder withReferences(
      NodeDef node, Consumer<NameAttrList.Builder> change) {
    NodeDef.Builder copy = node.toBuilder();
    for (Map.Entry<String, AttrValue> attr : node.getAttrMap().entrySet()) {
      if (attr.getValue().hasFunc()) {
        AttrValue.Builder changed = attr.getValue().toBuilder();
        change.accept(changed.getFuncBuilder());
        copy.putAttr(attr.getKey(), changed.build());
      } else if (attr.getValue().getList().getFuncCount() > 0) {
        AttrValue.Builder changed = attr.getValue().toBuilder();
        changed.getListBuilder().getFuncBuilderList().forEach(change);
        copy.putAttr(attr.getKey(), changed.build());
      }
    }
    return copy;
  }

  /** The node, calling its functions by other names. */
  public static NodeDef.Builder retargeted(NodeDef node, UnaryOperator<String> rename) {
    return withReferences(node, f -> f.setName(rename.apply(f.getName())))
        .setOp(rename.apply(node.getOp()));
  }

  /** The function under its new name, calling the others by theirs. */
  public static FunctionDef renamed(FunctionDef function, UnaryOperator<String> rename) {
    FunctionDef.Builder copy = function.toBuilder().clearNodeDef();
    copy.getSignatureBuilder().setName(rename.apply(function.getSignature().getName()));
    function.getNodeDefList().forEach(node -> copy.addNodeDef(retargeted(node, rename)));
    return copy.build();
  }

  public static Stream<NameAttrList> references(NodeDef node) {
    return node.getAttrMap().values().stream()
        .flatMap(v -> v.hasFunc() ? Stream.of(v.getFunc()) : v.getList().getFuncList().stream());
  }

  public static AttrValue type(DataType type) {
    return AttrValue.newBuilder().setType(type).build();
  }

  public static AttrValue function(String name) {
    return AttrValue.newBuilder().setFunc(NameAttrList.newBuilder().setName(name)).build();
  }

  /** A list of one shape, which may be unknown. */
  public static AttrValue shapes(Optional<List<Long>> sizes) {
    AttrValue.Builder value = AttrValue.newBuilder();
    TensorShapeProto.Builder shape = value.getListBuilder().addShapeBuilder();
    shape.setUnknownRank(!sizes.isPresent());
    sizes.ifPresent(known -> known.forEach(size -> shape.addDimBuilder().setSize(size)));
    return value.build();
  }

  /** A call, without a name or inputs. */
  public static NodeDef.Builder callTo(OpDef callee) {
    return NodeDef.newBuilder()
        .setOp(callee.getIsStateful() ? "StatefulPartitionedCall" : "PartitionedCall")
        .putAttr("f", function(callee.getName()))
        .putAttr("Tin", types(callee.getInputArgList()))
        .putAttr("Tout", types(callee.getOutputArgList()));
  }

  private static AttrValue types(List<OpDef.ArgDef> arguments) {
    AttrValue.ListValue.Builder types = AttrValue.ListValue.newBuilder();
    arguments.forEach(argument -> types.addType(argument.getType()));
    return AttrValue.newBuilder().setList(types).build();
  }
}
