package dev.tfxla.internal.session;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.function.UnaryOperator;
import org.tensorflow.Graph;
import org.tensorflow.Operation;
import org.tensorflow.OperationBuilder;
import org.tensorflow.Output;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;

/** The ops that read one variable or table out of a Session, and write it into another. */
final class StateOps {
  static final String PREFIX = "tfxla/state/";

  /** Null for a table, which has no such op. */
  final Output<?> isInitialized;

  final List<Output<?>> reads;
  final List<Output<?>> placeholders;
  final Operation write;

  private StateOps(
      Output<?> isInitialized,
      List<Output<?>> reads,
      List<Output<?>> placeholders,
      Operation write) {
    this.isInitialized = isInitialized;
    this.reads = reads;
    this.placeholders = placeholders;
    this.write = write;
  }

  static List<NodeDef> among(GraphDef graph) {
    return Lists.filter(graph.getNodeList(), StateOps::isOne);
  }

  /** The graph as its user built it. With these ops, every variable would seem to be written. */
  static GraphIndex without(GraphDef graph) {
    List<NodeDef> own = Lists.filter(graph.getNodeList(), node -> !isOne(node));
    return new GraphIndex(graph.toBuilder().clearNode().addAllNode(own).build());
  }

  private static boolean isOne(NodeDef node) {
    return node.getName().startsWith(PREFIX);
  }

  static StateOps forVariable(Graph graph, NodeDef variable) {
    String scope = PREFIX + variable.getName() + "/";
    Output<?> handle = graph.operation(variable.getName()).output(0);
    DataType type = Attrs.get(variable, "dtype").getType();
    boolean resource = variable.getOp().equals("VarHandleOp");
    Output<?> value = placeholder(graph, scope + "value", type);
    String test = resource ? "VarIsInitializedOp" : "IsVariableInitialized";
    UnaryOperator<OperationBuilder> reading = b -> b.addInput(handle).setAttr("dtype", type);
    Output<?> read =
        resource ? op(graph, "ReadVariableOp", scope + "read", reading).output(0) : handle;
    UnaryOperator<OperationBuilder> writing = b -> b.addInput(handle).addInput(value);
    UnaryOperator<OperationBuilder> resizing =
        b -> writing.apply(b).setAttr("validate_shape", false);
    Operation write =
        resource
            ? op(graph, "AssignVariableOp", scope + "write", writing)
            : op(graph, "Assign", scope + "write", resizing);
    return new StateOps(
        op(graph, test, scope + "is_initialized", builder -> builder.addInput(handle)).output(0),
        Collections.singletonList(read),
        Collections.singletonList(value),
        write);
  }

  static StateOps forTable(Graph graph, NodeDef table) {
    String scope = PREFIX + table.getName() + "/";
    Output<?> handle = graph.operation(table.getName()).output(0);
    String version = table.getOp().endsWith("V2") ? "V2" : "";
    DataType keyType = Attrs.get(table, "key_dtype").getType();
    DataType valueType = Attrs.get(table, "value_dtype").getType();
    Output<?> keys = placeholder(graph, scope + "keys", keyType);
    Output<?> values = placeholder(graph, scope + "values", valueType);
    UnaryOperator<OperationBuilder> reading =
        b -> b.addInput(handle).setAttr("Tkeys", keyType).setAttr("Tvalues", valueType);
    UnaryOperator<OperationBuilder> writing =
        b -> b.addInput(handle).addInput(keys).addInput(values);
    Operation read = op(graph, "LookupTableExport" + version, scope + "read", reading);
    Operation write = op(graph, "LookupTableImport" + version, scope + "write", writing);
    return new StateOps(
        null, Arrays.asList(read.output(0), read.output(1)), Arrays.asList(keys, values), write);
  }

  /** A node in the main graph that opens the same table as this node of a function. */
  static NodeDef twinOf(Graph graph, NodeDef table) {
    String shared = StateInventory.resourceName(table);
    String identity = Attrs.text(table, "container") + "/" + shared;
    String name = PREFIX + UUID.nameUUIDFromBytes(identity.getBytes(StandardCharsets.UTF_8));
    if (table.getInputCount() > 0) {
      throw Kind.SWITCH_FAILED.exception(
          "The table %s is built inside a function, so its contents cannot be carried over. Load"
              + " the model through XlaOptions.builder() instead.",
          Text.list(Collections.singleton(shared)));
    }
    op(
        graph,
        table.getOp(),
        name,
        builder -> {
          table.getAttrMap().forEach(builder::setAttr);
          return builder.setAttr("shared_name", shared);
        });
    return table.toBuilder().setName(name).build();
  }

  /** An op that does nothing. Running it makes a Session place its whole graph. */
  static Operation noOp(Graph graph) {
    return op(graph, "NoOp", PREFIX + "ready", builder -> builder);
  }

  private static Output<?> placeholder(Graph graph, String name, DataType type) {
    return op(graph, "Placeholder", name, builder -> builder.setAttr("dtype", type)).output(0);
  }

  /** Finds or adds an op, so that switching again and again does not grow the graph. */
  private static synchronized Operation op(
      Graph graph, String type, String name, UnaryOperator<OperationBuilder> details) {
    Operation existing = graph.operation(name);
    return existing != null
        ? existing
        : details
            .apply(graph.opBuilder(type, name, graph.baseScope()))
            .setAttr(Attrs.CLUSTER, false)
            .build();
  }
}
