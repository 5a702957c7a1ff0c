package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Marks;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.padding.BucketedAxis;
import dev.tfxla.internal.padding.TensorAxis;
import dev.tfxla.internal.policy.Body;
import dev.tfxla.internal.proof.Symbolic.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;

/**
 * Proves from a signature's graph that further rows, or padding at the end of a length, change no
 * answer: if the larger run succeeds, then the lone call does, with the same values. A larger run
 * may fail where the lone call would not, so its caller then runs that alone.
 */
public final class AxisProof {
  /** Calls and loops visit an op more than once. Past this, the cost would outgrow the graph. */
  private static final int MOST_VISITS_PER_OP = 50;

  private static final int FREE_VISITS = 50_000;

  /** What stands in the way, such as an op. It is empty if the proof holds. */
  public final Optional<String> obstacle;

  public final Preconditions preconditions;

  private final SignatureDef signature;
  private final BucketedAxis bucketed;
  private final Subject subject;
  private final IndexInputs indices = new IndexInputs();

  /** A signature's graph, read once for all its axes. */
  public static final class Prover {
    private final SignatureDef signature;
    private final List<Body> bodies;

    public Prover(GraphIndex saved, SignatureDef signature) {
      // Guards and shortcuts read all rows, but only to choose between two ways to one answer.
      GraphIndex plain = Marks.withoutShortcuts(saved);
      if (!plain.runnableSites(node -> node.containsAttr(Attrs.UNGUARDED)).isEmpty()) {
        plain = plain.map(site -> unguarded(site.node));
      }
      this.signature = signature;
      this.bodies = Body.allBehind(plain, plain.nodesOf(signature));
    }

    public AxisProof ofRows(BucketedAxis batch) {
      return new AxisProof(this, batch, false, new ArrayList<>(), new TreeMap<>());
    }

    /** The lengths {@code before} it are padded first. */
    public AxisProof ofLength(BucketedAxis length, List<BucketedAxis> before) {
      AxisProof always = new AxisProof(this, length, true, before, new TreeMap<>());
      Map<String, Long> limits = always.indices.tableRows;
      return always.obstacle.isPresent() && !limits.isEmpty()
          ? new AxisProof(this, length, true, before, limits)
          : always;
    }

    private static NodeDef unguarded(NodeDef node) {
      return node.containsAttr(Attrs.UNGUARDED)
          ? node.toBuilder().putAttr("f", Attrs.get(node, Attrs.UNGUARDED)).build()
          : node;
    }
  }

  private AxisProof(
      Prover graph,
      BucketedAxis bucketed,
      boolean isLength,
      List<BucketedAxis> before,
      Map<String, Long> indexLimits) {
    this.signature = graph.signature;
    this.bucketed = bucketed;
    this.subject = new Subject(bucketed, isLength);
    this.preconditions = subject.preconditions;
    preconditions.indexLimits.putAll(indexLimits);
    Optional<String> found = follow(graph.bodies);
    this.obstacle =
        found.isPresent() || before.stream().allMatch(preconditions::survivePadding)
            ? found
            : Optional.of("the fill of an earlier axis");
  }

  private Optional<String> follow(List<Body> bodies) {
    Body main = bodies.get(0);
    Frame frame = new Frame();
    Size batch = Size.unknown();
    for (Map.Entry<String, TensorInfo> input : new TreeMap<>(signature.getInputsMap()).entrySet()) {
      boolean isFollowed =
          bucketed.inputs.stream().anyMatch(use -> use.name.equals(input.getKey()));
      boolean hasRank = !input.getValue().getTensorShape().getUnknownRank();
      Symbolic fed = hasRank ? fed(input.getKey(), batch) : Symbolic.ofUnknownRank(Interval.FINITE);
      if (SourceRules.isWhole(input.getValue().getDtype())) {
        indices.start(input.getKey(), fed);
      }
      if ((isFollowed && fed.followed().isEmpty())
          || frame.tensors.put(main.value(input.getValue().getName()), fed) != null) {
        return Optional.of(
            "the input " + Text.harmless(input.getKey()) + ", whose axes are not known,");
      }
    }
    long ops = bodies.stream().mapToLong(body -> body.operations.size()).sum();
    new Interpreter(subject, indices, MOST_VISITS_PER_OP * ops + FREE_VISITS).run(main, frame);
    for (Map.Entry<String, TensorInfo> output :
        new TreeMap<>(signature.getOutputsMap()).entrySet()) {
      Symbolic result = frame.tensors.get(main.value(output.getValue().getName()));
      if (result != null && result.obstacle != null) {
        return Optional.of(Text.harmless(result.obstacle));
      } else if (result == null
          || result.kind != Kind.SAME
          || !isTrimmedRightly(output.getKey(), result)) {
        String why =
            subject.isLength && result != null && result.kind == Kind.SAME
                ? ", which XlaAxis.output must trim to its real length,"
                : ", which does not follow that axis,";
        return Optional.of("the output " + Text.harmless(output.getKey()) + why);
      }
    }
    return frame.obstacle.map(Text::harmless);
  }

  private Symbolic fed(String name, Size batch) {
    TensorInfo info = signature.getInputsOrThrow(name);
    long[] shape = Signatures.sizes(info);
    List<Axis> axes = SourceRules.axesOf(info.getTensorShape());
    Long limit = preconditions.indexLimits.get(name);
    Interval values = limit == null ? Interval.FINITE : Interval.between(0, limit - 1.0);
    List<TensorAxis> uses =
        Lists.filter(bucketed.inputs, use -> use.name.equals(name) && use.axis < shape.length);
    if (subject.isLength
        && shape.length > 0
        && shape[0] < 0
        && uses.stream().noneMatch(use -> use.axis == 0)) {
      axes.set(0, Axis.plain(batch));
      preconditions.ofOneBatch.add(name);
    }
    for (TensorAxis use : uses) {
      boolean isNumber = use.fill instanceof Number;
      Interval fill =
          isNumber
              ? Interval.of(((Number) use.fill).doubleValue()).in(info.getDtype())
              : Interval.ANY;
      Optional<Mask> mask =
          isNumber && uses.size() == 1
              ? Optional.of(new Mask(name, use.axis, fill))
              : Optional.empty();
      axes.set(use.axis, Axis.followed(subject.size).padded(fill, mask));
      values = values.union(fill);
    }
    return Symbolic.withPadding(axes, info.getDtype() == DataType.DT_BOOL ? Interval.UNIT : values);
  }

  /** Whether just its followed axes are trimmed, each to the size that it has alone. */
  private boolean isTrimmedRightly(String name, Symbolic result) {
    List<TensorAxis> trimmed = Lists.filter(bucketed.outputs, use -> use.name.equals(name));
    if (trimmed.stream().mapToInt(use -> use.axis).distinct().count() != result.followed().size()) {
      return false;
    }
    for (TensorAxis use : trimmed) {
      Axis axis = result.hasRank() && use.axis < result.rank() ? result.axis(use.axis) : Axis.ONE;
      boolean isWhole =
          axis.isFollowed()
              && axis.size.isComputable()
              && axis.size.equals(axis.extent.times(axis.stride));
      if (!isWhole
          || !preconditions
              .lengths()
              .allMatch(length -> axis.size.at(length) == use.length.applyAsLong(length))) {
        return false;
      }
    }
    return true;
  }
}
