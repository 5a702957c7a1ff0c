package dev.tfxla.internal.graph;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.graph.GraphIndex.Site;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.tensorflow.proto.NodeDef;

/** What a run does besides computing its outputs from its inputs. */
public final class SideEffects {
  private static final Set<String> HARMLESS = new HashSet<>(Facts.lines("facts/stateless_ops.txt"));

  static {
    Stream.of("reads_state", "runs_functions", "leaves_no_state", "checks")
        .forEach(list -> HARMLESS.addAll(Facts.of(list)));
  }

  /** A node by which one run may affect the next. An op that is not known counts. */
  public final Optional<Site> changesState;

  public final boolean isRandom;

  public SideEffects(GraphIndex index, List<Site> sites) {
    changesState =
        sites.stream()
            .filter(site -> !index.isCall(site.node) && leavesState(site.node))
            .findFirst();
    isRandom = sites.stream().anyMatch(site -> drawsAtRandom(site.node));
  }

  public static boolean drawsAtRandom(NodeDef node) {
    return Facts.of("random").contains(node.getOp());
  }

  public static boolean isSeeded(NodeDef node) {
    return Attrs.get(node, "seed").getI() != 0 || Attrs.get(node, "seed2").getI() != 0;
  }

  public static boolean leavesState(NodeDef node) {
    return drawsAtRandom(node)
        ? isSeeded(node)
        : !HARMLESS.contains(node.getOp()) && !CustomOps.sourceOf(node.getOp()).isPresent();
  }
}
