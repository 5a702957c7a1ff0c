package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.Disagreements;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.graph.Marks;
import dev.tfxla.internal.policy.Body;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Partition;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;

/** Tells auto-clustering which nodes it may take. */
final class Clustering {
  private Clustering() {}

  /** Marks these, and what they call. */
  static void mark(List<Operation> operations, GraphEditor editor) {
    Partition.behind(operations).forEach(it -> mark(editor.edit(it), it.isCall));
  }

  /** Has the calls of these functions inlined and clustered, where they were to be compiled. */
  static GraphIndex inPlaceOfCalls(GraphIndex index, Set<String> functions) {
    Predicate<NodeDef> isChosen =
        node -> functions.contains(Attrs.get(node, "f").getFunc().getName());
    List<NodeDef> calls = Lists.map(index.runnableSites(isChosen), site -> site.node);
    Set<String> inside =
        index.reachedFrom(calls, isChosen.or(node -> !Marks.isCompiledCall(node))).keySet();
    Function<Site, NodeDef> clustered =
        site -> {
          NodeDef.Builder node = site.node.toBuilder();
          if (isChosen.test(site.node)) {
            node.removeAttr(Attrs.MUST_COMPILE);
          } else if (site.isIn(inside)) {
            mark(node, index.isCall(site.node));
          }
          return node.build();
        };
    GraphDef.Builder graph = index.map(clustered).graph.toBuilder();
    graph.getLibraryBuilder().getFunctionBuilderList().stream()
        .filter(function -> functions.contains(function.getSignature().getName()))
        .forEach(function -> function.removeAttr(Attrs.MUST_COMPILE).removeAttr(Attrs.NO_INLINE));
    return new GraphIndex(graph.build());
  }

  /** Alone, a constant or a read of a variable would be a cluster that only copies it. */
  private static void mark(NodeDef.Builder node, boolean isCall) {
    if (!isCall && !GraphIndex.isPlumbing(node) && !node.containsAttr(Attrs.CLUSTER)) {
      node.putAttr(Attrs.CLUSTER, Attrs.TRUE);
      if (Facts.of("fused_with_bias").contains(node.getOp())) {
        node.putAttr(Attrs.KEEP_APART, Attrs.TRUE);
      }
    }
  }

  /**
   * Opts out each node that has no mark. A flag may turn clustering on for all, and on some
   * releases a cluster takes in its neighbours. Constants stay as they are, so that twins share
   * them.
   */
  static GraphIndex sparingTheRest(GraphIndex index) {
    Set<String> compiled = index.functionsBehind(Marks::isCompiledCall);
    Predicate<Site> isUnmarked =
        site ->
            !site.node.getOp().equals("Const")
                && !index.isCall(site.node)
                && !site.node.containsAttr(Attrs.CLUSTER)
                && !site.isIn(compiled);
    GraphEditor editor = new GraphEditor(index);
    if (!Collections.disjoint(Facts.of("greedy_clusters"), Disagreements.RELEASES_TO_HEED)
        && !index.runnableSites(node -> Attrs.isTrue(node.getAttrMap(), Attrs.CLUSTER)).isEmpty()) {
      for (Body body : Body.allBehind(index, index.graph.getNodeList())) {
        Predicate<Operation> isOutside =
            it -> isUnmarked.test(it.site()) && !GraphIndex.isPlumbing(it.node);
        Fences.putAround(Lists.filter(body.operations.values(), isOutside), body, editor);
      }
    }
    return editor
        .result()
        .map(
            site ->
                isUnmarked.test(site)
                    ? site.node.toBuilder().putAttr(Attrs.CLUSTER, Attrs.FALSE).build()
                    : site.node);
  }
}
