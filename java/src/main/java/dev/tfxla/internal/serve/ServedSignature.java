package dev.tfxla.internal.serve;

import dev.tfxla.XlaOversize;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.graph.Tolerance;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.padding.Buckets;
import dev.tfxla.internal.padding.PaddedBatch;
import dev.tfxla.internal.padding.Samples;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorScope;
import dev.tfxla.internal.tensor.TensorView;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.tensorflow.proto.SignatureDef;

/** One signature of an {@code XlaModel}: checks a call, and decides whether it is padded. */
public final class ServedSignature {
  final XlaDispatcher dispatcher;
  public final ProvenBuckets proven;

  /** Those that are used. */
  public final Buckets buckets;

  /** How far padding, or sharing a batch, may move an answer. */
  public final Tolerance tolerance;

  /** Empty unless its calls are merged. */
  public final Optional<Duration> maxWait;

  /** Whether they would be, given a proof. */
  final boolean wasToMerge;

  private final InputCheck inputCheck;
  private final XlaOversize oversize;
  private final boolean convolves;

  /** Whether padding has been shown to keep the answers. */
  private volatile boolean paddingIsChecked;

  ServedSignature(
      XlaDispatcher dispatcher,
      ProvenBuckets proven,
      Tolerance tolerance,
      Optional<Duration> maxWait,
      XlaOversize oversize,
      boolean convolves) {
    this.convolves = convolves;
    this.dispatcher = dispatcher;
    this.proven = proven;
    this.buckets = proven.kept;
    this.tolerance = tolerance;
    this.maxWait = maxWait.filter(wait -> buckets.hasBatch);
    this.wasToMerge = maxWait.isPresent();
    this.oversize = oversize;
    this.inputCheck = new InputCheck(name(), definition());
  }

  public String name() {
    return dispatcher.name;
  }

  public SignatureDef definition() {
    return dispatcher.loaded;
  }

  /** Throws unless a caller's inputs, each a Tensor or JavaValues, fit the signature. */
  public Map<String, TensorView> viewsOf(
      Map<String, ?> given, boolean copyTensors, TensorScope scope) {
    return inputCheck.viewsOf(given, copyTensors, scope);
  }

  void notePaddingChecked() {
    paddingIsChecked = true;
  }

  /** Without XLA, padding would only cost. */
  public boolean pads() {
    return !buckets.axes.isEmpty() && dispatcher.compiles();
  }

  /** Throws instead of returning true, where {@link XlaOversize#THROW} was chosen. */
  public boolean tooLarge(Function<String, long[]> shapes) {
    return tooLarge(proven.asked.sizesOf(shapes));
  }

  private boolean tooLarge(long[] sizesAsAsked) {
    Optional<String> what = proven.asked.oversize(sizesAsAsked);
    if (what.isPresent() && oversize == XlaOversize.THROW) {
      throw new IllegalArgumentException(
          what.get() + ". Shorten the input, add a bucket, or choose another XlaOversize.");
    }
    return what.isPresent();
  }

  Outputs call(Map<String, TensorView> inputs, CallContext call) {
    long[] sizes = buckets.sizesOf(inputs);
    if (tooLarge(buckets == proven.asked ? sizes : proven.asked.sizesOf(inputs))) {
      call.oversize = true;
      return oversize == XlaOversize.COMPILE
          ? dispatcher.run(inputs, call)
          : dispatcher.runWithoutXla(inputs, call);
    } else if (Shapes.count(sizes) == 0) {
      return callEmpty(inputs, sizes, call);
    } else if (!pads()) {
      Outputs result = dispatcher.run(inputs, call);
      return convolves && inputs.values().stream().anyMatch(TensorView::isEmpty)
          ? inDeclaredShapes(result)
          : result;
    }
    return call.filledElements > 0 || proven.suit(inputs)
        ? callPadded(inputs, sizes, call)
        : dispatcher.runWithoutXla(inputs, call);
  }

  private Outputs callPadded(Map<String, TensorView> inputs, long[] sizes, CallContext call) {
    long real = TensorView.elements(inputs) - call.filledElements;
    call.realElements = real;
    if (buckets.has(sizes)) {
      call.paddingElements = call.filledElements;
      return dispatcher.run(inputs, call);
    }
    call.paddingElements = -real; // each piece adds all of its elements
    try {
      return PaddedBatch.inBuckets(
          buckets,
          inputs,
          piece -> {
            call.paddingElements += TensorView.elements(piece);
            return dispatcher.run(piece, call);
          });
    } catch (RuntimeException e) {
      NativeErrors.messageOrRethrow(e);
      call.realElements = 0;
      call.paddingElements = 0;
      // The padding may be what failed. If not, this gives the call's own error.
      return dispatcher.runWithoutXla(inputs, call);
    }
  }

  /** oneDNN's convolutions hand an empty input back in its own shape, so none is left to them. */
  private Outputs callEmpty(Map<String, TensorView> inputs, long[] sizes, CallContext call) {
    if (!convolves) {
      return dispatcher.runWithoutXla(inputs, call);
    } else if (paddingIsChecked && buckets.canSplit && Shapes.count(Shapes.with(sizes, 0, 1)) > 0) {
      try {
        return withoutRows(Samples.withOneRow(inputs, buckets), call);
      } catch (RuntimeException e) { // the model refuses a made-up row
        NativeErrors.messageOrRethrow(e);
      }
    }
    return inDeclaredShapes(dispatcher.run(inputs, call));
  }

  /** Runs one row, for the shapes of its outputs. */
  private Outputs withoutRows(Map<String, TensorView> row, CallContext call) {
    try (Outputs answer =
        PaddedBatch.inBuckets(buckets, row, padded -> dispatcher.run(padded, call))) {
      return answer.changed((name, output) -> output.resized(0, 0));
    }
  }

  /** Gives a result without values the sizes that the signature fixes. */
  private Outputs inDeclaredShapes(Outputs result) {
    if (!result.haveNoValues()) {
      return result;
    }
    try (Outputs open = result) {
      return open.changed(this::inDeclaredShape);
    }
  }

  private TensorView inDeclaredShape(String name, TensorView empty) {
    long[] actual = empty.shape;
    long[] declared = Signatures.sizes(dispatcher.loaded.getOutputsOrThrow(name));
    long[] shape = actual.clone();
    if (declared.length == actual.length) {
      Arrays.setAll(shape, axis -> declared[axis] < 0 ? actual[axis] : declared[axis]);
    }
    return TensorView.onHeap(empty.type, Shapes.count(shape) == 0 ? shape : actual);
  }
}
