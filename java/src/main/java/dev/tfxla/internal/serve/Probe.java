package dev.tfxla.internal.serve;

import dev.tfxla.internal.Maps;
import dev.tfxla.internal.padding.Samples;
import dev.tfxla.internal.tensor.TensorView;
import java.util.Map;
import java.util.Optional;
import java.util.Random;

/** Inputs that random samples never are, and on which compiled code goes wrong most often. */
enum Probe {
  ZEROS("zeros"),
  CONSTANT("a constant"),
  WHOLE("whole numbers"),
  NAN("a NaN"),
  INFINITE("infinities");

  private static final double NUDGE = 1e-5;

  final String description;

  Probe(String description) {
    this.description = description;
  }

  /** Whether it has anything to change in this sample. */
  boolean suits(Map<String, TensorView> sample) {
    return this == ZEROS
        || this == CONSTANT
        || sample.values().stream().anyMatch(input -> input.type.isFloat());
  }

  /** In the sample's shapes. Masks, strings and booleans stay as they are. */
  Map<String, TensorView> like(Map<String, TensorView> sample) {
    return Maps.mapValues(
        sample,
        (name, input) ->
            input.type.isFloat()
                ? Samples.changed(name, input, (value, row, i) -> floatAt(i, value))
                : wholeNumbersLike(name, input));
  }

  /**
   * These inputs with noise far below the tolerance, for a probe on which a model may only magnify
   * its own rounding. A normalised constant is such noise, and differs between any two CPUs. The
   * other probes are exact, and are there to find just that kind of step.
   */
  Optional<Map<String, TensorView>> nudged(Map<String, TensorView> inputs) {
    Random random = new Random(0);
    Samples.Change noise = (value, row, i) -> value * (1 + NUDGE * random.nextGaussian());
    return this != CONSTANT
        ? Optional.empty()
        : Optional.of(
            Maps.mapValues(
                inputs, (name, it) -> it.type.isFloat() ? Samples.changed(name, it, noise) : it));
  }

  private double floatAt(long index, double value) {
    switch (this) {
      case ZEROS:
        return 0;
      case CONSTANT:
        return 0.7;
      case WHOLE:
        return (double) ((index + 1) * 41 % 256);
      case NAN:
        return index == 0 ? Double.NaN : value;
      default:
        return index > 1 ? value : index == 0 ? Double.POSITIVE_INFINITY : Double.NEGATIVE_INFINITY;
    }
  }

  /** These may be ids or sizes, so only the two that are valid everywhere are tried. */
  private TensorView wholeNumbersLike(String name, TensorView input) {
    long each = this == ZEROS ? 0 : 1;
    return this == ZEROS || this == CONSTANT
        ? Samples.changed(name, input, (value, row, i) -> each)
        : input;
  }
}
