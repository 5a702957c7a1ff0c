package dev.tfxla;

import dev.tfxla.internal.Text;
import dev.tfxla.internal.tensor.ElementType;
import dev.tfxla.internal.tensor.JavaArrays;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorScope;
import dev.tfxla.internal.tensor.TensorView;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.tensorflow.Tensor;

/**
 * The outputs of one call. It owns its tensors: closing it closes them.
 *
 * <p>The methods that return an array give a flat copy in row-major order, which outlives the
 * result. They widen a narrower type of the same kind, and refuse any other.
 */
public final class XlaResult implements AutoCloseable {
  private final Outputs outputs;
  private final TensorScope scope = new TensorScope();
  private final Map<String, Tensor> tensors = new HashMap<>();
  private boolean closed;

  XlaResult(Outputs outputs) {
    this.outputs = outputs;
  }

  /** The names of the outputs, sorted. */
  public Set<String> names() {
    return outputs.names();
  }

  /**
   * A copy of an output, valid until it or this result is closed. Closing it leaves the result
   * whole.
   */
  public synchronized Tensor get(String name) {
    TensorView view = view(name);
    return tensors.compute(
        name, (same, given) -> given != null && isOpen(given) ? given : scope.ownTensorOf(view));
  }

  private static boolean isOpen(Tensor tensor) {
    try {
      return tensor.numBytes() >= 0;
    } catch (IllegalStateException closed) {
      return false;
    }
  }

  public long[] shape(String name) {
    return view(name).shape.clone();
  }

  public float[] floats(String name) {
    return (float[]) read(name, float.class);
  }

  public double[] doubles(String name) {
    return (double[]) read(name, double.class);
  }

  public int[] ints(String name) {
    return (int[]) read(name, int.class);
  }

  public long[] longs(String name) {
    return (long[]) read(name, long.class);
  }

  public boolean[] booleans(String name) {
    return (boolean[]) read(name, boolean.class);
  }

  /** Decoded as UTF-8. For other bytes, use {@link #get}. */
  public String[] strings(String name) {
    return Arrays.stream((byte[][]) read(name, byte[].class))
        .map(bytes -> new String(bytes, StandardCharsets.UTF_8))
        .toArray(String[]::new);
  }

  private synchronized Object read(String name, Class<?> element) {
    TensorView view = view(name);
    Class<?> own = view.type.javaClass();
    if (element != own
        && !(element == double.class && own == float.class)
        && !(element == long.class && own == int.class)) {
      throw new IllegalArgumentException(
          String.format(
              "The output %s is %s. Read it with %ss.",
              Text.harmless(name),
              view.type.dataType,
              view.type == ElementType.STRING ? "string" : own.getName()));
    }
    return JavaArrays.read(view, element);
  }

  private synchronized TensorView view(String name) {
    if (closed) {
      throw new IllegalStateException("close() has been called on the XlaResult");
    }
    TensorView view = outputs.view(name);
    if (view == null) {
      throw new IllegalArgumentException(
          "There is no output " + name + ". The outputs are: " + Text.list(names()));
    }
    return view;
  }

  @Override
  public synchronized void close() {
    closed = true;
    scope.close();
    outputs.close();
  }
}
