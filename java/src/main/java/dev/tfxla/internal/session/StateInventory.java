package dev.tfxla.internal.session;

import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.graph.SideEffects;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.tensorflow.TensorFlow;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;

/** Lists what a graph keeps in its Session from one run to the next. */
final class StateInventory {
  private static final String SHARED_NAME = "shared_name";
  private static final String ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

  private static final Pattern TABLE =
      Pattern.compile("(HashTable|MutableHashTable(OfTensors)?|MutableDenseHashTable)(V2)?");

  /** These hold nothing once every run has finished. */
  private static final List<String> EMPTY_WHEN_IDLE = Arrays.asList("MutexV2", "BatchFunction");

  private static final Set<String> RESOURCE_OPS =
      TensorFlow.registeredOpList().getOpList().stream()
          .filter(op -> op.getAttrList().stream().anyMatch(a -> a.getName().equals(SHARED_NAME)))
          .map(OpDef::getName)
          .collect(Collectors.toSet());

  final List<NodeDef> variables = new ArrayList<>();
  final List<NodeDef> tables = new ArrayList<>();

  /** Tables that functions open by name, which a node in the main graph can reach too. */
  final List<NodeDef> tablesInFunctions = new ArrayList<>();

  /** These cannot be moved, since only the kernel knows how far its sequence has got. */
  final List<Site> seededRandomOps;

  final List<Site> unmovable = new ArrayList<>();

  private final Set<String> variableNames = new HashSet<>();

  StateInventory(GraphIndex index) {
    // The main graph comes first, so its variables are known when functions name them.
    index.runnableSites().forEach(this::classify);
    seededRandomOps = index.sitesFrom(Initialisers.allBut(index.graph.getNodeList()));
    seededRandomOps.removeIf(site -> !SideEffects.isSeeded(site.node));
  }

  /** The name that a variable or table goes by in its Session, or "" if it is private. */
  static String resourceName(NodeDef node) {
    String shared = Attrs.text(node, SHARED_NAME);
    boolean byNodeName =
        GraphIndex.isVariable(node) || Attrs.get(node, "use_node_name_sharing").getB();
    return shared.isEmpty() && byNodeName ? node.getName() : shared;
  }

  private void classify(Site site) {
    NodeDef node = site.node;
    String op = node.getOp();
    if (GraphIndex.isVariable(node)) {
      addVariable(site);
    } else if (TABLE.matcher(op).matches()) {
      addTable(site);
    } else if ((RESOURCE_OPS.contains(op) && !EMPTY_WHEN_IDLE.contains(op))
        || op.startsWith("GetSessionHandle")) {
      unmovable.add(site);
    }
  }

  private void addVariable(Site site) {
    String name = resourceName(site.node);
    String qualified = Attrs.text(site.node, "container") + "/" + name;
    if (Attrs.get(site.node, "dtype").getType() == DataType.DT_RESOURCE) {
      unmovable.add(site);
    } else if (site.function == null) {
      variables.add(site.node);
      variableNames.add(qualified);
    } else if (!name.equals(ANONYMOUS) && !variableNames.contains(qualified)) {
      unmovable.add(site);
    }
  }

  private void addTable(Site site) {
    if (site.function == null) {
      tables.add(site.node);
    } else if (resourceName(site.node).isEmpty()) {
      unmovable.add(site);
    } else {
      tablesInFunctions.add(site.node);
    }
  }
}
