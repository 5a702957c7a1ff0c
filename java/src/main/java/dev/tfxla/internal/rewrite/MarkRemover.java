package dev.tfxla.internal.rewrite;

import com.google.protobuf.InvalidProtocolBufferException;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.Disagreements;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.graph.KernelLimits;
import dev.tfxla.internal.graph.Marks;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;

/** {@link XlaMode#OFF}: removes a graph's requests for XLA, and keeps its opt-outs. */
public final class MarkRemover {
  private final GraphIndex index;
  private final Set<String> compiledFunctions;
  private final KernelLimits limits;

  public MarkRemover(GraphIndex index) {
    this.index = index;
    this.limits = new KernelLimits(index.graph);
    this.compiledFunctions = index.functionsBehind(node -> Marks.isMarked(index, node));
  }

  /** The nodes that XLA ran and the CPU's own kernels cannot, each with the reason. */
  public List<String> needLowering(List<Site> sites) {
    List<String> found = new ArrayList<>();
    for (Site site : sites) {
      if (wasCompiled(site)) {
        limits.beyondCpu(site).ifPresent(reason -> found.add(site + " " + reason));
      }
    }
    return found;
  }

  /** The nodes that XLA ran and that answer otherwise without it, each with how. */
  public List<String> answerOtherwise(List<Site> sites) {
    return Disagreements.DIFFERS.among(Lists.filter(sites, this::wasCompiled));
  }

  public GraphIndex withoutMarks() {
    GraphIndex graph = index.map(site -> Marks.withoutShortcut(unmarked(site)));
    Set<String> released = new HashSet<>();
    for (Site site : index.runnableSites()) {
      if (EmptyConvolutions.OPS.contains(site.node.getOp()) && wasCompiled(site)) {
        released.add(site.toString());
      }
    }
    if (!released.isEmpty()) {
      graph = EmptyConvolutions.inRightShapes(graph, site -> released.contains(site.toString()));
    }
    return withoutFunctionMarks(graph, name -> true, compiledFunctions);
  }

  /** The model as its author made it: without the marks that tfxla's own tools add. */
  public GraphIndex withoutOurMarks() {
    GraphIndex graph = index.map(site -> Marks.isOurs(site.node) ? unmarked(site) : site.node);
    return withoutFunctionMarks(graph, Marks::isOurs, index.functionsBehind(Marks::isOurs));
  }

  private boolean wasCompiled(Site site) {
    return Marks.asksForXla(site.node.getAttrMap()) || site.isIn(compiledFunctions);
  }

  /** {@code released} are the functions that will no longer be compiled. */
  private static GraphIndex withoutFunctionMarks(
      GraphIndex index, Predicate<String> chosen, Set<String> released) {
    GraphDef.Builder graph = index.graph.toBuilder();
    for (int i = 0; i < index.graph.getLibrary().getFunctionCount(); i++) {
      FunctionDef.Builder function = graph.getLibraryBuilder().getFunctionBuilder(i);
      if (chosen.test(function.getSignature().getName())) {
        Marks.requests(function.getAttrMap()).forEach(function::removeAttr);
      }
      if (released.contains(function.getSignature().getName())) {
        GrapplerTraps.unfuseLayerNorms(function);
      }
    }
    if (!released.isEmpty()) {
      GrapplerTraps.shieldTransposesAfterCalls(graph);
    }
    return new GraphIndex(graph.build());
  }

  private NodeDef unmarked(Site site) {
    NodeDef.Builder node =
        Attrs.withReferences(
            site.node, callee -> Marks.requests(callee.getAttrMap()).forEach(callee::removeAttr));
    Marks.requests(site.node.getAttrMap()).forEach(node::removeAttr);
    if (node.containsAttr(Attrs.UNGUARDED)) {
      node.putAttr("f", node.getAttrOrThrow(Attrs.UNGUARDED)).removeAttr(Attrs.UNGUARDED);
    }
    if (Marks.isClusterOutput(node.getOp())) {
      node.setOp("Identity");
    }
    if (node.containsAttr("config_proto")) {
      node.putAttr("config_proto", withoutClustering(node.getAttrOrThrow("config_proto")));
    }
    if (wasCompiled(site) && limits.mustNotFuse(site)) {
      node.putAttr(Attrs.KEEP_APART, Attrs.TRUE);
    }
    if (wasCompiled(site) && Facts.of("control_flow").contains(node.getOp())) {
      node.putAttr(Attrs.TAKE_APART, node.getAttrOrDefault(Attrs.TAKE_APART, Attrs.TRUE));
    }
    return node.build();
  }

  private static AttrValue withoutClustering(AttrValue serialised) {
    try {
      ConfigProto config = ConfigProto.parseFrom(serialised.getS());
      return Configs.asksForClustering(config)
          ? serialised.toBuilder()
              .setS(Configs.withMode(config, XlaMode.OFF).toByteString())
              .build()
          : serialised;
    } catch (InvalidProtocolBufferException e) {
      return serialised; // TensorFlow reports it if the call runs
    }
  }
}
