package dev.tfxla.internal.batch;

import java.io.Serializable;

/** What the {@link RowTensor}s of one input or output hold. */
public final class RowTensorType implements Serializable {
  private static final long serialVersionUID = 1L;

  /** float, double, int, long, boolean, or byte[] for a string. Narrow types are widened. */
  public final Class<?> elementClass;

  /** The bounds of an integer type. */
  public final long least;

  public final long most;

  /** Without the axis of rows, and with -1 for a free axis. */
  public final long[] shape;

  public RowTensorType(Class<?> elementClass, long least, long most, long[] shape) {
    this.elementClass = elementClass;
    this.least = least;
    this.most = most;
    this.shape = shape;
  }
}
