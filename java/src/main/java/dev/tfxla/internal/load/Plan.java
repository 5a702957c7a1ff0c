package dev.tfxla.internal.load;

import dev.tfxla.XlaException;
import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.natives.Machine;
import dev.tfxla.internal.natives.Natives;
import dev.tfxla.internal.runtime.CpuFeatures;
import dev.tfxla.internal.runtime.Devices;
import dev.tfxla.internal.runtime.FlagSet;
import dev.tfxla.internal.runtime.FlagTable;
import dev.tfxla.internal.runtime.GpuCard;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.RewriterConfig;

/**
 * What {@code tfxla tune} chose for a model. docs/formats.md describes the file. Each field is read
 * in one line, straight into the {@link Settings} or {@link FlagSet} that it sets.
 */
public final class Plan {
  private static final int NEWEST_FORMAT = 2;
  private static final int MOST_BYTES = 1 << 24;
  private static final int MOST_SKIMMED_BYTES = 1 << 26;
  private static final String THUNK_RUNTIME = "xla_cpu_use_thunk_runtime";
  private static final String WAY_OUT =
      " Tune the model again here. Or load it with XlaOptions of your own, which ignore the plan,"
          + " or delete that file.";

  private final ModelFolder folder;
  private final Path file;
  private final Json plan;
  private final int format;

  private Plan(ModelFolder folder) {
    this.folder = folder;
    this.file = folder.plan();
    this.plan = reading(this::parse);
    this.format = reading(() -> plan.get("format").integer());
    refuseIfNewer(format);
    if (format < 1) {
      throw refusal("is damaged: there is no format %s.", format);
    } else if (!reading(() -> plan.get("graph").text()).equals(folder.graphDigest())) {
      throw refusal("is stale: the model's graph has changed since it was tuned.");
    }
  }

  private static Optional<Plan> of(Path model) {
    return of(new ModelFolder(Objects.requireNonNull(model, "folder")));
  }

  private static Optional<Plan> of(ModelFolder folder) {
    return Files.exists(folder.plan()) ? Optional.of(new Plan(folder)) : Optional.empty();
  }

  /** It does not load TensorFlow, which would make it too late for these. */
  public static FlagSet flagsOf(Path model) {
    return of(model).map(plan -> plan.reading(plan::flags)).orElse(FlagSet.EMPTY);
  }

  /**
   * Hands {@code use} the plan's settings, or the defaults if there is no plan. A warm-up shape
   * that does not fit the signature shows only as the model loads, and is the plan's fault too.
   */
  public static <T> T follow(Path model, Function<Settings, T> use) {
    return of(model)
        .map(plan -> plan.reading(() -> use.apply(plan.settings())))
        .orElseGet(() -> use.apply(withoutPlan()));
  }

  /** A newer version of the model may have come since, with a plan and its needs. */
  private static Settings withoutPlan() {
    Settings settings = new Settings();
    settings.folderCheck = folder -> of(folder).ifPresent(Plan::requireNeeds);
    return settings;
  }

  private void requireSameModel(ModelFolder loaded) {
    if (!plan.get("graph").text().equals(loaded.graphDigest())) {
      throw Kind.BAD_PLAN.exception(
          "These options follow the plan %s, and %s is another model or version. Call"
              + " XlaOptions.fromPlan again for each version, or use XlaModel.load.",
          file, loaded.path);
    }
  }

  private FlagSet flags() {
    Json process = plan.get("process");
    FlagSet flags = FlagSet.EMPTY;
    flags = process.get("one_dnn").optional().map(Json::bool).map(flags::withOneDnn).orElse(flags);
    if (process.get("caller_works").optional().map(Json::bool).orElse(false)) {
      flags = flags.withVariable("TF_ONEDNN_THREADPOOL_USE_CALLER_THREAD", "true");
    }
    if (plan.get("session").get("intra_op_threads").integer() > 0) {
      // Otherwise all Sessions share one pool, and this model's count would be all models' or none.
      flags = flags.withOwnThreadPools();
    }
    if (!process.get("thunk_runtime").bool() && FlagTable.ofThisRelease().has(THUNK_RUNTIME)) {
      flags = flags.withFlag(THUNK_RUNTIME, "false");
    }
    return flags;
  }

  private Settings settings() {
    if (plan.get("callers").optional().map(Json::integer).orElse(1) > 1) {
      flags().offerOwnThreadPools(); // the only flag that such a plan has
    }
    Settings settings = new Settings();
    settings.plannedConfig = config(plan.get("session"));
    settings.planCheck = Optional.of(deviceCheck(plan.get("measured_on").get("device").text()));
    requireNeeds();
    settings.folderCheck = this::requireSameModel;
    plan.get("precision").optional().ifPresent(it -> settings.maxError = maxError(it));
    warnOfOtherHardware(plan.get("measured_on"));
    List<String> missing = flags().missingHere();
    if (!missing.isEmpty()) {
      Log.warning(
          "The plan was measured with %s, which this process lacks. For its speed, call"
              + " XlaFlags.fromPlan(path).apply() at start-up.",
          String.join(" ", missing));
    }
    settings.mode = XlaMode.valueOf(plan.get("mode").text());
    settings.tags = Lists.map(plan.get("tags").list(), Json::text);
    PlannedBuckets reader = new PlannedBuckets();
    settings.planned =
        format == 1
            ? reader.fromFormat1(plan, new BundleLoader(folder.path, settings.tags))
            : Maps.mapValues(plan.get("signatures").fields(), (name, each) -> reader.read(each));
    return settings;
  }

  private static ConfigProto config(Json session) {
    int cores = Machine.cores();
    ConfigProto.Builder config = ConfigProto.newBuilder();
    int interOp = Math.min(session.get("inter_op_threads").integer(), cores);
    config.setInterOpParallelismThreads(interOp).setUsePerSessionThreads(interOp > 0);
    int intraOp = session.get("intra_op_threads").integer();
    config.setIntraOpParallelismThreads(Math.min(Math.max(intraOp, 0), cores));
    if (!session.get("remapping").bool()) {
      rewrites(config).setRemapping(RewriterConfig.Toggle.OFF);
    }
    if (session.get("mixed_precision").optional().map(Json::bool).orElse(false)) {
      rewrites(config).setAutoMixedPrecision(RewriterConfig.Toggle.ON);
    }
    return config.build();
  }

  private static RewriterConfig.Builder rewrites(ConfigProto.Builder config) {
    return config.getGraphOptionsBuilder().getRewriteOptionsBuilder();
  }

  private void requireNeeds() {
    List<String> lacking =
        reading(() -> plan.get("needs").optional().map(it -> Lists.map(it.list(), Json::text)))
            .orElse(Collections.emptyList());
    String there = reading(() -> plan.get("measured_on").get("tf_java").text());
    List<String> lines =
        Lists.map(Arrays.asList(there, Natives.releaseOrUnknown()), Natives::lineOf);
    // These kernels are private to TensorFlow, and their attributes change between its releases.
    if (lacking.contains(CpuFeatures.ONE_DNN)
        && !lines.get(0).equals(lines.get(1))
        && !lines.contains("unknown")
        && !Facts.of("same_one_dnn_kernels").containsAll(lines)) {
      throw Kind.BAD_PLAN.exception(
          "The tuned model in %s calls the oneDNN kernels of TensorFlow Java %s, and this is %s."
              + " Tune the original model again with --tf-java, or serve it on that release.",
          folder.path, Text.harmless(there), Natives.releaseOrUnknown());
    } else if (!lacking.isEmpty()) {
      lacking.removeAll(CpuFeatures.here());
    }
    if (!lacking.isEmpty()) {
      throw Kind.BAD_PLAN.exception(
          "The tuned model in %s needs %s, which this CPU, this build of TensorFlow or"
              + " ONEDNN_MAX_CPU_ISA does not offer. Tune the original model again here.",
          folder.path, Text.list(lacking));
    }
  }

  private static double maxError(Json precision) {
    int millionths = precision.get("max_error_ppm").integer();
    if (millionths < 1 || millionths > 1_000_000) {
      throw new IllegalArgumentException("max_error_ppm is not from 1 to a million");
    }
    return millionths / 1e6;
  }

  /** The devices depend on the caller's config, which comes later. */
  private Consumer<List<String>> deviceCheck(String stated) {
    if (!stated.equals(Devices.CPU) && !stated.equals(Devices.GPU)) {
      throw new IllegalArgumentException("device is \"" + stated + "\", and not CPU or GPU");
    }
    Consumer<List<String>> check =
        devices -> {
          if (stated.equals(Devices.GPU) && !Devices.includeGpu(devices)) {
            throw refusal("was measured on a GPU, and this process uses a CPU.");
          } else if (stated.equals(Devices.CPU) && Devices.includeGpu(devices)) {
            throw refusal(
                "was measured on a CPU, and this process uses a GPU. To serve on the CPU, give"
                    + " XlaOptions.fromPlan(path).config(...) a device_count of 0 for GPU.");
          }
        };
    if (!Devices.mayHaveGpu()) {
      check.accept(Collections.emptyList());
    }
    return check;
  }

  private void warnOfOtherHardware(Json measured) {
    String form = "%s with %d cores, on TensorFlow Java %s";
    String there =
        String.format(
            form,
            measured.get("cpu").text(),
            measured.get("cores").integer(),
            measured.get("tf_java").text());
    String here =
        String.format(form, Machine.cpuName(), Machine.cores(), Natives.releaseOrUnknown());
    Optional<String> gpu = measured.get("gpu").optional().map(Json::text);
    List<String> models =
        gpu.isPresent() ? Lists.map(GpuCard.all(), card -> card.model) : Collections.emptyList();
    // A slice of a card is named after the card, with " MIG" and its size.
    if (!models.isEmpty() && !models.contains(gpu.get().split(" MIG ")[0])) {
      there = gpu.get() + " and " + there;
      here = String.join(", ", new TreeSet<>(models)) + " and " + here;
    }
    if (!there.equals(here)) {
      Log.warning(
          "The plan was measured on %s, and this is %s. The answers hold, but tuning again may be"
              + " faster.",
          Text.harmless(there), Text.harmless(here));
    }
  }

  /** The format comes first, since a newer one need not keep to any limit or type of this one. */
  private Json parse() {
    if (!Files.isRegularFile(file)) {
      throw new IllegalArgumentException("it is not a file");
    }
    try (DataInputStream in = new DataInputStream(Files.newInputStream(file))) {
      byte[] bytes = new byte[(int) Math.min(Files.size(file), MOST_SKIMMED_BYTES)];
      in.readFully(bytes);
      String text = new String(bytes, StandardCharsets.UTF_8);
      Json.skim(text, "format").ifPresent(this::refuseIfNewer);
      if (bytes.length > MOST_BYTES) {
        throw new IllegalArgumentException("it is larger than 16 MB");
      }
      return Json.parse(text);
    } catch (IOException e) {
      throw refusal("cannot be read: %s.", e);
    }
  }

  private void refuseIfNewer(double stated) {
    if (stated > NEWEST_FORMAT) {
      String number = String.valueOf(stated).replaceFirst("\\.0$", "");
      throw refusal(
          "is newer than this tfxla: it has format %s, and this one reads up to %d. Upgrade tfxla.",
          number, NEWEST_FORMAT);
    }
  }

  private <T> T reading(Supplier<T> part) {
    try {
      return part.get();
    } catch (IllegalArgumentException e) {
      throw refusal("is damaged: %s.", e.getMessage());
    }
  }

  private XlaException refusal(String format, Object... arguments) {
    String reason = String.format(Locale.ROOT, format, arguments);
    return Kind.BAD_PLAN.exception("The plan %s %s%s", file, Text.harmless(reason), WAY_OUT);
  }
}
