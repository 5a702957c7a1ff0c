package dev.tfxla.internal.tensor;

import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/** One input as a caller gave it: a single value, an array or a list of any depth, or a buffer. */
public final class JavaValues {
  private enum Kind {
    FLOAT(float.class, Float.class, FloatBuffer.class),
    INT(int.class, Integer.class, IntBuffer.class),
    LONG(long.class, Long.class, LongBuffer.class),
    DOUBLE(double.class, Double.class, DoubleBuffer.class),
    SHORT(short.class, Short.class, ShortBuffer.class),
    BYTE(byte.class, Byte.class, ByteBuffer.class),
    BOOLEAN(boolean.class, Boolean.class, Void.class),
    STRING(String.class, String.class, Void.class);

    static final Kind[] ALL = values();

    final Class<?> element;
    final Class<?> single;
    final Class<?> buffer;

    Kind(Class<?> element, Class<?> single, Class<?> buffer) {
      this.element = element;
      this.single = single;
      this.buffer = buffer;
    }
  }

  private final Kind kind;

  /** An array or a buffer. */
  private final Object values;

  private final int depth;

  /** It does not show what it would hold, so it suits any type. */
  private final boolean isEmptyList;

  /** Null where the nesting gives it. */
  private final long[] stated;

  /** {@code shape} may be null. Only lists and boxed numbers are copied. */
  public JavaValues(Object value, long[] shape) {
    Object given = isBoxed(value) ? NestedLists.toArrays(value) : value;
    Class<?> element = given.getClass();
    int levels = 0;
    for (; element.isArray(); levels++) {
      element = element.getComponentType();
    }
    kind = kindOf(given, element);
    depth = Math.max(levels, 1);
    if (kind.single.isInstance(given)) {
      values = Array.newInstance(kind.element, 1);
      Array.set(values, 0, given);
      stated = shape == null ? new long[0] : shape;
    } else {
      values = given;
      stated = shape;
    }
    isEmptyList = given != value && Shapes.count(nesting(null, new long[0])) == 0;
  }

  private static boolean isBoxed(Object given) {
    Class<?> element = given.getClass();
    while (element.isArray()) {
      element = element.getComponentType();
    }
    return given instanceof List
        || (given instanceof Object[] && !element.isPrimitive() && element != String.class);
  }

  /** One that later changes to the caller's values do not reach. */
  public JavaValues copy() {
    return new JavaValues(
        values instanceof Buffer ? JavaArrays.copyOf((Buffer) values) : deepCopy(values), stated);
  }

  private static Object deepCopy(Object array) {
    if (array == null || !array.getClass().isArray()) {
      return array;
    }
    Object copy = Array.newInstance(array.getClass().getComponentType(), Array.getLength(array));
    System.arraycopy(array, 0, copy, 0, Array.getLength(array));
    if (copy instanceof Object[]) {
      Arrays.setAll((Object[]) copy, i -> deepCopy(((Object[]) array)[i]));
    }
    return copy;
  }

  private static Kind kindOf(Object given, Class<?> element) {
    for (Kind kind : Kind.ALL) {
      if (element == kind.element
          || kind.single.isInstance(given)
          || kind.buffer.isInstance(given)) {
        return kind;
      }
    }
    throw new IllegalArgumentException(
        "is a "
            + given.getClass().getSimpleName()
            + ". Give an array, a List, a buffer, a single value or a Tensor");
  }

  /** Whether these are values of the type, or become such without losing their meaning. */
  public boolean suit(ElementType type) {
    if (isEmptyList) {
      return true;
    }
    switch (kind) {
      case FLOAT:
      case DOUBLE:
        return type.isFloat();
      case BOOLEAN:
        return type == ElementType.BOOL;
      case STRING:
        return type == ElementType.STRING;
      default:
        return type != ElementType.BOOL && (type != ElementType.STRING || areByteStrings(type));
    }
  }

  /** An empty array does not show its inner sizes, so those are taken from {@code declared}. */
  public long[] shapeAs(ElementType type, long[] declared) {
    return stated == null ? nesting(type, declared) : stated;
  }

  /**
   * Copies the values, which must {@link #suit} the type, into {@link #shapeAs} their shape.
   *
   * @throws IllegalArgumentException or ArithmeticException, with a message that lacks its subject
   */
  public TensorView toView(ElementType type, long[] shape, TensorScope scope) {
    long[] nesting = stated == null ? shape : nesting(type, new long[0]);
    if (!Shapes.holds(shape, Shapes.count(nesting))) {
      throw new IllegalArgumentException(
          "has " + Shapes.count(nesting) + " values, but the shape " + Arrays.toString(shape));
    }
    TensorView view = scope.allocate(type, shape);
    if (isEmptyList) {
      visit(values, nesting, 0, depth - 1, nothing -> {});
    } else if (type == ElementType.STRING) {
      int[] next = {0};
      visit(
          values,
          nesting,
          0,
          nesting.length,
          text ->
              view.set(next[0]++, kind == Kind.BYTE ? ((byte[]) text).clone() : type.encode(text)));
    } else {
      ByteBuffer bytes = view.bytes();
      visit(values, nesting, 0, depth - 1, run -> JavaArrays.append(run, type, bytes));
    }
    return view;
  }

  /** Hands on each part at the depth {@code last}. */
  private static void visit(Object part, long[] nesting, int axis, int last, Consumer<Object> use) {
    if (part == null) {
      throw new IllegalArgumentException("holds a null");
    } else if (axis < nesting.length && lengthOf(part) != nesting[axis]) {
      throw new IllegalArgumentException(
          String.format(
              "holds arrays of %d and of %d entries. Pad them to one length",
              nesting[axis], lengthOf(part)));
    } else if (axis == last) {
      use.accept(part);
    } else {
      for (Object inner : (Object[]) part) {
        visit(inner, nesting, axis + 1, last, use);
      }
    }
  }

  private long[] nesting(ElementType type, long[] declared) {
    long[] sizes = new long[areByteStrings(type) ? depth - 1 : depth];
    Object part = values;
    for (int axis = 0; axis < sizes.length; axis++) {
      if (part != null) {
        sizes[axis] = lengthOf(part);
        part = part instanceof Object[] && sizes[axis] > 0 ? ((Object[]) part)[0] : null;
      } else if (declared.length == sizes.length) {
        sizes[axis] = Math.max(declared[axis], 0);
      }
    }
    return sizes;
  }

  /** Each innermost array is then one string, such as a JPEG or a serialised Example. */
  private boolean areByteStrings(ElementType type) {
    return type == ElementType.STRING && kind == Kind.BYTE && !(values instanceof Buffer);
  }

  private static int lengthOf(Object part) {
    return part instanceof Buffer ? ((Buffer) part).remaining() : Array.getLength(part);
  }

  @Override
  public String toString() {
    return kind.element.getSimpleName() + " " + Arrays.toString(shapeAs(null, new long[0]));
  }
}
