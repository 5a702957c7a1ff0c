package dev.tfxla.internal.serve;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.padding.BucketedAxis;
import dev.tfxla.internal.padding.Buckets;
import dev.tfxla.internal.proof.AxisProof;
import dev.tfxla.internal.proof.Preconditions;
import dev.tfxla.internal.tensor.TensorView;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Those of a signature's buckets that its graph proves harmless, or that the user vouches for. */
public final class ProvenBuckets {
  /** All that were asked for. They still say which calls are oversize. */
  public final Buckets asked;

  public final Buckets kept;

  /** Whether some are kept on the user's word alone. */
  final boolean restsOnTrust;

  private final List<Preconditions> preconditions = new ArrayList<>();

  /** For buckets that will not be used. */
  ProvenBuckets(Buckets asked) {
    this.asked = asked;
    this.kept = asked;
    this.restsOnTrust = false;
  }

  /** A batch that is {@code shared} holds the rows of several callers. */
  ProvenBuckets(
      Buckets asked,
      GraphIndex saved,
      XlaDispatcher dispatcher,
      Settings settings,
      boolean shared,
      boolean mustHold) {
    this.asked = asked;
    AxisProof.Prover prover = new AxisProof.Prover(saved, dispatcher.loaded);
    List<BucketedAxis> axes = new ArrayList<>();
    List<String> refusals = new ArrayList<>();
    boolean trusts = false;
    for (int i = 0; i < asked.axes.size(); i++) {
      BucketedAxis axis = asked.axes.get(i);
      boolean isBatch = asked.isBatch(i);
      boolean joinsOrSplits =
          isBatch && asked.canSplit && (!settings.batchesRows || axis.largest() > 1);
      if (axis.largest() == axis.buckets.length && !joinsOrSplits) { // each size is a bucket
        axes.add(axis);
        continue;
      }
      AxisProof proof =
          isBatch
              ? prover.ofRows(axis)
              : prover.ofLength(axis, asked.axes.subList(asked.hasBatch ? 1 : 0, i));
      boolean acceptsChange = settings.paddingTolerance.isPresent() && !(isBatch && shared);
      if (!proof.obstacle.isPresent()) {
        axes.add(axis);
        if (!isBatch) {
          preconditions.add(proof.preconditions);
        }
      } else if (acceptsChange || (isBatch && settings.assumesIndependentRows)) {
        axes.add(axis);
        trusts = true;
      } else {
        refusals.add(refusal(axis, isBatch, proof.obstacle.get()));
      }
    }
    this.kept = asked.keeping(axes);
    this.restsOnTrust = trusts;
    if (!refusals.isEmpty() && mustHold) {
      throw Kind.ANSWERS_DIFFER.exception(
          "In %s, %s", dispatcher, String.join(" Also, ", refusals));
    } else if (!refusals.isEmpty()) {
      Log.warning("In %s, %s", dispatcher, String.join(" Also, ", refusals));
    }
  }

  private static String refusal(BucketedAxis axis, boolean isBatch, String obstacle) {
    String form =
        isBatch
            ? "rows cannot be merged, split or padded along %s, since %s may let one row affect"
                + " another. If you know that none does, call assumeIndependentRows()."
            : "%s cannot be padded, since %s may let the padding change an answer. Check the"
                + " XlaAxis and its fills. If you know that the model ignores this padding, set"
                + " paddingTolerance.";
    return String.format(form, axis.inputs.get(0), obstacle);
  }

  /** Whether the proofs hold for this call. If not, none of its lengths is padded. */
  public boolean suit(Map<String, TensorView> inputs) {
    for (Preconditions each : preconditions) {
      if (!each.holdFor(inputs)) {
        return false;
      }
    }
    return true;
  }
}
