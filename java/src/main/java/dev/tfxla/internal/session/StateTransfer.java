package dev.tfxla.internal.session;

import static org.tensorflow.internal.c_api.global.tensorflow.TF_TensorData;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.natives.Detour;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.natives.NativeGraph;
import dev.tfxla.internal.natives.PreparedRun;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.PointerScope;
import org.tensorflow.Graph;
import org.tensorflow.GraphOperation;
import org.tensorflow.Operation;
import org.tensorflow.Output;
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
      throw Kind.SWITCH_FAILED.exception(
          "This Session holds state that cannot be carried over: %s. The Session is as it was. Open"
              + " a new one through XlaOptions.builder() instead.",
          Text.list(state.unmovable));
    } else if (!state.seededRandomOps.isEmpty()) {
      throw Kind.SWITCH_FAILED.exception(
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
    try (PointerScope scope = new PointerScope()) {
      List<StateOps> present = initializedVariables(from);
      List<TF_Tensor> values = fetch(from, Lists.flatMap(present, ops -> ops.reads));
      for (StateOps table : tables) {
        try {
          values.addAll(fetch(from, table.reads));
          present.add(table);
        } catch (RuntimeException e) {
          if (!NativeErrors.messageOrRethrow(e).contains("not initialized")) {
            throw e;
          }
        }
      }
      Map<Output<?>, TF_Tensor> fed = new LinkedHashMap<>();
      for (StateOps ops : present) {
        ops.placeholders.forEach(it -> fed.put(it, values.get(fed.size())));
      }
      List<Operation> writes = Lists.plus(Lists.map(present, ops -> ops.write), ready);
      PreparedRun.once(to, fed, Collections.emptyList(), writes);
    }
  }

  private static List<TF_Tensor> fetch(Session from, List<Output<?>> outputs) {
    return outputs.isEmpty()
        ? new ArrayList<>()
        : PreparedRun.once(from, Collections.emptyMap(), outputs, Collections.emptyList());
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

  private List<StateOps> initializedVariables(Session session) {
    Iterator<TF_Tensor> flags =
        fetch(session, Lists.map(variables, it -> it.isInitialized)).iterator();
    return Lists.filter(variables, it -> new BytePointer(TF_TensorData(flags.next())).get() != 0);
  }
}
