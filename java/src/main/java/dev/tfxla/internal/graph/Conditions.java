package dev.tfxla.internal.graph;

import dev.tfxla.internal.Facts;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.NodeDef;

/** The column {@code when} of the tables of facts. */
public final class Conditions {
  private Conditions() {}

  /** {@code when} is {@code -}, or conditions that must all hold, as in {@code T=a|b seed!=0}. */
  public static boolean hold(String when, Function<String, Collection<String>> valuesOf) {
    for (String condition : when.equals("-") ? new String[0] : when.split(" ")) {
      int equals = condition.indexOf('=');
      boolean isNegated = condition.charAt(equals - 1) == '!';
      Collection<String> values =
          valuesOf.apply(condition.substring(0, equals - (isNegated ? 1 : 0)));
      List<String> wanted = Arrays.asList(condition.substring(equals + 1).split("\\|"));
      if (Collections.disjoint(wanted, values) != isNegated) {
        return false;
      }
    }
    return true;
  }

  /** What a condition may call the value of this attribute. */
  public static List<String> spellings(NodeDef node, String key) {
    String text = spelling(Attrs.get(node, key));
    return Facts.of("float_types").contains(text)
        ? Arrays.asList(text, "float")
        : Collections.singletonList(text);
  }

  private static String spelling(AttrValue value) {
    switch (value.getValueCase()) {
      case VALUE_NOT_SET:
        return "absent";
      case TYPE:
        return value.getType().name();
      case B:
        return String.valueOf(value.getB());
      case S:
        return value.getS().toStringUtf8();
      case LIST: // by its largest integer
        return String.valueOf(value.getList().getIList().stream().reduce(0L, Math::max));
      default:
        return String.valueOf(value.getI());
    }
  }
}
