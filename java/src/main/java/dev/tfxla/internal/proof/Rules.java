package dev.tfxla.internal.proof;

import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/** What each op makes of the followed axis. An op that has no rule ends the proof. */
final class Rules {
  /** Gives an op's first outputs, or throws {@link Unproven}. */
  interface Rule {
    List<Symbolic> apply(Step step);
  }

  private final Map<String, Rule> byOp = new HashMap<>();

  /** {@code ops} are separated by spaces. */
  void add(String ops, Function<Step, Symbolic> rule) {
    addMany(ops, step -> Collections.singletonList(rule.apply(step)));
  }

  void addMany(String ops, Rule rule) {
    for (String op : ops.split(" ", -1)) {
      byOp.put(op, rule);
    }
  }

  Optional<Rule> of(String op) {
    return Optional.ofNullable(byOp.get(op));
  }
}
