package dev.tfxla;

import dev.tfxla.internal.Text;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.tensorflow.Session;
import org.tensorflow.Tensor;

/** Compares answers with and without padding or splitting, on the path that does not compile. */
final class PaddingCheck {
  private final Route route;
  private final Buckets buckets;
  private final Session session;
  private final double tolerance;
  private final boolean splits;

  PaddingCheck(ServedSignature served, Session session, Settings settings) {
    this.route = served.route;
    this.buckets = served.buckets;
    this.session = session;
    this.tolerance = settings.paddingTolerance;
    this.splits = buckets.canSplit && settings.splitsBatches;
  }

  void run(List<Samples> sources) {
    for (int axis = 0; axis < buckets.axes.size(); axis++) {
      boolean compared = false;
      RuntimeException failure = null;
      for (long size : sizesToTry(axis)) {
        for (Samples samples : sources) {
          long[] sizes = Buckets.with(buckets.smallest(), axis, size);
          try {
            compare(samples.at(sizes), sizes, axis);
            compared = true;
          } catch (RuntimeException e) { // a model may refuse what is below its smallest bucket
            NativeErrors.messageOrRethrow(e);
            failure = e;
          }
        }
      }
      if (failure != null && !compared) {
        throw new XlaException(
            String.format(
                "Padding %s could not be checked, since %s fails between its buckets. Give a warmUp"
                    + " sample, or other buckets. TensorFlow said: %s",
                buckets.axes.get(axis).inputs.get(0), route, Text.gist(failure.getMessage())),
            failure);
      }
    }
  }

  /** One that is well short of each bucket, and for the batch, one that is split. */
  private List<Long> sizesToTry(int axis) {
    long[] sizes = buckets.axes.get(axis).buckets;
    List<Long> tried = new ArrayList<>();
    for (int i = 0; i < sizes.length; i++) {
      long below = i == 0 ? Math.min(sizes[0] / 2, sizes[0] - 2) : sizes[i - 1];
      long between = (below + sizes[i]) / 2;
      if (between > Math.max(below, 0)) {
        tried.add(between);
      }
    }
    if (axis == 0 && buckets.hasBatch) {
      // Rows are alike, so two small batches tell as much as the large ones.
      tried = new ArrayList<>(tried.subList(0, Math.min(tried.size(), 2)));
      if (splits) {
        tried.add(sizes[sizes.length - 1] + 1);
      }
    }
    return tried;
  }

  private void compare(Map<String, Block> sample, long[] sizes, int axis) {
    Call call = new Call(session, false);
    try (Owner owner = new Owner()) {
      Map<String, Tensor> inputs = owner.tensorsOf(sample);
      try (XlaResult expected = route.runUnrecorded(inputs, call);
          XlaResult actual =
              new PaddedRun(buckets, inputs, sizes, call)
                  .through(padded -> route.runUnrecorded(padded, call))) {
        for (String name : expected.names()) {
          Block wanted = Block.viewOf(expected.get(name));
          Block got = Block.viewOf(actual.get(name));
          String effect =
              step(sizes, axis) + " changes the output " + Text.harmless(name) + " of " + route;
          if (!Arrays.equals(wanted.shape, got.shape)) {
            throw new XlaException(
                String.format(
                    "%s from the shape %s to %s. Have XlaAxis.output trim it to the right length.",
                    effect, Arrays.toString(wanted.shape), Arrays.toString(got.shape)));
          }
          double difference = difference(wanted, got);
          if (difference > tolerance) {
            throw new XlaException(
                String.format(
                    Locale.ROOT,
                    "%s by %.2g of its size, past the tolerance of %.2g. %s To serve it so anyway,"
                        + " call acceptPaddingDifference(), or raise paddingTolerance.",
                    effect,
                    difference,
                    tolerance,
                    axis == 0 && buckets.hasBatch
                        ? "The model mixes rows, or is random."
                        : "The model does not mask this padding, or the fill is wrong."));
          }
        }
      }
    }
  }

  private String step(long[] sizes, int axis) {
    XlaAxis bucketed = buckets.axes.get(axis);
    return sizes[axis] > bucketed.largest()
        ? "Splitting a batch of " + sizes[axis]
        : String.format(
            "Padding %s from %d to %d",
            bucketed.inputs.get(0), sizes[axis], bucketed.bucketFor(sizes[axis]));
  }

  /** The largest, in proportion to the value or to the median value, whichever is larger. */
  static double difference(Block wanted, Block got) {
    if (!wanted.type.isFloat()) {
      return wanted.hasSameElements(got) ? 0 : Double.POSITIVE_INFINITY;
    }
    double[] expected = wanted.toDoubles();
    double[] actual = got.toDoubles();
    double[] sizes =
        Arrays.stream(expected)
            .map(Math::abs)
            .filter(x -> x > 0 && Double.isFinite(x))
            .sorted()
            .toArray();
    double median = sizes.length == 0 ? 1 : sizes[sizes.length / 2];
    double largest = 0;
    for (int i = 0; i < expected.length; i++) {
      if (Double.compare(expected[i], actual[i]) != 0) {
        double error = Math.abs(expected[i] - actual[i]) / Math.max(Math.abs(expected[i]), median);
        largest = Math.max(largest, Double.isNaN(error) ? Double.POSITIVE_INFINITY : error);
      }
    }
    return largest;
  }
}
