package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Marks;
import dev.tfxla.internal.policy.Body;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Partition;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import org.tensorflow.proto.NodeDef;

/** A graph in which XLA is asked to compile what is known to be safe. */
public final class Compilation {
  /** What was decided, on the graph before it was divided. */
  public final Partition partition;

  public final GraphIndex graph;

  private final Function<GraphIndex, List<NodeDef>> roots;
  private final boolean isClustered;

  private Compilation(
      GraphIndex saved, Function<GraphIndex, List<NodeDef>> roots, boolean isClustered) {
    this.roots = roots;
    this.isClustered = isClustered;
    Partition unchecked = partitionOf(saved);
    GraphIndex checked = ShapeChecks.addTo(saved, unchecked);
    this.partition = checked == saved ? unchecked : partitionOf(checked);
    this.graph = Clustering.sparingTheRest(marked(checked));
  }

  /**
   * {@code XlaMode.AUTO}: each node asks to be clustered, or not to be. {@code roots} finds the
   * nodes of the main graph that will run.
   */
  public static Compilation ofClusters(
      GraphIndex index, Function<GraphIndex, List<NodeDef>> roots) {
    return new Compilation(index, roots, true);
  }

  /** {@code XlaMode.COMPILE}: calls are marked. The ops of a TF1 or Java graph are clustered. */
  public static Compilation ofCalls(GraphIndex index, Function<GraphIndex, List<NodeDef>> roots) {
    return new Compilation(index, roots, false);
  }

  private Partition partitionOf(GraphIndex index) {
    return new Partition(index, roots.apply(index), isClustered);
  }

  private GraphIndex marked(GraphIndex index) {
    GraphEditor editor = new GraphEditor(index);
    partition.policy.fusedLayers.forEach(it -> editor.edit(it).putAttr(Attrs.CLUSTER, Attrs.FALSE));
    Set<String> guardedParts = new HashSet<>();
    partition.regions.forEach((body, regions) -> guardedParts.addAll(mark(body, regions, editor)));
    if (isClustered) {
      Clustering.mark(partition.whole, editor);
    } else {
      partition.whole.forEach(call -> editor.edit(call).putAttr(Attrs.MUST_COMPILE, Attrs.TRUE));
    }
    GraphIndex marked = editor.result();
    if (!guardedParts.isEmpty()) {
      marked = guarded(marked, guardedParts);
    }
    return isClustered ? marked : keepingControlFlow(marked);
  }

  /** Returns the names of the new functions that need a guard. */
  private List<String> mark(Body body, List<List<Operation>> regions, GraphEditor editor) {
    Predicate<List<Operation>> needsGuard =
        it -> it.stream().anyMatch(partition.policy::needsGuard);
    Predicate<List<Operation>> isMoved = needsGuard.or(it -> !isClustered && body.isFunction());
    Lists.filter(regions, isMoved.negate()).forEach(region -> Clustering.mark(region, editor));
    List<List<Operation>> moved = Lists.filter(regions, isMoved);
    if (moved.isEmpty()) {
      return Collections.emptyList();
    }
    Map<String, List<Operation>> parts = new FunctionSplitter(body, editor).split(moved);
    return Lists.filter(parts.keySet(), name -> needsGuard.test(parts.get(name)));
  }

  private GraphIndex guarded(GraphIndex index, Set<String> parts) {
    Partition divided = partitionOf(index);
    GraphEditor editor = new GraphEditor(index);
    Guards guards = new Guards(editor, divided.policy);
    Set<String> flagged = new HashSet<>();
    for (Operation it : divided.uncompiled()) {
      if (it.isCall && it.entered.stream().map(Body::name).anyMatch(parts::contains)) {
        flagged.add(guards.putAround(it));
      }
    }
    return isClustered ? Clustering.inPlaceOfCalls(editor.result(), flagged) : editor.result();
  }

  /** XLA cannot compile a loop or branch that TensorFlow has taken apart. */
  private static GraphIndex keepingControlFlow(GraphIndex index) {
    Set<String> compiled = index.functionsBehind(Marks::isCompiledCall);
    return index.map(
        site ->
            site.node.containsAttr(Attrs.TAKE_APART) && site.isIn(compiled)
                ? site.node.toBuilder()
                    .removeAttr(Attrs.TAKE_APART)
                    .putAttr(Facts.of("share_constants").get(0), Attrs.TRUE)
                    .build()
                : site.node);
  }
}
