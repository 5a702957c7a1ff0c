package dev.tfxla.internal.session;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Walk;
import java.util.ArrayList;
import java.util.HashMap;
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
    Map<String, List<String>> operands = new HashMap<>();
    nodes.forEach(node -> operands.put(node.getName(), operands(node)));
    Set<String> read = new HashSet<>(Lists.flatMap(operands.values(), names -> names));
    Set<String> assigned = new HashSet<>();
    List<String> ends = new ArrayList<>();
    for (NodeDef node : nodes) {
      // A graph lists its nodes in the order in which they were made.
      boolean initialises = isAssignment(node) && assigned.add(operands(node).get(0));
      if (!initialises && !read.contains(node.getName())) {
        ends.add(node.getName());
      }
    }
    Set<String> needed = Walk.along(ends, operands);
    return Lists.filter(nodes, node -> needed.contains(node.getName()));
  }

  private static boolean isAssignment(NodeDef node) {
    return node.getOp().equals("Assign") || node.getOp().equals("AssignVariableOp");
  }

  private static List<String> operands(NodeDef node) {
    return Lists.map(
        Lists.filter(node.getInputList(), input -> !input.startsWith("^")), GraphIndex::nodeName);
  }
}
