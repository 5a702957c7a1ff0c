package dev.tfxla;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;

/** Inputs for warm-up, at any sizes of the bucketed axes. */
interface Samples {
  Map<String, Block> at(long[] sizes);

  /** The user's sample, cut short or repeated. */
  static Samples from(Map<String, Block> sample, Buckets buckets) {
    return sizes -> {
      Map<String, Block> inputs = new HashMap<>(sample);
      for (int i = 0; i < sizes.length; i++) {
        for (XlaAxis.Use use : buckets.axes.get(i).inputs) {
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
      Map<String, long[]> shapes = new TreeMap<>();
      signature.getInputsMap().forEach((name, info) -> shapes.put(name, guessed(info, guess)));
      for (int i = 0; i < sizes.length; i++) {
        for (XlaAxis.Use use : buckets.axes.get(i).inputs) {
          if (use.axis >= shapes.get(use.name).length) {
            throw new XlaException("The rank of " + use + " is not known. Give a warmUp sample.");
          }
          shapes.get(use.name)[use.axis] = sizes[i];
        }
      }
      Random random = new Random(0);
      Map<String, Block> inputs = new HashMap<>();
      shapes.forEach(
          (name, shape) -> {
            ElementType type = ElementType.of(signature.getInputsOrThrow(name).getDtype());
            inputs.put(name, filled(name, type, shape, random));
          });
      return inputs;
    };
  }

  static Block filled(String name, ElementType type, long[] shape, Random random) {
    Block block = Block.onHeap(type, shape);
    boolean isMask = name.toLowerCase(Locale.ROOT).contains("mask");
    long row = shape.length == 0 ? 1 : shape[shape.length - 1];
    for (long i = 0; i < Block.count(shape); i++) {
      block.set(i, type.encode(value(type, isMask, i % row, random)));
    }
    return block;
  }

  static long[] guessed(TensorInfo info, int guess) {
    long[] shape = Signatures.sizes(info);
    Arrays.setAll(shape, axis -> shape[axis] >= 0 ? shape[axis] : axis == 0 ? 1 : guess);
    return shape;
  }

  /** Every table has the ids 0 and 1. Either may mean padding, so each row starts with both. */
  static Object value(ElementType type, boolean isMask, long position, Random random) {
    if (type == ElementType.STRING) {
      return String.valueOf(random.nextInt(1000));
    } else if (isMask) {
      return 1;
    } else if (type.isFloat()) {
      return random.nextGaussian();
    }
    return position < 2 ? 1 - position : random.nextInt(2);
  }
}
