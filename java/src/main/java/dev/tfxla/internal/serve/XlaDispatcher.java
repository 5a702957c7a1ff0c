package dev.tfxla.internal.serve;

import dev.tfxla.XlaException;
import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.rewrite.SignatureVariants;
import dev.tfxla.internal.runtime.Advice;
import dev.tfxla.internal.runtime.DiskCache;
import dev.tfxla.internal.serve.AnswerCheck.Verdict;
import dev.tfxla.internal.serve.StatsCounter.Count;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorView;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.tensorflow.proto.SignatureDef;

/**
 * Sends each run of one signature to XLA, or to one of its twins.
 *
 * <p>Each set of input shapes has a {@link State}:
 *
 * <pre>
 * NEW       -> COMPILING   it gets a place in the ShapeBudget; without one, the twin runs it
 * COMPILING -> CHECKING    XLA has answered
 * COMPILING -> FAILED      XLA failed, and a twin did not; that twin runs it from now on
 * COMPILING -> NEW         the twin failed too, so the input was at fault
 * CHECKING  -> COMPILED    enough answers have passed the AnswerCheck
 * </pre>
 *
 * <p>The signature as a whole has a {@link Trust}, which is lost once and for good.
 */
final class XlaDispatcher {
  private enum State {
    NEW,
    COMPILING,
    CHECKING,
    COMPILED,
    FAILED
  }

  private enum Trust {
    TRUSTED,
    /** XLA is missing, cannot compile or changed an answer. A twin runs every call. */
    FELL_BACK,
    /** An audit found a difference under {@code strict}. Every call throws it. */
    REFUSING
  }

  /** When a run may be made a second time, without changing what the model does. */
  enum Repeat {
    ALWAYS,
    /** It changes state, but a failure comes before any of it has run. */
    AFTER_FAILURE,
    NEVER
  }

  final String name;
  final SignatureDef loaded;
  private final SignatureVariants variants;
  private final AnswerCheck check;
  private final Repeat repeat;
  private final Settings settings;
  private final StatsCounter counter;
  private final ShapeBudget budget;
  private final Auditor auditor;
  private final BackgroundCompiler background;

  /** Whether new shapes compile in the background. */
  final boolean defers;

  /** The background could not settle these, so callers go on with them, and get any exception. */
  private final Set<InputShapes> leftToCallers = ConcurrentHashMap.newKeySet();

  private final Map<InputShapes, State> shapes = new ConcurrentHashMap<>();
  private final AtomicBoolean warnedOfBound = new AtomicBoolean();

  /** The variant for the runs that XLA failed on. */
  private volatile SignatureDef retreat;

  private volatile Trust trust = Trust.TRUSTED;
  private volatile String auditFailure = "";

  XlaDispatcher(
      String name,
      SignatureVariants variants,
      AnswerCheck check,
      Repeat repeat,
      SharedByModel model) {
    this.name = name;
    this.loaded = variants.loaded;
    this.variants = variants;
    this.check = check;
    this.repeat = repeat;
    this.retreat = variants.loaded;
    this.settings = model.settings;
    this.counter = model.counter;
    this.budget = model.budget;
    this.auditor = model.auditor;
    this.background = model.background;
    this.defers = settings.compileInBackground && repeat == Repeat.ALWAYS && variants.canAvoidXla();
  }

  boolean compiles() {
    return variants.plain != loaded && trust == Trust.TRUSTED;
  }

  /** Sends every later run to the uncompiled twin, if there is one. */
  void giveUpXla(String reason) {
    if (variants.plain != null) {
      fallBack(variants.plain, reason, true);
    }
  }

  /** The variant for runs outside all accounts. It compiles only where there is no other way. */
  SignatureDef unrecorded() {
    return variants.plain == null ? loaded : variants.plain;
  }

  /** Compares both ways on inputs that no caller sent, if their shapes are compiled already. */
  void probe(Probe probe, Map<String, TensorView> sample, CallContext call) {
    InputShapes key = new InputShapes(sample);
    if (!check.compares || !compiles() || !hasCompiled(stateOf(key)) || !probe.suits(sample)) {
      return;
    }
    Map<String, TensorView> inputs = probe.like(sample);
    Optional<String> difference = check.probe(inputs, call).difference;
    if (difference.isPresent()
        && !probe.nudged(inputs).filter(near -> check.tellsApart(inputs, near, call)).isPresent()) {
      distrust(reason(probe.description + " in " + key, difference.get()));
    }
  }

  /** Uses XLA all the same where the twin would answer otherwise. */
  Outputs runWithoutXla(Map<String, TensorView> inputs, CallContext call) {
    switch (trust) {
      case REFUSING:
        throw Kind.ANSWERS_DIFFER.exception("In %s, %s", this, auditFailure);
      case FELL_BACK:
        return runRetreat(inputs, call);
      default:
        return variants.canAvoidXla() ? call.run(variants.plain, inputs) : run(inputs, call);
    }
  }

  Outputs run(Map<String, TensorView> inputs, CallContext call) {
    if (!compiles()) {
      return runWithoutXla(inputs, call);
    }
    InputShapes key = new InputShapes(inputs);
    State state = stateOf(key);
    boolean isSettled = state == State.COMPILED || state == State.FAILED;
    if (defers && !isSettled && !call.isInBackground && !leftToCallers.contains(key)) {
      return runBeforeCompiled(key, inputs, call);
    }
    switch (state == State.NEW ? admit(key, () -> reserve(key, call)) : state) {
      case NEW:
        return call.run(variants.plain, inputs);
      case COMPILED:
        return runCompiled(inputs, call);
      case FAILED:
        return runRetreat(inputs, call);
      default:
        return call.isInBackground ? compileFully(key, inputs, call) : compile(key, inputs, call);
    }
  }

  private State stateOf(InputShapes key) {
    return shapes.getOrDefault(key, State.NEW);
  }

  /** Moves a NEW shape on if it gets a place. Only one thread at a time asks for that. */
  private State admit(InputShapes key, BooleanSupplier getsPlace) {
    shapes.computeIfAbsent(key, absent -> getsPlace.getAsBoolean() ? State.COMPILING : null);
    return stateOf(key);
  }

  private Outputs runRetreat(Map<String, TensorView> inputs, CallContext call) {
    call.fellBack = true;
    return call.run(retreat, inputs);
  }

  private Outputs runCompiled(Map<String, TensorView> inputs, CallContext call) {
    Outputs result = call.run(loaded, inputs);
    if (check.compares && auditor.chooses()) {
      CallContext aside = call.aside();
      auditor.audit(inputs, result, (given, answer) -> audit(given, answer, aside));
    }
    return result;
  }

  private void audit(Map<String, TensorView> inputs, Outputs answer, CallContext call) {
    Verdict verdict = check.review(inputs, answer, call);
    if (verdict.difference.isPresent()) {
      String reason =
          reason("an earlier call with " + new InputShapes(inputs), verdict.difference.get());
      if (settings.strict) {
        auditFailure = reason;
        trust = Trust.REFUSING;
      } else {
        distrust(reason);
      }
    }
    counter.add(Count.AUDITED_CALLS, verdict == Verdict.UNKNOWN ? 0 : 1);
  }

  /** The twin answers first, so inputs that it refuses cost no compilation. */
  private Outputs runBeforeCompiled(
      InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    Outputs result = call.run(variants.plain, inputs);
    if (background.takesShapes()) {
      admit(key, () -> reserve(key, call) && handOver(key, inputs, call));
    }
    return result;
  }

  /** False if too many shapes are waiting. This one then gives its place back. */
  private boolean handOver(InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    boolean isTaken = false;
    try {
      Map<String, TensorView> copy = Maps.mapValues(inputs, (name, input) -> input.copyOnHeap());
      isTaken = background.offer(() -> compileAside(key, copy, call.aside()));
      return isTaken;
    } finally {
      if (!isTaken) {
        budget.release();
      }
    }
  }

  private void compileAside(InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    call.isInBackground = true;
    try {
      if (compiles()) {
        compileFully(key, inputs, call).close();
      }
    } catch (RuntimeException | Error e) {
      Log.warning("Compiling %s for %s failed: %s", this, key, Text.gist(String.valueOf(e)));
    }
  }

  /** Auto-clustering compiles only once a shape recurs. */
  private Outputs compileFully(InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    try {
      Outputs result = compile(key, inputs, call);
      for (int i = 1; i < check.runs && stateOf(key) == State.CHECKING && compiles(); i++) {
        result.close();
        result = compile(key, inputs, call);
      }
      return result;
    } finally {
      if (stateOf(key) != State.COMPILED) {
        leftToCallers.add(key);
      }
    }
  }

  /** False where the shape is past the bound, and is to run without XLA. */
  private boolean reserve(InputShapes key, CallContext call) {
    boolean needsXla = !variants.canAvoidXla();
    if (budget.reserve(needsXla && !settings.strict)) {
      return true;
    }
    call.pastBound = true;
    String news = "The bound on compiled shapes is reached, and " + this + " got " + key + ". ";
    String remedy = " Add buckets, or raise maxCompiledShapes.";
    if (needsXla && settings.strict) {
      throw Kind.TOO_MANY_SHAPES.exception("%sIt cannot run without XLA.%s", news, remedy);
    } else if (warnedOfBound.compareAndSet(false, true)) {
      String next = needsXla ? "It needs XLA, so it compiles on." : "New shapes run without XLA.";
      Log.warning("%s%s%s", news, next, remedy);
    }
    return needsXla;
  }

  private Outputs compile(InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    try {
      Runnable stepBack = call.stepAside.get();
      try {
        return compileAndCheck(key, inputs, call);
      } finally {
        stepBack.run();
      }
    } finally {
      if (shapes.remove(key, State.COMPILING)) { // whatever ended it, the shape may come again
        budget.release();
      }
    }
  }

  private Outputs compileAndCheck(
      InputShapes key, Map<String, TensorView> inputs, CallContext call) {
    long start = System.nanoTime();
    Outputs result;
    try {
      result = call.run(loaded, inputs);
    } catch (RuntimeException failure) {
      return recover(key, inputs, call, failure);
    }
    noteCompilation(key, System.nanoTime() - start, call);
    Verdict verdict;
    try {
      verdict = check.judge(inputs, result, call);
    } catch (RuntimeException | Error e) {
      result.close();
      throw e;
    }
    if (verdict.difference.isPresent()) {
      result.close();
      distrust(reason(key.toString(), verdict.difference.get()));
      return runWithoutXla(inputs, call);
    } else if (verdict == Verdict.PASSED && check.settles(key)) {
      shapes.put(key, State.COMPILED);
    }
    return result;
  }

  private void noteCompilation(InputShapes key, long nanos, CallContext call) {
    State before = Optional.ofNullable(shapes.put(key, State.CHECKING)).orElse(State.NEW);
    if (before == State.NEW) { // another thread's bad input gave the place back
      budget.reserve(true);
    }
    // In AUTO, TensorFlow does not tell whether it compiled.
    if (!hasCompiled(before) && settings.mode != XlaMode.AUTO) {
      counter.addCompilation(nanos, call.isInBackground);
      Log.info(
          "Compiled %s for %s in %.2f s, %s", this, key, nanos / 1e9, key.causeAmong(compiled()));
      DiskCache.publishNewEntries();
    }
  }

  private static String reason(String inputs, String difference) {
    return String.format(
        "for %s, XLA %s. To use XLA's answers anyway, call checkAnswers(false).",
        inputs, difference);
  }

  /** A wrong answer may depend on the values, so no other shape is trusted after it. */
  private void distrust(String reason) {
    if (settings.strict) {
      throw Kind.ANSWERS_DIFFER.exception("In %s, %s", this, reason);
    }
    fallBack(variants.source, reason, true);
  }

  /** A twin tells whose fault it was: if it fails too, the input's. */
  private Outputs recover(
      InputShapes key, Map<String, TensorView> inputs, CallContext call, RuntimeException failure) {
    String said = NativeErrors.messageOrRethrow(failure);
    if (repeat == Repeat.NEVER || (variants.plain == null && variants.source == null)) {
      throw failure;
    }
    String reason =
        String.format(
            "XLA could not compile %s. %sTensorFlow said: %s",
            key, Advice.about(said), Text.gist(said));
    if (settings.strict && repeat != Repeat.ALWAYS) {
      throw Kind.XLA_FAILED.exception("In %s, %s", this, reason, failure);
    }
    SignatureDef variant =
        variants.canAvoidXla() || variants.source == null ? variants.plain : variants.source;
    Outputs result;
    try {
      result = call.run(variant, inputs);
    } catch (RuntimeException again) {
      if (variant == variants.plain || variants.plain == null) {
        throw again;
      }
      variant = variants.plain; // the author's own marks fail too
      result = call.run(variant, inputs);
    }
    try {
      if (settings.strict) {
        throw Kind.XLA_FAILED.exception("In %s, %s", this, reason, failure);
      }
      fallBack(variant, reason, compiled().isEmpty());
    } catch (XlaException e) {
      result.close();
      throw e;
    }
    call.fellBack = true;
    shapes.computeIfPresent(key, (same, state) -> State.FAILED);
    return result;
  }

  private List<InputShapes> compiled() {
    return Lists.filter(shapes.keySet(), key -> hasCompiled(stateOf(key)));
  }

  private static boolean hasCompiled(State state) {
    return state == State.CHECKING || state == State.COMPILED;
  }

  private synchronized void fallBack(SignatureDef variant, String reason, boolean forGood) {
    boolean plain = variant == variants.plain;
    if (plain && !variants.canAvoidXla()) {
      String news = "the answers differ from XLA's, under which: " + variants.plainDiffersAt;
      if (!settings.acceptDifferences) {
        throw Kind.ANSWERS_DIFFER.exception(
            "In %s, XLA failed, and without it %s. To go on all the same, call"
                + " XlaOptions.Builder.acceptDifferences(). The failure: %s",
            this, news, reason);
      }
      reason += " Without XLA " + news + ".";
    }
    if (trust == Trust.TRUSTED) {
      retreat = variant;
      if (forGood) {
        trust = Trust.FELL_BACK;
      }
    }
    if (counter.addFallback(name, reason)) {
      String how = plain ? "without XLA" : "with only the author's XLA marks";
      Log.warning("Going on %s in %s: %s", how, this, reason);
    }
  }

  @Override
  public String toString() {
    return "the signature " + Text.harmless(name);
  }
}
