package dev.tfxla.internal.graph;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Text;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.NodeDef;

/** Refuses calls on which TensorFlow would exhaust its stack or the memory, and end the JVM. */
public final class GraphLimits {
  static final int MOST_NODES = 1_000_000;
  private static final int MOST_DEPTH = 64;

  private final GraphIndex index;
  private final Map<String, Extent> known = new HashMap<>();
  private final Set<String> entered = new HashSet<>();

  private static final class Extent {
    int depth;
    long inlinedNodes;
  }

  private GraphLimits(GraphIndex index) {
    this.index = index;
  }

  public static void require(GraphIndex index) {
    GraphLimits limits = new GraphLimits(index);
    limits.measure(index.graph.getNodeList(), 0);
    index.graph.getLibrary().getFunctionList().forEach(function -> limits.measure(function, 0));
  }

  private Extent measure(FunctionDef function, int above) {
    String name = function.getSignature().getName();
    if (!known.containsKey(name)) {
      if (!entered.add(name)) {
        throw Kind.BAD_MODEL.exception(
            "The function %s is recursive, which can crash TensorFlow. Export it with"
                + " tf.while_loop.",
            Text.harmless(name));
      }
      known.put(name, measure(function.getNodeDefList(), above));
    }
    return known.get(name);
  }

  private Extent measure(List<NodeDef> nodes, int above) {
    requireDepth(above);
    Extent extent = new Extent();
    extent.inlinedNodes = nodes.size();
    for (NodeDef node : nodes) {
      for (FunctionDef callee : index.callees(node)) {
        Extent inner = measure(callee, above + 1);
        extent.depth = Math.max(extent.depth, inner.depth + 1);
        extent.inlinedNodes += inner.inlinedNodes;
      }
    }
    requireDepth(extent.depth);
    if (extent.inlinedNodes > MOST_NODES) {
      throw Kind.BAD_MODEL.exception(
          "With its calls inlined, the model is past the limit of %s nodes. Export it with"
              + " tf.while_loop in place of repeated calls.",
          MOST_NODES);
    }
    return extent;
  }

  private static void requireDepth(int depth) {
    if (depth > MOST_DEPTH) {
      throw Kind.BAD_MODEL.exception(
          "The model's calls nest past the limit of %s. Export it with fewer tf.functions inside"
              + " each other.",
          MOST_DEPTH);
    }
  }
}
