package dev.tfxla.internal.load;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.Components;
import dev.tfxla.internal.graph.SideEffects;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.padding.BucketSettings;
import dev.tfxla.internal.padding.BucketedAxis;
import dev.tfxla.internal.padding.Samples;
import dev.tfxla.internal.tensor.ElementType;
import dev.tfxla.internal.tensor.StoredTensors;
import dev.tfxla.internal.tensor.TensorView;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.LongUnaryOperator;
import org.tensorflow.proto.DataType;

/** Reads the buckets, merging and warm-up of one plan. Any fault is an IllegalArgumentException. */
final class PlannedBuckets {
  private static final long MOST_WARM_UP_ELEMENTS = 1 << 28;
  private static final int MOST_SHAPES = 1024;

  private double shapesSoFar;

  /** Format 1 has one set of buckets for all signatures. Each gets those that fit it. */
  Map<String, BucketSettings> fromFormat1(Json plan, BundleLoader model) {
    BucketSettings all = read(plan);
    return Maps.mapValues(
        Signatures.callable(model.meta),
        (name, signature) -> {
          boolean canPad =
              !new SideEffects(model.saved, model.saved.sitesOf(signature)).changesState.isPresent()
                  && !Components.areIn(model.meta.getSignatureDefOrThrow(name));
          return canPad ? all.fitting(signature) : BucketSettings.NONE;
        });
  }

  BucketSettings read(Json described) {
    int[] batches = described.get("batch_buckets").integers();
    BucketSettings bucketing =
        batches.length == 0 ? BucketSettings.NONE : BucketSettings.NONE.withBatchBuckets(batches);
    bucketing =
        bucketing.withMaxWait(
            described
                .get("max_wait_us")
                .optional()
                .map(wait -> Duration.of(wait.integer(), ChronoUnit.MICROS)));
    for (Json axis : described.get("axis_buckets").list()) {
      bucketing = bucketing.withAxis(axis(axis));
    }
    requireBoundedWarmUp(
        Lists.plus(Lists.map(bucketing.axes, axis -> axis.buckets), bucketing.batchBuckets));
    for (Json shapes : described.get("warm_up").list()) {
      Random random = new Random(0);
      bucketing =
          bucketing.withSample(
              Maps.mapValues(shapes.fields(), (name, input) -> sample(name, input, random)));
    }
    return bucketing;
  }

  /** Each combination of buckets is generated and compiled as the model loads. */
  private void requireBoundedWarmUp(List<long[]> buckets) {
    double shapes = 1;
    double elements = 1;
    for (long[] sizes : buckets) {
      shapes *= Math.max(sizes.length, 1);
      elements *= Arrays.stream(sizes).max().orElse(1);
    }
    shapesSoFar += shapes;
    if (shapesSoFar > MOST_SHAPES || elements > MOST_WARM_UP_ELEMENTS) {
      throw new IllegalArgumentException("its buckets are too many or too large");
    }
  }

  private static BucketedAxis axis(Json described) {
    BucketedAxis axis = BucketedAxis.of(described.get("buckets").integers());
    for (Json use : described.get("inputs").list()) {
      axis =
          axis.withInput(
              use.get("name").text(), use.get("axis").integer(), (long) use.get("fill").integer());
    }
    for (Json use : described.get("outputs").list()) {
      axis = axis.withOutput(use.get("name").text(), use.get("axis").integer(), length(use));
    }
    return axis;
  }

  private static LongUnaryOperator length(Json output) {
    Json length = output.get("length");
    if (!length.optional().isPresent()) {
      return LongUnaryOperator.identity();
    }
    long scale = length.get("scale").integer();
    long offset = length.get("offset").integer();
    long divisor = length.get("divisor").integer();
    if (scale < 1 || divisor < 1) {
      throw new IllegalArgumentException("the scale and divisor of a length must be positive");
    }
    return size -> Math.floorDiv(scale * size + offset, divisor);
  }

  private static TensorView sample(String name, Json input, Random random) {
    long[] shape = Arrays.stream(input.get("shape").integers()).asLongStream().toArray();
    double elements = Arrays.stream(shape).asDoubleStream().reduce(1, (a, b) -> a * b);
    if (Arrays.stream(shape).anyMatch(size -> size < 0) || elements > MOST_WARM_UP_ELEMENTS) {
      throw new IllegalArgumentException(
          "the warm-up shape of " + Text.gist(name) + " is impossible");
    }
    ElementType type = ElementType.of(DataType.valueOf(input.get("dtype").text()));
    if (!input.get("values").optional().isPresent()) {
      return Samples.filled(name, type, shape, random);
    }
    List<byte[]> values =
        Lists.map(input.get("values").list(), it -> Base64.getDecoder().decode(it.text()));
    return type == ElementType.STRING
        ? StoredTensors.ofStrings(values, shape)
        : StoredTensors.ofBytes(values.size() == 1 ? values.get(0) : new byte[0], type, shape);
  }
}
