package dev.tfxla.internal.proof;

import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Value;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** One run of a function or of the main graph. */
final class Frame {
  final Map<Value, Symbolic> tensors = new HashMap<>();

  /** What could make a check pass that fails for a call alone. */
  Optional<Operation> obstacle = Optional.empty();

  /** Whether one of its checks is sure to fail. */
  boolean fails;

  void note(Optional<Operation> found) {
    obstacle = obstacle.isPresent() ? obstacle : found;
  }
}
