package dev.tfxla.internal.load;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.FileSystemException;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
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
      close();
      throw e;
    }
  }

  @Override
  public void close() {
    delete(path.toFile());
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

  /** It follows no link. A file that cannot be deleted must not fail a load that worked. */
  private static void delete(File file) {
    File[] inside = Files.isSymbolicLink(file.toPath()) ? null : file.listFiles();
    if (inside != null) {
      Arrays.stream(inside).forEach(ShadowFolder::delete);
    }
    file.delete();
  }
}
