package dev.tfxla;

import com.google.errorprone.annotations.CheckReturnValue;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.tfxla.internal.Facade;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.load.BundleLoader;
import dev.tfxla.internal.load.Plan;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.rewrite.CompiledCalls;
import dev.tfxla.internal.runtime.XlaProbe;
import dev.tfxla.internal.session.SessionSwitch;
import dev.tfxla.internal.tensor.JavaValues;
import dev.tfxla.internal.tensor.TensorView;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.function.Consumer;
import org.tensorflow.ConcreteFunction;
import org.tensorflow.Graph;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.Session;
import org.tensorflow.Tensor;
import org.tensorflow.proto.ConfigProto;

/**
 * Turns XLA on or off: for a live Session, for a function, or for a model as it loads.
 *
 * <pre>{@code
 * XlaOptions.enable(bundle.session());
 *
 * XlaOptions options = XlaOptions.builder().mode(XlaMode.COMPILE).build();
 * try (XlaModel model = options.load(path);
 *     XlaResult result = model.call(inputs)) {
 *   Tensor logits = result.get("logits");
 * }
 * }</pre>
 *
 * <p>Instances and their builders are immutable.
 */
public final class XlaOptions extends Facade<Settings> {
  private XlaOptions(Settings settings) {
    super(settings);
  }

  /** Starts from {@link XlaMode#AS_SAVED}, the tag {@code serve} and soft placement. */
  public static Builder builder() {
    return new Builder(new Settings());
  }

  /**
   * Starts from what {@code tfxla tune} chose for this model, or from {@link #builder} if it has no
   * plan. Options that start from {@link #builder} ignore the plan.
   *
   * <p>The plan's settings go on top of a later {@link Builder#config}, which so chooses the GPUs
   * and their memory. No Session is opened before the model loads. The options load only the
   * version of the model that the plan is for.
   *
   * @throws XlaException if the plan is stale, damaged or too new. One for another kind of device
   *     is refused here if the natives have no GPU kernels, and otherwise as the model loads.
   */
  public static Builder fromPlan(Path folder) {
    return Plan.follow(folder, Builder::new);
  }

  /**
   * Turns auto-clustering on for this very Session, on CPU and GPU.
   *
   * <p>Variables keep their values and lookup tables their contents. Other threads may be running
   * the Session: their calls finish first, and new ones wait for the switch. The Graph gains a few
   * ops under {@code tfxla/} that copy the state.
   *
   * <p>A Session forgets its ConfigProto. Unless this library made or switched it, the new one
   * keeps its devices and allows soft placement, and that is logged. To keep other settings, use
   * {@link #enable(Session, ConfigProto)}.
   *
   * <p>The Session then runs a copy of its Graph, in which the ops that {@link XlaMode#AUTO} keeps
   * out of XLA are kept out. Ops that are added to the Graph later reach the copy too.
   *
   * @throws XlaException if XLA does not work on one of the Session's devices, the graph has
   *     nothing that is safe to compile, some state cannot be carried over, such as a seeded random
   *     op's, or running calls take over 30 seconds. The Session is then as it was.
   */
  public static void enable(Session session) {
    builder().mode(XlaMode.AUTO).build().applyTo(session);
  }

  /** Like {@link #enable(Session)}, with the ConfigProto to keep. */
  public static void enable(Session session, ConfigProto config) {
    builder().mode(XlaMode.AUTO).config(config).build().applyTo(session);
  }

  /**
   * Turns XLA off for this very Session, in the way of {@link #enable(Session)}: both
   * auto-clustering and what the graph marks. The Graph itself keeps its marks.
   *
   * @throws XlaException also where {@link XlaMode#OFF} would refuse the model
   */
  public static void disable(Session session) {
    builder().mode(XlaMode.OFF).build().applyTo(session);
  }

  /** Like {@link #disable(Session)}, with the ConfigProto to keep. */
  public static void disable(Session session, ConfigProto config) {
    builder().mode(XlaMode.OFF).config(config).build().applyTo(session);
  }

  /**
   * Returns a function with the same signature that XLA compiles, whether it is called eagerly or
   * in a graph. The caller closes it; {@code function} is unchanged and can be closed at any time.
   * Only what is known to be safe is compiled, as in {@link XlaMode#COMPILE}.
   */
  public static ConcreteFunction compile(ConcreteFunction function) {
    Objects.requireNonNull(function, "function");
    return CompiledCalls.of(function);
  }

  public XlaMode mode() {
    return inner.mode;
  }

  /**
   * The builder's ConfigProto with this mode merged in. A ConfigProto decides auto-clustering
   * alone: it cannot remove a model's marks, or keep out of XLA the ops that it answers otherwise.
   */
  public ConfigProto toConfig() {
    return inner.toConfig();
  }

  /** {@code base} with this mode and the plan, if any, merged in. Its other settings are kept. */
  public ConfigProto toConfig(ConfigProto base) {
    return inner.toConfig(Objects.requireNonNull(base, "base"));
  }

  /** {@link #toConfig()} serialised, for hosts that take bytes. */
  public byte[] toConfigBytes() {
    return toConfig().toByteArray();
  }

  /**
   * Opens a Session, which the caller closes. In {@code AUTO} and {@code OFF} it runs the graph as
   * after {@link #enable(Session)} and {@link #disable(Session)}.
   *
   * @throws XlaException for {@code COMPILE}, for {@code AUTO} where XLA does not work, and for
   *     {@code OFF} where the graph needs XLA or would answer otherwise
   */
  public Session newSession(Graph graph) {
    return SessionSwitch.open(Objects.requireNonNull(graph, "graph"), inner);
  }

  /**
   * Switches a live Session: {@code AUTO} as {@link #enable(Session)} does, {@code OFF} as {@link
   * #disable(Session)} does, with this builder's ConfigProto and timeout.
   */
  public void applyTo(Session session) {
    SessionSwitch.apply(Objects.requireNonNull(session, "session"), inner);
  }

  /**
   * Loads a SavedModel as a plain bundle, which the caller closes. The folder is only read. A
   * bundle is run directly, so it has no buckets, warm-up, bound, check of answers or fallback.
   *
   * @throws XlaException if there is no model there, it cannot run in this mode, or an option is
   *     set that only {@link #load} can honour
   */
  public SavedModelBundle loadBundle(Path folder) {
    Objects.requireNonNull(folder, "folder");
    inner.refuseServingOptions("loadBundle", false);
    ConfigProto config = inner.checkedConfig();
    BundleLoader loader = new BundleLoader(folder, inner);
    if (inner.mode == XlaMode.AUTO || inner.mode == XlaMode.COMPILE) {
      XlaProbe.require(config, loader.saved);
    }
    SavedModelBundle bundle =
        loader.open(loader.graphFor(inner.mode, config).graph, inner.mode, config);
    SessionSwitch.remember(bundle.session(), config);
    return bundle;
  }

  /**
   * Loads a SavedModel for serving, and compiles every bucket. The caller closes it.
   *
   * @throws XlaException if there is no model there, it cannot run in this mode, or padding changes
   *     its answers
   */
  public XlaModel load(Path folder) {
    return new XlaModel(Objects.requireNonNull(folder, "folder"), inner);
  }

  /** Each method returns a new builder and leaves this one as it is. */
  @CheckReturnValue
  public static final class Builder {
    private final Settings settings;

    private Builder(Settings settings) {
      this.settings = settings;
    }

    private Builder with(Consumer<Settings> change) {
      Settings copy = settings.clone();
      change.accept(copy);
      return new Builder(copy);
    }

    public Builder mode(XlaMode mode) {
      return with(s -> s.mode = Objects.requireNonNull(mode, "mode"));
    }

    /** The settings to merge the mode into, in place of the default of soft placement alone. */
    public Builder config(ConfigProto config) {
      return with(s -> s.config = Objects.requireNonNull(config, "config"));
    }

    /** Like {@link #config(ConfigProto)}, from its serialised form. */
    public Builder config(byte[] config) {
      try {
        return config(ConfigProto.parseFrom(Objects.requireNonNull(config, "config")));
      } catch (InvalidProtocolBufferException e) {
        throw new IllegalArgumentException("These bytes are not a serialised ConfigProto", e);
      }
    }

    /**
     * Adds a library of custom ops, such as one of tensorflow-text's. It is loaded before the
     * model, and stays for as long as the process does. It is native code, so give only one that
     * you trust.
     */
    public Builder opLibrary(Path file) {
      Objects.requireNonNull(file, "file");
      return with(s -> s.opLibraries = Lists.plus(s.opLibraries, file));
    }

    /** The tags of the MetaGraph to load, in place of {@code serve} or the model's only graph. */
    public Builder tags(String... tags) {
      List<String> copy = Arrays.asList(tags.clone());
      if (copy.contains(null)) {
        throw new IllegalArgumentException("A tag is null: " + copy);
      }
      return with(s -> s.tags = copy);
    }

    /** How long {@link XlaOptions#applyTo} waits for running calls. */
    public Builder switchTimeout(Duration timeout) {
      if (timeout.isNegative() || timeout.compareTo(Duration.ofDays(1)) > 0) {
        throw new IllegalArgumentException("The timeout must be from zero to a day: " + timeout);
      }
      return with(s -> s.switchTimeout = timeout);
    }

    /** Whether to throw, with the likely reason, where TensorFlow would quietly use the CPU. */
    public Builder requireGpu(boolean required) {
      return with(s -> s.requireGpu = required);
    }

    /** The signatures that an {@link XlaModel} serves, in place of all. */
    public Builder signatures(String... names) {
      List<String> copy = Arrays.asList(names.clone());
      if (copy.isEmpty() || copy.contains(null)) {
        throw new IllegalArgumentException("Name one signature or more, unlike " + copy);
      }
      return with(s -> s.signatures = copy);
    }

    /**
     * The batch sizes to compile for. The batch is the first axis of each input and output where
     * that is free. It is padded with copies of its first row, and split if it is past the largest.
     */
    public Builder batchBuckets(int... sizes) {
      return with(s -> s.bucketing = s.bucketing.withBatchBuckets(sizes));
    }

    /** Adds buckets on another axis. Every combination of buckets is compiled. */
    public Builder axisBuckets(XlaAxis axis) {
      return with(s -> s.bucketing = s.bucketing.withAxis(axis.bucketed));
    }

    /**
     * Runs calls that arrive together as one batch, of up to the largest of {@link #batchBuckets}.
     * Those are 1, 2, 4, 8, 16 and 32 unless they are set. Each caller gets its own rows.
     *
     * <p>A lone call runs at once. Another waits for a running batch to end, for its own to fill or
     * for {@code maxWait}, whichever comes first, and beyond that only while the cores are taken.
     * Calls of different lengths share a batch only within one bucket of an {@link XlaAxis}.
     *
     * <p>Calls are merged only where the graph proves that no row can affect another. Otherwise
     * they run alone, and a warning names the op in the way. Loading refuses a model in which no
     * signature has an axis of rows.
     */
    public Builder mergeCalls(Duration maxWait) {
      return with(s -> s.bucketing = s.bucketing.withMaxWait(Optional.of(maxWait)));
    }

    /**
     * Vouches that each output row depends on its own input row alone, for a model where tfxla
     * cannot prove it, such as a jax2tf export that is not stripped. Its rows are then merged,
     * split and padded, and are still checked on samples. If you are wrong, one caller may see
     * another's data.
     */
    public Builder assumeIndependentRows() {
      return with(s -> s.assumesIndependentRows = true);
    }

    /**
     * How many merged or asynchronous calls may wait, by default 4,096. A further one is refused
     * with {@link XlaException.Kind#QUEUE_FULL}.
     */
    public Builder maxQueuedCalls(int most) {
      if (most < 1) {
        throw new IllegalArgumentException("The bound is 1 or more, unlike " + most);
      }
      return with(s -> s.maxQueuedCalls = most);
    }

    /**
     * How many bytes the inputs of waiting calls may take, by default a gibibyte. An empty queue
     * takes a call of any size.
     */
    public Builder maxQueuedBytes(long most) {
      if (most < 1) {
        throw new IllegalArgumentException("The bound is 1 or more, unlike " + most);
      }
      return with(s -> s.maxQueuedBytes = most);
    }

    /**
     * Whether a shape that is not compiled yet runs without XLA, while one thread compiles it.
     * {@link XlaOptions#load} then returns before the warm-up ends: see {@link XlaModel#warmedUp}.
     * Callers still wait for a signature that needs XLA or changes state.
     */
    public Builder compileInBackground(boolean inBackground) {
      return with(s -> s.compileInBackground = inBackground);
    }

    /** What happens past the largest bucket. The default is {@link XlaOversize#UNCOMPILED}. */
    public Builder oversize(XlaOversize choice) {
      return with(s -> s.oversize = Objects.requireNonNull(choice, "choice"));
    }

    /**
     * Adds inputs to warm up with, for each signature that takes these names and types and changes
     * no state. They are cut or repeated to each bucket. The tensors are copied, and stay the
     * caller's. Without a sample, loading uses the model's {@code tf_serving_warmup_requests}.
     */
    public Builder warmUp(Map<String, ? extends Tensor> sample) {
      Map<String, TensorView> copy =
          Maps.mapValues(sample, (name, tensor) -> TensorView.of(tensor).copyOnHeap());
      return with(s -> s.bucketing = s.bucketing.withSample(copy));
    }

    /** Like {@link #warmUp(Map)}, with Java values, which are copied too. */
    public Builder warmUp(XlaInputs sample) {
      Map<String, Object> copy =
          Maps.mapValues(
              sample.values,
              (name, value) ->
                  value instanceof Tensor
                      ? TensorView.of((Tensor) value).copyOnHeap()
                      : ((JavaValues) value).copy());
      return with(s -> s.untypedSamples = Lists.plus(s.untypedSamples, copy));
    }

    /**
     * How far padding may move a floating-point output, in proportion to its value or to the
     * output's median value, whichever is larger. The default goes by the types that the model
     * computes in, and is 0.001 for float32 on a CPU. Setting it also pads where the graph does not
     * prove that to be safe, but never lets callers share a batch.
     */
    public Builder paddingTolerance(double tolerance) {
      if (!(tolerance >= 0)) {
        throw new IllegalArgumentException("A tolerance is 0 or more, unlike " + tolerance);
      }
      return with(s -> s.paddingTolerance = OptionalDouble.of(tolerance));
    }

    /** Pads however much that changes the answers. Their shapes must still be right. */
    public Builder acceptPaddingDifference() {
      return paddingTolerance(Double.POSITIVE_INFINITY);
    }

    /**
     * How many sets of input shapes a model compiles for, its buckets included. Further ones run
     * without XLA. The default is 32 more than warm-up compiles, or 256 more in {@code AUTO}.
     */
    public Builder maxCompiledShapes(int most) {
      if (most < 0) {
        throw new IllegalArgumentException("The bound is 0 or more, unlike " + most);
      }
      return with(s -> s.maxCompiledShapes = OptionalInt.of(most));
    }

    /**
     * Whether an {@link XlaModel} compares XLA with the model as it was saved, and gives XLA up if
     * the answers differ: for the first call of each shape, for a few regular inputs in warm-up,
     * and in the background for a small share of later calls. It does by default, unless a
     * signature changes state or is random.
     */
    public Builder checkAnswers(boolean check) {
      return with(s -> s.checkAnswers = check);
    }

    /**
     * Goes on without XLA even where the model's author compiled an op that TensorFlow's own kernel
     * answers otherwise, such as a resize. By default {@link XlaMode#OFF}, and an {@link XlaModel}
     * that has to fall back, then throw {@link XlaException.Kind#ANSWERS_DIFFER}.
     */
    public Builder acceptDifferences() {
      return with(s -> s.acceptDifferences = true);
    }

    /**
     * Whether to throw, and not go on plainly, where XLA is missing, cannot compile or changes an
     * answer, and where buckets or merging cannot be proven safe.
     */
    public Builder strict(boolean strict) {
      return with(s -> s.strict = strict);
    }

    public XlaOptions build() {
      return new XlaOptions(settings);
    }
  }
}
