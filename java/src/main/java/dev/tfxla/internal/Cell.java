package dev.tfxla.internal;

/** One row's share of a tensor. */
public final class Cell {
  /** Without the axis of rows. */
  public final long[] shape;

  /** In row-major order, as the array that {@link CellType#elementClass} says. */
  public final Object values;

  public Cell(long[] shape, Object values) {
    this.shape = shape;
    this.values = values;
  }
}
