package dev.tfxla;

import dev.tfxla.GraphIndex.Site;
import dev.tfxla.internal.Text;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.NodeDef;

/** Finds where a graph asks for XLA. */
final class Marks {
  /** Marks the nodes of the old {@code xla.compile}. */
  static final String COMPILE_ID = "_xla_compile_id";

  static final String CLUSTER_OUTPUT = "XlaClusterOutput";

  private Marks() {}

  static boolean asksForXla(Map<String, AttrValue> attrs) {
    return Attrs.isTrue(attrs, Attrs.MUST_COMPILE)
        || Attrs.isTrue(attrs, Attrs.CLUSTER)
        || attrs.containsKey(COMPILE_ID);
  }

  /** Whether the node, or a function that it calls directly, is marked. */
  static boolean isMarked(GraphIndex index, NodeDef node) {
    return asksForXla(node.getAttrMap())
        || asksForXla(Attrs.get(node, "f").getFunc().getAttrMap())
        || index.callees(node).stream().anyMatch(callee -> asksForXla(callee.getAttrMap()));
  }

  /** Whether the op's only kernels compile it with XLA. */
  static boolean isXlaOnly(String op) {
    return op.startsWith("Xla") && !op.equals(CLUSTER_OUTPUT);
  }

  static boolean needsXla(GraphIndex index, NodeDef node) {
    return isXlaOnly(node.getOp()) && !index.isFunction(node.getOp());
  }

  static void requireNone(GraphIndex index) {
    requireNoXlaOnlyOps(index);
    List<Site> marked = where(index, node -> isMarked(index, node));
    if (!marked.isEmpty()) {
      throw new XlaException(
          "XLA cannot be turned off in a live graph that asks for it, as this one does at: "
              + Text.list(marked)
              + ". Load the model with XlaMode.OFF, or strip it with tfxla-rewrite.");
    }
  }

  static void requireNoXlaOnlyOps(GraphIndex index) {
    List<Site> found = where(index, node -> needsXla(index, node));
    if (!found.isEmpty()) {
      throw new XlaException(
          "This graph cannot run without XLA, not even in XlaMode.OFF. Only XLA runs: "
              + Text.list(found)
              + ". Use XlaMode.AS_SAVED where XLA works, or export the model without these ops.");
    }
  }

  private static List<Site> where(GraphIndex index, Predicate<NodeDef> test) {
    return index.runnableSites().stream()
        .filter(site -> test.test(site.node))
        .collect(Collectors.toList());
  }
}
