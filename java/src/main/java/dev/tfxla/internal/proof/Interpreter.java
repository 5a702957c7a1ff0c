package dev.tfxla.internal.proof;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.SideEffects;
import dev.tfxla.internal.policy.Body;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Value;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/**
 * Runs a graph on {@link Symbolic} tensors. What is unproven spreads to its users, and matters only
 * if it reaches an output or one of the model's own checks.
 */
final class Interpreter {
  private static final Rules RULES = allRules();
  private static final List<String> HANDING_ON =
      Arrays.asList(
          "Identity",
          "IdentityN",
          "StopGradient",
          "PreventGradient",
          "Snapshot",
          "DeepCopy",
          "PlaceholderWithDefault",
          "GuaranteeConst",
          "XlaSharding",
          "XlaOptimizationBarrier",
          "XlaClusterOutput");

  private final Subject subject;
  private final IndexInputs indices;
  private final Map<Body, List<Operation>> orders = new HashMap<>();
  private long stepsLeft;

  /** It gives up after so many ops, since loops and calls repeat theirs. */
  Interpreter(Subject subject, IndexInputs indices, long mostSteps) {
    this.indices = indices;
    this.subject = subject;
    this.stepsLeft = mostSteps;
  }

  private static Rules allRules() {
    Rules rules = new Rules();
    SourceRules.addTo(rules);
    ElementwiseRules.addTo(rules);
    LayoutRules.addTo(rules);
    SliceRules.addTo(rules);
    ReductionRules.addTo(rules);
    ProductRules.addTo(rules);
    WindowRules.addTo(rules);
    IndexRules.addTo(rules);
    SparseRules.addTo(rules);
    ListRules.addTo(rules);
    return rules;
  }

  /** A function's results. What its checks show goes to the caller. */
  private List<Symbolic> call(Body function, List<Symbolic> arguments, Frame caller) {
    Frame frame = new Frame();
    for (int i = 0; i < arguments.size(); i++) {
      frame.tensors.put(function.arguments.get(i), arguments.get(i));
    }
    Map<String, Operation> blocked = run(function, frame);
    for (String awaited : function.function.getControlRetMap().values()) {
      frame.note(Optional.ofNullable(blocked.get(awaited)));
    }
    caller.note(frame.obstacle);
    caller.fails |= frame.fails;
    return Lists.map(function.results, frame.tensors::get);
  }

  /** Returns the obstacle of each node that has one, for the nodes that wait for it. */
  Map<String, Operation> run(Body body, Frame frame) {
    Map<String, Operation> blocked = new HashMap<>();
    for (Operation it : orders.computeIfAbsent(body, Interpreter::inOrder)) {
      List<Symbolic> inputs = Lists.map(it.inputs, frame.tensors::get);
      Optional<Operation> awaited =
          it.node.getInputList().stream()
              .filter(input -> input.startsWith("^"))
              .map(input -> blocked.get(GraphIndex.nodeName(input)))
              .filter(Objects::nonNull)
              .findFirst();
      boolean isStuck = awaited.isPresent() || inputs.contains(null) || --stepsLeft < 0;
      List<Symbolic> outputs = isStuck ? Collections.emptyList() : outputsOf(it, inputs, frame);
      indices.follow(it, inputs, outputs);
      Operation cause = awaited.orElse(it);
      for (int i = 0; i < it.outputs.size(); i++) {
        Symbolic output = i < outputs.size() ? outputs.get(i) : null;
        frame.tensors.put(it.outputs.get(i), output == null ? Symbolic.unproven(cause) : output);
      }
      // A call's unused results do not count, and its checks have been noted.
      if (isStuck) {
        blocked.put(it.node.getName(), cause);
        frame.note(Optional.of(cause).filter(any -> isCheck(it) || !it.entered.isEmpty()));
      } else if (it.entered.isEmpty()
          && !outputs.isEmpty()
          && outputs.get(0).kind == Kind.UNPROVEN) {
        blocked.put(it.node.getName(), outputs.get(0).obstacle);
      }
    }
    return blocked;
  }

  private static List<Operation> inOrder(Body body) {
    return Lists.map(
        GraphIndex.inOrder(Lists.map(body.operations.values(), it -> it.node)),
        node -> body.operations.get(node.getName()));
  }

  private static boolean isCheck(Operation it) {
    return Facts.of("checks").contains(it.op());
  }

  private List<Symbolic> outputsOf(Operation it, List<Symbolic> inputs, Frame frame) {
    if (!it.entered.isEmpty()) {
      return new ControlFlow(this::call, subject, it, frame).run(inputs);
    } else if (HANDING_ON.contains(it.op())) {
      return inputs;
    } else if (isCheck(it) && !inputs.isEmpty()) {
      Symbolic checked = inputs.get(0);
      boolean isAssertion = it.op().equals("Assert");
      boolean isSound = checked.kind == Kind.SAME || (isAssertion && checked.kind == Kind.AT_MOST);
      if (isAssertion && checked.kind == Kind.SIZES && subject.isLength) {
        isSound = checked.elements.stream().allMatch(subject.preconditions::tryToRequire);
      }
      frame.note(
          isSound ? Optional.empty() : Optional.of(Symbolic.blame(it, inputs.subList(0, 1))));
      frame.fails |= isAssertion && checked.isShared() && checked.values.is(0);
      return inputs.subList(0, it.outputs.size());
    }
    return clamped(it, inputs).map(Collections::singletonList).orElseGet(() -> byRule(it, inputs));
  }

  private List<Symbolic> byRule(Operation it, List<Symbolic> inputs) {
    boolean isShared = inputs.stream().allMatch(Symbolic::isShared);
    try {
      Step step = new Step(it, inputs, subject);
      List<Symbolic> outputs = RULES.of(it.op()).orElseThrow(Unproven::new).apply(step);
      step.requireTheRestShared();
      // An axis of rows against another would pair each row with every other.
      Unproven.unless(
          subject.isLength || outputs.stream().allMatch(out -> out.followed().size() < 2));
      List<Symbolic> all = new ArrayList<>();
      for (Value output : it.outputs) {
        Symbolic found =
            all.size() < outputs.size()
                ? outputs.get(all.size())
                : isShared ? shared(output, inputs) : Symbolic.unproven(it);
        all.add(withRecordedSizes(found, output));
      }
      return all;
    } catch (Unproven
        | ArithmeticException
        | IndexOutOfBoundsException
        | IllegalArgumentException e) {
      // The last three come from a node that is not well formed, which TensorFlow will refuse.
      boolean isSteady =
          !SideEffects.drawsAtRandom(it.node) && Attrs.references(it.node).count() == 0;
      Symbolic unproven = Symbolic.unproven(Symbolic.blame(it, inputs));
      return Lists.map(
          it.outputs, output -> isShared && isSteady ? shared(output, inputs) : unproven);
    }
  }

  /** The result of any op whose inputs are the same in both runs. */
  private static Symbolic shared(Value output, List<Symbolic> inputs) {
    boolean isOrdinary = inputs.stream().allMatch(input -> input.values.isOrdinary());
    Interval values = isOrdinary ? Interval.FINITE : Interval.ANY;
    // A handle's own shape is not the shape of what it holds.
    Optional<List<Long>> shape = output.isHandle() ? Optional.empty() : output.shape();
    return shape.isPresent()
        ? Symbolic.of(SourceRules.axesOf(shape.get()), values)
        : Symbolic.ofUnknownRank(values);
  }

  private static Symbolic withRecordedSizes(Symbolic tensor, Value output) {
    if (tensor.kind != Kind.SAME || output.isHandle() || !output.shape().isPresent()) {
      return tensor;
    }
    List<Axis> recorded = SourceRules.axesOf(output.shape().get());
    if (!tensor.hasRank()) {
      return tensor.reshaped(recorded);
    }
    List<Axis> axes = tensor.axes();
    for (int i = 0; axes.size() == recorded.size() && i < axes.size(); i++) {
      if (!axes.get(i).isFollowed()
          && !axes.get(i).size.isConstant()
          && recorded.get(i).size.isConstant()) {
        axes.set(i, recorded.get(i));
      }
    }
    return tensor.reshaped(axes);
  }

  /** A bincount's size is min(n, max(n, the largest value)), which is n whatever the values. */
  private static Optional<Symbolic> clamped(Operation it, List<Symbolic> inputs) {
    if (inputs.size() != 2
        || inputs.get(1).kind != Kind.UNPROVEN
        || inputs.get(0).obstacle != null) {
      return Optional.empty();
    }
    Symbolic limit = inputs.get(0);
    if (limit.elements == null
        || limit.rank() > 0
        || !it.outputs.stream()
            .allMatch(out -> out.shape().equals(Optional.of(Collections.emptyList())))) {
      return Optional.empty();
    } else if (it.op().equals("Maximum")) {
      return Optional.of(Symbolic.unproven(inputs.get(1).obstacle, limit.elements.get(0)));
    }
    return Optional.of(limit)
        .filter(same -> it.op().equals("Minimum") && limit.elements.equals(inputs.get(1).elements));
  }
}
