package dev.tfxla.internal.policy;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.graph.Marks;
import dev.tfxla.internal.graph.OpDefinitions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;

/** The nodes of one function, or those of the main graph, with their tensors resolved. */
public final class Body {
  /** The empty definition stands for the main graph. */
  public final FunctionDef function;

  public final List<Value> arguments = new ArrayList<>();
  public final List<Value> results = new ArrayList<>();

  /** Of the main graph, only those that are to be run. */
  public final Map<String, Operation> operations = new LinkedHashMap<>();

  final Map<String, NodeDef> nodes;
  final OpDefinitions definitions;
  private final Map<String, Value> values = new HashMap<>();

  private Body(FunctionDef function, List<NodeDef> nodes, OpDefinitions definitions) {
    this.function = function;
    this.nodes = GraphIndex.byName(nodes);
    this.definitions = definitions;
    for (OpDef.ArgDef argument : function.getSignature().getInputArgList()) {
      FunctionDef.ArgAttrs attrs =
          function.getArgAttrOrDefault(arguments.size(), FunctionDef.ArgAttrs.getDefaultInstance());
      arguments.add(Value.argument(argument, attrs));
      values.put(argument.getName(), arguments.get(arguments.size() - 1));
    }
    for (OpDef.ArgDef result : function.getSignature().getOutputArgList()) {
      results.add(value(function.getRetOrDefault(result.getName(), "")));
    }
  }

  /** These nodes of the main graph, and then each function that they run. */
  public static List<Body> allBehind(GraphIndex index, List<NodeDef> roots) {
    OpDefinitions definitions = new OpDefinitions(index.graph);
    List<Body> all = new ArrayList<>();
    all.add(new Body(FunctionDef.getDefaultInstance(), index.graph.getNodeList(), definitions));
    Map<FunctionDef, Body> bodies = new IdentityHashMap<>();
    Function<FunctionDef, Body> newBody =
        function -> {
          all.add(new Body(function, function.getNodeDefList(), definitions));
          return all.get(all.size() - 1);
        };
    for (int i = 0; i < all.size(); i++) {
      Body body = all.get(i);
      for (NodeDef node : i == 0 ? roots : body.function.getNodeDefList()) {
        body.operations.computeIfAbsent(
            node.getName(),
            name -> new Operation(body, node, index, it -> bodies.computeIfAbsent(it, newBody)));
      }
    }
    return all;
  }

  public String name() {
    return function.getSignature().getName();
  }

  public boolean isFunction() {
    return !name().isEmpty();
  }

  /** The nodes of a function that TensorFlow prunes, since no result or stateful op needs them. */
  public Set<String> deadNodes() {
    Set<String> dead = new HashSet<>(isFunction() ? nodes.keySet() : Collections.emptySet());
    List<String> roots =
        Lists.filter(dead, it -> definitions.of(nodes.get(it).getOp()).getIsStateful());
    roots.addAll(function.getRetMap().values());
    roots.addAll(function.getControlRetMap().values());
    dead.removeAll(GraphIndex.neededFor(roots, nodes));
    return dead;
  }

  public Value value(String reference) {
    String full = isFunction() || reference.contains(":") ? reference : reference + ":0";
    NodeDef node = nodes.get(GraphIndex.nodeName(reference));
    if (!values.containsKey(full) && node != null) {
      outputsOf(node);
    }
    return values.computeIfAbsent(full, Value::unknown);
  }

  List<Value> outputsOf(NodeDef node) {
    List<Value> outputs = new ArrayList<>();
    for (Map.Entry<String, DataType> output : definitions.outputs(node).entrySet()) {
      int position = outputs.size();
      String reference = node.getName() + ":" + (isFunction() ? output.getKey() : position);
      String name = GraphIndex.nodeName(output.getKey());
      outputs.add(
          values.computeIfAbsent(
              reference,
              it -> new Value(it, output.getValue(), node, name, position, this::value)));
    }
    return outputs;
  }

  /** A node with its tensors resolved, so that a function and the main graph read alike. */
  public static final class Operation {
    public final Body body;
    public final NodeDef node;
    public final List<Value> inputs;
    public final List<Value> outputs;

    /** The functions that a call, loop or branch runs. A loop's body comes first. */
    public final List<Body> entered;

    public final boolean isCall;

    /** Empty for an op that the table does not know, and for a node that is not well formed. */
    final Optional<Rule> rule;

    Operation(Body body, NodeDef node, GraphIndex index, Function<FunctionDef, Body> bodies) {
      this.body = body;
      this.node = node;
      this.inputs =
          Lists.map(Lists.filter(node.getInputList(), it -> !it.startsWith("^")), body::value);
      this.outputs = body.outputsOf(node);
      this.isCall = index.isCall(node);
      boolean hasItsInputs = inputs.size() == body.definitions.inputCount(node);
      this.rule = hasItsInputs ? Rule.usual(node) : Optional.empty();
      List<Body> called = Lists.map(functions(index), bodies);
      this.entered = hasItsInputs && fits(called) ? called : Collections.emptyList();
    }

    public String op() {
      return node.getOp();
    }

    public long integer(String key) {
      return Attrs.get(node, key).getI();
    }

    public boolean isTrue(String key) {
      return Attrs.isTrue(node.getAttrMap(), key);
    }

    public boolean hasBit(String mask, int bit) {
      return ((integer(mask) >> bit) & 1) == 1;
    }

    public boolean isLoop() {
      return op().endsWith("While") && Facts.of("control_flow").contains(op());
    }

    boolean isBranch() {
      return !isLoop() && Facts.of("control_flow").contains(op());
    }

    /** Whether it is a call that is compiled already, by the author's wish or by tfxla's. */
    boolean isCompiled() {
      return isCall && (Marks.isCompiledCall(node) || Marks.isOurs(node));
    }

    /** A constant belongs to no region. Each region that uses it gets a copy. */
    public boolean isConstant() {
      return op().equals("Const") && node.getInputCount() == 0;
    }

    public boolean has(String trait) {
      return rule.isPresent() && rule.get().traits.containsKey(trait);
    }

    List<Value> inputsWith(String trait) {
      return rule.map(it -> Lists.map(it.positions(trait, inputs.size()), inputs::get))
          .orElse(Collections.emptyList());
    }

    /** The positions of a loop's variables that its body does not just hand on. */
    public List<Integer> changingVariables() {
      Body step = entered.get(0);
      return IntStream.range(0, inputs.size())
          .filter(n -> step.results.get(n).source() != step.arguments.get(n))
          .boxed()
          .collect(Collectors.toList());
    }

    /** The positions of those whose shape may change from one step to the next. */
    public List<Integer> freeVariables() {
      List<Value> before = entered.get(0).arguments;
      return Lists.filter(
          changingVariables(), n -> !before.get(n).isHandle() && !before.get(n).hasKnownShape());
    }

    /** Whether it is a slice that takes single indices and whole axes, so its size is fixed. */
    boolean picksByValue() {
      if (!op().equals("StridedSlice") || inputs.size() != 4) {
        return false;
      }
      long fixed =
          integer("shrink_axis_mask") | integer("ellipsis_mask") | integer("new_axis_mask");
      fixed |= integer("begin_mask") & integer("end_mask");
      long count = inputs.get(1).size(0);
      return count >= 0 && count < 32 && fixed == (1L << count) - 1 && inputs.get(3).isAllOnes();
    }

    private List<FunctionDef> functions(GraphIndex index) {
      NodeDef.Builder one = NodeDef.newBuilder().setOp(op());
      List<FunctionDef> found = index.callees(one.build());
      if (GraphIndex.isCallOp(op()) || isLoop() || isBranch()) {
        for (String key :
            Arrays.asList("body", "cond", "f", "then_branch", "else_branch", "branches")) {
          found.addAll(index.callees(one.putAttr("f", Attrs.get(node, key)).build()));
        }
      }
      return found;
    }

    private boolean fits(List<Body> called) {
      int given = inputs.size() - (isBranch() ? 1 : 0);
      if (isLoop() && (called.size() != 2 || called.get(1).results.size() != 1)) {
        return false;
      }
      return called.stream().allMatch(it -> it.arguments.size() == given)
          && called.stream()
              .limit(isLoop() ? 1 : called.size())
              .allMatch(it -> it.results.size() == outputs.size());
    }

    public Site site() {
      return new Site(body.isFunction() ? body.function : null, node);
    }

    @Override
    public String toString() {
      return site().toString();
    }
  }
}
