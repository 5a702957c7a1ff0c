package dev.tfxla.internal.runtime;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.natives.Natives;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** The flags that each release knows. TensorFlow aborts the process on any other. */
public final class FlagTable {
  static final String XLA_FLAGS = "XLA_FLAGS";
  static final String TF_XLA_FLAGS = "TF_XLA_FLAGS";
  public static final String AUTO_JIT = "tf_xla_auto_jit";
  private static final String IGNORED = "ignored";

  private final String release;
  private final Map<String, String> types = new TreeMap<>();
  private final boolean newerThanAll;

  FlagTable(String release) {
    this.release = release;
    String line = Natives.lineOf(release);
    Set<String> known = new HashSet<>();
    for (List<String> row : Facts.rows("flags.tsv")) {
      List<String> lines = Arrays.asList(row.get(2).split(" "));
      known.addAll(lines);
      if (lines.contains(line)) {
        types.put(row.get(0), row.get(1));
      }
    }
    newerThanAll = known.stream().allMatch(each -> Natives.isAfter(line, each));
  }

  public static FlagTable ofThisRelease() {
    return new FlagTable(Natives.release().orElse("of an unknown version"));
  }

  static String variableOf(String flag) {
    return flag.startsWith("tf_") ? TF_XLA_FLAGS : XLA_FLAGS;
  }

  /** Whether this release knows the flag, and still heeds it. */
  public boolean has(String flag) {
    return !types.getOrDefault(flag, IGNORED).equals(IGNORED);
  }

  /** Any release may drop a flag, so none is safe on one that came after the table. */
  boolean isNewerThanTable() {
    return newerThanAll;
  }

  /** Throws unless TensorFlow would take this flag with this value. */
  void check(String name, String value) {
    String byHand = " To use it unchecked, set " + variableOf(name) + " before the JVM starts.";
    if (types.isEmpty()) {
      throw Kind.ENVIRONMENT.exception(
          "tfxla does not know the flags of TensorFlow Java %s.%s", release, byHand);
    }
    String type = types.get(name);
    if (type == null) {
      List<String> similar = new ArrayList<>(types.keySet());
      similar.sort(Comparator.comparingInt(known -> -sharedEnds(known, name)));
      throw new IllegalArgumentException(
          String.format(
              "TensorFlow Java %s has no flag %s, and would abort on it. The nearest are: %s",
              release, name, Text.list(similar.subList(0, Math.min(similar.size(), 3)))));
    }
    if (name.equals(AUTO_JIT)) {
      type = "level";
    } else if (type.equals(IGNORED)) {
      throw new IllegalArgumentException(
          String.format("TensorFlow Java %s ignores the flag %s. Leave it out.", release, name));
    } else if (type.equals("choice")) {
      throw new IllegalArgumentException(
          "A wrong value for " + name + " aborts the JVM, and tfxla cannot check it." + byHand);
    }
    if (!fits(type, value)) {
      throw new IllegalArgumentException(
          String.format("The flag %s takes a value of type %s, unlike \"%s\"", name, type, value));
    }
  }

  private static boolean fits(String type, String value) {
    switch (type) {
      case "bool":
        return value.matches("true|false");
      case "int":
        return value.matches("-?\\d{1,18}");
      case "float":
        return value.matches("-?\\d+(\\.\\d+)?([eE]-?\\d{1,2})?");
      case "level":
        return value.matches("-1|[012]|fusible|single-gpu\\((-1|[012])\\)");
      default:
        return value.chars().noneMatch(Character::isISOControl);
    }
  }

  /** How much of two names is the same from the front and from the back, as around a typo. */
  private static int sharedEnds(String a, String b) {
    int most = Math.min(a.length(), b.length());
    int front = 0;
    while (front < most && a.charAt(front) == b.charAt(front)) {
      front++;
    }
    int back = 0;
    while (front + back < most
        && a.charAt(a.length() - 1 - back) == b.charAt(b.length() - 1 - back)) {
      back++;
    }
    return front + back;
  }
}
