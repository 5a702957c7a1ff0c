package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.graph.RecordedShapes;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.TensorShapeProto;

/**
 * Where a convolution's result has no values, oneDNN gives it the shape of the input. This follows
 * each chosen convolution with a step that gives it the right shape, and that copies nothing.
 */
final class EmptyConvolutions {
  private static final String DEPTHWISE = "DepthwiseConv2dNative";
  static final List<String> OPS = Arrays.asList("Conv2D", "Conv3D", DEPTHWISE);
  private static final List<String> ACTIVATIONS =
      Arrays.asList("Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid");
  private static final DataType INT32 = NodeMaker.INT32;

  private final RecordedShapes shapes;
  private final FunctionDef function;
  private final Draft draft;
  private final Map<String, List<NodeDef>> users = new HashMap<>();

  /** The output of each step, by the name that it took over. */
  private final Map<String, String> steps = new HashMap<>();

  private EmptyConvolutions(RecordedShapes shapes, FunctionDef function, GraphEditor editor) {
    this.shapes = shapes;
    this.function = function;
    this.draft = editor.edit(function == null ? FunctionDef.getDefaultInstance() : function);
    for (NodeDef node : shapes.nodes(function).values()) {
      node.getInputList().forEach(input -> Lists.addUnder(users, GraphIndex.nodeName(input), node));
    }
  }

  static GraphIndex inRightShapes(GraphIndex index, Predicate<Site> chosen) {
    Map<FunctionDef, List<NodeDef>> byBody = new IdentityHashMap<>();
    for (Site site : Lists.filter(index.runnableSites(), chosen)) {
      Lists.addUnder(byBody, site.function, site.node);
    }
    RecordedShapes shapes = new RecordedShapes(index.graph);
    GraphEditor editor = new GraphEditor(index);
    byBody.forEach((body, nodes) -> new EmptyConvolutions(shapes, body, editor).addSteps(nodes));
    return editor.result();
  }

  private void addSteps(List<NodeDef> convolutions) {
    convolutions.forEach(node -> sizesOf(node).ifPresent(sizes -> reshape(node, sizes)));
    for (NodeDef.Builder node : draft.nodes.values()) {
      List<String> inputs = Lists.map(node.getInputList(), this::redirected);
      node.clearInput().addAllInput(inputs);
    }
    Map<String, String> results = new HashMap<>(draft.function.getRetMap());
    results.forEach((name, tensor) -> draft.function.putRet(name, redirected(tensor)));
  }

  /** In a function, a reference also names the op's output, and the op has changed. */
  private String redirected(String reference) {
    return reference.contains(":")
        ? steps.getOrDefault(GraphIndex.nodeName(reference), reference)
        : reference;
  }

  /** The result's shape is {@code (input's shape * kept + added) / strides}. */
  private static final class Sizes {
    final long[] kept;
    final long[] added;
    final long[] strides;

    Sizes(int rank) {
      kept = new long[rank];
      added = new long[rank];
      strides = new long[rank];
      Arrays.fill(kept, 0, rank - 1, 1);
      Arrays.fill(strides, 1);
    }
  }

  /** Empty where the result always has values, or the graph does not tell enough. */
  private Optional<Sizes> sizesOf(NodeDef node) {
    int rank = node.getOp().equals("Conv3D") ? 5 : 4;
    if (node.getInputCount() < 2 || Attrs.text(node, "data_format").startsWith("NC")) {
      return Optional.empty();
    }
    TensorShapeProto filter = shapes.of(function, node.getInput(1));
    if (!hasValues(filter, rank) || hasValues(shapes.of(function, node.getName()), rank)) {
      return Optional.empty();
    }
    Sizes sizes = new Sizes(rank);
    boolean isSame = Attrs.text(node, "padding").equals("SAME");
    for (int axis = 1; axis < rank - 1; axis++) {
      long dilation = item(node, "dilations", axis, 1);
      long window = isSame ? 1 : (filter.getDim(axis - 1).getSize() - 1) * dilation + 1;
      long padding =
          item(node, "explicit_paddings", 2 * axis, 0)
              + item(node, "explicit_paddings", 2 * axis + 1, 0);
      sizes.strides[axis] = item(node, "strides", axis, 1);
      sizes.added[axis] = padding - window + sizes.strides[axis];
    }
    long groups = node.getOp().equals(DEPTHWISE) ? filter.getDim(rank - 2).getSize() : 1;
    sizes.added[rank - 1] = groups * filter.getDim(rank - 1).getSize();
    return Optional.of(sizes);
  }

  private static boolean hasValues(TensorShapeProto shape, int rank) {
    return shape.getDimCount() == rank
        && shape.getDimList().stream().allMatch(d -> d.getSize() > 0);
  }

  private static long item(NodeDef node, String attribute, int index, long otherwise) {
    List<Long> values = Attrs.integers(node, attribute);
    return index < values.size() ? values.get(index) : otherwise;
  }

  /** Grappler fuses a bias and an activation into a convolution, so the step comes after those. */
  private NodeDef lastFusedWith(NodeDef convolution) {
    if (!convolution.getOp().equals("Conv2D") || convolution.containsAttr(Attrs.KEEP_APART)) {
      return convolution;
    }
    return onlyUser(convolution, Collections.singletonList("BiasAdd"))
        .map(bias -> onlyUser(bias, ACTIVATIONS).orElse(bias))
        .orElse(convolution);
  }

  private Optional<NodeDef> onlyUser(NodeDef node, List<String> ops) {
    List<NodeDef> all = users.getOrDefault(node.getName(), Collections.emptyList());
    boolean isReturned =
        function != null
            && Lists.map(function.getRetMap().values(), GraphIndex::nodeName)
                .contains(node.getName());
    return all.size() == 1 && !isReturned && ops.contains(all.get(0).getOp())
        ? Optional.of(all.get(0))
        : Optional.empty();
  }

  /** The last fused op moves to a new name, and a Reshape takes over its old one. */
  private void reshape(NodeDef convolution, Sizes sizes) {
    NodeDef last = lastFusedWith(convolution);
    DataType type = Attrs.get(convolution, "T").getType();
    NodeMaker make =
        new NodeMaker(draft, last.toBuilder().setName(last.getName() + "/tfxla").build());
    String result = draft.addCopy(last, "/tfxla_unshaped");
    String input = make.op("Shape", type, convolution.getInput(0));
    String kept = make.op("Mul", INT32, input, constant(make, sizes.kept, input));
    String moved = make.op("AddV2", INT32, kept, constant(make, sizes.added, input));
    String right = make.op("Div", INT32, moved, constant(make, sizes.strides, input));
    // An input that is shorter than the window has values, and then so has oneDNN's result.
    String least = make.op("Minimum", INT32, right, make.op("Shape", type, result));
    String cut =
        make.slice(result, type, constant(make, new long[sizes.kept.length], input), least);
    draft.nodes.get(GraphIndex.nodeName(cut)).putAttr(Attrs.KEEP_APART, Attrs.TRUE);

    NodeDef.Builder reshape = NodeDef.newBuilder().setName(last.getName()).setOp("Reshape");
    reshape.setDevice(last.getDevice()).addInput(cut).addInput(right);
    reshape.putAttr("T", Attrs.type(type)).putAttr("Tshape", Attrs.type(INT32));
    draft.nodes.put(last.getName(), reshape.putAttr(Attrs.KEEP_APART, Attrs.TRUE));
    steps.put(last.getName(), draft.outputs(reshape).get(0));
  }

  /** It waits for {@code after}, to be in the same frame if the convolution is in a TF1 loop. */
  private String constant(NodeMaker make, long[] values, String after) {
    String constant = make.constant(INT32, new long[] {values.length}, values);
    NodeDef.Builder node = draft.nodes.get(GraphIndex.nodeName(constant));
    node.clearInput().addInput("^" + GraphIndex.nodeName(after));
    return constant;
  }
}
