package dev.tfxla.internal.natives;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;

/** The processor that this runs on. Stored plans and disk caches hold what it returns. */
public final class Machine {
  private static final String SYSCTL = "/usr/sbin/sysctl";
  private static final String NAME = "model name|machdep\\.cpu\\.brand_string";
  private static final String ARM_NAME = "CPU implementer|CPU part";
  private static final String FEATURES =
      "vendor_id|flags|Features|machdep\\.cpu\\.\\w*features|hw\\.optional\\..+";

  private Machine() {}

  public static String cpuName() {
    return cpuName(description());
  }

  /** All that decides which machine code runs on it. */
  public static String cpuFeatures() {
    return cpuFeatures(description());
  }

  /** False only where TensorFlow is known to leave oneDNN off. */
  public static boolean mayUseOneDnn() {
    String chosen = NativeEnvironment.get("TF_ENABLE_ONEDNN_OPTS");
    if (!chosen.isEmpty()) {
      return !chosen.equals("0") && !chosen.equalsIgnoreCase("false");
    }
    String features = cpuFeatures();
    return !features.contains("avx") || features.matches(".*(vnni|bf16|amx).*");
  }

  public static int cores() {
    return Runtime.getRuntime().availableProcessors();
  }

  static String cpuName(List<String> description) {
    return select(description, NAME, ARM_NAME).replaceAll("(" + NAME + ")\\s*:\\s*", "");
  }

  static String cpuFeatures(List<String> description) {
    return select(description, NAME, ARM_NAME, FEATURES);
  }

  private static String select(List<String> description, String... fields) {
    if (description.isEmpty()) { // Windows names the vendor, the family, the model and the stepping
      return Objects.toString(System.getenv("PROCESSOR_IDENTIFIER"), System.getProperty("os.arch"));
    }
    return description.stream()
        .filter(line -> line.matches("(" + String.join("|", fields) + ")\\s*:.*"))
        .distinct()
        .collect(Collectors.joining(" "));
  }

  /** Lines of the form {@code name: value}. */
  private static List<String> description() {
    try {
      return System.getProperty("os.name").startsWith("Mac")
          ? Arrays.asList(Programs.run(SYSCTL, "machdep.cpu", "hw.optional").split("\n", -1))
          : Files.readAllLines(Paths.get("/proc/cpuinfo"));
    } catch (IOException none) {
      return Collections.emptyList();
    }
  }
}
