package dev.tfxla.internal.session;

import dev.tfxla.XlaException;
import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.SideEffects;
import dev.tfxla.internal.load.OffCheck;
import dev.tfxla.internal.natives.Detour;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Partition;
import dev.tfxla.internal.rewrite.Compilation;
import dev.tfxla.internal.rewrite.Configs;
import dev.tfxla.internal.rewrite.MarkRemover;
import dev.tfxla.internal.runtime.XlaProbe;
import java.util.Comparator;
import java.util.List;
import java.util.function.Predicate;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.NodeDef;

/** What {@code AUTO} or {@code OFF} does to the graph of a live Session. */
final class LiveEdit {
  private final boolean enables;
  private final ConfigProto config;
  private final OffCheck offCheck;

  LiveEdit(XlaMode mode, ConfigProto config, boolean acceptsDifferences) {
    this.enables = mode == XlaMode.AUTO;
    this.config = config;
    this.offCheck = new OffCheck(config, acceptsDifferences);
  }

  /** Throws unless the graph can run in this mode. */
  void require(GraphIndex index) {
    if (enables) {
      XlaProbe.require(config, index);
      requireWork(index);
    } else {
      offCheck.require(index).forEach(text -> Log.warning("%s", text));
    }
  }

  boolean changes(GraphIndex index) {
    return !applyTo(index).graph.equals(index.graph);
  }

  ConfigProto sessionConfig() {
    return Configs.forMarkedGraph(config, enables ? XlaMode.AUTO : XlaMode.OFF);
  }

  /** Under {@code AUTO}, ops that are added later need marks too. */
  boolean needsCopyOf(GraphIndex index) {
    return (enables && Detour.isPossible()) || changes(index);
  }

  /** Edits a graph that has grown. It never throws, which would stop the older nodes too. */
  GraphIndex applyTo(GraphIndex index, Predicate<NodeDef> isNew) {
    if (!enables) {
      try {
        List<NodeDef> added = Lists.filter(index.graph.getNodeList(), isNew);
        offCheck.require(
            new GraphIndex(index.graph.toBuilder().clearNode().addAllNode(added).build()));
      } catch (XlaException e) {
        Log.warning(
            "Ops that were added after XLA was turned off keep their marks. %s", e.getMessage());
        return index;
      }
    }
    return applyTo(index);
  }

  /** A graph that only holds state so far may gain work later. */
  private static void requireWork(GraphIndex index) {
    Partition partition = new Partition(index, index.graph.getNodeList(), true);
    List<Operation> kept = Lists.filter(partition.kept(), it -> !SideEffects.leavesState(it.node));
    if (!partition.hasWorkForXla() && !kept.isEmpty()) {
      // Each SavedModel has ops on strings, for the names of its checkpoint's files.
      kept.sort(
          Comparator.comparing(
              it -> it.inputs.stream().anyMatch(in -> in.type == DataType.DT_STRING)));
      throw Kind.XLA_FAILED.exception(
          "XLA was not turned on, since this graph has nothing that it is known to compile"
              + " without changing an answer. These stay outside XLA: %s. Run the Session as it is,"
              + " or try XlaMode.COMPILE, which can put a guard around more ops.",
          Text.list(kept));
    }
  }

  private GraphIndex applyTo(GraphIndex index) {
    return enables
        ? Compilation.ofClusters(index, it -> it.graph.getNodeList()).graph
        : new MarkRemover(index).withoutMarks();
  }
}
