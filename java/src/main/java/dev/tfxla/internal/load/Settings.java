package dev.tfxla.internal.load;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.XlaOversize;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.natives.NativeRuntime;
import dev.tfxla.internal.natives.Natives;
import dev.tfxla.internal.padding.BucketSettings;
import dev.tfxla.internal.rewrite.Configs;
import dev.tfxla.internal.runtime.Devices;
import dev.tfxla.internal.runtime.OpLibraries;
import dev.tfxla.internal.runtime.ProcessFlags;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.function.Consumer;
import org.tensorflow.proto.ConfigProto;

/** What an {@code XlaOptions.Builder} holds. The builder changes a clone, and never again. */
public final class Settings implements Cloneable {
  private static final int USUAL_QUEUE = 4096;
  private static final long USUAL_QUEUE_BYTES = 1L << 30;

  static {
    Natives.liftMemoryCap();
  }

  public XlaMode mode = XlaMode.AS_SAVED;

  /** Null unless the caller gave one. */
  public ConfigProto config;

  /** What a plan sets in the config, where the caller's does not. */
  ConfigProto plannedConfig = ConfigProto.getDefaultInstance();

  /** Throws unless the plan is for these devices. It is empty without a plan. */
  Optional<Consumer<List<String>>> planCheck = Optional.empty();

  /** Throws unless the plan that was followed, if any, suits the folder that is being loaded. */
  Consumer<ModelFolder> folderCheck = folder -> {};

  /** Null for {@code serve}, or else the model's only graph. */
  public List<String> tags;

  public List<Path> opLibraries = Collections.emptyList();
  public Duration switchTimeout = Duration.ofSeconds(30);
  public boolean requireGpu;

  /** Empty for all. */
  public List<String> signatures = Collections.emptyList();

  /** What the caller asked for, for every signature that it fits. */
  public BucketSettings bucketing = BucketSettings.NONE;

  /** The caller's samples that get their types from a signature, as the model loads. */
  public List<Map<String, Object>> untypedSamples = Collections.emptyList();

  /** What a plan holds for each signature by name. */
  public Map<String, BucketSettings> planned = Collections.emptyMap();

  public XlaOversize oversize = XlaOversize.UNCOMPILED;
  public OptionalInt maxCompiledShapes = OptionalInt.empty();
  public OptionalDouble paddingTolerance = OptionalDouble.empty();

  /** The relative L2 error that a plan's narrow arithmetic was held to, or else 0. */
  public double maxError;

  public boolean checkAnswers = true;
  public boolean acceptDifferences;
  public boolean assumesIndependentRows;
  public boolean strict;
  public boolean compileInBackground;
  public int maxQueuedCalls = USUAL_QUEUE;
  public long maxQueuedBytes = USUAL_QUEUE_BYTES;

  /** For Spark, whose rows share batches, and are never past the largest one. */
  public boolean batchesRows;

  public BucketSettings bucketingOf(String signature) {
    return planned.getOrDefault(signature, BucketSettings.NONE).then(bucketing);
  }

  public ConfigProto toConfig() {
    return toConfig(callersConfig());
  }

  /** {@code base} with the plan's settings and the mode merged in. */
  public ConfigProto toConfig(ConfigProto base) {
    return Configs.withMode(plannedConfig.toBuilder().mergeFrom(base).build(), mode);
  }

  private ConfigProto callersConfig() {
    return config == null ? Configs.DEFAULT : config;
  }

  /**
   * The same, once it is known to get the devices and the mode that were asked for. It loads the op
   * libraries.
   */
  public ConfigProto checkedConfig() {
    ConfigProto merged = toConfig();
    opLibraries.forEach(OpLibraries::load);
    if (requireGpu || planCheck.isPresent()) {
      // A process's first Session fixes its GPU options and sizes its shared thread pools. So this
      // one has the caller's config alone, and a plan's thread counts slow no other model down.
      requireDevices(NativeRuntime.devices(callersConfig()));
    }
    if (mode == XlaMode.AUTO || mode == XlaMode.OFF) {
      ProcessFlags.requireNoOverride(mode, merged);
    }
    return merged;
  }

  public void requireDevices(List<String> devices) {
    if (requireGpu) {
      Devices.requireGpu(devices, config);
    }
    planCheck.ifPresent(check -> check.accept(devices));
  }

  /** Throws if an option is set that only an {@code XlaModel} can honour. */
  public void refuseServingOptions(String method, boolean honoursStrict) {
    Map<String, Boolean> given = new LinkedHashMap<>();
    given.put("batchBuckets", bucketing.batchBuckets.length > 0);
    given.put("axisBuckets", !bucketing.axes.isEmpty());
    given.put("warmUp", !bucketing.samples.isEmpty() || !untypedSamples.isEmpty());
    given.put("signatures", !signatures.isEmpty());
    given.put("oversize", oversize != XlaOversize.UNCOMPILED);
    given.put("maxCompiledShapes", maxCompiledShapes.isPresent());
    given.put("paddingTolerance", paddingTolerance.isPresent());
    given.put("mergeCalls", bucketing.maxWait.isPresent());
    given.put("assumeIndependentRows", assumesIndependentRows);
    given.put("maxQueuedCalls", maxQueuedCalls != USUAL_QUEUE);
    given.put("maxQueuedBytes", maxQueuedBytes != USUAL_QUEUE_BYTES);
    given.put("compileInBackground", compileInBackground);
    given.put("strict", strict && !honoursStrict);
    given.values().removeIf(isSet -> !isSet);
    if (!given.isEmpty()) {
      throw Kind.BAD_OPTIONS.exception(
          "%s cannot take effect in %s, which leaves the calls to you. Use XlaOptions.load, or"
              + " build the options without that.",
          String.join(", ", given.keySet()), method);
    } else if (planned.values().stream().anyMatch(BucketSettings::hasBuckets)) {
      Log.warning("The plan's buckets take no effect in %s. Use XlaOptions.load.", method);
    }
  }

  @Override
  public Settings clone() {
    try {
      return (Settings) super.clone();
    } catch (CloneNotSupportedException e) {
      throw new AssertionError(e);
    }
  }
}
