package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.policy.Body;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Value;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.tensorflow.proto.NodeDef;

/**
 * On some releases a cluster takes in any neighbour that Grappler has made. So the ops outside are
 * pinned, except for arithmetic: Grappler must merge that as it would without XLA, or a last bit
 * changes. A pinned Identity on each side keeps the clusters away from it instead.
 */
final class Fences {
  private Fences() {}

  /** {@code outside} are those ops of one body that stay out of the clusters. */
  static void putAround(List<Operation> outside, Body body, GraphEditor editor) {
    Set<String> loose = new HashSet<>();
    for (Operation it : outside) {
      if (it.has("rounds") && it.outputs.stream().allMatch(Value::isFloat)) {
        loose.add(it.node.getName());
      } else {
        editor.edit(it).putAttr(Attrs.KEEP_APART, Attrs.TRUE);
      }
    }
    for (Operation it : body.operations.values()) {
      for (int i = 0; i < it.inputs.size(); i++) {
        String source = GraphIndex.nodeName(it.inputs.get(i).reference);
        boolean isConstant =
            body.operations.containsKey(source) && body.operations.get(source).isConstant();
        if (loose.contains(source) != loose.contains(it.node.getName())
            && !isConstant
            && it.inputs.get(i).isFloat()) {
          editor.edit(it).setInput(i, fence(it.inputs.get(i), it.node, editor.edit(body)));
        }
      }
    }
    for (Map.Entry<String, String> result : body.function.getRetMap().entrySet()) {
      String source = GraphIndex.nodeName(result.getValue());
      if (loose.contains(source)) {
        Draft draft = editor.edit(body);
        String fenced =
            fence(body.value(result.getValue()), body.operations.get(source).node, draft);
        draft.function.putRet(result.getKey(), fenced);
      }
    }
  }

  private static String fence(Value value, NodeDef beside, Draft draft) {
    // Beside a call, a plain name could clash with one that is inlined from its function.
    NodeDef named = beside.toBuilder().setName(beside.getName() + "/tfxla_fence").build();
    NodeDef.Builder identity = new NodeMaker(draft, named).pinned(value);
    return draft.outputs(identity.putAttr(Attrs.CLUSTER, Attrs.FALSE)).get(0);
  }
}
