package dev.tfxla.internal.runtime;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.natives.NativeEnvironment;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.tensorflow.proto.ConfigProto;

/** The process-wide settings that can overrule a Session's own. */
public final class ProcessFlags {
  public static final String CPU_GLOBAL_JIT = "tf_xla_cpu_global_jit";

  /** What {@code XlaSwitches} has set, by the name of the flag that it replaces. */
  public static final Map<String, String> SWITCHED = new ConcurrentHashMap<>();

  private ProcessFlags() {}

  /** The flags in a variable, which may instead name a file that holds them. */
  static String text(String variable) {
    String value = NativeEnvironment.get(variable).trim();
    if (value.isEmpty() || value.startsWith("-")) {
      return value;
    }
    try {
      return new String(Files.readAllBytes(Paths.get(value)), StandardCharsets.UTF_8).trim();
    } catch (IOException e) {
      throw Kind.ENVIRONMENT.exception(
          "%s neither starts with -- nor names a readable file. Correct it: %s",
          variable, value, e);
    }
  }

  /** Throws if these settings would make turning auto-clustering on, or off, do nothing. */
  public static void requireNoOverride(XlaMode mode, ConfigProto config) {
    String level = value(FlagTable.AUTO_JIT, "0");
    boolean against =
        mode == XlaMode.AUTO ? level.contains("-1") : level.matches(".*(?<!-)[12].*|fusible");
    // Without the CPU's flag, a Session's cpu_global_jit alone decides there.
    if (against
        && (value(CPU_GLOBAL_JIT, "false").matches("(?i)true|1") || Devices.usesGpu(config))) {
      throw Kind.ENVIRONMENT.exception(
          "%s is %s for this process, which overrules XlaMode.%s. Remove it from TF_XLA_FLAGS,"
              + " XlaFlags or XlaSwitches.",
          FlagTable.AUTO_JIT, level, mode);
    }
  }

  /** The value that holds, which is the last one given. */
  static String value(String flag, String otherwise) {
    Matcher given =
        Pattern.compile("--" + flag + "(?:=(\"(?:\\\\.|[^\"\\\\])*\"|'[^']*'|\\S*)|(?!\\S))")
            .matcher(text(FlagTable.variableOf(flag)));
    String last = otherwise;
    while (given.find()) {
      last = unquoted(Objects.toString(given.group(1), "true"));
    }
    return SWITCHED.getOrDefault(flag, last);
  }

  private static String unquoted(String value) {
    if (!value.matches("([\"']).*\\1")) {
      return value;
    }
    String inner = value.substring(1, value.length() - 1);
    return value.startsWith("'") ? inner : inner.replaceAll("\\\\(.)", "$1");
  }
}
