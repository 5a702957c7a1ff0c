package dev.tfxla.internal.serve;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.Tolerance;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.padding.BucketedAxis;
import dev.tfxla.internal.padding.Buckets;
import dev.tfxla.internal.padding.PaddedBatch;
import dev.tfxla.internal.padding.Samples;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorView;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.tensorflow.proto.SignatureDef;

/** Compares answers with and without padding or splitting, on the path that does not compile. */
final class PaddingCheck {
  private static final String ANYWAY =
      " To serve it so anyway, call acceptPaddingDifference(), or set paddingTolerance.";
  private static final String NO_MERGING =
      " So one caller's answer would depend on another's. Leave mergeCalls out.";

  private final XlaDispatcher dispatcher;
  private final SignatureDef plain;
  private final ProvenBuckets proven;
  private final Buckets buckets;
  private final Tolerance tolerance;
  private final CallContext call;
  private final Settings settings;
  private final boolean splits;

  /** Then no setting excuses a model that mixes rows. */
  private final boolean merges;

  /** The last way in which the model refused a sample. */
  private RuntimeException failure;

  PaddingCheck(ServedSignature served, ModelSession session, Settings settings) {
    this.dispatcher = served.dispatcher;
    this.plain = dispatcher.unrecorded();
    this.proven = served.proven;
    this.buckets = served.buckets;
    this.tolerance = served.tolerance;
    this.call = new CallContext(session);
    this.settings = settings;
    this.splits = buckets.canSplit && !settings.batchesRows;
    this.merges = served.maxWait.isPresent();
  }

  /** The last of {@code sources} is the one that is cut shortest. */
  void compareSamples(List<Samples> sources) {
    // A proof holds for all values, so only the user's word needs them varied.
    boolean valuesMatter =
        proven.restsOnTrust && settings.paddingTolerance.orElse(0) < Double.POSITIVE_INFINITY;
    long[] allPadded = buckets.smallest();
    for (int axis = 0; axis < buckets.axes.size(); axis++) {
      List<Long> sizes = sizesToTry(axis);
      boolean compared = false;
      failure = null;
      for (long size : sizes) {
        long[] onePadded = Shapes.with(buckets.smallest(), axis, size);
        // Varying the values at one length is enough, and a batch is tried at few sizes.
        boolean varies =
            buckets.isBatch(axis)
                ? valuesMatter || (merges && proven.restsOnTrust)
                : valuesMatter && !compared;
        List<Samples> tried = new ArrayList<>(varies ? withVariations(sources) : sources);
        if (varies && size > buckets.axes.get(axis).largest()) {
          sources.forEach(samples -> tried.add(samples.withFirstRowApart()));
        }
        if (compare(tried, onePadded) && !compared) {
          compared = true;
          allPadded[axis] = size;
        }
      }
      if (failure != null && !compared) {
        throw Kind.BAD_OPTIONS.exception(
            "Padding %s could not be checked, since %s fails between its buckets. Give a warmUp"
                + " sample, or other buckets. TensorFlow said: %s",
            buckets.axes.get(axis).inputs.get(0),
            dispatcher,
            Text.gist(failure.getMessage()),
            failure);
      } else if (valuesMatter && !buckets.isBatch(axis)) {
        compareShortest(sources.subList(sources.size() - 1, sources.size()), axis);
      }
    }
    if (buckets.axes.size() > 1) {
      compare(valuesMatter ? withVariations(sources) : sources, allPadded);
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
    if (buckets.isBatch(axis)) {
      // Rows are alike, so two small batches tell as much as the large ones.
      tried = new ArrayList<>(tried.subList(0, Math.min(tried.size(), 2)));
      if (splits) {
        tried.add(sizes[sizes.length - 1] + 1);
      }
    }
    return tried;
  }

  /** Padding weighs most where there is least else. */
  private void compareShortest(List<Samples> sources, int axis) {
    for (long length = 1; length < buckets.smallest()[axis]; length *= 2) {
      long[] sizes = Shapes.with(buckets.smallest(), axis, length);
      // Just short of a convolution's window, oneDNN answers with memory that was never written.
      long[] half = Shapes.with(sizes, axis, length / 2);
      boolean isPastWindow =
          length == 1 || !call.refusalOf(plain, sources.get(0).at(half)).isPresent();
      if (isPastWindow
          && buckets.axes.get(axis).hasOutputFor(length)
          && compare(withVariations(sources), sizes)) {
        // Where a strided window starts depends on the length's remainder.
        for (long next = length + 1;
            next <= length + 2 && next < buckets.smallest()[axis];
            next++) {
          compare(sources, Shapes.with(sizes, axis, next));
        }
        return;
      }
    }
  }

  private List<Samples> withVariations(List<Samples> sources) {
    List<Samples> all = new ArrayList<>(sources);
    for (Samples samples : sources) {
      all.add(samples.varied(buckets, Math::abs));
      all.add(samples.varied(buckets, value -> -Math.abs(value)));
      all.add(samples.varied(buckets, value -> -value)); // a branch may go the other way
    }
    return all;
  }

  /** Returns whether the model answered any of them. */
  private boolean compare(List<Samples> sources, long[] sizes) {
    boolean compared = false;
    for (Samples samples : sources) {
      try {
        compared |= compare(samples.at(sizes), sizes);
      } catch (RuntimeException e) {
        NativeErrors.messageOrRethrow(e);
        failure = e;
      }
    }
    return compared;
  }

  private boolean compare(Map<String, TensorView> sample, long[] sizes) {
    if (!proven.suit(sample)) {
      return false;
    }
    try (Outputs expected = call.run(plain, sample)) {
      if (expected.haveNoValues()) {
        return false; // shorter than the model's window
      }
      try (Outputs actual =
          PaddedBatch.inBuckets(buckets, sample, padded -> call.run(plain, padded))) {
        (merges && padsOnlyRows(sizes) ? tolerance.bounded() : tolerance)
            .excess(expected, actual)
            .ifPresent(excess -> refuse(sizes, excess, expected, actual));
      }
    }
    return true;
  }

  private boolean padsOnlyRows(long[] sizes) {
    return buckets.hasBatch && Arrays.equals(sizes, Shapes.with(buckets.smallest(), 0, sizes[0]));
  }

  private void refuse(long[] sizes, String excess, Outputs expected, Outputs actual) {
    List<String> steps = new ArrayList<>();
    for (int axis = 0; axis < sizes.length; axis++) {
      BucketedAxis bucketed = buckets.axes.get(axis);
      if (sizes[axis] > bucketed.largest()) {
        steps.add("Splitting a batch of " + sizes[axis]);
      } else if (Arrays.binarySearch(bucketed.buckets, sizes[axis]) < 0) {
        steps.add(
            String.format(
                "%s %s from %d to %d",
                steps.isEmpty() ? "Padding" : "padding",
                bucketed.inputs.get(0),
                sizes[axis],
                bucketed.bucketFor(sizes[axis])));
      }
    }
    String cause;
    if (expected.names().stream()
        .anyMatch(name -> !Arrays.equals(expected.view(name).shape, actual.view(name).shape))) {
      cause = "Have XlaAxis.output trim it to the right length.";
    } else if (padsOnlyRows(sizes)) {
      cause = "The model mixes rows, or is random." + (merges ? NO_MERGING : ANYWAY);
    } else {
      cause = "The model does not mask this padding, or the fill is wrong." + ANYWAY;
    }
    throw Kind.ANSWERS_DIFFER.exception(
        "%s changes %s, in %s. %s", String.join(" and ", steps), excess, dispatcher, cause);
  }
}
