package dev.tfxla.internal.natives;

import dev.tfxla.internal.Log;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Locale;
import java.util.Optional;
import java.util.Properties;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.javacpp.Pointer;

/** What can be known about TensorFlow's natives without loading them. */
public final class Natives {
  private static final String MEMORY_CAP = "org.bytedeco.javacpp.maxPhysicalBytes";

  private Natives() {}

  /**
   * JavaCPP caps the process at four times the heap, although a model lies outside the heap. It
   * reads this property once, as it starts. A cap that the user set stays.
   */
  public static void liftMemoryCap() {
    if (System.getProperty(MEMORY_CAP.toLowerCase(Locale.ROOT)) == null) {
      System.getProperties().putIfAbsent(MEMORY_CAP, "0");
    }
  }

  /** For a process in which TensorFlow started before {@link #liftMemoryCap} could act. */
  public static void warnIfNearMemoryCap() {
    long cap = Pointer.maxPhysicalBytes();
    if (cap > 0 && Pointer.physicalBytes() > cap / 2) {
      Log.warning(
          "JavaCPP throws OutOfMemoryError once this process takes %d MB, and it is near that."
              + " Start the JVM with -D%s=0.",
          cap >> 20, MEMORY_CAP);
    }
  }

  /** The version of TensorFlow Java that carries them, unless repackaging has dropped it. */
  public static Optional<String> release() {
    for (String artifact : new String[] {"tensorflow-core-native", "tensorflow-core-api"}) {
      String name = "META-INF/maven/org.tensorflow/" + artifact + "/pom.properties";
      try (InputStream in = Natives.class.getClassLoader().getResourceAsStream(name)) {
        if (in != null) {
          Properties properties = new Properties();
          properties.load(in);
          return Optional.ofNullable(properties.getProperty("version"));
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return Optional.empty();
  }

  /** Such as 1.1 for 1.1.0. */
  public static String lineOf(String release) {
    return release.replaceFirst("^(\\d+\\.\\d+).*", "$1");
  }

  /** Whether one line, such as 1.10, came after another. False if either is no line. */
  public static boolean isAfter(String line, String other) {
    String form = "\\d{1,4}\\.\\d{1,4}";
    return line.matches(form) && other.matches(form) && rank(line) > rank(other);
  }

  private static int rank(String line) {
    String[] parts = line.split("\\.", -1);
    return Integer.parseInt(parts[0]) * 10_000 + Integer.parseInt(parts[1]);
  }

  public static boolean areLoaded() {
    liftMemoryCap();
    return Loader.getLoadedLibraries().keySet().stream().anyMatch(n -> n.contains("tensorflow"));
  }

  /** For a message or a file's name. */
  public static String releaseOrUnknown() {
    return release().orElse("unknown");
  }
}
