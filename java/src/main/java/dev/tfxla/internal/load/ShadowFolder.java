package dev.tfxla.internal.load;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.FileSystemException;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.tensorflow.proto.SavedModel;

/**
 * A temporary SavedModel with an edited graph, and a link to the real one's weights. TensorFlow
 * Java loads from folders only.
 */
final class ShadowFolder implements AutoCloseable {
  private static final String VARIABLES = "variables";

  final Path path;

  ShadowFolder(Path source, SavedModel model) throws IOException {
    path = Files.createTempDirectory("tfxla-");
    try {
      try (OutputStream out = Files.newOutputStream(path.resolve(ModelFolder.BINARY_GRAPH))) {
        model.writeTo(out);
      }
      if (hasEntries(source.resolve(VARIABLES))) {
        link(source.resolve(VARIABLES), path.resolve(VARIABLES));
      }
    } catch (IOException e) {
      delete(path);
      throw e;
    }
  }

  @Override
  public void close() {
    delete(path);
  }

  private static boolean hasEntries(Path folder) {
    String[] names = folder.toFile().list();
    return names != null && names.length > 0;
  }

  private static void link(Path target, Path link) throws IOException {
    try {
      Files.createSymbolicLink(link, target);
    } catch (FileSystemException | UnsupportedOperationException e) { // usual on Windows
      try (Stream<Path> files = Files.walk(target, FileVisitOption.FOLLOW_LINKS)) {
        for (Path file : files.collect(Collectors.toList())) {
          Files.copy(file, link.resolve(target.relativize(file)));
        }
      }
    }
  }

  /** A file that cannot be deleted must not fail a load that worked. */
  private static void delete(Path root) {
    List<File> files = walk(root);
    Collections.reverse(files);
    files.forEach(File::delete);
  }

  /** Parents before their children. Links are listed, never followed. */
  private static List<File> walk(Path root) {
    try (Stream<Path> files = Files.walk(root)) {
      return files.map(Path::toFile).collect(Collectors.toCollection(ArrayList::new));
    } catch (IOException e) {
      return new ArrayList<>();
    }
  }
}
