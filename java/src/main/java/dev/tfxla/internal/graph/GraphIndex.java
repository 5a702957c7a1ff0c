package dev.tfxla.internal.graph;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.NodeDefOrBuilder;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;

/** A GraphDef's functions by name, and what its nodes can call. */
public final class GraphIndex {
  public final GraphDef graph;
  private final Map<String, FunctionDef> functions = new HashMap<>();

  public GraphIndex(GraphDef graph) {
    this.graph = graph;
    for (FunctionDef function : graph.getLibrary().getFunctionList()) {
      functions.put(function.getSignature().getName(), function);
    }
  }

  /** A node, with the function that it is in, or null in the main graph. */
  public static final class Site {
    public final FunctionDef function;
    public final NodeDef node;

    public Site(FunctionDef function, NodeDef node) {
      this.function = function;
      this.node = node;
    }

    public boolean isIn(Set<String> functions) {
      return function != null && functions.contains(function.getSignature().getName());
    }

    @Override
    public String toString() {
      String where = function == null ? "" : " in " + function.getSignature().getName();
      return node.getName() + " (" + node.getOp() + ")" + where;
    }
  }

  public static boolean isCallOp(String op) {
    return op.equals("PartitionedCall") || op.equals("StatefulPartitionedCall");
  }

  public static boolean isVariable(NodeDef node) {
    String op = node.getOp();
    return op.equals("VarHandleOp") || op.equals("VariableV2") || op.equals("Variable");
  }

  /** Whether the node only hands on a tensor, and so is no work for XLA. */
  public static boolean isPlumbing(NodeDefOrBuilder node) {
    return Facts.of("plumbing").contains(node.getOp());
  }

  /** The node in an input such as {@code ^a}, {@code a:1} or {@code a:output:0}. */
  public static String nodeName(String reference) {
    int colon = reference.indexOf(':');
    return reference.substring(
        reference.startsWith("^") ? 1 : 0, colon < 0 ? reference.length() : colon);
  }

  public static Map<String, NodeDef> byName(List<NodeDef> nodes) {
    Map<String, NodeDef> byName = new HashMap<>();
    nodes.forEach(node -> byName.put(node.getName(), node));
    return byName;
  }

  public boolean isFunction(String op) {
    return functions.containsKey(op);
  }

  public boolean isCall(NodeDef node) {
    return isCallOp(node.getOp()) || isFunction(node.getOp());
  }

  /** The nodes of the main graph that a call of this signature runs. */
  public List<NodeDef> nodesOf(SignatureDef signature) {
    SignatureDef plain = Components.flattened(signature);
    Map<String, NodeDef> nodes = byName(graph.getNodeList());
    plain.getInputsMap().values().forEach(fed -> nodes.remove(nodeName(fed.getName())));
    List<String> fetched = Lists.map(plain.getOutputsMap().values(), TensorInfo::getName);
    return Lists.map(neededFor(fetched, nodes), nodes::get);
  }

  /** The names of those of {@code nodes} that must run before these references are ready. */
  public static Set<String> neededFor(List<String> references, Map<String, NodeDef> nodes) {
    UnaryOperator<List<String>> makers =
        all -> Lists.filter(Lists.map(all, GraphIndex::nodeName), nodes::containsKey);
    return Walk.from(makers.apply(references), it -> makers.apply(nodes.get(it).getInputList()));
  }

  /** What a call of this signature runs. */
  public List<Site> sitesOf(SignatureDef signature) {
    return sitesFrom(nodesOf(signature));
  }

  /** These nodes, each after its inputs. Those on or after a cycle are left out. */
  public static List<NodeDef> inOrder(List<NodeDef> nodes) {
    Map<String, List<NodeDef>> users = new HashMap<>();
    Map<String, Integer> awaited = new HashMap<>();
    nodes.forEach(node -> users.put(node.getName(), new ArrayList<>()));
    List<NodeDef> ordered = new ArrayList<>();
    for (NodeDef node : nodes) {
      for (String input : node.getInputList()) {
        if (users.containsKey(nodeName(input))) {
          users.get(nodeName(input)).add(node);
          awaited.merge(node.getName(), 1, Integer::sum);
        }
      }
      if (!awaited.containsKey(node.getName())) {
        ordered.add(node);
      }
    }
    for (int i = 0; i < ordered.size(); i++) {
      for (NodeDef user : users.get(ordered.get(i).getName())) {
        if (awaited.merge(user.getName(), -1, Integer::sum) == 0) {
          ordered.add(user);
        }
      }
    }
    return ordered;
  }

  /** The same graph with each node, also in functions, changed. */
  public GraphIndex map(Function<Site, NodeDef> change) {
    GraphDef.Builder changed = graph.toBuilder().clearNode();
    graph.getNodeList().forEach(node -> changed.addNode(change.apply(new Site(null, node))));
    for (int i = 0; i < graph.getLibrary().getFunctionCount(); i++) {
      FunctionDef function = graph.getLibrary().getFunction(i);
      List<NodeDef> nodes =
          Lists.map(function.getNodeDefList(), node -> change.apply(new Site(function, node)));
      changed.getLibraryBuilder().getFunctionBuilder(i).clearNodeDef().addAllNodeDef(nodes);
    }
    return new GraphIndex(changed.build());
  }

  /** All that a Session can run: the main graph, and the functions that it leads to. */
  public List<Site> runnableSites() {
    return sitesFrom(graph.getNodeList());
  }

  public List<Site> runnableSites(Predicate<NodeDef> chosen) {
    return Lists.filter(runnableSites(), site -> chosen.test(site.node));
  }

  /** The names of the functions that the chosen nodes call, directly or not. */
  public Set<String> functionsBehind(Predicate<NodeDef> chosen) {
    return reachedFrom(Lists.map(runnableSites(chosen), site -> site.node)).keySet();
  }

  /** These nodes of the main graph, and those of the functions that they lead to. */
  public List<Site> sitesFrom(List<NodeDef> nodes) {
    return sitesFrom(nodes, node -> true);
  }

  /** Like {@link #sitesFrom(List)}, through only those calls, loops and branches that it enters. */
  public List<Site> sitesFrom(List<NodeDef> nodes, Predicate<NodeDef> enters) {
    List<Site> sites = new ArrayList<>();
    nodes.forEach(node -> sites.add(new Site(null, node)));
    for (FunctionDef function : reachedFrom(nodes, enters).values()) {
      function.getNodeDefList().forEach(node -> sites.add(new Site(function, node)));
    }
    return sites;
  }

  /** The functions that these nodes call, directly or not, by name. */
  public Map<String, FunctionDef> reachedFrom(Collection<NodeDef> nodes) {
    return reachedFrom(nodes, node -> true);
  }

  /** The same, through only those calls, loops and branches that it enters. */
  public Map<String, FunctionDef> reachedFrom(
      Collection<NodeDef> nodes, Predicate<NodeDef> enters) {
    Map<String, FunctionDef> reached = new LinkedHashMap<>();
    Deque<NodeDef> pending = new ArrayDeque<>(nodes);
    while (!pending.isEmpty()) {
      NodeDef node = pending.remove();
      for (FunctionDef callee : callees(node)) {
        if (enters.test(node) && reached.put(callee.getSignature().getName(), callee) == null) {
          pending.addAll(callee.getNodeDefList());
        }
      }
    }
    return reached;
  }

  public List<FunctionDef> callees(NodeDef node) {
    List<FunctionDef> callees = new ArrayList<>();
    callees.add(functions.get(node.getOp()));
    Attrs.references(node).forEach(callee -> callees.add(functions.get(callee.getName())));
    callees.removeIf(Objects::isNull);
    return callees;
  }
}
