package dev.tfxla.internal.load;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.Components;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.GraphLimits;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.natives.Natives;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.rewrite.Compilation;
import dev.tfxla.internal.rewrite.Configs;
import dev.tfxla.internal.rewrite.MarkRemover;
import dev.tfxla.internal.runtime.Advice;
import dev.tfxla.internal.runtime.OpLibraries;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.function.Function;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.MetaGraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.SavedModel;

/** Loads a SavedModel in a mode. */
public final class BundleLoader {
  private static final List<String> SERVE = Collections.singletonList("serve");

  public final MetaGraphDef meta;
  public final GraphIndex saved;
  private final ModelFolder folder;
  private final SavedModel model;
  private final boolean acceptsDifferences;

  /** Null {@code tags} take the graph tagged {@code serve}, or the only one. */
  public BundleLoader(Path folder, List<String> tags) {
    this(folder, tags, false);
  }

  public BundleLoader(Path folder, Settings settings) {
    this(folder, settings.tags, settings.acceptDifferences);
    settings.folderCheck.accept(this.folder);
  }

  private BundleLoader(Path folder, List<String> tags, boolean acceptsDifferences) {
    this.acceptsDifferences = acceptsDifferences;
    this.folder = new ModelFolder(folder);
    this.model = this.folder.read();
    this.meta = select(tags);
    this.saved = new GraphIndex(meta.getGraphDef());
    GraphLimits.require(saved);
    this.folder.requireCheckpoint(meta);
  }

  public RecordedRequests recordedRequests() {
    return new RecordedRequests(folder.warmUpRequests(), Signatures.callable(meta));
  }

  public GraphIndex graphFor(XlaMode mode, ConfigProto config) {
    if (mode == XlaMode.AS_SAVED) {
      return saved;
    } else if (mode == XlaMode.OFF) {
      return withoutXla(config);
    }
    Function<GraphIndex, List<NodeDef>> roots =
        index ->
            Signatures.callable(meta).isEmpty() ? index.graph.getNodeList() : servedNodes(index);
    Compilation compilation =
        mode == XlaMode.AUTO
            ? Compilation.ofClusters(saved, roots)
            : Compilation.ofCalls(saved, roots);
    List<Operation> kept = compilation.partition.kept();
    if (!kept.isEmpty()) {
      Log.info(
          "These stay outside XLA, which cannot run them or would change what they do: %s",
          Text.list(kept));
    }
    return compilation.graph;
  }

  private List<NodeDef> servedNodes(GraphIndex index) {
    List<NodeDef> served = new ArrayList<>();
    Signatures.callable(meta).forEach((name, each) -> served.addAll(index.nodesOf(each)));
    return served;
  }

  /** Loads the model with this graph in place of its own. */
  public SavedModelBundle open(GraphDef graph, XlaMode mode, ConfigProto asked) {
    ConfigProto config = Configs.forMarkedGraph(asked, mode);
    List<String> own = meta.getMetaInfoDef().getTagsList();
    // TensorFlow Java cannot load a signature with a sparse input.
    MetaGraphDef.Builder only = Components.withPlainInputs(meta.toBuilder().setGraphDef(graph));
    // TensorFlow takes the checkpoint's path for a pattern, so a link stands in for one like [v1].
    boolean isPattern =
        folder.path.toString().replace(File.separatorChar, '/').matches("(?s).*[\\[*?\\\\].*");
    if (only.build().equals(meta) && !own.isEmpty() && !isPattern) {
      return open(folder.path, own, config);
    }
    List<String> tags = own.isEmpty() ? SERVE : own; // some releases refuse to load by no tags
    only.getMetaInfoDefBuilder().clearTags().addAllTags(tags);
    try (ShadowFolder shadow =
        new ShadowFolder(
            folder.path,
            model.toBuilder()
                .clearMetaGraphs()
                .addMetaGraphs(Assets.pointingAt(folder.path, only))
                .build())) {
      return open(shadow.path, tags, config);
    } catch (IOException e) {
      throw Kind.ENVIRONMENT.exception(
          "The edited graph could not be written under java.io.tmpdir. Point that at a writable"
              + " folder, or rewrite the model ahead with tfxla-rewrite. %s",
          e);
    }
  }

  private MetaGraphDef select(List<String> asked) {
    if (asked == null && model.getMetaGraphsCount() == 1) {
      return model.getMetaGraphs(0);
    }
    List<String> tags = asked == null ? SERVE : asked;
    List<List<String>> available = new ArrayList<>();
    for (MetaGraphDef each : model.getMetaGraphsList()) {
      List<String> found = each.getMetaInfoDef().getTagsList();
      if (new HashSet<>(found).equals(new HashSet<>(tags))) {
        return each;
      }
      available.add(found);
    }
    String remedy =
        available.equals(Collections.singletonList(Collections.emptyList()))
            ? "Its only graph has no tags, so leave XlaOptions.Builder.tags out."
            : "Give XlaOptions.Builder.tags one of: " + Text.list(available);
    throw Kind.BAD_OPTIONS.exception("%s has no graph tagged %s. %s", folder.path, tags, remedy);
  }

  private GraphIndex withoutXla(ConfigProto config) {
    new OffCheck(config, acceptsDifferences)
        .require(saved)
        .forEach(text -> Log.warning("%s", text));
    return new MarkRemover(saved).withoutMarks();
  }

  private SavedModelBundle open(Path path, List<String> tags, ConfigProto config) {
    try {
      SavedModelBundle bundle =
          SavedModelBundle.loader(path.toString())
              .withTags(tags.toArray(new String[0]))
              .withConfigProto(config)
              .load();
      Natives.warnIfNearMemoryCap();
      return bundle;
    } catch (RuntimeException e) {
      String message = NativeErrors.messageOrRethrow(e);
      throw Advice.failureIn(message, Kind.BAD_MODEL)
          .exception(
              "TensorFlow could not load %s. %sTensorFlow said: %s",
              folder.path, remedy(message), message, e);
    }
  }

  private static String remedy(String message) {
    if (message.contains("RestoreV2")) {
      return "Copy or download it again, with its whole variables folder. ";
    }
    return OpLibraries.adviceOn(message) + Advice.about(message);
  }
}
