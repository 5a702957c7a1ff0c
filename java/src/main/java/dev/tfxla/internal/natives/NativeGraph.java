package dev.tfxla.internal.natives;

import static org.tensorflow.internal.c_api.global.tensorflow.TF_GraphImportGraphDef;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_GraphOperationByName;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_GraphToGraphDef;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_ImportGraphDefOptionsAddInputMapping;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_ImportGraphDefOptionsRemapControlDependency;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.tfxla.internal.Lists;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import org.bytedeco.javacpp.PointerScope;
import org.tensorflow.Graph;
import org.tensorflow.Operation;
import org.tensorflow.Session;
import org.tensorflow.internal.c_api.TF_Buffer;
import org.tensorflow.internal.c_api.TF_Graph;
import org.tensorflow.internal.c_api.TF_ImportGraphDefOptions;
import org.tensorflow.internal.c_api.TF_Operation;
import org.tensorflow.internal.c_api.TF_Output;
import org.tensorflow.internal.c_api.TF_Status;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.TensorShapeProto;

/** The C API's view of a Graph. The caller keeps the Graph open. */
public final class NativeGraph {
  private static final String COLOCATION = "_class";
  private static final String SHAPES = "_output_shapes";

  private NativeGraph() {}

  public static Graph of(Session session) {
    ModuleAccess.requirePrivateMembers();
    return (Graph) Reflection.get(session, "graph");
  }

  /** Unlike {@code Graph.toGraphDef} on 0.x, this adds nothing to the graph. */
  public static GraphDef definition(Graph graph) {
    return withShapes(graph, bareDefinition(graph));
  }

  /** A Graph drops the shapes that a SavedModel records on its nodes, but it still knows them. */
  public static GraphDef withShapes(Graph graph, GraphDef definition) {
    GraphDef.Builder result = definition.toBuilder().clearNode();
    for (NodeDef node : definition.getNodeList()) {
      Operation operation = graph.operation(node.getName());
      AttrValue.Builder shapes = AttrValue.newBuilder();
      for (int i = 0; operation != null && i < operation.numOutputs(); i++) {
        long[] sizes = operation.output(i).shape().asArray();
        TensorShapeProto.Builder shape = shapes.getListBuilder().addShapeBuilder();
        if (sizes == null) {
          shape.setUnknownRank(true);
        } else {
          Arrays.stream(sizes).forEach(size -> shape.addDimBuilder().setSize(size));
        }
      }
      result.addNode(
          shapes.hasList() ? node.toBuilder().putAttr(SHAPES, shapes.build()).build() : node);
    }
    return result.build();
  }

  @SuppressWarnings({"try", "unchecked"})
  private static GraphDef bareDefinition(Graph graph) {
    try (PointerScope scope = new PointerScope()) {
      TF_Buffer buffer = TF_Buffer.newBuffer();
      TF_Status status = TF_Status.newStatus();
      TF_GraphToGraphDef(handle(graph), buffer, status);
      status.throwExceptionIfNotOK();
      return GraphDef.parseFrom(buffer.copyData());
    } catch (InvalidProtocolBufferException e) {
      throw new IllegalStateException("TensorFlow returned a graph that cannot be parsed", e);
    }
  }

  /** Imports nodes under their own names. Their inputs may be ops that the graph has already. */
  @SuppressWarnings({"try", "unchecked"})
  public static void extend(Graph graph, GraphDef additions) {
    Set<String> added = new HashSet<>(Lists.map(additions.getNodeList(), NodeDef::getName));
    GraphDef.Builder imported = additions.toBuilder().clearNode();
    try (PointerScope scope = new PointerScope()) {
      TF_ImportGraphDefOptions options = TF_ImportGraphDefOptions.newImportGraphDefOptions();
      for (NodeDef node : additions.getNodeList()) {
        imported.addNode(colocatedOnlyWith(added, node).toBuilder().removeAttr(SHAPES));
        for (String input : node.getInputList()) {
          connectIfPresent(graph, input, options);
        }
      }
      TF_Status status = TF_Status.newStatus();
      TF_Buffer buffer = TF_Buffer.newBufferFromString(imported.build());
      TF_GraphImportGraphDef(handle(graph), buffer, options, status);
      status.throwExceptionIfNotOK();
    }
  }

  private static void connectIfPresent(
      Graph graph, String input, TF_ImportGraphDefOptions options) {
    boolean isControl = input.startsWith("^");
    String[] parts = input.substring(isControl ? 1 : 0).split(":");
    TF_Operation existing = operation(graph, parts[0]);
    if (existing != null && isControl) {
      TF_ImportGraphDefOptionsRemapControlDependency(options, parts[0], existing);
    } else if (existing != null) {
      int index = parts.length > 1 ? Integer.parseInt(parts[1]) : 0;
      TF_ImportGraphDefOptionsAddInputMapping(
          options, parts[0], index, new TF_Output().oper(existing).index(index));
    }
  }

  /** An import refuses colocation with older ops. A variable's users are placed with it anyway. */
  private static NodeDef colocatedOnlyWith(Set<String> names, NodeDef node) {
    if (!node.containsAttr(COLOCATION)) {
      return node;
    }
    AttrValue.Builder groups = AttrValue.newBuilder();
    for (ByteString group : node.getAttrOrThrow(COLOCATION).getList().getSList()) {
      if (names.contains(group.toStringUtf8().replaceFirst("^loc:@", ""))) {
        groups.getListBuilder().addS(group);
      }
    }
    NodeDef.Builder result = node.toBuilder().removeAttr(COLOCATION);
    return (groups.hasList() ? result.putAttr(COLOCATION, groups.build()) : result).build();
  }

  static TF_Operation operation(Graph graph, String name) {
    return TF_GraphOperationByName(handle(graph), name);
  }

  static TF_Graph handle(Graph graph) {
    TF_Graph handle = (TF_Graph) Reflection.get(graph, "nativeHandle");
    if (handle == null) {
      throw new IllegalStateException("close() has been called on the Graph");
    }
    return handle;
  }
}
