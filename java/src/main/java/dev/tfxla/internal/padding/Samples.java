package dev.tfxla.internal.padding;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.tensor.ElementType;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorView;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.function.DoubleUnaryOperator;
import java.util.function.LongFunction;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;

/** Inputs for warm-up, at any sizes of the bucketed axes. */
public interface Samples {
  Map<String, TensorView> at(long[] sizes);

  /** The user's sample, cut short or repeated. */
  static Samples from(Map<String, TensorView> sample, Buckets buckets) {
    return sizes -> {
      Map<String, TensorView> inputs = new HashMap<>(sample);
      for (int i = 0; i < sizes.length; i++) {
        for (TensorAxis use : buckets.axes.get(i).inputs) {
          inputs.put(use.name, inputs.get(use.name).resized(use.axis, sizes[i]));
        }
      }
      return inputs;
    };
  }

  /**
   * Seeded values. A free axis without buckets gets the size {@code guess}, or 1 if it is first.
   */
  static Samples generated(SignatureDef signature, Buckets buckets, int guess) {
    return sizes -> {
      Map<String, long[]> shapes =
          Maps.mapValues(signature.getInputsMap(), (name, info) -> guessed(info, guess));
      Map<String, Object> fills = new HashMap<>();
      for (int i = 0; i < sizes.length; i++) {
        for (TensorAxis use : buckets.axes.get(i).inputs) {
          if (use.axis >= shapes.get(use.name).length) {
            throw Kind.BAD_OPTIONS.exception(
                "The rank of %s is not known. Give a warmUp sample.", use);
          }
          shapes.get(use.name)[use.axis] = sizes[i];
          fills.put(use.name, use.fill);
        }
      }
      Random random = new Random(0);
      return Maps.mapValues(
          shapes,
          (name, shape) -> {
            ElementType type = ElementType.of(signature.getInputsOrThrow(name).getDtype());
            return filled(name, type, shape, fills.get(name), random);
          });
    };
  }

  /**
   * These with the signs of their floats changed, and with rows that differ even if they were
   * copies. Whole numbers may be lengths or masks, so they only shrink, unless they are all that a
   * length pads.
   */
  default Samples varied(Buckets buckets, DoubleUnaryOperator signed) {
    return sizes -> Maps.mapValues(at(sizes), (name, view) -> vary(name, view, buckets, signed));
  }

  static TensorView vary(
      String name, TensorView view, Buckets buckets, DoubleUnaryOperator signed) {
    boolean isAlone = buckets.padsAlone(name);
    return changed(
        name,
        view,
        (value, row, i) -> {
          if (view.type.isFloat()) {
            return signed.applyAsDouble(value) * (1 + row % 4 / 4.0);
          }
          long whole = row % 2 == 0 ? (long) value : (long) Math.ceil(value / 2);
          return isAlone ? (long) signed.applyAsDouble(Math.abs(whole) + 2 + i % 3) : whole;
        });
  }

  /** Only the first row starts above 0, so no part of a split batch starts as the whole does. */
  default Samples withFirstRowApart() {
    return sizes -> Maps.mapValues(at(sizes), Samples::withFirstRowApart);
  }

  /** Whole numbers keep the rest of each row, since a row of zeros may hide a difference. */
  static TensorView withFirstRowApart(String name, TensorView view) {
    long perRow = Math.max(rowSize(view), 1);
    return changed(
        name,
        view,
        (value, row, i) -> {
          if (view.type.isFloat()) {
            return row == 0 ? Math.abs(value) : -Math.abs(value);
          }
          return i % perRow > 0 ? (long) value : row == 0 ? Math.max((long) value, 1) : 0L;
        });
  }

  static long rowSize(TensorView view) {
    return view.shape.length == 0 ? 1 : Shapes.count(view.shape) / Math.max(view.shape[0], 1);
  }

  /** Gives a Double for a float, and a Long for a whole number. */
  interface Change {
    Number of(double value, long row, long index);
  }

  static TensorView changed(String name, TensorView view, Change change) {
    if (isMask(name) || view.type == ElementType.STRING || view.type == ElementType.BOOL) {
      return view;
    }
    double[] values = view.toDoubles();
    long perRow = rowSize(view);
    return viewOf(view.type, view.shape, i -> change.of(values[(int) i], i / perRow, i));
  }

  /** Inputs without rows, each given a generated one. */
  static Map<String, TensorView> withOneRow(Map<String, TensorView> empty, Buckets buckets) {
    Map<String, TensorView> inputs = new HashMap<>(empty);
    for (TensorAxis use : buckets.axes.get(0).inputs) {
      TensorView none = inputs.get(use.name);
      inputs.put(
          use.name, filled(use.name, none.type, Shapes.with(none.shape, 0, 1), new Random(0)));
    }
    return inputs;
  }

  static TensorView filled(String name, ElementType type, long[] shape, Random random) {
    return filled(name, type, shape, null, random);
  }

  /**
   * Every table has the ids 0 and 1. Either may mean padding, so each row starts with both, and not
   * with the fill. Without a fill, the rows take turns, so that even rows of one id differ.
   */
  static TensorView filled(
      String name, ElementType type, long[] shape, Object fill, Random random) {
    boolean isMask = isMask(name);
    long row = shape.length == 0 ? 1 : shape[shape.length - 1];
    return viewOf(
        type,
        shape,
        i -> {
          if (type == ElementType.STRING) {
            return String.valueOf(random.nextInt(1000));
          } else if (isMask) {
            return 1;
          } else if (type.isFloat()) {
            return random.nextGaussian();
          }
          long avoided = fill == null ? i / row : ((Number) fill).longValue() == 1 ? 1 : 0;
          return i % row < 2 ? (avoided + 1 + i % row) % 2 : random.nextInt(2);
        });
  }

  static TensorView viewOf(ElementType type, long[] shape, LongFunction<Object> element) {
    TensorView view = TensorView.onHeap(type, shape);
    for (long i = 0, count = Shapes.count(shape); i < count; i++) {
      view.set(i, type.encode(element.apply(i)));
    }
    return view;
  }

  static boolean isMask(String name) {
    return name.toLowerCase(Locale.ROOT).contains("mask");
  }

  static long[] guessed(TensorInfo info, int guess) {
    long[] shape = Signatures.sizes(info);
    Arrays.setAll(shape, axis -> shape[axis] >= 0 ? shape[axis] : axis == 0 ? 1 : guess);
    return shape;
  }
}
