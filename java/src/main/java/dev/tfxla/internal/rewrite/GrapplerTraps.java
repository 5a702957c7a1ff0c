package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;

/**
 * Breaks the patterns that Grappler gets wrong, and that show once a call is no longer compiled.
 */
final class GrapplerTraps {
  private GrapplerTraps() {}

  /** Grappler cancels only half of a pair of transposes, if the second one is fetched. */
  static void shieldTransposesAfterCalls(GraphDef.Builder graph) {
    Map<String, NodeDef> nodes = GraphIndex.byName(graph.getNodeList());
    for (int i = 0, count = graph.getNodeCount(); i < count; i++) {
      NodeDef node = graph.getNode(i);
      String name = node.getName() + "/tfxla_shielded";
      if (node.getOp().equals("Transpose")
          && followsCall(node, nodes)
          && !nodes.containsKey(name)) {
        graph.addNode(node.toBuilder().setName(name));
        graph.setNode(i, identity(node.getName(), name, node));
      }
    }
  }

  /** With a constant gamma, oneDNN's fused layer norm answers wrongly. It ignores pinned nodes. */
  static void unfuseLayerNorms(FunctionDef.Builder function) {
    Map<String, NodeDef> nodes = GraphIndex.byName(function.getNodeDefList());
    for (int i = 0, count = function.getNodeDefCount(); i < count; i++) {
      NodeDef root = function.getNodeDef(i);
      String name = root.getName() + "/tfxla_unfused";
      if (isRootOfVariance(root, nodes) && !nodes.containsKey(name)) {
        function.addNodeDef(
            identity(name, root.getInput(0), root).putAttr(Attrs.KEEP_APART, Attrs.TRUE));
        function.setNodeDef(i, root.toBuilder().setInput(0, name + ":output:0"));
      }
    }
  }

  private static NodeDef.Builder identity(String name, String input, NodeDef like) {
    return NodeDef.newBuilder()
        .setName(name)
        .setOp("Identity")
        .addInput(input)
        .setDevice(like.getDevice())
        .putAttr("T", Attrs.get(like, "T"));
  }

  private static boolean followsCall(NodeDef node, Map<String, NodeDef> nodes) {
    Set<String> seen = new HashSet<>(); // a damaged graph may go in a circle
    while (node.getInputCount() > 0 && seen.add(node.getName())) {
      node = producer(node.getInput(0), nodes);
      if (!node.getOp().equals("Identity")) {
        return GraphIndex.isCallOp(node.getOp());
      }
    }
    return false;
  }

  private static boolean isRootOfVariance(NodeDef node, Map<String, NodeDef> nodes) {
    return node.getOp().equals("Rsqrt")
        && node.getInputCount() > 0
        && producer(node.getInput(0), nodes).getInputList().stream()
            .anyMatch(term -> producer(term, nodes).getOp().equals("Mean"));
  }

  private static NodeDef producer(String reference, Map<String, NodeDef> nodes) {
    return nodes.getOrDefault(GraphIndex.nodeName(reference), NodeDef.getDefaultInstance());
  }
}
