package dev.tfxla.program;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;

/** Moves values between a Java array and a view of native memory, which checks its bounds. */
enum ElementType {
  FLOAT32(float[].class),
  FLOAT64(double[].class),
  INT32(int[].class),
  INT64(long[].class),
  UINT8(byte[].class),
  BOOL(boolean[].class);

  final Class<?> arrayClass;

  ElementType(Class<?> arrayClass) {
    this.arrayClass = arrayClass;
  }

  Buffer view(ByteBuffer memory) {
    switch (this) {
      case FLOAT32:
        return memory.asFloatBuffer();
      case FLOAT64:
        return memory.asDoubleBuffer();
      case INT32:
        return memory.asIntBuffer();
      case INT64:
        return memory.asLongBuffer();
      default:
        return memory;
    }
  }

  static void write(Object array, int start, int count, Buffer view) {
    view.rewind();
    if (array instanceof float[]) {
      ((FloatBuffer) view).put((float[]) array, start, count);
    } else if (array instanceof int[]) {
      ((IntBuffer) view).put((int[]) array, start, count);
    } else if (array instanceof long[]) {
      ((LongBuffer) view).put((long[]) array, start, count);
    } else if (array instanceof double[]) {
      ((DoubleBuffer) view).put((double[]) array, start, count);
    } else if (array instanceof byte[]) {
      ((ByteBuffer) view).put((byte[]) array, start, count);
    } else {
      for (int i = start; i < start + count; i++) {
        ((ByteBuffer) view).put((byte) (((boolean[]) array)[i] ? 1 : 0));
      }
    }
  }

  static void read(Buffer view, Object array, int start, int count) {
    view.rewind();
    if (array instanceof float[]) {
      ((FloatBuffer) view).get((float[]) array, start, count);
    } else if (array instanceof int[]) {
      ((IntBuffer) view).get((int[]) array, start, count);
    } else if (array instanceof long[]) {
      ((LongBuffer) view).get((long[]) array, start, count);
    } else if (array instanceof double[]) {
      ((DoubleBuffer) view).get((double[]) array, start, count);
    } else if (array instanceof byte[]) {
      ((ByteBuffer) view).get((byte[]) array, start, count);
    } else {
      for (int i = start; i < start + count; i++) {
        ((boolean[]) array)[i] = ((ByteBuffer) view).get() != 0;
      }
    }
  }
}
