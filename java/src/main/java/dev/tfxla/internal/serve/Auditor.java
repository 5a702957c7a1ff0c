package dev.tfxla.internal.serve;

import dev.tfxla.internal.Log;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorView;
import java.util.Map;
import java.util.function.BiConsumer;

/** Hands copies of a few of one model's compiled calls to its background thread. */
final class Auditor {
  /** A comparison takes several times as much of the heap as the tensors do. */
  private static final long MOST_ELEMENTS = 1 << 24;

  private final AuditBudget budget;
  private final BackgroundCompiler background;
  private volatile boolean isOn;

  Auditor(AuditBudget budget, BackgroundCompiler background) {
    this.budget = budget;
    this.background = background;
  }

  void start() {
    isOn = true;
  }

  /** Whether the call that has just ended is to be given to {@link #audit}. */
  boolean chooses() {
    return isOn && budget.claim();
  }

  /** The tensors stay the caller's, and no failure here reaches it. */
  void audit(
      Map<String, TensorView> inputs,
      Outputs answer,
      BiConsumer<Map<String, TensorView>, Outputs> review) {
    long start = budget.now();
    boolean isHandedOver = false;
    try {
      if (elements(inputs, answer) <= MOST_ELEMENTS) {
        Map<String, TensorView> given = Maps.mapValues(inputs, (name, it) -> it.copyOnHeap());
        Outputs got = answer.changed((name, it) -> it.copyOnHeap());
        long copying = budget.now() - start;
        isHandedOver = background.offer(() -> finish(() -> review.accept(given, got), copying));
      }
    } catch (OutOfMemoryError e) {
      Log.warning("The heap had no room for the copies that an audit of XLA's answers needs.");
    } finally {
      if (!isHandedOver) {
        budget.release(budget.now() - start);
      }
    }
  }

  private void finish(Runnable review, long copyingNanos) {
    long start = budget.now();
    try {
      review.run();
    } catch (RuntimeException e) {
      Log.warning("An audit of XLA's answers failed: %s", Text.gist(String.valueOf(e)));
    } finally {
      budget.release(copyingNanos + budget.now() - start);
    }
  }

  private static long elements(Map<String, TensorView> inputs, Outputs answer) {
    return TensorView.elements(inputs)
        + answer.shapes().values().stream().mapToLong(Shapes::count).sum();
  }
}
