package dev.tfxla.internal.proof;

import dev.tfxla.internal.policy.Body.Operation;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * Finds the inputs that index a table. JAX fills in NaN for a bad index, so its graphs have a proof
 * only for calls whose indices are in range. This merely suggests those ranges, and proves nothing.
 */
final class IndexInputs {
  /** By input, the rows of its smallest table. */
  final Map<String, Long> tableRows = new HashMap<>();

  private final Map<Symbolic, String> origins = new IdentityHashMap<>();

  void start(String input, Symbolic fed) {
    origins.put(fed, input);
  }

  void follow(Operation it, List<Symbolic> inputs, List<Symbolic> outputs) {
    if (outputs.size() != 1 || !it.entered.isEmpty()) {
      return;
    }
    Symbolic table = inputs.isEmpty() ? null : inputs.get(0);
    if (it.op().equals("GatherV2") && origins.containsKey(inputs.get(1))) {
      if (table.hasRank() && table.rank() > 0 && table.axis(0).size.isConstant()) {
        tableRows.merge(origins.get(inputs.get(1)), table.axis(0).size.constant(), Math::min);
      }
    } else if (!it.outputs.isEmpty() && SourceRules.isWhole(it.outputs.get(0).type)) {
      inputs.stream()
          .map(origins::get)
          .filter(Objects::nonNull)
          .findFirst()
          .ifPresent(input -> origins.put(outputs.get(0), input));
    }
  }
}
