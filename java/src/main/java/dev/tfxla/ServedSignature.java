package dev.tfxla;

import java.util.Map;
import java.util.Optional;
import org.tensorflow.Tensor;

/** One signature of an {@link XlaModel}: checks a call, and decides whether it is padded. */
final class ServedSignature {
  final Route route;
  final Buckets buckets;
  private final boolean autoClusters;
  private final XlaOversize oversize;

  ServedSignature(Route route, Buckets buckets, boolean autoClusters, XlaOversize oversize) {
    this.route = route;
    this.buckets = buckets;
    this.autoClusters = autoClusters;
    this.oversize = oversize;
  }

  /** Without XLA, padding would only cost. */
  boolean pads() {
    return !buckets.axes.isEmpty() && (autoClusters || route.compiles());
  }

  /** Throws instead of returning true, where {@link XlaOversize#THROW} was chosen. */
  boolean tooLarge(long[] sizes) {
    Optional<String> what = buckets.oversize(sizes);
    if (what.isPresent() && oversize == XlaOversize.THROW) {
      throw new IllegalArgumentException(
          what.get() + ". Shorten the input, add a bucket, or choose another XlaOversize.");
    }
    return what.isPresent();
  }

  XlaResult call(Map<String, ? extends Tensor> inputs, Call call) {
    Signatures.check(route.name, route.loaded, inputs);
    long[] sizes = buckets.sizesOf(inputs);
    if (tooLarge(sizes)) {
      call.oversize = true;
      return oversize == XlaOversize.COMPILE
          ? route.run(inputs, call)
          : route.runWithoutXla(inputs, call);
    } else if (!pads()) {
      return route.run(inputs, call);
    } else if (Block.count(sizes) == 0) { // there is no real row to copy, and nothing to gain
      return route.runWithoutXla(inputs, call);
    }
    return new PaddedRun(buckets, inputs, sizes, call).through(padded -> route.run(padded, call));
  }
}
