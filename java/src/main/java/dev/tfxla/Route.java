package dev.tfxla;

import dev.tfxla.internal.Text;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.logging.Logger;
import java.util.stream.Collectors;
import org.tensorflow.Tensor;
import org.tensorflow.proto.SignatureDef;

/** Sends each run of one signature to XLA, or to its uncompiled twin. */
final class Route {
  private static final Logger LOG = Logger.getLogger("dev.tfxla");

  private enum State {
    COMPILING,
    COMPILED,
    FAILED
  }

  final String name;
  final SignatureDef loaded;

  /** The same without XLA: {@link #loaded} itself if nothing is marked, or null if impossible. */
  private final SignatureDef plain;

  /** Whether a failed run can have changed nothing, so that it may be run again. */
  private final boolean canRepeat;

  private final boolean strict;
  private final Ledger ledger;
  private final Map<InputShapes, State> shapes = new ConcurrentHashMap<>();
  private final AtomicBoolean warnedOfBound = new AtomicBoolean();
  private volatile boolean gaveUp;

  Route(
      String name,
      SignatureDef loaded,
      SignatureDef plain,
      boolean canRepeat,
      boolean strict,
      Ledger ledger) {
    this.name = name;
    this.loaded = loaded;
    this.plain = plain;
    this.canRepeat = canRepeat;
    this.strict = strict;
    this.ledger = ledger;
  }

  boolean compiles() {
    return plain != loaded && !gaveUp;
  }

  /** Sends every later run to the twin, if there is one. */
  void giveUpXla(String reason) {
    if (plain != null) {
      gaveUp = true;
      noteFallback(reason);
    }
  }

  /** Outside all accounts. It compiles only where there is no other way to run. */
  XlaResult runUnrecorded(Map<String, ? extends Tensor> inputs, Call call) {
    return call.run(plain == null ? loaded : plain, inputs);
  }

  XlaResult runWithoutXla(Map<String, ? extends Tensor> inputs, Call call) {
    call.fellBack |= gaveUp;
    return plain == null ? run(inputs, call) : call.run(plain, inputs);
  }

  XlaResult run(Map<String, ? extends Tensor> inputs, Call call) {
    if (!compiles()) {
      return runWithoutXla(inputs, call);
    }
    InputShapes key = new InputShapes(inputs);
    State state = shapes.get(key);
    if (state == null) {
      state = shapes.computeIfAbsent(key, absent -> admit(absent, call));
    }
    if (state == State.COMPILED) {
      return call.run(loaded, inputs);
    } else if (state == State.COMPILING) {
      return compile(key, inputs, call);
    }
    call.fellBack |= state == State.FAILED;
    return call.run(plain, inputs);
  }

  /** Null where the shape is to run without XLA. */
  private State admit(InputShapes key, Call call) {
    if (ledger.reserveShape(plain == null && !strict)) {
      return State.COMPILING;
    }
    call.pastBound = true;
    String news = "The bound on compiled shapes is reached, and " + this + " got " + key + ". ";
    String remedy = " Add buckets, or raise maxCompiledShapes.";
    if (plain == null && strict) {
      throw new XlaException(news + "It cannot run without XLA." + remedy);
    } else if (warnedOfBound.compareAndSet(false, true)) {
      String next =
          plain == null ? "It needs XLA, so it compiles on." : "New shapes run without XLA.";
      LOG.warning(news + next + remedy);
    }
    return plain == null ? State.COMPILING : null;
  }

  private XlaResult compile(InputShapes key, Map<String, ? extends Tensor> inputs, Call call) {
    long start = System.nanoTime();
    XlaResult result;
    try {
      result = call.run(loaded, inputs);
    } catch (RuntimeException failure) {
      try {
        return recover(key, inputs, call, failure);
      } finally {
        if (shapes.remove(key, State.COMPILING)) {
          ledger.releaseShape();
        }
      }
    }
    long nanos = System.nanoTime() - start;
    State before = shapes.put(key, State.COMPILED);
    if (before == null) { // another thread's bad input gave the place back
      ledger.reserveShape(true);
    }
    if (before != State.COMPILED) {
      ledger.addCompilation(nanos);
      LOG.info(
          String.format(
              Locale.ROOT,
              "Compiled %s for %s in %.2f s, %s",
              this,
              key,
              nanos / 1e9,
              key.causeAmong(compiled())));
      DiskCache.publishNewEntries();
    }
    return result;
  }

  /** The twin tells whose fault it was: if it fails too, the input's. */
  private XlaResult recover(
      InputShapes key, Map<String, ? extends Tensor> inputs, Call call, RuntimeException failure) {
    String said = NativeErrors.messageOrRethrow(failure);
    if (plain == null || !canRepeat) {
      throw failure;
    }
    String reason =
        "XLA could not compile "
            + key
            + ". "
            + Advice.about(said)
            + "TensorFlow said: "
            + Text.gist(said);
    if (strict) {
      throw new XlaException("In " + this + ", " + reason, failure);
    }
    XlaResult result = call.run(plain, inputs);
    call.fellBack = true;
    shapes.replace(key, State.COMPILING, State.FAILED);
    if (compiled().isEmpty()) {
      giveUpXla(reason);
    } else {
      noteFallback(reason);
    }
    return result;
  }

  private List<InputShapes> compiled() {
    return shapes.keySet().stream()
        .filter(key -> shapes.get(key) == State.COMPILED)
        .collect(Collectors.toList());
  }

  private void noteFallback(String reason) {
    if (ledger.addFallback(name, reason)) {
      LOG.warning("Going on without XLA in " + this + ": " + reason);
    }
  }

  @Override
  public String toString() {
    return "the signature " + Text.harmless(name);
  }
}
