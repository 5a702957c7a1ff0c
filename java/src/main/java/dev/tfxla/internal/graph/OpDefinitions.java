package dev.tfxla.internal.graph;

import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.tensorflow.TensorFlow;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;

/** The inputs and outputs of a graph's nodes, by the definitions of their ops. */
public final class OpDefinitions {
  private static volatile Map<String, OpDef> registered = Collections.emptyMap();

  private final Map<String, OpDef> functions = new HashMap<>();
  private boolean isFresh;

  public OpDefinitions(GraphDef graph) {
    for (FunctionDef function : graph.getLibrary().getFunctionList()) {
      functions.put(function.getSignature().getName(), function.getSignature());
    }
  }

  /** An op that is not known gets a definition without inputs or outputs. */
  public OpDef of(String op) {
    if (functions.containsKey(op)) {
      return functions.get(op);
    } else if (!registered.containsKey(op) && !isFresh) { // a library may have added it since
      Map<String, OpDef> all = new HashMap<>();
      TensorFlow.registeredOpList().getOpList().forEach(each -> all.put(each.getName(), each));
      registered = all;
      isFresh = true;
    }
    return registered.getOrDefault(op, OpDef.getDefaultInstance());
  }

  /** Each output's type, in order, by how a function refers to it, such as {@code output:0}. */
  public Map<String, DataType> outputs(NodeDef node) {
    return tensors(node, of(node.getOp()).getOutputArgList());
  }

  public int inputCount(NodeDef node) {
    return tensors(node, of(node.getOp()).getInputArgList()).size();
  }

  private Map<String, DataType> tensors(NodeDef node, List<OpDef.ArgDef> arguments) {
    Map<String, DataType> found = new LinkedHashMap<>();
    for (OpDef.ArgDef argument : arguments) {
      List<DataType> types = typesOf(node, argument);
      for (int i = 0; i < types.size(); i++) {
        found.put(argument.getName() + ":" + i, types.get(i));
      }
    }
    return found;
  }

  private List<DataType> typesOf(NodeDef node, OpDef.ArgDef argument) {
    if (!argument.getTypeListAttr().isEmpty()) {
      return value(node, argument.getTypeListAttr()).getList().getTypeList();
    }
    String typeAttr = argument.getTypeAttr();
    long count =
        argument.getNumberAttr().isEmpty() ? 1 : value(node, argument.getNumberAttr()).getI();
    return Collections.nCopies(
        (int) Math.max(0, Math.min(count, GraphLimits.MOST_NODES)),
        typeAttr.isEmpty() ? argument.getType() : value(node, typeAttr).getType());
  }

  private AttrValue value(NodeDef node, String key) {
    for (OpDef.AttrDef attr : of(node.getOp()).getAttrList()) {
      if (attr.getName().equals(key)) {
        return node.getAttrOrDefault(key, attr.getDefaultValue());
      }
    }
    return AttrValue.getDefaultInstance();
  }
}
