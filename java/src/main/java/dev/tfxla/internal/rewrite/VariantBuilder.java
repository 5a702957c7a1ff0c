package dev.tfxla.internal.rewrite;

import dev.tfxla.XlaMode;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.graph.Marks;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.SignatureDef;

/** Adds to a graph the twins that each signature's {@link SignatureVariants} need. */
public final class VariantBuilder {
  private final GraphIndex saved;
  private final GraphIndex loaded;
  private final XlaMode mode;
  private final boolean onGpu;
  private final MarkRemover remover;
  private final GraphDef.Builder graph;
  private final Map<String, TwinBuilder> twinsByKind = new HashMap<>();
  private GraphIndex authored;

  public VariantBuilder(GraphIndex saved, GraphIndex loaded, XlaMode mode, boolean onGpu) {
    this.saved = saved;
    this.loaded = loaded;
    this.mode = mode;
    this.onGpu = onGpu;
    this.remover = new MarkRemover(saved);
    this.graph = loaded.graph.toBuilder();
  }

  public GraphDef graph() {
    return graph.build();
  }

  public SignatureVariants add(SignatureDef signature) {
    if (!Marks.usesXla(loaded, signature)) {
      return new SignatureVariants(signature, signature, null, "");
    }
    authored = authored == null ? remover.withoutOurMarks() : authored;
    SignatureDef plain =
        canRunWithoutXla(signature) ? twin("plain", remover::withoutMarks, signature) : null;
    if (!Marks.usesXla(authored, signature)) {
      return new SignatureVariants(signature, plain, plain, "");
    }
    SignatureDef source =
        compilesMore(signature) ? twin("source", () -> authored, signature) : null;
    List<String> otherwise = new MarkRemover(authored).answerOtherwise(authored.sitesOf(signature));
    return new SignatureVariants(signature, plain, source, Text.list(otherwise));
  }

  private SignatureDef twin(String kind, Supplier<GraphIndex> variant, SignatureDef signature) {
    if (!twinsByKind.containsKey(kind)) {
      // One Session runs all the variants, and its clustering must leave the twins alone.
      GraphIndex index =
          mode == XlaMode.AS_SAVED ? variant.get() : Clustering.sparingTheRest(variant.get());
      twinsByKind.put(kind, new TwinBuilder(graph, loaded, index, kind));
    }
    return twinsByKind.get(kind).add(signature);
  }

  private boolean canRunWithoutXla(SignatureDef signature) {
    List<Site> sites = Marks.withoutShortcuts(saved).sitesOf(signature);
    return sites.stream().noneMatch(site -> Marks.needsXla(saved, site.node))
        && (onGpu || remover.needLowering(sites).isEmpty());
  }

  /** Whether tfxla compiles, or may cluster, any work that the author left uncompiled. */
  private boolean compilesMore(SignatureDef signature) {
    List<NodeDef> nodes = authored.nodesOf(signature);
    return (mode != XlaMode.AS_SAVED || Marks.hasOurs(saved.sitesOf(signature)))
        && authored.sitesFrom(nodes, node -> !Marks.isCompiledCall(node)).stream()
            .map(site -> site.node)
            .anyMatch(
                node ->
                    !authored.isCall(node)
                        && !Marks.needsXla(authored, node)
                        && !GraphIndex.isPlumbing(node));
  }
}
