package dev.tfxla.internal.tensor;

import dev.tfxla.XlaException.Kind;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import org.tensorflow.ndarray.buffer.DataBuffers;
import org.tensorflow.ndarray.buffer.FloatDataBuffer;
import org.tensorflow.ndarray.buffer.layout.DataLayouts;
import org.tensorflow.proto.DataType;
import org.tensorflow.types.family.TType;

/** The tensor types of TensorFlow Java, and how their values lie in memory. */
public enum ElementType {
  FLOAT16(DataType.DT_HALF, "TFloat16", 2),
  BFLOAT16(DataType.DT_BFLOAT16, "TBfloat16", 2),
  FLOAT32(DataType.DT_FLOAT, "TFloat32", 4),
  FLOAT64(DataType.DT_DOUBLE, "TFloat64", 8),
  INT32(DataType.DT_INT32, "TInt32", 4),
  INT64(DataType.DT_INT64, "TInt64", 8),
  UINT8(DataType.DT_UINT8, "TUint8", 1),
  UINT16(DataType.DT_UINT16, "TUint16", 2),
  BOOL(DataType.DT_BOOL, "TBool", 1),
  /** Held as one byte array for each element. */
  STRING(DataType.DT_STRING, "TString", 1);

  private static final ElementType[] ALL = values();

  public final DataType dataType;
  private final String className;
  public final int width;
  private volatile Class<? extends TType> tensorClass;

  ElementType(DataType dataType, String className, int width) {
    this.dataType = dataType;
    this.className = className;
    this.width = width;
  }

  public static ElementType of(DataType dataType) {
    for (ElementType type : ALL) {
      if (type.dataType == dataType) {
        return type;
      }
    }
    throw Kind.BAD_MODEL.exception(
        "TensorFlow Java has no tensors of type %s. Export a signature that casts it.", dataType);
  }

  /** By name, since 0.4 lacks one of them. */
  Class<? extends TType> tensorClass() {
    if (tensorClass == null) {
      try {
        tensorClass = Class.forName("org.tensorflow.types." + className).asSubclass(TType.class);
      } catch (ClassNotFoundException e) {
        throw Kind.ENVIRONMENT.exception(
            "This TensorFlow Java has no %s. Use a newer one.", className, e);
      }
    }
    return tensorClass;
  }

  public boolean isFloat() {
    return compareTo(FLOAT64) <= 0;
  }

  /** Whether {@code value}, a String, Long or Double, is one of this type's. */
  public boolean holds(Object value) {
    if (this == STRING || value instanceof String) {
      return this == STRING && value instanceof String;
    }
    Number number = (Number) value;
    long whole = number.longValue();
    return isFloat() || (number.doubleValue() == whole && whole >= least() && whole <= most());
  }

  /** The bounds of a type of whole numbers. */
  public long least() {
    return this == INT32 || this == INT64 ? -most() - 1 : 0;
  }

  public long most() {
    if (this == INT32 || this == INT64) {
      return this == INT32 ? Integer.MAX_VALUE : Long.MAX_VALUE;
    }
    return this == BOOL ? 1 : (1L << 8 * width) - 1;
  }

  /** The narrowest of float, double, int, long, boolean and byte[] that holds each value. */
  public Class<?> javaClass() {
    switch (this) {
      case FLOAT64:
        return double.class;
      case INT64:
        return long.class;
      case BOOL:
        return boolean.class;
      case STRING:
        return byte[].class;
      default:
        return isFloat() ? float.class : int.class;
    }
  }

  public byte[] encode(Object value) {
    if (this == STRING) {
      return ((String) value).getBytes(StandardCharsets.UTF_8);
    }
    ByteBuffer bytes = wrap(new byte[width]);
    if (isFloat()) {
      write(((Number) value).doubleValue(), bytes);
    } else {
      write(((Number) value).longValue(), bytes);
    }
    return bytes.array();
  }

  /** For a floating-point type. */
  void write(double number, ByteBuffer bytes) {
    if (this == FLOAT32) {
      bytes.putFloat((float) number);
    } else if (this == FLOAT64) {
      bytes.putDouble(number);
    } else {
      short[] bits = new short[1];
      halves(bits).setFloat((float) number, 0);
      bytes.putShort(bits[0]);
    }
  }

  void write(long number, ByteBuffer bytes) {
    if (isFloat()) {
      write((double) number, bytes);
    } else if (width == 8) {
      bytes.putLong(number);
    } else if (width == 4) {
      bytes.putInt((int) number);
    } else if (width == 2) {
      bytes.putShort((short) number);
    } else {
      bytes.put((byte) number);
    }
  }

  /** The next number. */
  public Number read(ByteBuffer bytes) {
    switch (this) {
      case FLOAT16:
      case BFLOAT16:
        return halves(new short[] {bytes.getShort()}).getFloat(0);
      case FLOAT32:
        return bytes.getFloat();
      case FLOAT64:
        return bytes.getDouble();
      case INT32:
        return bytes.getInt();
      case INT64:
        return bytes.getLong();
      case UINT16:
        return Short.toUnsignedInt(bytes.getShort());
      default:
        return Byte.toUnsignedInt(bytes.get());
    }
  }

  public static ByteBuffer wrap(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
  }

  private FloatDataBuffer halves(short[] bits) {
    return (this == FLOAT16 ? DataLayouts.FLOAT16 : DataLayouts.BFLOAT16)
        .applyTo(DataBuffers.of(bits, false, false));
  }
}
