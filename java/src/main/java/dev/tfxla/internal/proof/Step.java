package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.tensorflow.proto.DataType;

/**
 * One op and its inputs, as a rule sees them. An input that the rule does not ask for must be
 * shared, so a rule cannot overlook one.
 */
final class Step {
  /** More whole numbers than this are no list of sizes. */
  static final int MOST_ELEMENTS = 64;

  final Operation operation;
  final Subject subject;
  private final List<Symbolic> inputs;
  private final BitSet read = new BitSet();

  Step(Operation operation, List<Symbolic> inputs, Subject subject) {
    this.operation = operation;
    this.inputs = inputs;
    this.subject = subject;
  }

  String op() {
    return operation.op();
  }

  int count() {
    return inputs.size();
  }

  /** The type of the first output. */
  DataType type() {
    return operation.outputs.get(0).type;
  }

  /** Throws {@link Unproven} unless the input is of one of these kinds. */
  Symbolic input(int position, Kind... kinds) {
    Unproven.unless(is(position, kinds));
    read.set(position);
    return inputs.get(position);
  }

  Symbolic input(int position) {
    return input(position, Kind.SAME);
  }

  /** For an op that keeps the elements and their order. */
  Symbolic reshapable(int position) {
    return input(position, Kind.SAME, Kind.SIZES, Kind.POSITIONS, Kind.AT_LEAST, Kind.AT_MOST);
  }

  List<Symbolic> inputs(int end, Kind... kinds) {
    List<Symbolic> found = new ArrayList<>();
    IntStream.range(0, end).forEach(position -> found.add(input(position, kinds)));
    return found;
  }

  boolean is(int position, Kind... kinds) {
    return Arrays.asList(kinds).contains(inputs.get(position).kind);
  }

  Symbolic shared(int position) {
    Unproven.unless(inputs.get(position).isShared());
    return input(position);
  }

  /** The elements of an input that gives sizes, axes or indices. */
  List<Size> sizes(int position) {
    return elementsOf(input(position, Kind.SAME, Kind.SIZES));
  }

  static List<Size> elementsOf(Symbolic tensor) {
    if (tensor.elements != null) {
      return tensor.elements;
    }
    long count = Size.product(tensor.sizes()).constant();
    Unproven.unless(count <= MOST_ELEMENTS);
    List<Size> unknown = new ArrayList<>();
    IntStream.range(0, (int) count).forEach(i -> unknown.add(Size.unknown()));
    return unknown;
  }

  Size size(int position) {
    Unproven.unless(sizes(position).size() == 1);
    return sizes(position).get(0);
  }

  List<Long> constants(int position) {
    return Lists.map(sizes(position), Size::constant);
  }

  long integer(String key, long otherwise) {
    return operation.node.containsAttr(key) ? operation.integer(key) : otherwise;
  }

  List<Long> integers(String key) {
    return Attrs.integers(operation.node, key);
  }

  String text(String key) {
    return Attrs.text(operation.node, key);
  }

  boolean isChannelsFirst() {
    return text("data_format").startsWith("NC");
  }

  void requireTheRestShared() {
    IntStream.range(0, count()).filter(position -> !read.get(position)).forEach(this::shared);
  }
}
