package dev.tfxla.internal.policy;

import dev.tfxla.internal.policy.Body.Operation;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Predicate;

/** Whether any operation of a function passes a test. It looks at each function once. */
final class AnyOperation implements Predicate<Body> {
  private final Predicate<Operation> test;
  private final boolean ifRecursive;
  private final Map<Body, Boolean> known = new HashMap<>();

  /** A live graph may be recursive, and {@code ifRecursive} is the answer for such a call. */
  AnyOperation(Predicate<Operation> test, boolean ifRecursive) {
    this.test = test;
    this.ifRecursive = ifRecursive;
  }

  @Override
  public boolean test(Body body) {
    if (known.putIfAbsent(body, ifRecursive) == null) {
      known.put(body, body.operations.values().stream().anyMatch(test));
    }
    return known.get(body);
  }
}
