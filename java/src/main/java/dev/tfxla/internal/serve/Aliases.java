package dev.tfxla.internal.serve;

import dev.tfxla.internal.Maps;
import dev.tfxla.internal.graph.GraphIndex;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiPredicate;
import java.util.stream.IntStream;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;

/** Tells whether two signatures compute the same, as Keras 3's serve and serving_default do. */
final class Aliases {
  private final GraphIndex graph;
  private final Map<String, NodeDef> nodes;

  /** For each input or node of the one signature, its counterpart in the other. */
  private final Map<String, String> paired = new HashMap<>();

  private final Map<String, Boolean> sameFunctions = new HashMap<>();

  private Aliases(GraphIndex graph) {
    this.graph = graph;
    this.nodes = GraphIndex.byName(graph.graph.getNodeList());
  }

  static boolean are(SignatureDef one, SignatureDef other, GraphIndex graph) {
    if (!specs(one.getInputsMap()).equals(specs(other.getInputsMap()))
        || !specs(one.getOutputsMap()).equals(specs(other.getOutputsMap()))) {
      return false;
    }
    Aliases it = new Aliases(graph);
    for (String key : one.getInputsMap().keySet()) {
      it.paired.put(nodeOf(one.getInputsOrThrow(key)), nodeOf(other.getInputsOrThrow(key)));
    }
    return one.getOutputsMap().keySet().stream()
        .allMatch(
            key ->
                it.sameTensor(
                    one.getOutputsOrThrow(key).getName(),
                    other.getOutputsOrThrow(key).getName(),
                    2));
  }

  private static Object specs(Map<String, TensorInfo> infos) {
    return Maps.mapValues(infos, (key, info) -> info.toBuilder().clearName().build());
  }

  private static String nodeOf(TensorInfo info) {
    return GraphIndex.nodeName(info.getName());
  }

  /** An export has one call behind its outputs, so a few levels of the main graph are enough. */
  private boolean sameTensor(String one, String other, int levels) {
    NodeDef first = nodes.get(GraphIndex.nodeName(one));
    NodeDef second = nodes.get(GraphIndex.nodeName(other));
    if (first == null
        || second == null
        || !one.replace(first.getName(), "").equals(other.replace(second.getName(), ""))) {
      return false;
    } else if (paired.containsKey(first.getName()) || paired.containsValue(second.getName())) {
      return second.getName().equals(paired.get(first.getName()));
    } else if (first.getInputCount() == 0 || levels == 0) {
      return first == second && first.getInputCount() == 0; // a variable, table or constant
    }
    paired.put(first.getName(), second.getName());
    return sameOp(first, second)
        && all(first.getInputList(), second.getInputList(), (a, b) -> sameTensor(a, b, levels - 1));
  }

  private boolean sameOp(NodeDef one, NodeDef other) {
    return one.getOp().equals(other.getOp())
        && one.getDevice().equals(other.getDevice())
        && withoutCallees(one).equals(withoutCallees(other))
        && one.getAttrMap().keySet().stream()
            .filter(key -> one.getAttrOrThrow(key).hasFunc())
            .allMatch(key -> all(callee(one, key), callee(other, key), this::sameFunction));
  }

  private List<FunctionDef> callee(NodeDef node, String key) {
    return graph.callees(NodeDef.newBuilder().putAttr(key, node.getAttrOrThrow(key)).build());
  }

  private static Object withoutCallees(NodeDef node) {
    return Maps.mapValues(
        node.getAttrMap(), (key, it) -> it.hasFunc() ? it.getFunc().getAttrMap() : it);
  }

  private boolean sameFunction(FunctionDef one, FunctionDef other) {
    String key = one.getSignature().getName() + " " + other.getSignature().getName();
    if (one != other && !sameFunctions.containsKey(key)) {
      sameFunctions.put(
          key,
          outline(one).equals(outline(other))
              && all(one.getNodeDefList(), other.getNodeDefList(), this::sameOp));
    }
    return sameFunctions.getOrDefault(key, true);
  }

  /** Its wiring, without its name or what its nodes do. */
  private static FunctionDef outline(FunctionDef function) {
    FunctionDef.Builder outline = function.toBuilder().clearArgAttr();
    outline.getSignatureBuilder().clearName();
    outline.getNodeDefBuilderList().forEach(node -> node.clearAttr().clearExperimentalDebugInfo());
    return outline.build();
  }

  private static <T> boolean all(List<T> one, List<T> other, BiPredicate<T, T> areSame) {
    return one.size() == other.size()
        && IntStream.range(0, one.size()).allMatch(i -> areSame.test(one.get(i), other.get(i)));
  }
}
