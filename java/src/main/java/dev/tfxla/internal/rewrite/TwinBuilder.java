package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Walk;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.UnaryOperator;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;

/**
 * Adds to a graph a twin of a signature: the same work, with other marks. Only what differs is
 * copied, so both use the same variables, tables and constants.
 */
final class TwinBuilder {
  private final GraphDef.Builder graph;
  private final GraphIndex loaded;
  private final GraphIndex variant;
  private final String kind;
  private final Map<String, NodeDef> loadedNodes;
  private final Set<String> copiedFunctions = new HashSet<>();
  private int count;

  /**
   * {@code loaded} has every function of {@code variant}. The copies go into {@code graph}, with
   * {@code kind} in their names.
   */
  TwinBuilder(GraphDef.Builder graph, GraphIndex loaded, GraphIndex variant, String kind) {
    this.graph = graph;
    this.loaded = loaded;
    this.variant = variant;
    this.kind = kind;
    this.loadedNodes = GraphIndex.byName(loaded.graph.getNodeList());
  }

  /** Returns the signature with the twin's outputs. */
  SignatureDef add(SignatureDef signature) {
    List<NodeDef> nodes = variant.nodesOf(signature);
    copyFunctions(nodes);
    Set<String> copied = new HashSet<>();
    Map<String, List<String>> users = new HashMap<>();
    for (NodeDef node : nodes) {
      for (String input : node.getInputList()) {
        Lists.addUnder(users, GraphIndex.nodeName(input), node.getName());
      }
      boolean holdsState =
          node.getInputCount() == 0
              && !node.getOp().equals("Const")
              && variant.callees(node).isEmpty();
      if (!holdsState && !retargeted(node).build().equals(loadedNodes.get(node.getName()))) {
        copied.add(node.getName());
      }
    }
    copied.addAll(Walk.along(copied, users));

    String prefix = "tfxla/" + kind + count++ + "/";
    UnaryOperator<String> renamed =
        name ->
            copied.contains(GraphIndex.nodeName(name))
                ? name.replaceFirst("^\\^?", "$0" + prefix)
                : name;
    for (NodeDef node : nodes) {
      if (copied.contains(node.getName())) {
        NodeDef.Builder twin = retargeted(node).setName(prefix + node.getName()).clearInput();
        node.getInputList().forEach(input -> twin.addInput(renamed.apply(input)));
        graph.addNode(twin);
      }
    }
    SignatureDef.Builder twin = signature.toBuilder();
    for (String key : signature.getOutputsMap().keySet()) {
      TensorInfo info = signature.getOutputsOrThrow(key);
      twin.putOutputs(key, info.toBuilder().setName(renamed.apply(info.getName())).build());
    }
    return twin.build();
  }

  private void copyFunctions(List<NodeDef> nodes) {
    Map<String, FunctionDef> before = loaded.reachedFrom(nodes);
    Map<String, FunctionDef> after = variant.reachedFrom(nodes);
    Set<String> changed = new HashSet<>();
    Map<String, List<String>> callers = new HashMap<>();
    for (String name : after.keySet()) {
      if (!after.get(name).equals(before.get(name))) {
        changed.add(name);
      }
      for (NodeDef node : after.get(name).getNodeDefList()) {
        for (FunctionDef callee : variant.callees(node)) {
          Lists.addUnder(callers, callee.getSignature().getName(), name);
        }
      }
    }
    changed.addAll(Walk.along(changed, callers));
    changed.removeAll(copiedFunctions);
    copiedFunctions.addAll(changed);
    for (String name : new TreeSet<>(changed)) {
      graph.getLibraryBuilder().addFunction(Attrs.renamed(after.get(name), this::twinOf));
    }
  }

  /** The node, calling the copies of its functions. */
  private NodeDef.Builder retargeted(NodeDef node) {
    return Attrs.retargeted(node, this::twinOf);
  }

  private String twinOf(String function) {
    return copiedFunctions.contains(function) ? function + "_tfxla_" + kind : function;
  }
}
