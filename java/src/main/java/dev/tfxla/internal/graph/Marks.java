package dev.tfxla.internal.graph;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.GraphIndex.Site;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.SignatureDef;

/** Finds where a graph asks for XLA. */
public final class Marks {
  /** How the name of each function that tfxla cuts out of another one starts. */
  public static final String PART = "__inference_" + Facts.of("compiled_by_tfxla").get(0) + "_";

  private Marks() {}

  /** The attributes among these that ask for XLA, with those that go with them. */
  public static List<String> requests(Map<String, AttrValue> attrs) {
    List<String> keys = new ArrayList<>();
    for (String mark : Facts.of("marks")) {
      if (Attrs.isTrue(attrs, mark)) {
        keys.add(mark);
        keys.addAll(Facts.of(mark));
      }
    }
    Facts.of("old_mark").stream().filter(attrs::containsKey).forEach(keys::add);
    return keys;
  }

  public static boolean asksForXla(Map<String, AttrValue> attrs) {
    return !requests(attrs).isEmpty();
  }

  /** Whether the node, or a function that it calls directly, is marked. */
  public static boolean isMarked(GraphIndex index, NodeDef node) {
    return asksForXla(node.getAttrMap())
        || Attrs.references(node).anyMatch(callee -> asksForXla(callee.getAttrMap()))
        || index.callees(node).stream().anyMatch(callee -> asksForXla(callee.getAttrMap()));
  }

  /** The one mark that a Session always obeys. */
  public static boolean isCompiledCall(NodeDef node) {
    return Attrs.isTrue(node.getAttrMap(), Attrs.MUST_COMPILE);
  }

  /** Whether {@code tfxla-rewrite} or {@code tfxla tune} made and marked this function. */
  public static boolean isOurs(String function) {
    return Facts.of("compiled_by_tfxla").stream()
        .anyMatch(stem -> function.startsWith("__inference_" + stem + "_"));
  }

  public static boolean isOurs(NodeDef node) {
    return node.containsAttr(Attrs.UNGUARDED)
        || (isCompiledCall(node) && isOurs(Attrs.get(node, "f").getFunc().getName()));
  }

  public static boolean hasOurs(List<Site> sites) {
    return sites.stream().anyMatch(site -> isOurs(site.node));
  }

  public static boolean usesXla(GraphIndex index, SignatureDef signature) {
    return index.sitesOf(signature).stream()
        .anyMatch(site -> isMarked(index, site.node) || needsXla(index, site.node));
  }

  public static boolean isClusterOutput(String op) {
    return Facts.of("cluster_output").contains(op);
  }

  /** Whether the op's only kernels compile it with XLA. */
  public static boolean isXlaOnly(String op) {
    return Facts.hasPrefixOf("xla_only_prefixes", op) && !isClusterOutput(op);
  }

  public static boolean needsXla(GraphIndex index, NodeDef node) {
    return isXlaOnly(node.getOp()) && !index.isFunction(node.getOp());
  }

  /** Makes each cure's branch always take the original op, which needs no XLA. */
  public static GraphIndex withoutShortcuts(GraphIndex index) {
    return index.runnableSites(Marks::isShortcut).isEmpty()
        ? index
        : index.map(site -> withoutShortcut(site.node));
  }

  public static NodeDef withoutShortcut(NodeDef node) {
    return isShortcut(node)
        ? node.toBuilder().putAttr("then_branch", Attrs.get(node, "else_branch")).build()
        : node;
  }

  private static boolean isShortcut(NodeDef node) {
    return Facts.of("shortcut").stream().anyMatch(node::containsAttr);
  }

  public static void requireNoXlaOnlyOps(GraphIndex index) {
    List<Site> found = index.runnableSites(node -> needsXla(index, node));
    if (!found.isEmpty()) {
      String remedy =
          found.stream().allMatch(site -> Facts.of("has_plain_form").contains(site.node.getOp()))
              ? "Run tfxla-rewrite on the model, which replaces them with ordinary ops."
              : "Use XlaMode.AS_SAVED where XLA works, or export the model without these ops.";
      throw Kind.NEEDS_XLA.exception(
          "This graph cannot run without XLA, not even in XlaMode.OFF. Only XLA runs: %s. %s",
          Text.list(found), remedy);
    }
  }
}
