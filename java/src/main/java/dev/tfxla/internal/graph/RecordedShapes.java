package dev.tfxla.internal.graph;

import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.TensorShapeProto;

/** The static shapes in a graph. A function of null stands for the main graph. */
public final class RecordedShapes {

  private final GraphDef graph;
  private final Map<FunctionDef, Map<String, NodeDef>> nodesByBody = new IdentityHashMap<>();

  public RecordedShapes(GraphDef graph) {
    this.graph = graph;
  }

  /** The shape that the exporter recorded, or one without dimensions. */
  public TensorShapeProto of(FunctionDef function, String reference) {
    return recorded(function, reference).orElse(TensorShapeProto.getDefaultInstance());
  }

  boolean isScalar(FunctionDef function, String reference) {
    return recorded(function, reference).equals(Optional.of(TensorShapeProto.getDefaultInstance()));
  }

  private Optional<TensorShapeProto> recorded(FunctionDef function, String reference) {
    NodeDef producer = nodes(function).get(GraphIndex.nodeName(reference));
    AttrValue recorded =
        producer == null ? argument(function, reference) : Attrs.get(producer, Attrs.SHAPES);
    List<TensorShapeProto> shapes = recorded.getList().getShapeList();
    boolean firstOutput = !reference.contains(":") || reference.matches(".*:(output|y):0|[^:]*:0");
    return shapes.size() == 1 || (firstOutput && !shapes.isEmpty())
        ? Optional.of(shapes.get(0))
        : Optional.empty();
  }

  private static AttrValue argument(FunctionDef function, String name) {
    for (int i = 0; function != null && i < function.getSignature().getInputArgCount(); i++) {
      if (function.getSignature().getInputArg(i).getName().equals(name)
          && function.containsArgAttr(i)) {
        return function
            .getArgAttrOrThrow(i)
            .getAttrOrDefault(Attrs.SHAPES, AttrValue.getDefaultInstance());
      }
    }
    return AttrValue.getDefaultInstance();
  }

  public Map<String, NodeDef> nodes(FunctionDef function) {
    return nodesByBody.computeIfAbsent(
        function,
        body -> GraphIndex.byName(body == null ? graph.getNodeList() : body.getNodeDefList()));
  }
}
