package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.policy.Body;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;

/** Follows the axis into one call, branch or loop. No row may steer the way for another. */
final class ControlFlow {
  /** Runs a function, and gives its results. */
  interface Functions {
    List<Symbolic> call(Body function, List<Symbolic> arguments, Frame caller);
  }

  private final Functions functions;
  private final Subject subject;
  private final Operation operation;
  private final Frame frame;

  ControlFlow(Functions functions, Subject subject, Operation operation, Frame frame) {
    this.functions = functions;
    this.subject = subject;
    this.operation = operation;
    this.frame = frame;
  }

  List<Symbolic> run(List<Symbolic> inputs) {
    if (operation.isCall) {
      return call(0, inputs, frame);
    }
    return operation.isLoop()
        ? loop(inputs)
        : branch(inputs.get(0), inputs.subList(1, inputs.size()));
  }

  private List<Symbolic> call(int function, List<Symbolic> arguments, Frame caller) {
    List<Symbolic> results = functions.call(operation.entered.get(function), arguments, caller);
    return Lists.map(results, result -> result == null ? Symbolic.unproven(operation) : result);
  }

  /** A check that the branches or the steps hold may be skipped too. */
  private List<Symbolic> steeredBy(Symbolic choice) {
    Operation obstacle = Symbolic.blame(operation, Collections.singletonList(choice));
    frame.note(Optional.of(obstacle));
    return Collections.nCopies(operation.outputs.size(), Symbolic.unproven(obstacle));
  }

  private List<Symbolic> branch(Symbolic choice, List<Symbolic> arguments) {
    boolean isIf = operation.op().endsWith("If");
    if (isIf && choice.kind == Kind.AT_MOST) { // as tf.debugging guards an assertion
      Frame otherwise = new Frame();
      call(1, knowing(choice, 0, arguments), otherwise);
      return otherwise.fails ? call(0, knowing(choice, 1, arguments), frame) : steeredBy(choice);
    } else if (!choice.isShared()) {
      return steeredBy(choice);
    } else if (isIf && choice.elements != null && choice.rank() == 0 && choice.values.isExact()) {
      return call(choice.values.is(0) ? 1 : 0, arguments, frame);
    }
    Frame either = new Frame();
    List<Symbolic> results = call(0, arguments, either);
    for (int i = 1; i < operation.entered.size(); i++) {
      results = join(results, call(i, arguments, either), new HashSet<>());
    }
    frame.note(either.obstacle);
    return results;
  }

  private static List<Symbolic> knowing(Symbolic choice, long truth, List<Symbolic> arguments) {
    return Lists.map(arguments, it -> it == choice ? Symbolic.scalar(Size.of(truth)) : it);
  }

  private List<Symbolic> join(List<Symbolic> these, List<Symbolic> others, Set<Size> widened) {
    List<Symbolic> joined = new ArrayList<>();
    for (int i = 0; i < these.size(); i++) {
      joined.add(these.get(i).join(others.get(i), widened, operation));
    }
    return joined;
  }

  private List<Symbolic> loop(List<Symbolic> inputs) {
    Frame inside = new Frame();
    Symbolic goesOn = call(1, inputs, new Frame()).get(0);
    if (!goesOn.isShared()) {
      return overTheAxis(inputs).orElseGet(() -> steeredBy(goesOn));
    }
    List<Symbolic> state = settled(inputs, inside, UnaryOperator.identity());
    Symbolic test = call(1, state, inside).get(0);
    frame.note(inside.obstacle);
    return test.isShared() ? state : steeredBy(test);
  }

  /** What holds of the loop's variables after any number of steps. */
  private List<Symbolic> settled(
      List<Symbolic> start, Frame inside, UnaryOperator<List<Symbolic>> afterStep) {
    Set<Size> widened = new HashSet<>();
    List<Symbolic> state = start;
    while (true) {
      List<Symbolic> next = join(state, afterStep.apply(call(0, state, inside)), widened);
      if (next.equals(state)) {
        return state;
      }
      state = next;
    }
  }

  /**
   * A loop as tf.map_fn writes it: counters from 0 up to the followed size, and lists of that
   * length. Nothing else may change, so that no step can tell another what it saw.
   */
  private Optional<List<Symbolic>> overTheAxis(List<Symbolic> inputs) {
    Size step = Size.varying();
    Symbolic counter = Symbolic.scalar(step);
    List<Integer> changing = operation.changingVariables();
    List<Integer> counters = Lists.filter(changing, n -> isScalar(inputs.get(n), Size.ZERO));
    List<Symbolic> start = new ArrayList<>(inputs);
    counters.forEach(n -> start.set(n, counter));
    if (!changing.stream().allMatch(n -> counters.contains(n) || isListOfRows(inputs.get(n)))) {
      return Optional.empty();
    }
    Frame inside = new Frame();
    subject.counters.put(step, subject.size);
    List<Integer> steady = new ArrayList<>(counters);
    List<Symbolic> state =
        settled(
            start,
            inside,
            results -> {
              steady.removeIf(n -> !isScalar(results.get(n), step.plus(1)));
              List<Symbolic> next = new ArrayList<>(results);
              counters.forEach(n -> next.set(n, counter));
              return next;
            });
    subject.counters.remove(step);
    if (!steady.equals(counters)
        || !isScalar(call(1, state, inside).get(0), SizeOps.isLess(step, subject.size))) {
      return Optional.empty();
    }
    frame.note(inside.obstacle);
    List<Symbolic> results = new ArrayList<>(state);
    counters.forEach(n -> results.set(n, Symbolic.scalar(subject.size)));
    return Optional.of(results);
  }

  private boolean isListOfRows(Symbolic variable) {
    return variable.kind == Kind.UNSET && variable.axis(0).size.equals(subject.size);
  }

  private static boolean isScalar(Symbolic tensor, Size value) {
    return tensor.obstacle == null
        && Collections.singletonList(value).equals(tensor.elements)
        && tensor.rank() == 0;
  }
}
