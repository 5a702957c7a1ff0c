package dev.tfxla;

import dev.tfxla.internal.Cell;
import dev.tfxla.internal.CellType;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.stream.LongStream;
import org.tensorflow.ndarray.buffer.DataBuffers;

/** Converts between a {@link Cell} and a {@link Block} of one row. */
final class Cells {
  private Cells() {}

  static CellType typeOf(ElementType type, long[] shape) {
    switch (type) {
      case INT64:
        return new CellType(long.class, Long.MIN_VALUE, Long.MAX_VALUE, shape);
      case INT32:
        return new CellType(int.class, Integer.MIN_VALUE, Integer.MAX_VALUE, shape);
      case UINT8:
      case UINT16:
        return new CellType(int.class, 0, (1 << 8 * type.width) - 1, shape);
      case BOOL:
        return new CellType(boolean.class, 0, 0, shape);
      case STRING:
        return new CellType(byte[].class, 0, 0, shape);
      default:
        return new CellType(type == ElementType.FLOAT64 ? double.class : float.class, 0, 0, shape);
    }
  }

  static long[] shapeAsRow(Cell cell) {
    return LongStream.concat(LongStream.of(1), Arrays.stream(cell.shape)).toArray();
  }

  static Block toBlock(ElementType type, Cell cell) {
    if (type == ElementType.STRING) {
      return Block.over(
          type, shapeAsRow(cell), DataBuffers.of((byte[][]) cell.values, false, false));
    }
    int count = Array.getLength(cell.values);
    ByteBuffer bytes = ElementType.wrap(new byte[Math.multiplyExact(count, type.width)]);
    if (type == ElementType.FLOAT32) {
      bytes.asFloatBuffer().put((float[]) cell.values);
    } else if (type == ElementType.INT32) {
      bytes.asIntBuffer().put((int[]) cell.values);
    } else {
      for (int i = 0; i < count; i++) {
        Object value = Array.get(cell.values, i);
        bytes.put(type.encode(value instanceof Boolean ? (Boolean) value ? 1 : 0 : value));
      }
    }
    return Block.over(type, shapeAsRow(cell), DataBuffers.of(bytes.array(), false, false));
  }

  static Cell toCell(Block row) {
    long[] shape = Arrays.copyOfRange(row.shape, 1, row.shape.length);
    int count = Math.toIntExact(Block.count(shape));
    if (row.type == ElementType.STRING) {
      return new Cell(shape, row.toStrings());
    }
    Object values = Array.newInstance(typeOf(row.type, shape).elementClass, count);
    ByteBuffer bytes = row.toBytes();
    if (row.type == ElementType.FLOAT32) {
      bytes.asFloatBuffer().get((float[]) values);
    } else {
      for (int i = 0; i < count; i++) {
        Number value = row.type.read(bytes);
        Array.set(values, i, row.type == ElementType.BOOL ? (Object) !value.equals(0) : value);
      }
    }
    return new Cell(shape, values);
  }
}
