package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Rule;
import dev.tfxla.internal.policy.Value;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.tensorflow.proto.DataType;

/**
 * Builds the condition of each guard: a scalar that is true where XLA gives TensorFlow's answer.
 */
final class GuardConditions {
  private static final DataType BOOL = NodeMaker.BOOL;
  private static final DataType INT32 = NodeMaker.INT32;
  private static final DataType INT64 = NodeMaker.INT64;

  private final Draft copy;
  private final NodeMaker make;

  /** The conditions go into {@code copy}, a copy of the function that the guarded ops are in. */
  GuardConditions(Draft copy) {
    this.copy = copy;
    this.make = new NodeMaker(copy);
  }

  List<String> of(Operation it, Rule rule) {
    return Lists.map(rule.tested, at -> allOf(test(rule.test, it, it.inputs.get(at))));
  }

  String every(List<String> conditions) {
    return conditions.isEmpty()
        ? make.cast(make.scalar(1, INT32), INT32, BOOL)
        : allOf(make.joining("Pack", BOOL, conditions));
  }

  String hasValues(Value value) {
    return make.cast(make.op("Size", value.type, value.reference), INT32, BOOL);
  }

  String isTrue(Value value) {
    return allOf(make.cast(value.reference, value.type, BOOL));
  }

  String haveOneShape(Value one, Value other) {
    return allOf(make.op("Equal", INT32, shapeOf(one), shapeOf(other)));
  }

  /** The tensor, forced into the shape of another. XLA drops these ops if it has that shape. */
  String fitted(Value value, Value like) {
    String count = make.op("Size", like.type, like.reference);
    String size = make.joining("Pack", INT32, Collections.singletonList(count));
    String edges = make.op("Mul", INT32, make.constant(INT32, new long[] {1, 2}, 0, 1), size);
    String flat = make.op("Reshape", value.type, value.reference, make.vector(-1));
    String cut =
        make.slice(make.op("Pad", value.type, flat, edges), value.type, make.vector(0), size);
    return make.op("Reshape", value.type, cut, shapeOf(like));
  }

  private String allOf(String booleans) {
    return make.op(
        "All", make.op("Reshape", BOOL, booleans, make.vector(-1)), make.scalar(0, INT32));
  }

  private String test(String test, Operation it, Value value) {
    String x = value.reference;
    switch (test) {
      case "true":
        return x;
      case "not_nan":
        return make.op("Equal", value.type, x, x);
      case "gives_no_nan":
        return test("not_nan", it, it.outputs.get(0));
      case "finite":
        return make.op("IsFinite", value.type, x);
      case "nonzero":
        return make.op("NotEqual", value.type, x, make.op("ZerosLike", value.type, x));
      case "in_range":
        return isInRangeOf(it.outputs.get(0).type, value);
      case "picks":
        return picks(it, value);
      case "index_nd":
        return indexes(x, value.type, limitsOfTuples(it, value));
      case "index":
        return withSameBatches(indexes(x, value.type, limit(it)), it, value);
      default:
        throw new IllegalStateException("compile_rules.txt names the unknown guard " + test);
    }
  }

  private String isInRangeOf(DataType target, Value value) {
    long high = target == INT64 ? 1L << 62 : target == INT32 ? 1L << 31 : 256;
    long low = target == DataType.DT_UINT8 ? -1 : -high;
    return between(
        value.reference,
        value.type,
        make.cast(make.scalar(low, INT64), INT64, value.type),
        make.cast(make.scalar(high, INT64), INT64, value.type));
  }

  private String between(String x, DataType type, String low, String high) {
    return make.op("LogicalAnd", make.op("Greater", type, x, low), make.op("Less", type, x, high));
  }

  private String indexes(String indices, DataType type, String limits) {
    return between(indices, type, make.scalar(-1, type), make.cast(limits, INT32, type));
  }

  private String asInt32(Value sizes) {
    return make.cast(sizes.reference, sizes.type, INT32);
  }

  private String shapeOf(Value value) {
    if (value.type != DataType.DT_RESOURCE) {
      return make.op("Shape", value.type, value.reference);
    }
    // Grappler takes this op for a side effect, and inlines its function only if that awaits it.
    String shape = make.op("VariableShape", value.reference);
    copy.addControlResult(GraphIndex.nodeName(shape));
    return shape;
  }

  private String limit(Operation it) {
    if (it.op().startsWith("TensorList")) {
      return make.op("TensorListLength", it.inputs.get(0).reference);
    } else if (it.op().equals("UnsortedSegmentSum")) {
      return asInt32(it.inputs.get(2));
    }
    String shape = shapeOf(it.inputs.get(0));
    return it.op().equals("GatherV2")
        ? make.valueAt(shape, INT32, asInt32(it.inputs.get(2)))
        : make.sizeAt(shape, it.integer("batch_dims"));
  }

  private String limitsOfTuples(Operation it, Value indices) {
    String shape =
        it.op().equals("ScatterNd") ? asInt32(it.inputs.get(2)) : shapeOf(it.inputs.get(0));
    List<String> depth = Collections.singletonList(make.sizeAt(shapeOf(indices), -1));
    String limits = make.slice(shape, INT32, make.vector(0), make.joining("Pack", INT32, depth));
    // TensorFlow takes no index into an empty table, whichever of its axes is empty.
    String least = make.op("Min", INT32, shape, make.scalar(0, INT32));
    return make.op("Mul", INT32, limits, make.op("Sign", INT32, least));
  }

  private String withSameBatches(String inRange, Operation it, Value indices) {
    List<String> conditions = new ArrayList<>(Collections.singleton(allOf(inRange)));
    for (int axis = 0; axis < it.integer("batch_dims"); axis++) {
      String size = make.sizeAt(shapeOf(it.inputs.get(0)), axis);
      conditions.add(make.op("Equal", INT32, size, make.sizeAt(shapeOf(indices), axis)));
    }
    return every(conditions);
  }

  /** Whether each single index of a slice is inside its axis, counted from the front. */
  private String picks(Operation it, Value begin) {
    int[] specs =
        IntStream.range(0, (int) begin.size(0))
            .filter(n -> !it.hasBit("new_axis_mask", n))
            .toArray();
    List<String> conditions = new ArrayList<>();
    boolean isAfterEllipsis = false;
    for (int axis = 0; axis < specs.length; axis++) {
      isAfterEllipsis |= it.hasBit("ellipsis_mask", specs[axis]);
      if (it.hasBit("shrink_axis_mask", specs[axis])) {
        String index = make.valueAt(begin.reference, begin.type, make.scalar(specs[axis], INT32));
        String size =
            make.sizeAt(shapeOf(it.inputs.get(0)), isAfterEllipsis ? axis - specs.length : axis);
        conditions.add(indexes(index, begin.type, size));
      }
    }
    return every(conditions);
  }
}
