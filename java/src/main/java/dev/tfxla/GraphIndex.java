package dev.tfxla;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;

/** A GraphDef's functions by name, and what its nodes can call. */
final class GraphIndex {
  final GraphDef graph;
  private final Map<String, FunctionDef> functions = new HashMap<>();

  GraphIndex(GraphDef graph) {
    this.graph = graph;
    for (FunctionDef function : graph.getLibrary().getFunctionList()) {
      functions.put(function.getSignature().getName(), function);
    }
  }

  /** A node, with the function that it is in, or null in the main graph. */
  static final class Site {
    final FunctionDef function;
    final NodeDef node;

    Site(FunctionDef function, NodeDef node) {
      this.function = function;
      this.node = node;
    }

    @Override
    public String toString() {
      String where = function == null ? "" : " in " + function.getSignature().getName();
      return node.getName() + " (" + node.getOp() + ")" + where;
    }
  }

  static boolean isCallOp(String op) {
    return op.equals("PartitionedCall") || op.equals("StatefulPartitionedCall");
  }

  static boolean isVariable(NodeDef node) {
    String op = node.getOp();
    return op.equals("VarHandleOp") || op.equals("VariableV2") || op.equals("Variable");
  }

  /** The node in an input such as {@code ^a}, {@code a:1} or {@code a:output:0}. */
  static String nodeName(String reference) {
    int colon = reference.indexOf(':');
    return reference.substring(
        reference.startsWith("^") ? 1 : 0, colon < 0 ? reference.length() : colon);
  }

  static Map<String, NodeDef> byName(List<NodeDef> nodes) {
    Map<String, NodeDef> byName = new HashMap<>();
    nodes.forEach(node -> byName.put(node.getName(), node));
    return byName;
  }

  boolean isFunction(String op) {
    return functions.containsKey(op);
  }

  /** All that a Session can run: the main graph, and the functions that it leads to. */
  List<Site> runnableSites() {
    return sitesFrom(graph.getNodeList());
  }

  /** These nodes of the main graph, and those of the functions that they lead to. */
  List<Site> sitesFrom(List<NodeDef> nodes) {
    List<Site> sites = new ArrayList<>();
    nodes.forEach(node -> sites.add(new Site(null, node)));
    for (FunctionDef function : reachedFrom(nodes).values()) {
      function.getNodeDefList().forEach(node -> sites.add(new Site(function, node)));
    }
    return sites;
  }

  /** The functions that these nodes call, directly or not, by name. */
  Map<String, FunctionDef> reachedFrom(Collection<NodeDef> nodes) {
    Map<String, FunctionDef> reached = new LinkedHashMap<>();
    Deque<NodeDef> pending = new ArrayDeque<>(nodes);
    while (!pending.isEmpty()) {
      for (FunctionDef callee : callees(pending.remove())) {
        if (reached.put(callee.getSignature().getName(), callee) == null) {
          pending.addAll(callee.getNodeDefList());
        }
      }
    }
    return reached;
  }

  List<FunctionDef> callees(NodeDef node) {
    List<FunctionDef> callees = new ArrayList<>();
    callees.add(functions.get(node.getOp()));
    for (AttrValue value : node.getAttrMap().values()) {
      if (value.hasFunc()) {
        callees.add(functions.get(value.getFunc().getName()));
      }
      value.getList().getFuncList().forEach(item -> callees.add(functions.get(item.getName())));
    }
    callees.removeIf(Objects::isNull);
    return callees;
  }
}
