package dev.tfxla.internal.session;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.natives.Detour;
import dev.tfxla.internal.natives.NativeGraph;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.tensorflow.Graph;
import org.tensorflow.Session;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;

/** The edited copy of a user's Graph that a Session runs. It gains the ops that the Graph gains. */
final class GraphCopy {
  private final Graph original;
  private final Graph copy = new Graph();
  private final LiveEdit edit;
  private final Set<String> copied = new HashSet<>();
  private final Map<String, FunctionDef> functions = new HashMap<>();

  private GraphCopy(Graph original, LiveEdit edit) {
    this.original = original;
    this.edit = edit;
  }

  /** A Session of {@code graph} that runs it with this edit. Closing it frees the copy. */
  static Session open(Graph graph, LiveEdit edit, ConfigProto config) {
    GraphCopy follower = new GraphCopy(graph, edit);
    return Detour.open(graph, follower.copy, config, follower::update);
  }

  /** What an op may do under XLA depends on its neighbours, so the whole graph is edited again. */
  private void update() {
    GraphDef whole = NativeGraph.definition(original);
    GraphIndex edited = edit.applyTo(StateOps.without(whole), node -> !isCopied(node));
    List<NodeDef> nodes = Lists.concat(edited.graph.getNodeList(), StateOps.among(whole));
    nodes.removeIf(this::isCopied);
    GraphDef additions = withFunctions(nodes, edited);
    NativeGraph.extend(copy, additions);
    nodes.forEach(node -> copied.add(node.getName()));
    additions.getLibrary().getFunctionList().forEach(each -> functions.put(nameOf(each), each));
  }

  private boolean isCopied(NodeDef node) {
    return copied.contains(node.getName());
  }

  /** A graph's function cannot be replaced, so one that is now edited otherwise gets a new name. */
  private GraphDef withFunctions(List<NodeDef> nodes, GraphIndex edited) {
    GraphDef.Builder additions = edited.graph.toBuilder().clearNode();
    additions.getLibraryBuilder().clearFunction();
    for (FunctionDef function : edited.graph.getLibrary().getFunctionList()) {
      if (!functions.containsKey(nameOf(function))) {
        additions.getLibraryBuilder().addFunction(function);
      }
    }
    Map<String, FunctionDef> called = edited.reachedFrom(nodes);
    if (called.values().stream().allMatch(f -> f.equals(functions.getOrDefault(nameOf(f), f)))) {
      return additions.addAllNode(nodes).build();
    }
    String suffix = "_tfxla_" + copied.size();
    UnaryOperator<String> renamed = name -> called.containsKey(name) ? name + suffix : name;
    for (FunctionDef function : called.values()) {
      additions.getLibraryBuilder().addFunction(Attrs.renamed(function, renamed));
    }
    nodes.forEach(node -> additions.addNode(Attrs.retargeted(node, renamed)));
    return additions.build();
  }

  private static String nameOf(FunctionDef function) {
    return function.getSignature().getName();
  }
}
