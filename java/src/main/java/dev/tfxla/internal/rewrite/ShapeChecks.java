package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Partition;
import dev.tfxla.internal.policy.Rule;
import dev.tfxla.internal.policy.Value;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.NodeDef;

/**
 * Makes compiled code refuse the shapes that TensorFlow's kernel refuses, and XLA's takes.
 *
 * <p>The op's result passes through a Slice that is too large if the shapes do not fit. XLA works
 * that out as it compiles, so the check costs nothing. Without XLA, the op itself fails first.
 */
final class ShapeChecks {
  private static final String UNCHECKED = "/tfxla_unchecked";
  private static final DataType INT32 = NodeMaker.INT32;

  private ShapeChecks() {}

  static GraphIndex addTo(GraphIndex index, Partition partition) {
    GraphEditor editor = new GraphEditor(index);
    for (Operation it : partition.members()) {
      Optional<Rule> rule = partition.policy.checkOf(it);
      if (rule.isPresent() && rule.get().test.equals("unfused")) {
        // XLA cannot compile what Grappler would fuse this op into, so an Identity goes before it.
        // A cluster can leave a fused norm out, but not a bias of the wrong size.
        if (it.op().matches("Add.*|Sub") || (!partition.isClustered && it.body.isFunction())) {
          Draft draft = editor.edit(it.body);
          NodeDef.Builder barrier = new NodeMaker(draft, it.node).pinned(it.inputs.get(0));
          editor.edit(it).setInput(0, draft.outputs(barrier).get(0));
        }
      } else if (rule.isPresent() && !it.node.getName().endsWith(UNCHECKED)) {
        boolean isBroadcast = rule.get().test.equals("broadcast");
        List<List<Axis>> pairs = isBroadcast ? new ArrayList<>() : equalAxes(it);
        pairs.removeIf(pair -> pair.get(0).isKnownToBe(pair.get(1)));
        if (isBroadcast ? mayTile(it) : !pairs.isEmpty()) {
          add(it, pairs, editor);
        }
      }
    }
    return editor.result();
  }

  /** Without pairs, it checks a broadcast. */
  private static void add(Operation it, List<List<Axis>> pairs, GraphEditor editor) {
    Draft draft = editor.edit(it.body);
    NodeMaker make = new NodeMaker(draft, it.node);
    DataType type = it.outputs.get(0).type;
    String result = draft.addCopy(it.node, UNCHECKED);
    Function<Value, String> shape = value -> make.op("Shape", value.type, value.reference);
    String size = make.op("Shape", type, result);
    if (pairs.isEmpty()) {
      size = make.op("BroadcastArgs", INT32, shape.apply(it.inputs.get(0)), size);
    }
    for (List<Axis> pair : pairs) {
      List<String> both = Lists.map(pair, axis -> make.sizeAt(shape.apply(axis.of), axis.position));
      String gap = make.op("Abs", INT32, make.op("Sub", INT32, both.get(0), both.get(1)));
      size = make.op("AddV2", INT32, size, gap);
    }
    NodeDef.Builder node = editor.edit(it).setOp("Slice").clearInput().clearAttr();
    node.addAllInput(Arrays.asList(result, make.op("ZerosLike", INT32, size), size));
    node.putAttr("T", Attrs.type(type)).putAttr("Index", Attrs.type(INT32));
    if (it.node.containsAttr(Attrs.SHAPES)) {
      node.putAttr(Attrs.SHAPES, Attrs.get(it.node, Attrs.SHAPES));
    }
  }

  /** XLA repeats an axis whose size divides the one that is asked for. */
  private static boolean mayTile(Operation broadcast) {
    Value given = broadcast.inputs.get(0);
    return !given.shape().isPresent()
        || IntStream.range(-given.shape().get().size(), 0)
            .filter(axis -> given.size(axis) != 1)
            .anyMatch(
                axis ->
                    !new Axis(given, axis).isKnownToBe(new Axis(broadcast.outputs.get(0), axis)));
  }

  private static List<List<Axis>> equalAxes(Operation product) {
    List<List<Axis>> pairs = new ArrayList<>();
    if (!product.op().equals("Einsum")) {
      pairs.add(
          Arrays.asList(
              new Axis(product.inputs.get(0), product.isTrue("adj_x") ? -2 : -1),
              new Axis(product.inputs.get(1), product.isTrue("adj_y") ? -1 : -2)));
      return pairs;
    }
    String[] operands = Attrs.text(product.node, "equation").split("->", -1)[0].split(",", -1);
    Map<Character, Axis> firstWith = new HashMap<>();
    for (int input = 0; input < Math.min(operands.length, product.inputs.size()); input++) {
      int ellipsis = operands[input].indexOf("...");
      String labels = operands[input].replace("...", "");
      for (int i = 0; i < labels.length(); i++) {
        int position = ellipsis < 0 || i < ellipsis ? i : i - labels.length();
        Axis axis = new Axis(product.inputs.get(input), position);
        if (firstWith.putIfAbsent(labels.charAt(i), axis) != null) {
          pairs.add(Arrays.asList(firstWith.get(labels.charAt(i)), axis));
        }
      }
    }
    return pairs;
  }

  private static final class Axis {
    final Value of;
    final int position;

    Axis(Value of, int position) {
      this.of = of;
      this.position = position;
    }

    boolean isKnownToBe(Axis other) {
      long size = of.size(position);
      return size != Value.UNKNOWN && size == other.of.size(other.position);
    }
  }
}
