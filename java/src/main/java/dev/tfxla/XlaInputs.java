package dev.tfxla;

import com.google.errorprone.annotations.CheckReturnValue;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.tensor.JavaValues;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.tensorflow.Tensor;

/**
 * The inputs of one call, as Java values. It holds nothing to close.
 *
 * <pre>{@code
 * XlaInputs.of("input_ids", new int[][] {{101, 7592, 102}})
 *     .and("features", FloatBuffer.wrap(features), 1, 64)
 * }</pre>
 *
 * <p>An input is an array or a List of any depth, a buffer from its position to its limit, a single
 * value, or a Tensor. A List is copied at once. Other values are read at each call, and have been
 * copied by the time that {@code call} or {@code callAsync} returns.
 *
 * <p>Whole numbers become any type of number that holds them, and floats and doubles any
 * floating-point type. For a string input, each {@code byte[]} is one string. Each method returns a
 * new instance.
 */
@CheckReturnValue
public final class XlaInputs {
  final Map<String, Object> values;

  private XlaInputs(Map<String, Object> values) {
    this.values = values;
  }

  /** One input, in the shape of its arrays. */
  public static XlaInputs of(String name, Object values) {
    return with(Collections.emptyMap(), name, values, null);
  }

  /** One input whose values, in row-major order, have this shape. */
  public static XlaInputs of(String name, Object values, long... shape) {
    return with(Collections.emptyMap(), name, values, shape.clone());
  }

  /** These inputs and another, as {@link #of(String, Object)} takes it. */
  public XlaInputs and(String name, Object values) {
    return with(this.values, name, values, null);
  }

  /** These inputs and another, as {@link #of(String, Object, long...)} takes it. */
  public XlaInputs and(String name, Object values, long... shape) {
    return with(this.values, name, values, shape.clone());
  }

  private static XlaInputs with(
      Map<String, Object> others, String name, Object given, long[] shape) {
    Map<String, Object> all = new TreeMap<>(others);
    try {
      if (all.put(Objects.requireNonNull(name, "name"), valuesOf(given, shape)) != null) {
        throw new IllegalArgumentException("is given twice");
      }
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "The input " + Text.harmless(name) + " " + e.getMessage() + ".");
    }
    return new XlaInputs(all);
  }

  private static Object valuesOf(Object given, long[] shape) {
    if (given == null) {
      throw new IllegalArgumentException("is null");
    } else if (given instanceof Tensor && shape != null) {
      throw new IllegalArgumentException("is a Tensor, which has its shape already");
    }
    return given instanceof Tensor ? given : new JavaValues(given, shape);
  }

  @Override
  public String toString() {
    return Text.harmless(values);
  }
}
