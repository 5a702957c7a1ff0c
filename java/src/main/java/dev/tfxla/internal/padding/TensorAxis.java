package dev.tfxla.internal.padding;

import dev.tfxla.internal.Text;
import java.util.Objects;
import java.util.function.LongUnaryOperator;

/** One axis of one input or output. */
public final class TensorAxis {
  public final String name;
  public final int axis;

  /** For an input. Null for the batch, which is padded with a real row. */
  public final Object fill;

  /** For an output: its length, given that of the inputs. */
  public final LongUnaryOperator length;

  TensorAxis(String name, int axis, Object fill, LongUnaryOperator length) {
    if (axis < 0) {
      throw new IllegalArgumentException("Axes count from 0, unlike " + axis);
    }
    this.name = Objects.requireNonNull(name, "name");
    this.axis = axis;
    this.fill = fill;
    this.length = Objects.requireNonNull(length, "length");
  }

  TensorAxis(String name, int axis, Object fill) {
    this(name, axis, fill, LongUnaryOperator.identity());
  }

  @Override
  public String toString() {
    return Text.harmless(name) + " axis " + axis;
  }
}
