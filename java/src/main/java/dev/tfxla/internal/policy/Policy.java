package dev.tfxla.internal.policy;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.Conditions;
import dev.tfxla.internal.graph.Disagreements;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Marks;
import dev.tfxla.internal.natives.Machine;
import dev.tfxla.internal.policy.Body.Operation;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.tensorflow.proto.DataType;

/**
 * Decides of each node: compile it, compile it with a guard, or keep it out of XLA. What the author
 * compiled stays as it is: it gets no guard, and is never divided.
 */
public final class Policy {
  private static final long MOST_CHECKED = 1 << 16;
  private static final int MOST_FUSED_STEPS = 4;

  public final Predicate<Body> holdsGuard = new AnyOperation(this::needsGuard, false);

  /** Grappler fuses a loop's Relu, and so drops NaN, only if the loop's function is inlined. */
  public final Predicate<Body> fusesInALoop = new AnyOperation(this::isFusedInALoop, false);

  /** The ops that stay out of XLA, so that Grappler can fuse them into one layer. */
  public final Set<Operation> fusedLayers = new HashSet<>();

  final Dataflow flow;
  private final boolean isClustered;
  private final Predicate<Body> holdsKept = new AnyOperation(this::isKeptOut, true);
  private final Predicate<Body> holdsWork = new AnyOperation(this::isWork, false);
  private final Predicate<Body> holdsFreeSizes = new AnyOperation(this::hasFreeSizes, true);
  private final Map<Operation, Optional<Rule>> verdicts = new HashMap<>();

  Policy(Dataflow flow, boolean isClustered) {
    this.flow = flow;
    this.isClustered = isClustered;
    List<Operation> unguarded =
        Lists.filter(
            flow.everything,
            it -> Facts.of("fused_activations").contains(it.op()) && !canGuard(it.body));
    if (!unguarded.isEmpty() && Machine.mayUseOneDnn()) {
      unguarded.forEach(it -> addLayer(it, MOST_FUSED_STEPS));
    }
  }

  /** oneDNN's fused Relu makes 0 of NaN, and a lone one does not. So XLA may not take its layer. */
  private boolean addLayer(Operation last, int stepsLeft) {
    boolean isLayer = false;
    for (Value input : stepsLeft > 0 ? last.inputs : last.inputs.subList(0, 0)) {
      Operation before = flow.makerOf(input.source()).orElse(last);
      boolean isBias = Facts.of("fused_steps").contains(before.op());
      if (before != last
          && (isBias
              ? addLayer(before, stepsLeft - 1) || before.op().startsWith("FusedBatchNorm")
              : before.has("heavy") && stepsLeft < MOST_FUSED_STEPS)) {
        Collections.addAll(fusedLayers, before, last);
        isLayer = true;
      }
    }
    return isLayer;
  }

  public Optional<Rule> guardOf(Operation it) {
    return safeRule(it).filter(rule -> mayFail(it, rule));
  }

  public Optional<Rule> checkOf(Operation it) {
    return safeRule(it).filter(rule -> rule.verdict.equals("check"));
  }

  /** Whether it, or an op that it runs, is compiled with a guard. */
  public boolean needsGuard(Operation it) {
    if (it.entered.isEmpty()) {
      return guardOf(it).isPresent();
    }
    return !it.isCompiled()
        && ((it.isLoop() && !it.freeVariables().isEmpty())
            || it.entered.stream().anyMatch(holdsGuard));
  }

  boolean isKeptOut(Operation it) {
    if (!it.entered.isEmpty()) {
      return it.entered.stream().anyMatch(holdsKept) || !canBeWhole(it);
    }
    return !it.op().equals("Const") && !safeRule(it).isPresent();
  }

  /** Whether it computes on values, and is not compiled already. */
  boolean isWork(Operation it) {
    if (GraphIndex.isPlumbing(it.node) || Marks.isCompiledCall(it.node)) {
      return false;
    }
    return it.entered.isEmpty()
        ? any(Fact.VARIES, it.outputs)
        : it.entered.stream().anyMatch(holdsWork);
  }

  /** Whether a call, loop or branch could be compiled whole, if all the ops inside it can. */
  boolean canBeWhole(Operation it) {
    boolean returnsVariable =
        !it.isLoop() && it.outputs.stream().anyMatch(out -> out.type == DataType.DT_RESOURCE);
    if (Marks.isOurs(it.node)
        || any(Fact.UNSIZED, it.inputs)
        || returnsVariable
        || !hasCompiledTypes(it)) {
      return false;
    }
    return it.isCall
        || (!isClustered
            && canGuard(it.body)
            && (it.isLoop() ? keepsItsRanks(it) : hasEvenBranches(it)));
  }

  /** The row by which the op is compiled, unless it stays out. */
  private Optional<Rule> safeRule(Operation it) {
    return verdicts.computeIfAbsent(
        it,
        same ->
            it.rule
                .flatMap(usual -> Rule.inContext(it.op(), key -> valuesOf(it, key)))
                .filter(rule -> isSafe(it, rule) && !fusedLayers.contains(it))
                .filter(rule -> canGuard(it.body) || !mayFail(it, rule)));
  }

  /** A guard needs a function around it. In a clustered loop, it would be launched at each step. */
  private boolean canGuard(Body body) {
    return body.isFunction() && !(isClustered && flow.inLoops.contains(body));
  }

  private static boolean isSafe(Operation it, Rule rule) {
    boolean feedsStep = any(Fact.STEPPED, it.outputs) || any(Fact.COMPARED, it.outputs);
    return !rule.verdict.equals("out")
        && !Disagreements.DIFFERS.at(it.node).isPresent()
        && !Disagreements.NARROW.at(it.node).isPresent()
        && hasCompiledTypes(it)
        && (rule.test.equals("picks") || !any(Fact.VARIES, it.inputsWith("sizes")))
        && !any(Fact.UNSIZED, Lists.concat(it.inputs, it.outputs))
        && !(it.has("rounds") && !rule.test.equals("exact") && feedsStep);
  }

  /** Whether each variable keeps its rank, so that a guard can hold it to its first shape. */
  private static boolean keepsItsRanks(Operation loop) {
    Body body = loop.entered.get(0);
    return loop.freeVariables().stream()
        .allMatch(
            n -> {
              Optional<Integer> rank = body.arguments.get(n).shape().map(List::size);
              return rank.isPresent() && rank.equals(body.results.get(n).shape().map(List::size));
            });
  }

  private boolean hasEvenBranches(Operation branch) {
    // XLA compiles all branches, although the model may have one for each kind of shape.
    if (!flow.inLoops.contains(branch.body)
        && (branch.inputs.stream().anyMatch(Policy::isFree)
            || branch.entered.stream().anyMatch(holdsFreeSizes))) {
      return false;
    }
    boolean mayResize = branch.entered.stream().anyMatch(flow.resizes);
    for (int n = 0; n < branch.outputs.size(); n++) {
      Value first = branch.entered.get(0).results.get(n);
      for (Body other : branch.entered) {
        if (first.type == DataType.DT_VARIANT
            || !first.shape().isPresent()
            || !first.shape().equals(other.results.get(n).shape())
            || (mayResize && !first.hasKnownShape())) {
          return false;
        }
      }
    }
    return true;
  }

  private boolean isFusedInALoop(Operation it) {
    return it.entered.stream().anyMatch(fusesInALoop)
        || (flow.inLoops.contains(it.body) && Facts.of("fused_activations").contains(it.op()));
  }

  private boolean hasFreeSizes(Operation it) {
    return it.outputs.stream().anyMatch(Policy::isFree)
        || it.entered.stream().anyMatch(holdsFreeSizes);
  }

  private static boolean isFree(Value value) {
    return value.type != DataType.DT_RESOURCE && !value.hasKnownShape();
  }

  private static boolean hasCompiledTypes(Operation it) {
    // An assertion's other inputs are only its message.
    List<Value> values =
        it.op().equals("Assert") ? it.inputs.subList(0, 1) : Lists.concat(it.inputs, it.outputs);
    return values.stream()
        .allMatch(v -> v.isFloat() || Facts.of("other_compiled_types").contains(v.type.name()));
  }

  /** Whether the row asks for a guard that could ever be false. */
  private static boolean mayFail(Operation it, Rule rule) {
    if (!rule.verdict.equals("guard") || it.isTrue(Attrs.VOUCHED_FOR)) {
      return false;
    }
    List<Value> tested = Lists.map(rule.tested, it.inputs::get);
    if (rule.test.equals("not_nan") || rule.test.equals("finite")) {
      return tested.stream().anyMatch(Value::isFloat);
    }
    Value first = tested.get(0);
    boolean isSmall =
        first.hasKnownShape()
            && first.shape().get().stream().mapToDouble(n -> n).reduce(1, (a, b) -> a * b)
                <= MOST_CHECKED;
    Optional<List<Long>> values = isSmall ? first.integers() : Optional.empty();
    if (values.isPresent() && rule.test.equals("nonzero")) {
      return values.get().contains(0L);
    } else if (values.isPresent() && it.op().equals("GatherV2") && it.integer("batch_dims") == 0) {
      Optional<List<Long>> axis = it.inputs.get(2).integers().filter(one -> !one.isEmpty());
      long size = axis.isPresent() ? it.inputs.get(0).size(axis.get().get(0)) : Value.UNKNOWN;
      return !values.get().stream().allMatch(index -> index >= 0 && index < size);
    }
    return true;
  }

  private static boolean any(Fact fact, List<Value> values) {
    return values.stream().anyMatch(value -> value.is(fact));
  }

  /** What a row's condition may test. */
  private Collection<String> valuesOf(Operation it, String key) {
    switch (key) {
      case "release":
        return Disagreements.RELEASES_TO_HEED;
      case "place":
        return flow.inLoops.contains(it.body)
            ? Collections.singleton("loop")
            : Collections.nCopies(any(Fact.LOOPED, it.outputs) ? 1 : 0, "before_loop");
      case "slice":
        return Collections.nCopies(it.picksByValue() ? 1 : 0, "picks");
      case "input0":
        return wordsFor(it.inputs, 0);
      case "input1":
        return wordsFor(it.inputs, 1);
      case "output":
        return wordsFor(it.outputs, 0);
      default:
        return Conditions.spellings(it.node, key);
    }
  }

  private static Set<String> wordsFor(List<Value> values, int position) {
    if (position >= values.size()) {
      return Collections.singleton("absent");
    }
    Value value = values.get(position);
    String producer = value.source().op();
    Map<String, Boolean> words = new HashMap<>();
    words.put(producer.isEmpty() ? "argument" : producer, true);
    words.put("varies", value.is(Fact.VARIES));
    words.put("large", !value.is(Fact.VARIES) && value.is(Fact.LARGE));
    words.put("ranked", value.shape().isPresent());
    words.put("rows", value.isKnownFrom(1));
    words.put("known", value.hasKnownShape());
    words.put("scalar", value.shape().filter(List::isEmpty).isPresent());
    words.put("single", value.shape().equals(Optional.of(Collections.singletonList(1L))));
    words.values().removeIf(holds -> !holds);
    return words.keySet();
  }
}
