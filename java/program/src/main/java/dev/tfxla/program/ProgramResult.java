package dev.tfxla.program;

import java.util.List;

/** The outputs of one call, as flat arrays in row-major order. They belong to the caller. */
public final class ProgramResult {
  private final List<ProgramTensor> outputs;
  private final Object[] arrays;
  private final int rows;

  ProgramResult(List<ProgramTensor> outputs, Object[] arrays, int rows) {
    this.outputs = outputs;
    this.arrays = arrays;
    this.rows = rows;
  }

  public float[] floats(String output) {
    return array(output, float[].class);
  }

  public double[] doubles(String output) {
    return array(output, double[].class);
  }

  public int[] ints(String output) {
    return array(output, int[].class);
  }

  public long[] longs(String output) {
    return array(output, long[].class);
  }

  /** For uint8, so read each value with {@link Byte#toUnsignedInt}. */
  public byte[] bytes(String output) {
    return array(output, byte[].class);
  }

  public boolean[] booleans(String output) {
    return array(output, boolean[].class);
  }

  public long[] shape(String output) {
    ProgramTensor tensor = outputs.get(positionOf(output));
    long[] shape = tensor.shape();
    if (tensor.hasRows) {
      shape[0] = rows;
    }
    return shape;
  }

  private <T> T array(String output, Class<T> wanted) {
    int position = positionOf(output);
    Object array = arrays[position];
    if (!wanted.isInstance(array)) {
      String element = array.getClass().getComponentType().getName();
      throw ProgramException.Kind.BAD_INPUT.exception(
          "Read the output %s with %ss().", outputs.get(position), element);
    }
    return wanted.cast(array);
  }

  private int positionOf(String output) {
    for (int i = 0; i < arrays.length; i++) {
      if (outputs.get(i).name().equals(output)) {
        return i;
      }
    }
    throw ProgramException.Kind.BAD_INPUT.exception(
        "There is no output %s. Choose one of %s.", output, outputs);
  }
}
