package dev.tfxla.internal.policy;

import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.OpDefinitions;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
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

  Body(FunctionDef function, List<NodeDef> nodes, OpDefinitions definitions) {
    this.function = function;
    this.nodes = GraphIndex.byName(nodes);
    this.definitions = definitions;
    for (OpDef.ArgDef argument : function.getSignature().getInputArgList()) {
      FunctionDef.ArgAttrs attrs =
          function.getArgAttrOrDefault(arguments.size(), FunctionDef.ArgAttrs.getDefaultInstance());
      arguments.add(Value.argument(this, argument, attrs));
      values.put(argument.getName(), arguments.get(arguments.size() - 1));
    }
    for (OpDef.ArgDef result : function.getSignature().getOutputArgList()) {
      results.add(value(function.getRetOrDefault(result.getName(), "")));
    }
  }

  public String name() {
    return function.getSignature().getName();
  }

  public boolean isFunction() {
    return !name().isEmpty();
  }

  public Value value(String reference) {
    String full = isFunction() || reference.contains(":") ? reference : reference + ":0";
    NodeDef node = nodes.get(GraphIndex.nodeName(reference));
    if (!values.containsKey(full) && node != null) {
      outputsOf(node);
    }
    return values.computeIfAbsent(full, strange -> Value.unknown(this, strange));
  }

  List<Value> outputsOf(NodeDef node) {
    List<Value> outputs = new ArrayList<>();
    definitions
        .outputs(node)
        .forEach(
            (name, type) -> {
              int position = outputs.size();
              outputs.add(
                  values.computeIfAbsent(
                      node.getName() + ":" + (isFunction() ? name : position),
                      reference -> Value.output(this, reference, node, name, position, type)));
            });
    return outputs;
  }
}
