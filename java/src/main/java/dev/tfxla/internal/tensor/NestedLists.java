package dev.tfxla.internal.tensor;

import java.lang.reflect.Array;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Copies lists, as a JSON library gives them, into arrays of the same nesting. */
final class NestedLists {
  private static final int MOST_DEPTH = 32;

  private final Set<Class<?>> elements = new HashSet<>();
  private int depth;

  private NestedLists() {}

  /** It also takes arrays, at any level. Throws with a message that lacks its subject. */
  static Object toArrays(Object nested) {
    NestedLists found = new NestedLists();
    found.survey(nested, 0);
    if (found.elements.contains(double.class) || found.elements.contains(float.class)) {
      found.elements.removeAll(Arrays.asList(long.class, float.class));
      found.elements.add(double.class);
    }
    if (found.elements.size() > 1) {
      throw new IllegalArgumentException("mixes values of several kinds");
    }
    Class<?> type = found.elements.stream().findAny().orElse(long.class);
    for (int level = 0; level < found.depth; level++) {
      type = Array.newInstance(type, 0).getClass();
    }
    return copy(nested, type);
  }

  private void survey(Object part, int level) {
    if (part == null) {
      throw new IllegalArgumentException("holds a null");
    } else if (level > MOST_DEPTH) {
      throw new IllegalArgumentException("is nested more than " + MOST_DEPTH + " deep");
    } else if (part instanceof List || part instanceof Object[]) {
      depth = Math.max(depth, level + 1);
      entriesOf(part).forEach(entry -> survey(entry, level + 1));
    } else if (part.getClass().isArray()) {
      depth = Math.max(depth, level + 1);
      Class<?> element = part.getClass().getComponentType();
      elements.add(element == int.class || element == short.class ? long.class : element);
    } else {
      elements.add(elementFor(part));
    }
  }

  private static Class<?> elementFor(Object value) {
    if (value instanceof String || value instanceof Boolean) {
      return value instanceof String ? String.class : boolean.class;
    } else if (!(value instanceof Number)) {
      throw new IllegalArgumentException("holds a " + value.getClass().getSimpleName());
    }
    // Gson gives every number as a Double. Negative zero is no whole number to a float.
    Number number = (Number) value;
    boolean isExact =
        value instanceof Long
            || (value instanceof BigInteger && ((BigInteger) value).bitLength() < Long.SIZE);
    double real = number.doubleValue();
    boolean isWhole = Math.abs(real) < 1L << 53 && Double.compare(real, number.longValue()) == 0;
    return isExact || isWhole ? long.class : double.class;
  }

  private static Object copy(Object part, Class<?> type) {
    if (type.isArray() != (part instanceof List || part.getClass().isArray())) {
      throw new IllegalArgumentException("has values at different depths");
    } else if (type == long.class) {
      return ((Number) part).longValue();
    } else if (type == double.class) {
      return ((Number) part).doubleValue();
    } else if (!type.isArray()) {
      return part;
    }
    Object source = part instanceof List ? ((List<?>) part).toArray() : part;
    Object array = Array.newInstance(type.getComponentType(), Array.getLength(source));
    for (int i = 0; i < Array.getLength(array); i++) {
      Array.set(array, i, copy(Array.get(source, i), type.getComponentType()));
    }
    return array;
  }

  private static List<?> entriesOf(Object part) {
    return part instanceof List ? (List<?>) part : Arrays.asList((Object[]) part);
  }
}
