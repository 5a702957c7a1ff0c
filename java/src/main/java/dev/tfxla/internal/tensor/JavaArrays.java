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

/** Copies between views and flat Java arrays or buffers, in bulk where the types are the same. */
public final class JavaArrays {
  private JavaArrays() {}

  /** A new array of float, double, int, long, boolean or byte[], which the view's type suits. */
  public static Object read(TensorView view, Class<?> element) {
    ElementType type = view.type;
    if (type == ElementType.STRING) {
      return view.strings().clone();
    }
    ByteBuffer bytes = view.bytes();
    int count = bytes.remaining() / type.width;
    Object values = Array.newInstance(element, count);
    if (type == ElementType.FLOAT32 && element == float.class) {
      bytes.asFloatBuffer().get((float[]) values);
    } else if (type == ElementType.INT32 && element == int.class) {
      bytes.asIntBuffer().get((int[]) values);
    } else if (type == ElementType.INT64 && element == long.class) {
      bytes.asLongBuffer().get((long[]) values);
    } else {
      for (int i = 0; i < count; i++) {
        set(values, i, type.read(bytes));
      }
    }
    return values;
  }

  private static void set(Object values, int index, Number value) {
    if (values instanceof double[]) {
      ((double[]) values)[index] = value.doubleValue();
    } else if (values instanceof float[]) {
      ((float[]) values)[index] = value.floatValue();
    } else if (values instanceof long[]) {
      ((long[]) values)[index] = value.longValue();
    } else if (values instanceof int[]) {
      ((int[]) values)[index] = value.intValue();
    } else {
      ((boolean[]) values)[index] = value.intValue() != 0;
    }
  }

  /**
   * Appends a flat array's or a buffer's numbers, and leaves that buffer's position alone.
   *
   * @throws ArithmeticException for a whole number that the type does not hold
   */
  static void append(Object values, ElementType type, ByteBuffer to) {
    Buffer from = bufferOf(values);
    int end = to.position() + from.remaining() * type.width;
    if (from instanceof FloatBuffer && type == ElementType.FLOAT32) {
      to.asFloatBuffer().put((FloatBuffer) from);
    } else if (from instanceof IntBuffer && type == ElementType.INT32) {
      to.asIntBuffer().put((IntBuffer) from);
    } else if (from instanceof LongBuffer && type == ElementType.INT64) {
      to.asLongBuffer().put((LongBuffer) from);
    } else if (from instanceof ByteBuffer && type.width == 1) {
      to.put((ByteBuffer) from);
    } else {
      while (from.hasRemaining()) {
        appendNext(from, type, to);
      }
    }
    to.position(end);
  }

  private static void appendNext(Buffer from, ElementType type, ByteBuffer to) {
    if (from instanceof FloatBuffer) {
      type.write(((FloatBuffer) from).get(), to);
    } else if (from instanceof DoubleBuffer) {
      type.write(((DoubleBuffer) from).get(), to);
    } else {
      long whole = nextWhole(from);
      if (!type.isFloat() && (whole < type.least() || whole > type.most())) {
        throw new ArithmeticException(
            "holds " + whole + ", where the model takes " + type.least() + " to " + type.most());
      }
      type.write(whole, to);
    }
  }

  private static long nextWhole(Buffer from) {
    if (from instanceof IntBuffer) {
      return ((IntBuffer) from).get();
    } else if (from instanceof LongBuffer) {
      return ((LongBuffer) from).get();
    } else if (from instanceof ShortBuffer) {
      return ((ShortBuffer) from).get();
    }
    byte value = ((ByteBuffer) from).get();
    if (value < 0) {
      throw new ArithmeticException(
          "holds a byte that may mean " + value + " or " + (value & 0xff) + ". Give ints");
    }
    return value;
  }

  private static Buffer bufferOf(Object values) {
    if (values instanceof float[]) {
      return FloatBuffer.wrap((float[]) values);
    } else if (values instanceof int[]) {
      return IntBuffer.wrap((int[]) values);
    } else if (values instanceof long[]) {
      return LongBuffer.wrap((long[]) values);
    } else if (values instanceof double[]) {
      return DoubleBuffer.wrap((double[]) values);
    } else if (values instanceof short[]) {
      return ShortBuffer.wrap((short[]) values);
    } else if (values instanceof byte[]) {
      return ByteBuffer.wrap((byte[]) values);
    } else if (values instanceof boolean[]) {
      byte[] bytes = new byte[((boolean[]) values).length];
      for (int i = 0; i < bytes.length; i++) {
        bytes[i] = (byte) (((boolean[]) values)[i] ? 1 : 0);
      }
      return ByteBuffer.wrap(bytes);
    }
    return duplicate((Buffer) values);
  }

  /** What remains of a buffer, in a new one. */
  static Buffer copyOf(Buffer buffer) {
    Buffer from = duplicate(buffer);
    int size = from.remaining();
    if (from instanceof FloatBuffer) {
      return FloatBuffer.allocate(size).put((FloatBuffer) from).flip();
    } else if (from instanceof DoubleBuffer) {
      return DoubleBuffer.allocate(size).put((DoubleBuffer) from).flip();
    } else if (from instanceof ByteBuffer) {
      return ByteBuffer.allocate(size).put((ByteBuffer) from).flip();
    }
    long[] whole = new long[size];
    Arrays.setAll(whole, i -> nextWhole(from));
    return LongBuffer.wrap(whole);
  }

  /** Java 8 has no {@code Buffer.duplicate}. */
  private static Buffer duplicate(Buffer buffer) {
    if (buffer instanceof FloatBuffer) {
      return ((FloatBuffer) buffer).duplicate();
    } else if (buffer instanceof IntBuffer) {
      return ((IntBuffer) buffer).duplicate();
    } else if (buffer instanceof LongBuffer) {
      return ((LongBuffer) buffer).duplicate();
    } else if (buffer instanceof DoubleBuffer) {
      return ((DoubleBuffer) buffer).duplicate();
    }
    return buffer instanceof ShortBuffer
        ? ((ShortBuffer) buffer).duplicate()
        : ((ByteBuffer) buffer).duplicate();
  }
}
