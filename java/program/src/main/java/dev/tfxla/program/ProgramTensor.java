package dev.tfxla.program;

import java.util.Arrays;
import java.util.Locale;

/** An input or an output of a program. */
public final class ProgramTensor {
  final ElementType element;
  final boolean hasRows;

  /** The values of one row, or of the whole tensor if it has no rows. */
  final int size;

  /** Where it lies in a workspace. */
  final int offset;

  private final String name;
  private final int[] shape;

  ProgramTensor(String name, ElementType element, int[] shape, int offset) {
    this.name = name;
    this.element = element;
    this.shape = shape;
    this.offset = offset;
    this.hasRows = shape.length > 0 && shape[0] < 0;
    int product = 1;
    for (int axis = hasRows ? 1 : 0; axis < shape.length; axis++) {
      product = Math.multiplyExact(product, shape[axis]);
    }
    this.size = product;
  }

  public String name() {
    return name;
  }

  /** One of float32, float64, int32, int64, uint8 and bool. */
  public String type() {
    return element.name().toLowerCase(Locale.ROOT);
  }

  /** The first size is -1 if a call may have any number of rows. */
  public long[] shape() {
    return Arrays.stream(shape).asLongStream().toArray();
  }

  /** How many values come before this row. */
  int start(int row) {
    return hasRows ? row * size : 0;
  }

  long length(int rows) {
    return hasRows ? (long) rows * size : size;
  }

  @Override
  public String toString() {
    return name + ": " + type() + Arrays.toString(shape).replace("-1", "?");
  }
}
