package dev.tfxla.internal.session;

import dev.tfxla.XlaException;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.load.OffCheck;
import dev.tfxla.internal.natives.Detour;
import dev.tfxla.internal.rewrite.Clustering;
import dev.tfxla.internal.rewrite.MarkRemover;
import dev.tfxla.internal.runtime.XlaProbe;
import java.util.List;
import java.util.function.Predicate;
import org.tensorflow.proto.ConfigProto;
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
      XlaProbe.require(config);
    } else {
      offCheck.require(index).forEach(text -> Log.warning("%s", text));
    }
  }

  boolean changes(GraphIndex index) {
    return !applyTo(index).graph.equals(index.graph);
  }

  /** Under {@code AUTO}, ops that are added later may have to be kept out of XLA. */
  boolean needsCopyOf(GraphIndex index) {
    return (enables && Detour.isPossible()) || changes(index);
  }

  /** For the new nodes of a graph. It refuses none, since that would stop the older ones too. */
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

  private GraphIndex applyTo(GraphIndex index) {
    return enables ? Clustering.sparingWhatDiffers(index) : new MarkRemover(index).withoutMarks();
  }
}
