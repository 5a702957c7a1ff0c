package dev.tfxla.internal.policy;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Walk;
import dev.tfxla.internal.policy.Body.Operation;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.NodeDef;

/**
 * Which calls XLA compiles whole, and the regions of the other functions. The Python tool's {@code
 * passes/compile} comes to the same parts.
 */
public final class Partition {
  /** A smaller cluster would cost each step of a loop more than it saves. */
  private static final int FEWEST_IN_A_LOOP = 4;

  public final Policy policy;
  public final List<Operation> whole = new ArrayList<>();
  public final Map<Body, List<List<Operation>>> regions = new LinkedHashMap<>();

  /** Whether all regions become clusters. Otherwise only those of the main graph do. */
  public final boolean isClustered;

  private final List<Operation> outside = new ArrayList<>();

  /** {@code roots} are the nodes of the main graph that will run. */
  public Partition(GraphIndex index, List<NodeDef> roots, boolean isClustered) {
    Dataflow flow = new Dataflow(index, roots);
    this.isClustered = isClustered;
    this.policy = new Policy(flow, isClustered);
    List<NodeDef> compiled =
        Lists.map(Lists.filter(flow.everything, Operation::isCompiled), it -> it.node);
    Set<String> frozen = index.reachedFrom(compiled).keySet();
    for (Operation call : Lists.filter(flow.main.operations.values(), it -> it.isCall)) {
      (canBeWhole(call) ? whole : outside).add(call);
    }
    divide(flow.main, it -> it.isCall);
    for (int i = 0; i < outside.size(); i++) {
      // Parts in a loop's body would each be launched once for each step.
      if (isClustered || !outside.get(i).isLoop()) {
        for (Body body : outside.get(i).entered) {
          if (!frozen.contains(body.name()) && !regions.containsKey(body)) {
            divide(body, it -> false);
          }
        }
      }
    }
  }

  /** All that will run outside the calls that are compiled already. */
  public List<Operation> uncompiled() {
    return behind(policy.flow.main.operations.values());
  }

  /** All that is to be compiled, with what it runs. It leaves out the author's own parts. */
  public List<Operation> members() {
    List<Operation> found = new ArrayList<>(whole);
    regions.values().forEach(each -> each.forEach(found::addAll));
    return behind(found);
  }

  /** Whether XLA would run anything, counting what is compiled already. */
  public boolean hasWorkForXla() {
    return members().stream().anyMatch(policy::isWork)
        || policy.flow.everything.stream().anyMatch(Operation::isCompiled);
  }

  /** The ops that keep themselves, and perhaps their callers, out of XLA. */
  public List<Operation> kept() {
    return Lists.filter(
        behind(outside),
        it ->
            !it.isCall
                && !GraphIndex.isPlumbing(it.node)
                && it.node.getInputCount() > 0
                && (it.entered.isEmpty() ? policy.isKeptOut(it) : !policy.canBeWhole(it)));
  }

  /** A call that needs a guard is divided, since the Python tool can guard only inside it. */
  private boolean canBeWhole(Operation call) {
    return Lists.concat(call.inputs, call.outputs).stream()
            .noneMatch(it -> it.type == DataType.DT_VARIANT)
        && !call.isCompiled()
        && !policy.isKeptOut(call)
        && !policy.needsGuard(call);
  }

  private void divide(Body body, Predicate<Operation> isApart) {
    regions.put(body, new Regions(body, policy, isApart.or(policy::isKeptOut)).all());
    if (isClustered && policy.flow.inLoops.contains(body)) {
      regions.get(body).removeIf(it -> Lists.filter(it, policy::isWork).size() < FEWEST_IN_A_LOOP);
    }
    Set<Operation> inside = new HashSet<>();
    regions.get(body).forEach(inside::addAll);
    outside.addAll(Lists.filter(body.operations.values(), isApart.or(inside::contains).negate()));
  }

  /** These, and what they run outside the calls that are compiled already. */
  public static List<Operation> behind(Collection<Operation> start) {
    return new ArrayList<>(Walk.from(start, Partition::runBy));
  }

  private static List<Operation> runBy(Operation it) {
    return it.isCompiled()
        ? Collections.emptyList()
        : Lists.flatMap(it.entered, body -> body.operations.values());
  }
}
