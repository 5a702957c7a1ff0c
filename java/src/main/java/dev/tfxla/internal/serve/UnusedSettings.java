package dev.tfxla.internal.serve;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.padding.BucketSettings;
import dev.tfxla.internal.padding.TensorAxis;
import dev.tfxla.internal.tensor.TensorView;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.stream.Stream;
import org.tensorflow.proto.SignatureDef;

/** A misspelt name must not quietly leave a model without its buckets. */
final class UnusedSettings {
  private static final String MERGING_NEEDS =
      "a free first axis in every input and output, a batch bucket above 1, and no change of state";

  private final Settings settings;
  private final SortedMap<String, ServedSignature> served;
  private final SortedMap<String, Site> changingState;

  UnusedSettings(
      Settings settings,
      SortedMap<String, ServedSignature> served,
      SortedMap<String, Site> changingState) {
    this.settings = settings;
    this.served = served;
    this.changingState = changingState;
  }

  void requireNone() {
    List<Object> unused = unused(settings.bucketing, served.values());
    settings.planned.forEach(
        (name, bucketing) -> {
          if (served.containsKey(name)) {
            unused.addAll(unused(bucketing, Collections.singleton(served.get(name))));
          }
        });
    if (!unused.isEmpty()) {
      List<String> offered = new ArrayList<>();
      served.forEach((name, each) -> offered.add(describe(name, each.dispatcher.loaded)));
      throw Kind.BAD_OPTIONS.exception(
          "These settings fit no signature: %s. The model has: %s",
          Text.list(unused), Text.list(offered));
    }
    for (ServedSignature each : served.values()) {
      if (settings.bucketingOf(each.name()).maxWait.isPresent() && !each.wasToMerge) {
        Log.warning(
            "The calls of %s run alone, since merging needs %s.", each.dispatcher, MERGING_NEEDS);
      }
    }
    for (String name : changingState.keySet()) {
      Site site = changingState.get(name);
      XlaDispatcher dispatcher = served.get(name).dispatcher;
      if (settings.bucketingOf(name).samples.stream()
          .anyMatch(s -> Signatures.takes(dispatcher.loaded, s))) {
        Log.warning(
            "Warm-up leaves out %s, since it may change state: %s",
            dispatcher, Text.harmless(site));
      }
    }
  }

  private static List<Object> unused(BucketSettings bucketing, Collection<ServedSignature> among) {
    Set<TensorAxis> used = new HashSet<>();
    for (ServedSignature each : among) {
      each.proven.asked.axes.forEach(
          axis -> Stream.of(axis.inputs, axis.outputs).forEach(used::addAll));
    }
    List<Object> unused = new ArrayList<>();
    bucketing.axes.forEach(axis -> Stream.of(axis.inputs, axis.outputs).forEach(unused::addAll));
    unused.removeAll(used);
    if (bucketing.batchBuckets.length > 0
        && among.stream().noneMatch(s -> s.proven.asked.hasBatch)) {
      unused.add("batchBuckets, which need a free first axis, and no sparse or ragged tensor");
    }
    if (bucketing.maxWait.isPresent() && among.stream().noneMatch(s -> s.wasToMerge)) {
      unused.add("mergeCalls, which needs " + MERGING_NEEDS);
    }
    for (Map<String, TensorView> sample : bucketing.samples) {
      if (among.stream().noneMatch(each -> Signatures.takes(each.dispatcher.loaded, sample))) {
        List<String> inputs = new ArrayList<>();
        sample.forEach(
            (name, view) ->
                inputs.add(name + " " + view.type.dataType + " " + Arrays.toString(view.shape)));
        unused.add("the warm-up sample of " + inputs);
      }
    }
    return unused;
  }

  private String describe(String name, SignatureDef signature) {
    return String.format(
        "%s %s%s",
        name,
        Signatures.describe(signature),
        changingState.containsKey(name)
            ? ", and takes no buckets, since it may change state: " + changingState.get(name)
            : "");
  }
}
