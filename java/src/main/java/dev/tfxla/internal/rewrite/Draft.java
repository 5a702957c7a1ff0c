package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.OpDefinitions;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;

/** A function, or the main graph, that is being edited. */
final class Draft {
  /** All but the nodes. The main graph's is empty. */
  final FunctionDef.Builder function;

  final Map<String, NodeDef.Builder> nodes = new LinkedHashMap<>();

  private final OpDefinitions definitions;
  private final Set<String> arguments = new HashSet<>();
  private int variations;

  Draft(FunctionDef function, List<NodeDef> nodes, OpDefinitions definitions) {
    this.function = function.toBuilder().clearNodeDef();
    this.definitions = definitions;
    nodes.forEach(node -> this.nodes.put(node.getName(), node.toBuilder()));
    function.getSignature().getInputArgList().forEach(it -> arguments.add(it.getName()));
  }

  OpDef signature() {
    return function.getSignature();
  }

  String name() {
    return function.getSignature().getName();
  }

  /** Adds a node, under this name or the first free variation of it. */
  NodeDef.Builder add(String name, String op, List<String> inputs) {
    NodeDef.Builder node = NodeDef.newBuilder().setName(unused(name)).setOp(op).addAllInput(inputs);
    nodes.put(node.getName(), node);
    return node;
  }

  /** Adds a copy of a node, with a suffix to its name, and returns the copy's first output. */
  String addCopy(NodeDef node, String suffix) {
    NodeDef.Builder copy = add(node.getName() + suffix, node.getOp(), node.getInputList());
    return outputs(copy.setDevice(node.getDevice()).putAllAttr(node.getAttrMap())).get(0);
  }

  /** Adds a call of a function that has all its arguments and results. */
  NodeDef.Builder call(String name, OpDef callee, List<String> inputs) {
    NodeDef made = Attrs.callTo(callee).build();
    return add(name, made.getOp(), inputs).putAllAttr(made.getAttrMap());
  }

  /** How this body refers to each output of a node. */
  List<String> outputs(NodeDef.Builder node) {
    List<String> names = new ArrayList<>();
    for (String name : definitions.outputs(node.build()).keySet()) {
      names.add(node.getName() + ":" + (name().isEmpty() ? names.size() : name));
    }
    return names;
  }

  String addArgument(String name, DataType type) {
    String unique = unused(name);
    arguments.add(unique);
    function.getSignatureBuilder().addInputArgBuilder().setName(unique).setType(type);
    return unique;
  }

  void addResult(String name, DataType type, String tensor) {
    function
        .putRet(name, tensor)
        .getSignatureBuilder()
        .addOutputArgBuilder()
        .setName(name)
        .setType(type);
  }

  /** Has a call wait for this node, although no result needs it. */
  void addControlResult(String node) {
    if (!function.containsControlRet(node)) {
      function.putControlRet(node, node).getSignatureBuilder().addControlOutput(node);
    }
  }

  FunctionDef.Builder markCompiled() {
    return function.putAttr(Attrs.MUST_COMPILE, Attrs.TRUE).putAttr(Attrs.NO_INLINE, Attrs.TRUE);
  }

  FunctionDef built() {
    List<NodeDef> built = Lists.map(nodes.values(), NodeDef.Builder::build);
    return function.build().toBuilder().addAllNodeDef(built).build();
  }

  private String unused(String name) {
    String unique = name;
    while (nodes.containsKey(unique) || arguments.contains(unique)) {
      unique = name + "_" + ++variations;
    }
    return unique;
  }
}
