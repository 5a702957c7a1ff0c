package dev.tfxla.internal.batch;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.graph.Tolerance;
import dev.tfxla.internal.padding.BucketedAxis;
import dev.tfxla.internal.padding.Buckets;
import dev.tfxla.internal.padding.PaddedBatch;
import dev.tfxla.internal.serve.LoadedModel;
import dev.tfxla.internal.serve.ServedSignature;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorView;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;

/**
 * Shows on the first real rows that sharing a call does not change a row's answer. The check at
 * load cannot: it sees generated inputs, and may be skipped for a model that does not compile.
 */
final class RowCheck {
  private final Buckets buckets;
  private final Tolerance tolerance;
  private final Function<Map<String, TensorView>, Outputs> uncompiled;

  /** The axes on which a padded row has been compared. */
  private final Set<BucketedAxis> padded = new HashSet<>();

  private boolean sawUnlikeRows;

  /** No monitor, which would pin a virtual thread. */
  private final Lock lock = new ReentrantLock();

  RowCheck(LoadedModel model, ServedSignature served) {
    this.buckets = served.buckets;
    this.tolerance = served.tolerance;
    this.uncompiled = inputs -> model.runUnrecorded(served, inputs);
  }

  /** Other threads wait, since their batches must not pass before this one is judged. */
  void run(List<Map<String, TensorView>> rows) {
    lock.lock();
    try {
      judge(rows);
    } finally {
      lock.unlock();
    }
  }

  private void judge(List<Map<String, TensorView>> rows) {
    if (!sawUnlikeRows && rows.stream().anyMatch(row -> !isSame(row, rows.get(0)))) {
      compare(rows, 0, rows.size() - 1);
      sawUnlikeRows = true;
    }
    for (BucketedAxis axis : buckets.lengths()) {
      if (!padded.contains(axis)
          && rows.stream().mapToLong(axis::lengthIn).distinct().count() > 1) {
        compare(rows, rows.indexOf(Collections.min(rows, Comparator.comparing(axis::lengthIn))));
        padded.add(axis);
      }
    }
  }

  private void compare(List<Map<String, TensorView>> rows, int... positions) {
    List<Outputs> together = PaddedBatch.together(buckets, rows, uncompiled);
    try {
      for (int row : positions) {
        try (Outputs alone = uncompiled.apply(rows.get(row))) {
          tolerance.excess(alone, together.get(row)).ifPresent(this::refuse);
        }
      }
    } finally {
      together.forEach(Outputs::close);
    }
  }

  private void refuse(String excess) {
    throw Kind.ANSWERS_DIFFER.exception(
        "Sharing a batch changes %s. If the model mixes rows or is random, run each row alone,"
            + " with batchBuckets(1) and without mergeCalls.%s",
        excess.replaceFirst("^the", "a row's"),
        buckets.lengths().isEmpty() ? "" : " Or else correct the XlaAxis, or leave it out.");
  }

  private static boolean isSame(Map<String, TensorView> row, Map<String, TensorView> other) {
    return row.keySet().stream()
        .allMatch(
            name ->
                Arrays.equals(row.get(name).shape, other.get(name).shape)
                    && row.get(name).hasSameElements(other.get(name)));
  }
}
