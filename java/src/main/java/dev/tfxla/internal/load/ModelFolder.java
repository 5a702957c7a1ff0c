package dev.tfxla.internal.load;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.TextFormat;
import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Digests;
import dev.tfxla.internal.graph.GraphIndex;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Optional;
import java.util.stream.Stream;
import org.tensorflow.proto.MetaGraphDef;
import org.tensorflow.proto.SavedModel;

/** A SavedModel on disk. */
final class ModelFolder {
  static final String BINARY_GRAPH = "saved_model.pb";
  private static final String TEXT_GRAPH = "saved_model.pbtxt";
  private static final long MOST_BYTES = Integer.MAX_VALUE - 8; // the longest array
  private static final long MOST_TEXT_BYTES = 1 << 28;

  final Path path;
  private final Path graph;

  /** Takes the folder, its graph file, or a folder of numbered versions, of which the newest. */
  ModelFolder(Path given) {
    Path absolute = given.toAbsolutePath();
    boolean isGraph = absolute.endsWith(BINARY_GRAPH) || absolute.endsWith(TEXT_GRAPH);
    Path folder = isGraph && Files.isRegularFile(absolute) ? absolute.getParent() : absolute;
    this.path = graphIn(folder).isPresent() ? folder : newestVersion(folder).orElse(folder);
    Optional<Path> found = graphIn(path);
    if (!found.isPresent()) {
      String what =
          Files.exists(given)
              ? "is not a SavedModel (tfxla inspect says what it is)"
              : "does not exist";
      throw Kind.BAD_MODEL.exception(
          "%s %s. Give the folder that holds %s.", given, what, BINARY_GRAPH);
    }
    this.graph = found.get();
  }

  private static Optional<Path> graphIn(Path folder) {
    return Stream.of(BINARY_GRAPH, TEXT_GRAPH)
        .map(folder::resolve)
        .filter(Files::isRegularFile)
        .findFirst();
  }

  private static Optional<Path> newestVersion(Path folder) {
    String[] names = folder.toFile().list((parent, name) -> name.matches("\\d+"));
    return Arrays.stream(names == null ? new String[0] : names)
        .max(Comparator.comparing(BigInteger::new))
        .map(folder::resolve);
  }

  Path plan() {
    return path.resolve("assets.extra").resolve("tfxla.json");
  }

  Path warmUpRequests() {
    return path.resolve("assets.extra").resolve("tf_serving_warmup_requests");
  }

  String graphDigest() {
    return Digests.sha256(graphBytes());
  }

  private byte[] graphBytes() {
    try {
      long most = graph.endsWith(TEXT_GRAPH) ? MOST_TEXT_BYTES : MOST_BYTES;
      if (Files.size(graph) > most) {
        throw Kind.BAD_MODEL.exception(
            "%s is past the limit of %s bytes. Export it with its large constants as variables.",
            graph, most);
      }
      return Files.readAllBytes(graph);
    } catch (IOException e) {
      throw Kind.BAD_MODEL.exception("%s cannot be read. Check its permissions. %s", graph, e);
    }
  }

  /** TensorFlow loads a model that has lost its checkpoint, and fails at the first call. */
  void requireCheckpoint(MetaGraphDef meta) {
    Path index = path.resolve("variables").resolve("variables.index");
    if (meta.hasSaverDef()
        && !Files.isRegularFile(index)
        && meta.getGraphDef().getNodeList().stream().anyMatch(GraphIndex::isVariable)) {
      throw Kind.BAD_MODEL.exception(
          "The model has variables, but %s is missing. Copy or download it again.", index);
    }
  }

  SavedModel read() {
    String damaged =
        "%s is empty, truncated or not a SavedModel, or nests too deeply. Copy or export it again.";
    SavedModel.Builder model = SavedModel.newBuilder();
    try {
      byte[] bytes = graphBytes();
      if (bytes.length < 1024
          && new String(bytes, StandardCharsets.UTF_8).startsWith("version https://git-lfs")) {
        throw Kind.BAD_MODEL.exception(
            "%s is a Git LFS pointer. Fetch the files: git lfs pull.", graph);
      } else if (graph.endsWith(TEXT_GRAPH)) {
        TextFormat.merge(new String(bytes, StandardCharsets.UTF_8), model);
        SavedModel.parseFrom(model.build().toByteString()); // for protobuf's limit on nesting
      } else {
        model.mergeFrom(bytes);
      }
    } catch (InvalidProtocolBufferException | TextFormat.ParseException | StackOverflowError e) {
      throw Kind.BAD_MODEL.exception(damaged, graph, e);
    }
    if (model.getMetaGraphsCount() == 0) {
      throw Kind.BAD_MODEL.exception(damaged, graph);
    }
    return model.build();
  }
}
