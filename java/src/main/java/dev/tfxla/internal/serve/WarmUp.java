package dev.tfxla.internal.serve;

import dev.tfxla.XlaException;
import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.load.RecordedRequests;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.padding.Buckets;
import dev.tfxla.internal.padding.Samples;
import dev.tfxla.internal.runtime.Advice;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorView;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Checks one signature's padding, and gives the steps that compile and check its buckets. */
final class WarmUp {
  /** For a free axis without buckets: tokens, an image's side, audio. */
  private static final int[] GUESSES = {16, 224, 16_000};

  private static final int MOST_RECORDED_SHAPES = 8;
  private static final long MOST_GUESSED_ELEMENTS = 1 << 24;

  private static final List<String> LOOPS =
      Arrays.asList("While", "StatelessWhile", "XlaWhile", "LoopCond", "XlaCallModule");

  private final ServedSignature served;
  private final XlaDispatcher dispatcher;
  private final Buckets buckets;
  private final GraphIndex saved;
  private final ModelSession session;
  private final Settings settings;

  /** The model's own requests, unless the caller gave samples. */
  private final List<Samples> recorded;

  private RuntimeException refusal;

  WarmUp(
      ServedSignature served,
      GraphIndex saved,
      ModelSession session,
      Settings settings,
      RecordedRequests recorded) {
    this.saved = saved;
    this.served = served;
    this.dispatcher = served.dispatcher;
    this.buckets = served.buckets;
    this.session = session;
    this.settings = settings;
    boolean hasOwn = settings.bucketing.samples.stream().anyMatch(this::takes);
    this.recorded = hasOwn ? new ArrayList<>() : usable(recorded.suiting(dispatcher.loaded));
  }

  /** Checks the padding now, so that loading refuses it even where the steps come later. */
  List<Runnable> steps() {
    List<Samples> given = givenSamples();
    List<Samples> checked =
        served.pads() || served.maxWait.isPresent() ? checkPadding() : new ArrayList<>();
    List<Samples> used = given.isEmpty() && served.pads() ? checked : given;
    if (served.pads()) {
      warnOfUnbucketedAxes();
    }
    List<Runnable> steps = new ArrayList<>();
    for (Samples samples : used) {
      if (served.pads()) {
        buckets.all().forEach(sizes -> steps.add(() -> compileBucket(samples, sizes)));
      } else {
        steps.add(() -> call(samples, buckets.smallest()));
      }
    }
    if (!used.isEmpty() && !hasLoop()) {
      steps.add(() -> probe(used.get(0).at(buckets.smallest())));
    }
    return steps;
  }

  private void compileBucket(Samples samples, long[] sizes) {
    if (served.pads()) { // until it falls back
      call(samples, sizes);
    }
  }

  /** A loop may never end on zeros or NaN, and nothing can stop a compiled one. */
  private boolean hasLoop() {
    return saved.sitesOf(dispatcher.loaded).stream()
        .anyMatch(site -> LOOPS.contains(site.node.getOp()));
  }

  private void probe(Map<String, TensorView> sample) {
    for (Probe probe : Probe.values()) {
      dispatcher.probe(probe, sample, new CallContext(session));
    }
  }

  /** Returns the samples that it used. */
  List<Samples> checkPadding() {
    if (buckets.axes.isEmpty()) {
      return new ArrayList<>();
    }
    List<Samples> checked = givenSamples();
    generatedSamples().ifPresent(checked::add);
    if (checked.isEmpty() && !served.pads() && !served.proven.restsOnTrust) {
      return checked; // nothing is to be warmed up, and the proof needs no sample
    } else if (checked.isEmpty()) {
      throw Kind.BAD_OPTIONS.exception(
          "Generated inputs do not suit %s. Give XlaOptions.Builder.warmUp a sample, or leave it"
              + " out of XlaOptions.Builder.signatures. %s",
          dispatcher,
          refusal == null ? "" : "TensorFlow said: " + Text.gist(refusal.getMessage()),
          refusal);
    }
    new PaddingCheck(served, session, settings).compareSamples(checked);
    served.notePaddingChecked();
    return checked;
  }

  private List<Samples> givenSamples() {
    List<Samples> given = new ArrayList<>();
    for (Map<String, TensorView> sample : settings.bucketingOf(dispatcher.name).samples) {
      if (takes(sample)) {
        if (Shapes.count(buckets.sizesOf(sample)) == 0) {
          throw new IllegalArgumentException(
              "A warm-up sample is empty: " + new InputShapes(sample));
        }
        given.add(Samples.from(sample, buckets));
      }
    }
    if (!recorded.isEmpty()) { // a plan's made-up values need not suit the model then
      given.removeIf(samples -> refusalOf(samples).isPresent());
    }
    return Lists.concat(recorded, given);
  }

  private boolean takes(Map<String, TensorView> sample) {
    return Signatures.takes(dispatcher.loaded, sample);
  }

  /** One for each shape. The model loads even if it refuses them, since nobody asked for them. */
  private List<Samples> usable(List<Map<String, TensorView>> requests) {
    Map<InputShapes, Samples> byShapes = new LinkedHashMap<>();
    int most = served.pads() ? 1 : MOST_RECORDED_SHAPES;
    for (Map<String, TensorView> request : requests) {
      if (byShapes.size() == most || request.values().stream().anyMatch(TensorView::isEmpty)) {
        continue;
      }
      Samples samples = Samples.from(request, buckets);
      InputShapes shapes = new InputShapes(samples.at(buckets.smallest()));
      Optional<RuntimeException> refused =
          byShapes.containsKey(shapes) ? Optional.empty() : refusalOf(samples);
      if (refused.isPresent()) {
        Log.warning(
            "Warm-up leaves out the model's own requests, since %s refuses one: %s",
            dispatcher, Text.gist(refused.get().getMessage()));
        return new ArrayList<>();
      }
      byShapes.putIfAbsent(shapes, samples);
    }
    return new ArrayList<>(byShapes.values());
  }

  /**
   * Prefers a guess that the model could also take half of. Just short of a convolution's window,
   * it answers nothing, or with oneDNN, memory that was never written.
   */
  private Optional<Samples> generatedSamples() {
    boolean guesses = !buckets.unbucketed().isEmpty();
    Optional<Samples> barely = Optional.empty();
    for (int guess : guesses ? GUESSES : new int[] {1}) {
      if (dispatcher.loaded.getInputsMap().values().stream()
          .anyMatch(info -> Shapes.count(Samples.guessed(info, guess)) > MOST_GUESSED_ELEMENTS)) {
        break;
      }
      Optional<Samples> samples = generatedAt(guess);
      if (samples.isPresent() && (!guesses || generatedAt(guess / 2).isPresent())) {
        return samples;
      }
      barely = barely.isPresent() ? barely : samples;
    }
    return barely;
  }

  private Optional<Samples> generatedAt(int guess) {
    Samples samples = Samples.generated(dispatcher.loaded, buckets, guess);
    Optional<RuntimeException> refused = refusalOf(samples);
    refusal = refused.orElse(refusal);
    return refused.isPresent() ? Optional.empty() : Optional.of(samples);
  }

  private Optional<RuntimeException> refusalOf(Samples samples) {
    try {
      return new CallContext(session)
          .refusalOf(dispatcher.unrecorded(), samples.at(buckets.smallest()));
    } catch (XlaException e) {
      return Optional.of(e);
    }
  }

  private void call(Samples samples, long[] sizes) {
    Map<String, TensorView> sample = samples.at(sizes);
    try {
      CallContext call = new CallContext(session);
      call.isInBackground = settings.compileInBackground;
      boolean clusters = settings.mode == XlaMode.AUTO && served.pads();
      for (int i = 0; i < (clusters ? AnswerCheck.RUNS_TO_CLUSTER : 1); i++) {
        served.call(sample, call).close();
      }
      if (call.pastBound && (served.pads() || !recorded.contains(samples))) {
        throw Kind.TOO_MANY_SHAPES.exception(
            "Warm-up needs more shapes than maxCompiledShapes allows. Raise it, or use fewer"
                + " buckets.");
      }
    } catch (RuntimeException e) {
      String said = NativeErrors.messageOrRethrow(e);
      String advice = Advice.about(said);
      throw Advice.failureIn(said, Kind.BAD_OPTIONS)
          .exception(
              "Warm-up failed in %s. %sTensorFlow said: %s",
              dispatcher,
              advice.isEmpty() ? "Check the buckets and the sample. " : advice,
              said,
              e);
    }
  }

  private void warnOfUnbucketedAxes() {
    if (!served.proven.asked.unbucketed().isEmpty()) {
      Log.warning(
          "In %s, each new size of %s compiles again. Give it buckets with an XlaAxis.",
          dispatcher, Text.list(served.proven.asked.unbucketed()));
    }
  }
}
