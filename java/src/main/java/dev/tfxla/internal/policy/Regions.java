package dev.tfxla.internal.policy;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Marks;
import dev.tfxla.internal.graph.Walk;
import dev.tfxla.internal.policy.Body.Operation;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.NodeDef;

/**
 * Divides nodes into few regions that can each be compiled, around those that are kept out. A
 * region waits only for earlier ones, and for the kept nodes after those.
 */
final class Regions {
  private final Body body;
  private final Policy policy;
  private final List<Operation> ordered;
  private final Map<Operation, List<Operation>> needs = new HashMap<>();
  private final Map<Operation, List<Operation>> users = new HashMap<>();
  private final Set<Operation> kept;

  /** The region of each node that is in one. */
  private final Map<Operation, Integer> regionOf = new HashMap<>();

  Regions(Body body, Policy policy, Predicate<Operation> isKept) {
    this.body = body;
    this.policy = policy;
    this.kept = new HashSet<>(Lists.filter(body.operations.values(), isKept));
    List<NodeDef> nodes = new ArrayList<>();
    Set<String> dead = body.deadNodes(); // a part would run these, and might fail on them
    for (Operation it :
        Lists.filter(body.operations.values(), each -> !dead.contains(each.node.getName()))) {
      // A loop of Switch and Merge ops is a cycle, which ends at a node that is kept out.
      NodeDef node =
          it.op().equals("NextIteration") ? it.node.toBuilder().clearInput().build() : it.node;
      nodes.add(node);
      needs.put(
          it, Lists.map(node.getInputList(), in -> body.operations.get(GraphIndex.nodeName(in))));
      needs.get(it).removeIf(Objects::isNull);
      needs.get(it).forEach(source -> Lists.addUnder(users, source, it));
    }
    this.ordered = Lists.map(GraphIndex.inOrder(nodes), it -> body.operations.get(it.getName()));
    if (ordered.size() < nodes.size()) {
      ordered.clear();
    }
    do {
      assign();
    } while (keepWhatCannotCross());
  }

  /** Each region that has work for XLA, with its nodes in order. */
  List<List<Operation>> all() {
    Map<Integer, List<Operation>> regions = new TreeMap<>();
    for (Operation it : Lists.filter(ordered, regionOf::containsKey)) {
      Lists.addUnder(regions, regionOf.get(it), it);
    }
    return Lists.filter(regions.values(), region -> region.stream().anyMatch(policy::isWork));
  }

  private void assign() {
    Map<Operation, Integer> levels = new HashMap<>();
    for (Operation it : ordered) {
      IntStream earliest =
          needs.get(it).stream().mapToInt(s -> levels.get(s) + (delays(s) ? 1 : 0));
      levels.put(it, earliest.max().orElse(0));
    }
    // Each node then moves to its first user, so that weights are read where they are needed.
    regionOf.clear();
    for (int i = ordered.size() - 1; i >= 0; i--) {
      Operation it = ordered.get(i);
      List<Operation> after = users.getOrDefault(it, Collections.emptyList());
      if (!kept.contains(it)) {
        after.stream().mapToInt(levels::get).min().ifPresent(level -> levels.put(it, level));
        boolean isIdle = GraphIndex.isPlumbing(it.node) || Marks.isCompiledCall(it.node);
        if (!it.isConstant() && (!isIdle || after.stream().anyMatch(regionOf::containsKey))) {
          regionOf.put(it, levels.get(it));
        }
      }
    }
  }

  /** Whether its users must be in a later region than its inputs. */
  private boolean delays(Operation it) {
    return kept.contains(it) && !needs.get(it).isEmpty();
  }

  /** Compiled code takes no string or list, and gives none of those nor a resource. */
  private boolean keepWhatCannotCross() {
    Map<Operation, List<Operation>> neighbours = new HashMap<>();
    List<Operation> pending = new ArrayList<>();
    for (Value result : Lists.filter(body.results, it -> isOpaque(it) || it.isHandle())) {
      policy.flow.makerOf(result).ifPresent(pending::add);
    }
    for (Operation it : ordered) {
      for (Value input : Lists.filter(it.inputs, each -> isOpaque(each) || each.isHandle())) {
        Operation source = policy.flow.makerOf(input).orElse(it);
        if (source.isConstant()) {
          continue;
        }
        if (isOpaque(input)) {
          Lists.addUnder(neighbours, source, it);
          Lists.addUnder(neighbours, it, source);
        }
        Integer from = source == it ? null : regionOf.get(source);
        if (!Objects.equals(from, regionOf.get(it)) && (isOpaque(input) || from != null)) {
          pending.add(source);
        }
      }
    }
    return kept.addAll(Lists.filter(Walk.along(pending, neighbours), regionOf::containsKey));
  }

  private static boolean isOpaque(Value value) {
    return value.type == DataType.DT_STRING || value.type == DataType.DT_VARIANT;
  }
}
