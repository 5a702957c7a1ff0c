package dev.tfxla.internal.session;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.GraphIndex;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.tensorflow.proto.NodeDef;

/** Recognises the nodes that only compute a variable's first value, and so run only once. */
final class Initialisers {
  private Initialisers() {}

  /** The nodes of a main graph that serve anything else. */
  static List<NodeDef> allBut(List<NodeDef> nodes) {
    Set<String> read = new HashSet<>();
    nodes.forEach(node -> read.addAll(operands(node)));
    Set<String> assigned = new HashSet<>();
    Deque<String> pending = new ArrayDeque<>();
    for (NodeDef node : nodes) {
      // A graph lists its nodes in the order in which they were made.
      boolean initialises = isAssignment(node) && assigned.add(operands(node).get(0));
      if (!initialises && !read.contains(node.getName())) {
        pending.add(node.getName());
      }
    }
    Map<String, NodeDef> unreached = GraphIndex.byName(nodes);
    while (!pending.isEmpty()) {
      NodeDef node = unreached.remove(pending.remove());
      if (node != null) {
        pending.addAll(operands(node));
      }
    }
    return Lists.filter(nodes, node -> !unreached.containsKey(node.getName()));
  }

  private static boolean isAssignment(NodeDef node) {
    return node.getOp().equals("Assign") || node.getOp().equals("AssignVariableOp");
  }

  private static List<String> operands(NodeDef node) {
    return Lists.map(
        Lists.filter(node.getInputList(), input -> !input.startsWith("^")), GraphIndex::nodeName);
  }
}
