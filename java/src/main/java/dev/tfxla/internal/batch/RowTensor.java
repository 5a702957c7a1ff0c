package dev.tfxla.internal.batch;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.tensor.JavaArrays;
import dev.tfxla.internal.tensor.JavaValues;
import dev.tfxla.internal.tensor.TensorView;
import java.util.Arrays;
import java.util.stream.LongStream;

/** One row's share of a tensor. */
public final class RowTensor {
  /** Without the axis of rows. */
  public final long[] shape;

  /** In row-major order, as the array that {@link RowTensorType#elementClass} says. */
  public final Object values;

  public RowTensor(long[] shape, Object values) {
    this.shape = shape;
    this.values = values;
  }

  /** With an axis of one row in front. */
  long[] shapeAsRow() {
    return LongStream.concat(LongStream.of(1), Arrays.stream(shape)).toArray();
  }

  JavaValues asRow() {
    return new JavaValues(values, shapeAsRow());
  }

  static RowTensor of(String name, TensorView row) {
    if (row.shape.length == 0 || row.shape[0] != 1) {
      throw Kind.BAD_MODEL.exception(
          "The output %s has the shape %s for one row. Export a signature that gives one entry for"
              + " each row.",
          Text.harmless(name), Arrays.toString(row.shape));
    }
    long[] shape = Arrays.copyOfRange(row.shape, 1, row.shape.length);
    return new RowTensor(shape, JavaArrays.read(row, row.type.javaClass()));
  }
}
