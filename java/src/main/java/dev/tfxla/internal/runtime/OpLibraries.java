package dev.tfxla.internal.runtime;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Digests;
import dev.tfxla.internal.graph.CustomOps;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.tensorflow.TensorFlow;

/** Loads libraries of custom ops, which then stay for as long as the process does. */
public final class OpLibraries {
  private static final Pattern UNREGISTERED = Pattern.compile("Op type not registered '([^']*)'");

  /** By their contents, since TensorFlow refuses an op that a copy has registered. */
  private static final Set<String> LOADED = new HashSet<>();

  private OpLibraries() {}

  public static synchronized void load(Path file) {
    String digest;
    try {
      digest = Digests.sha256(Files.readAllBytes(file));
    } catch (IOException e) {
      throw Kind.BAD_OPTIONS.exception(
          "The op library %s cannot be read. Give the file itself. %s", file, e);
    }
    if (!LOADED.contains(digest)) {
      String version = TensorFlow.version();
      try {
        TensorFlow.loadLibrary(file.toAbsolutePath().toString());
      } catch (UnsatisfiedLinkError e) {
        throw Kind.ENVIRONMENT.exception(
            "The op library %s does not load. Use one that was built for TensorFlow %s on this"
                + " platform. TensorFlow said: %s",
            file, version, e.getMessage(), e);
      }
      LOADED.add(digest);
    }
  }

  /** For an error that names an unregistered op, advice and a space. Otherwise nothing. */
  public static String adviceOn(String message) {
    Matcher op = UNREGISTERED.matcher(message);
    if (!op.find()) {
      return "";
    }
    String give = "XlaOptions.Builder.opLibrary or --op-library";
    Optional<String> source = CustomOps.sourceOf(op.group(1));
    if (source.isPresent()) {
      return String.format(
          "It needs %s, version %s. Give that file to %s; tfxla inspect lists them all. ",
          source.get(), TensorFlow.version().replaceFirst("\\.[^.]*$", ".*"), give);
    }
    return String.format(
        "It may be too new for this release: see tfxla inspect and tfxla-rewrite --target. For a"
            + " custom op, give its library to %s. ",
        give);
  }
}
