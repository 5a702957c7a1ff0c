package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Marks;
import dev.tfxla.internal.graph.OpDefinitions;
import dev.tfxla.internal.policy.Body;
import dev.tfxla.internal.policy.Body.Operation;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;

/** Collects edits of a graph's functions, and new functions. The graph itself stays as it is. */
final class GraphEditor {
  final OpDefinitions definitions;

  private final GraphIndex index;
  private final Map<String, Draft> edited = new HashMap<>();
  private final Map<String, Draft> added = new LinkedHashMap<>();

  GraphEditor(GraphIndex index) {
    this.index = index;
    this.definitions = new OpDefinitions(index.graph);
  }

  Draft edit(Body body) {
    return edit(body.function);
  }

  /** A function without a name stands for the main graph. */
  Draft edit(FunctionDef function) {
    String name = function.getSignature().getName();
    List<NodeDef> nodes = name.isEmpty() ? index.graph.getNodeList() : function.getNodeDefList();
    return edited.computeIfAbsent(name, key -> new Draft(function, nodes, definitions));
  }

  NodeDef.Builder edit(Operation operation) {
    return edit(operation.body).nodes.get(operation.node.getName());
  }

  /**
   * A new function that starts as a copy of {@code like}. It is named after {@code origin}, since
   * eager calls share one library, in which a name must always mean the same.
   */
  Draft add(Body origin, String role, FunctionDef like) {
    String stem = origin.name().startsWith(Marks.PART) ? "" : Marks.PART;
    String name = stem + origin.name() + "_" + role;
    while (index.isFunction(name) || added.containsKey(name)) {
      name += "_";
    }
    Draft draft = new Draft(like, like.getNodeDefList(), definitions);
    draft.function.getSignatureBuilder().setName(name);
    added.put(name, draft);
    return draft;
  }

  GraphIndex result() {
    if (edited.isEmpty()) {
      return index;
    }
    GraphDef.Builder graph = index.graph.toBuilder();
    if (edited.containsKey("")) {
      graph.clearNode().addAllNode(edited.get("").built().getNodeDefList());
    }
    for (int i = 0; i < index.graph.getLibrary().getFunctionCount(); i++) {
      Draft draft = edited.get(index.graph.getLibrary().getFunction(i).getSignature().getName());
      if (draft != null && !draft.name().isEmpty()) {
        graph.getLibraryBuilder().setFunction(i, draft.built());
      }
    }
    added.values().forEach(draft -> graph.getLibraryBuilder().addFunction(draft.built()));
    return new GraphIndex(graph.build());
  }
}
