package dev.tfxla.internal.graph;

import dev.tfxla.internal.Facts;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.NameAttrList;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;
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

  static List<Long> integers(NodeDef node, String key) {
    return get(node, key).getList().getIList();
  }

  /** The node, with each of its references to a function changed. */
  public static NodeDef.Builder withReferences(
      NodeDef node, Consumer<NameAttrList.Builder> change) {
    NodeDef.Builder copy = node.toBuilder();
    node.getAttrMap()
        .forEach(
            (key, value) -> {
              if (value.hasFunc()) {
                AttrValue.Builder changed = value.toBuilder();
                change.accept(changed.getFuncBuilder());
                copy.putAttr(key, changed.build());
              } else if (value.getList().getFuncCount() > 0) {
                AttrValue.Builder changed = value.toBuilder();
                changed.getListBuilder().getFuncBuilderList().forEach(change);
                copy.putAttr(key, changed.build());
              }
            });
    return copy;
  }

  /** The node, calling its functions by other names. */
  public static NodeDef.Builder retargeted(NodeDef node, UnaryOperator<String> rename) {
    return withReferences(node, f -> f.setName(rename.apply(f.getName())))
        .setOp(rename.apply(node.getOp()));
  }

  static Stream<NameAttrList> references(NodeDef node) {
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
