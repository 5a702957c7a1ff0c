package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.graph.RecordedShapes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.TensorProto;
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
  private static final AttrValue INT32 = Attrs.type(DataType.DT_INT32);

  private final RecordedShapes shapes;
  private final FunctionDef function;
  private final Map<String, List<NodeDef>> users = new HashMap<>();

  /** The nodes that take the place of one, by its name. The last of them has that name. */
  private final Map<String, List<NodeDef>> replacements = new HashMap<>();

  private EmptyConvolutions(
      RecordedShapes shapes, FunctionDef function, List<NodeDef> nodes, Predicate<Site> chosen) {
    this.shapes = shapes;
    this.function = function;
    for (NodeDef node : nodes) {
      node.getInputList().forEach(input -> Lists.addUnder(users, GraphIndex.nodeName(input), node));
    }
    for (NodeDef node : nodes) {
      if (OPS.contains(node.getOp()) && chosen.test(new Site(function, node))) {
        sizesOf(node).ifPresent(sizes -> reshape(node, sizes));
      }
    }
  }

  static GraphIndex inRightShapes(GraphIndex index, Predicate<Site> chosen) {
    RecordedShapes shapes = new RecordedShapes(index.graph);
    List<NodeDef> main = index.graph.getNodeList();
    GraphDef.Builder graph = index.graph.toBuilder().clearNode();
    graph.addAllNode(new EmptyConvolutions(shapes, null, main, chosen).replaced(main));
    for (int i = 0; i < index.graph.getLibrary().getFunctionCount(); i++) {
      FunctionDef old = index.graph.getLibrary().getFunction(i);
      EmptyConvolutions edit = new EmptyConvolutions(shapes, old, old.getNodeDefList(), chosen);
      if (!edit.replacements.isEmpty()) {
        FunctionDef.Builder changed = old.toBuilder().clearNodeDef();
        changed.addAllNodeDef(edit.replaced(old.getNodeDefList()));
        old.getRetMap().forEach((name, tensor) -> changed.putRet(name, edit.redirected(tensor)));
        graph.getLibraryBuilder().setFunction(i, changed);
      }
    }
    return new GraphIndex(graph.build());
  }

  private List<NodeDef> replaced(List<NodeDef> nodes) {
    List<NodeDef> result = new ArrayList<>();
    for (NodeDef old : nodes) {
      result.addAll(replacements.getOrDefault(old.getName(), Collections.singletonList(old)));
    }
    result.replaceAll(
        node ->
            node.toBuilder()
                .clearInput()
                .addAllInput(Lists.map(node.getInputList(), this::redirected))
                .build());
    return result;
  }

  /** In a function, a reference also names the op's output, and the op has changed. */
  private String redirected(String reference) {
    String name = GraphIndex.nodeName(reference);
    return reference.contains(":") && replacements.containsKey(name)
        ? output(name, "output")
        : reference;
  }

  private String output(String node, String argument) {
    return function == null ? node : node + ":" + argument + ":0";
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
    List<Long> values = Attrs.get(node, attribute).getList().getIList();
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

  private void reshape(NodeDef convolution, Sizes sizes) {
    NodeDef last = lastFusedWith(convolution);
    Step step = new Step(last);
    AttrValue type = Attrs.get(convolution, "T");
    String result = step.result;
    String input = step.shape("input", convolution.getInput(0), type);
    String gate = "^" + GraphIndex.nodeName(input);
    String kept = step.arithmetic("Mul", input, step.constant("kept", sizes.kept, gate));
    String moved = step.arithmetic("AddV2", kept, step.constant("added", sizes.added, gate));
    String right = step.arithmetic("Div", moved, step.constant("strides", sizes.strides, gate));
    // An input that is shorter than the window has values, and then so has oneDNN's result.
    String least = step.arithmetic("Minimum", right, step.shape("result", result, type));
    String corner = step.constant("corner", new long[sizes.kept.length], gate);
    NodeDef.Builder slice = step.node("Slice", "Slice", result, corner, least);
    step.add(
        slice.putAttr("T", type).putAttr("Index", INT32).putAttr(Attrs.KEEP_APART, Attrs.TRUE));
    NodeDef.Builder reshape = step.node("", "Reshape", output(slice.getName(), "output"), right);
    reshape.setName(last.getName()).putAttr("T", type).putAttr("Tshape", INT32);
    step.add(reshape.putAttr(Attrs.KEEP_APART, Attrs.TRUE));
    replacements.put(last.getName(), step.nodes);
  }

  /** The nodes that follow one, which gives its name up to the last of them. */
  private final class Step {
    final List<NodeDef> nodes = new ArrayList<>();
    final String result;
    private final NodeDef after;

    Step(NodeDef after) {
      this.after = after;
      String name = after.getName() + "/tfxla_unshaped";
      String op = after.getOp();
      boolean isSmooth = op.equals("Tanh") || op.equals("Sigmoid");
      nodes.add(after.toBuilder().setName(name).build());
      result = output(name, isSmooth ? "y" : ACTIVATIONS.contains(op) ? "activations" : "output");
    }

    NodeDef.Builder node(String name, String op, String... inputs) {
      return NodeDef.newBuilder()
          .setName(after.getName() + "/tfxla_" + name)
          .setOp(op)
          .setDevice(after.getDevice())
          .addAllInput(Arrays.asList(inputs));
    }

    String add(NodeDef.Builder node) {
      nodes.add(node.build());
      return node.getName();
    }

    String shape(String name, String tensor, AttrValue type) {
      NodeDef.Builder shape = node(name, "Shape", tensor).putAttr("T", type);
      return output(add(shape.putAttr("out_type", INT32)), "output");
    }

    String arithmetic(String op, String left, String right) {
      return output(add(node(op, op, left, right).putAttr("T", INT32)), "z");
    }

    /** The control input puts it in the same frame, if the convolution is in a TF1 loop. */
    String constant(String name, long[] values, String control) {
      TensorProto.Builder tensor = TensorProto.newBuilder().setDtype(DataType.DT_INT32);
      tensor.getTensorShapeBuilder().addDimBuilder().setSize(values.length);
      Arrays.stream(values).forEach(value -> tensor.addIntVal((int) value));
      AttrValue value = AttrValue.newBuilder().setTensor(tensor).build();
      NodeDef.Builder constant = node(name, "Const", control).putAttr("dtype", INT32);
      return output(add(constant.putAttr("value", value)), "output");
    }
  }
}
