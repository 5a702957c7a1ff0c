package dev.tfxla.internal.serve;

import dev.tfxla.XlaException;
import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.padding.Buckets;
import dev.tfxla.internal.padding.Samples;
import dev.tfxla.internal.runtime.Advice;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorView;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Checks one signature's padding, and gives the steps that compile and check its buckets. */
final class WarmUp {
  /** For a free axis without buckets: tokens, an image's side, audio. */
  private static final int[] GUESSES = {16, 224, 16_000};

  private static final long MOST_GUESSED_ELEMENTS = 1 << 24;

  private static final List<String> LOOPS =
      Arrays.asList("While", "StatelessWhile", "XlaWhile", "LoopCond", "XlaCallModule");

  private final ServedSignature served;
  private final XlaDispatcher dispatcher;
  private final Buckets buckets;
  private final GraphIndex saved;
  private final ModelSession session;
  private final Settings settings;
  private RuntimeException refusal;

  WarmUp(ServedSignature served, GraphIndex saved, ModelSession session, Settings settings) {
    this.saved = saved;
    this.served = served;
    this.dispatcher = served.dispatcher;
    this.buckets = served.buckets;
    this.session = session;
    this.settings = settings;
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
        steps.add(() -> call(samples.at(buckets.smallest())));
      }
    }
    if (!used.isEmpty() && !hasLoop()) {
      steps.add(() -> probe(used.get(0).at(buckets.smallest())));
    }
    return steps;
  }

  private void compileBucket(Samples samples, long[] sizes) {
    if (served.pads()) { // until it falls back
      call(samples.at(sizes));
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
      if (Signatures.takes(dispatcher.loaded, sample)) {
        if (Shapes.count(buckets.sizesOf(sample)) == 0) {
          throw new IllegalArgumentException(
              "A warm-up sample is empty: " + new InputShapes(sample));
        }
        given.add(Samples.from(sample, buckets));
      }
    }
    return given;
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
    Optional<RuntimeException> refused;
    try {
      refused =
          new CallContext(session)
              .refusalOf(dispatcher.unrecorded(), samples.at(buckets.smallest()));
    } catch (XlaException e) {
      refused = Optional.of(e);
    }
    refusal = refused.orElse(refusal);
    return refused.isPresent() ? Optional.empty() : Optional.of(samples);
  }

  private void call(Map<String, TensorView> sample) {
    try {
      CallContext call = new CallContext(session);
      call.isInBackground = settings.compileInBackground;
      boolean clusters = settings.mode == XlaMode.AUTO && served.pads();
      for (int i = 0; i < (clusters ? AnswerCheck.RUNS_TO_CLUSTER : 1); i++) {
        served.call(sample, call).close();
      }
      if (call.pastBound) {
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
