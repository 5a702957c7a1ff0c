package dev.tfxla.internal.policy;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Walk;
import dev.tfxla.internal.policy.Body.Operation;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Deque;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.NodeDef;

/**
 * Finds what is known of each tensor, through calls, loops and branches. A function has one set of
 * facts, which holds for all its callers. Each fact visits each tensor once.
 */
final class Dataflow {
  private static final double LEAST_LARGE = 1000;

  final Body main;
  final List<Operation> everything = new ArrayList<>();
  final Set<Body> inLoops = new HashSet<>();

  /** Whether some op may give a free axis another size, with no sign of it in the shapes. */
  final Predicate<Body> resizes = new AnyOperation(this::mayResize, true);

  private final Map<Value, Operation> makers = new HashMap<>();
  private final Map<Value, List<Operation>> users = new HashMap<>();

  /** {@code roots} are nodes of the main graph. */
  Dataflow(GraphIndex index, List<NodeDef> roots) {
    List<Body> bodies = Body.allBehind(index, roots);
    main = bodies.get(0);
    bodies.forEach(body -> everything.addAll(body.operations.values()));
    everything.forEach(this::connect);
    for (Operation root : main.operations.values()) {
      spread(Fact.VARIES, Lists.filter(root.inputs, fed -> !makerOf(fed).isPresent()));
    }
    everything.forEach(this::startForwards);
    everything.forEach(this::startBackwards);
    findLoops();
  }

  /** The operation that gives a tensor, unless that is fed or is an argument. */
  Optional<Operation> makerOf(Value value) {
    return Optional.ofNullable(makers.get(value));
  }

  private void connect(Operation it) {
    it.outputs.forEach(output -> makers.put(output, it));
    if (it.op().equals("IdentityN")) {
      hand(it.inputs, it.outputs);
    } else if (it.entered.isEmpty()) {
      it.inputs.forEach(input -> Lists.addUnder(users, input, it));
    }
    for (Body body : it.entered) {
      hand(it.inputs.subList(it.isBranch() ? 1 : 0, it.inputs.size()), body.arguments);
      if (it.isLoop()) {
        hand(it.entered.get(0).results, body.arguments);
      } else {
        hand(body.results, it.outputs);
      }
    }
    if (it.isLoop() && !it.entered.isEmpty()) {
      hand(it.entered.get(0).arguments, it.outputs);
    }
  }

  private static void hand(List<Value> sources, List<Value> targets) {
    for (int i = 0; i < Math.min(sources.size(), targets.size()); i++) {
      sources.get(i).handedTo.add(targets.get(i));
      targets.get(i).handedFrom.add(sources.get(i));
    }
  }

  private void startForwards(Operation it) {
    // An output that the op's definition does not explain could be anything.
    spread(Fact.UNSIZED, Lists.filter(it.inputs, input -> input.type == DataType.DT_INVALID));
    boolean isUnknown = !it.rule.isPresent() && it.entered.isEmpty();
    if (isUnknown || it.isLoop() || it.isBranch() || it.has("varies") || it.has("rows")) {
      spread(Fact.VARIES, it.outputs);
    }
    if (isUnknown || it.has("counts") || it.has("rows")) {
      spread(Fact.UNSIZED, unsizedOutputs(it));
    }
    if (it.isLoop() && !isUnknown) {
      List<Integer> changing = it.changingVariables();
      it.entered.forEach(body -> spread(Fact.VARIES, Lists.map(changing, body.arguments::get)));
      // TensorFlow fails to compile a constant that loops hand on, so its users stay out too.
      Set<Value> changed = new HashSet<>(Lists.map(changing, it.outputs::get));
      spread(
          Fact.UNSIZED, Lists.filter(it.outputs, out -> !changed.contains(out) && !out.isHandle()));
      if (resizes.test(it.entered.get(0))) {
        spread(Fact.UNSIZED, Lists.map(it.freeVariables(), it.outputs::get));
      }
    }
    if (it.has("heavy")) {
      spread(Fact.ROUNDED, it.outputs);
    } else if (it.op().equals("Const")) {
      spread(Fact.LARGE, Lists.filter(it.outputs, value -> value.magnitude() >= LEAST_LARGE));
    }
  }

  private boolean mayResize(Operation it) {
    if (!it.entered.isEmpty()) {
      return it.entered.stream().anyMatch(resizes);
    } else if (it.op().equals("Tile") && it.rule.isPresent() && it.inputs.get(1).isAllOnes()) {
      return false; // as Keras masks a step
    }
    return !it.has("keeps_shape")
        && it.outputs.stream()
            .filter(output -> !output.hasKnownShape() && !output.isHandle())
            .map(Value::shape)
            .anyMatch(
                shape -> !shape.isPresent() || Lists.map(it.inputs, Value::shape).contains(shape));
  }

  private static List<Value> unsizedOutputs(Operation it) {
    String rows = it.rule.map(rule -> rule.traits.get("rows")).orElse("");
    // A handle is a scalar, but what a list holds may not be.
    return Lists.filter(
        it.outputs,
        output ->
            output.isHandle()
                ? output.type == DataType.DT_VARIANT
                : !output.isKnownFrom(output.outputName.equals(rows) ? 1 : 0));
  }

  private void spread(Fact fact, List<Value> start) {
    Map<Fact, Deque<Value>> pending = new EnumMap<>(Fact.class);
    Arrays.stream(Fact.values()).forEach(each -> pending.put(each, new ArrayDeque<>()));
    pending.get(fact).addAll(start);
    // A size that varies and a value that varies each bring about the other.
    while (pending.values().stream().anyMatch(values -> !values.isEmpty())) {
      pending.forEach(
          (each, values) -> {
            while (!values.isEmpty()) {
              pass(each, values.remove(), pending);
            }
          });
    }
  }

  private void pass(Fact fact, Value value, Map<Fact, Deque<Value>> pending) {
    if (!value.facts.add(fact)) {
      return;
    }
    pending.get(fact).addAll(value.handedTo);
    if (fact == Fact.UNSIZED) {
      pending.get(Fact.VARIES).add(value);
    }
    for (Operation user : users.getOrDefault(value, Collections.emptyList())) {
      boolean isSize = fact == Fact.VARIES && user.inputsWith("sizes").contains(value);
      if (fact == Fact.UNSIZED && isSizedByAnother(user)) {
        pending.get(Fact.VARIES).addAll(user.outputs);
      } else if (fact == Fact.UNSIZED || (isSize && !user.picksByValue())) {
        pending.get(Fact.UNSIZED).addAll(unsizedOutputs(user));
        pending.get(Fact.VARIES).addAll(user.outputs);
      } else if (!user.has("reads_size")) {
        pending.get(fact).addAll(user.outputs);
      }
    }
  }

  /** Whether an input of fixed size sets the shape, as the other factor does for a mask. */
  private static boolean isSizedByAnother(Operation user) {
    List<Value> deciding = user.inputsWith("shaped_by");
    if (deciding.isEmpty()
        && user.has("rounds")
        && user.has("keeps_shape")
        && !user.outputs.isEmpty()) {
      Optional<List<Long>> shape = user.outputs.get(0).shape();
      deciding = Lists.filter(user.inputs, it -> shape.isPresent() && it.shape().equals(shape));
    }
    return !deciding.stream().allMatch(it -> it.is(Fact.UNSIZED));
  }

  private void startBackwards(Operation it) {
    if (!it.isTrue(Attrs.VOUCHED_FOR)) {
      spreadBack(Fact.STEPPED, it.inputsWith("step"));
      if (it.has("compares") || (!it.rule.isPresent() && it.entered.isEmpty())) {
        spreadBack(Fact.COMPARED, it.inputs);
      }
    }
  }

  private void spreadBack(Fact fact, List<Value> start) {
    Deque<Value> pending = new ArrayDeque<>(start);
    while (!pending.isEmpty()) {
      Value value = pending.remove();
      boolean isMoot = fact == Fact.COMPARED && value.is(Fact.ROUNDED);
      boolean mayHoldFloats =
          value.isFloat()
              || value.type == DataType.DT_VARIANT
              || value.type.name().contains("COMPLEX");
      if (!isMoot && mayHoldFloats && value.facts.add(fact)) {
        pending.addAll(value.handedFrom);
        makerOf(value)
            .filter(it -> it.entered.isEmpty() && !it.op().equals("IdentityN"))
            .filter(it -> !it.has("heavy") && !it.has("reads_size"))
            .ifPresent(it -> pending.addAll(it.inputs));
      }
    }
  }

  private void findLoops() {
    List<Operation> loops = Lists.filter(everything, Operation::isLoop);
    inLoops.addAll(
        Walk.from(
            Lists.flatMap(loops, it -> it.entered),
            body -> Lists.flatMap(body.operations.values(), it -> it.entered)));
    Walk.from(Lists.flatMap(loops, it -> it.inputs), this::sourcesOf)
        .forEach(value -> value.facts.add(Fact.LOOPED));
  }

  private List<Value> sourcesOf(Value value) {
    return value.handedFrom.isEmpty()
        ? makerOf(value).map(it -> it.inputs).orElse(Collections.emptyList())
        : value.handedFrom;
  }
}
