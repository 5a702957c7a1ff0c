package dev.tfxla.internal.policy;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Conditions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.tensorflow.proto.NodeDef;

/** A row of compile_rules.txt, which says of each op whether XLA may compile it. */
public final class Rule {
  private static final Map<String, List<Rule>> BY_OP = new HashMap<>();

  static {
    String text = String.join("\n", Facts.lines("facts/compile_rules.txt"));
    for (String line : text.replaceAll("\n +", " ").split("\n")) {
      String[] columns = line.split(" \\| ");
      Rule rule = new Rule(columns[0], columns[1], columns[2]);
      Arrays.stream(columns[3].split(" ")).forEach(op -> Lists.addUnder(BY_OP, op, rule));
    }
  }

  /** One of compile, guard, check and out. */
  final String verdict;

  /** What a guard or a check tests, such as {@code not_nan}. */
  public final String test;

  /** The positions of the inputs that a guard reads. */
  public final List<Integer> tested;

  /** Each trait's argument, such as "1,2" for {@code sizes:1,2}. */
  final Map<String, String> traits = new HashMap<>();

  private final String when;

  private Rule(String verdict, String traits, String when) {
    String[] parts = (verdict + "::").split(":", -1);
    this.verdict = parts[0];
    this.test = parts[1];
    this.tested = integers(parts[2]);
    this.when = when;
    for (String trait : traits.split(" ")) {
      String[] named = (trait + ":").split(":", -1);
      this.traits.put(named[0], named[1]);
    }
  }

  /** The row that gives the node's traits. It goes by the node's attributes alone. */
  static Optional<Rule> usual(NodeDef node) {
    return rows(node.getOp())
        .filter(rule -> !rule.traits.containsKey("="))
        .filter(rule -> Conditions.hold(rule.when, key -> Conditions.spellings(node, key)))
        .findFirst();
  }

  static Optional<Rule> inContext(String op, Function<String, Collection<String>> valuesOf) {
    return rows(op).filter(rule -> Conditions.hold(rule.when, valuesOf)).findFirst();
  }

  /** The inputs that a trait such as {@code sizes:1,2} names, of a node that has this many. */
  List<Integer> positions(String trait, int inputs) {
    List<Integer> named = integers(traits.getOrDefault(trait, ""));
    named.removeIf(position -> position < -inputs || position >= inputs);
    return Lists.map(named, position -> Math.floorMod(position, inputs));
  }

  private static Stream<Rule> rows(String op) {
    return BY_OP.getOrDefault(op, Collections.emptyList()).stream();
  }

  private static List<Integer> integers(String text) {
    return text.isEmpty()
        ? new ArrayList<>()
        : Lists.map(Arrays.asList(text.split(",")), Integer::valueOf);
  }
}
