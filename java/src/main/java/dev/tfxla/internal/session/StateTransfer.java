package dev.tfxla.internal.session;

import dev.tfxla.internal.Failure;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.natives.Detour;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.natives.NativeGraph;
import dev.tfxla.internal.natives.NativeSession;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.bytedeco.javacpp.PointerScope;
import org.tensorflow.Graph;
import org.tensorflow.GraphOperation;
import org.tensorflow.Operation;
import org.tensorflow.Session;
import org.tensorflow.internal.c_api.TF_Tensor;
import org.tensorflow.proto.NodeDef;

/** Copies variables and lookup tables between two Sessions of one Graph. */
final class StateTransfer {
  private final Graph graph;
  private GraphIndex index;
  private final List<StateOps> variables = new ArrayList<>();
  private final List<StateOps> tables = new ArrayList<>();

  StateTransfer(Graph graph) {
    this.graph = graph;
    this.index = StateOps.without(NativeGraph.definition(graph));
  }

  GraphIndex index() {
    return index;
  }

  /** Adds the ops that copy, or throws if there is state that none can. */
  void prepare() {
    StateInventory state = new StateInventory(index);
    if (!state.unmovable.isEmpty()) {
      throw Failure.SWITCH_FAILED.of(
          "This Session holds state that cannot be carried over: %s. The Session is as it was. Open"
              + " a new one through XlaOptions.builder() instead.",
          Text.list(state.unmovable));
    } else if (!state.seededRandomOps.isEmpty()) {
      throw Failure.SWITCH_FAILED.of(
          "Seeded random ops would start their sequences again: %s. The Session is as it was."
              + " Choose the mode as the Session opens, with XlaOptions.loadBundle or newSession.",
          Text.list(state.seededRandomOps));
    }
    variables.clear();
    tables.clear();
    state.variables.forEach(node -> variables.add(StateOps.forVariable(graph, node)));
    Map<String, NodeDef> tableNodes = GraphIndex.byName(state.tables);
    for (NodeDef inFunction : state.tablesInFunctions) {
      NodeDef twin = StateOps.twinOf(graph, inFunction);
      tableNodes.put(twin.getName(), twin);
    }
    tableNodes.values().forEach(node -> tables.add(StateOps.forTable(graph, node)));
    StateOps.noOp(graph);
  }

  /** Neither Session may be running. */
  @SuppressWarnings({"try", "unchecked"})
  void copy(Session from, Session to) {
    if (graphHasGrown()) {
      index = StateOps.without(NativeGraph.definition(graph));
      prepare();
    }
    Operation ready = StateOps.noOp(graph);
    Detour.catchUp(from);
    Detour.catchUp(to);
    NativeSession source = new NativeSession(from);
    try (PointerScope scope = new PointerScope()) {
      List<StateOps> present = initializedVariables(source);
      List<TF_Tensor> values = new ArrayList<>(source.fetch(all(present, ops -> ops.reads)));
      for (StateOps table : tables) {
        try {
          values.addAll(source.fetch(table.reads));
          present.add(table);
        } catch (RuntimeException e) {
          if (!NativeErrors.messageOrRethrow(e).contains("not initialized")) {
            throw e;
          }
        }
      }
      List<Operation> writes = all(present, ops -> Collections.singletonList(ops.write));
      writes.add(ready);
      new NativeSession(to).feed(all(present, ops -> ops.placeholders), values, writes);
    }
  }

  /** Whether another thread added ops, and so perhaps state, since the inventory. */
  private boolean graphHasGrown() {
    Set<String> known = GraphIndex.byName(index.graph.getNodeList()).keySet();
    for (Iterator<GraphOperation> ops = graph.operations(); ops.hasNext(); ) {
      String name = ops.next().name();
      if (!known.contains(name) && !name.startsWith(StateOps.PREFIX)) {
        return true;
      }
    }
    return false;
  }

  private List<StateOps> initializedVariables(NativeSession source) {
    List<TF_Tensor> flags =
        source.fetch(all(variables, ops -> Collections.singletonList(ops.isInitialized)));
    return IntStream.range(0, flags.size())
        .filter(i -> NativeSession.isTrue(flags.get(i)))
        .mapToObj(variables::get)
        .collect(Collectors.toCollection(ArrayList::new));
  }

  private static <T> List<T> all(List<StateOps> items, Function<StateOps, List<T>> part) {
    List<T> joined = new ArrayList<>();
    items.forEach(item -> joined.addAll(part.apply(item)));
    return joined;
  }
}
