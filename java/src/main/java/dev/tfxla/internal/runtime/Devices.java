package dev.tfxla.internal.runtime;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.natives.NativeRuntime;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.tensorflow.proto.ConfigProto;

/** Device names, such as {@code /job:localhost/replica:0/task:0/device:GPU:0}. */
public final class Devices {
  public static final String CPU = "CPU";
  public static final String GPU = "GPU";

  private Devices() {}

  /** Whether a Session with this config gets a GPU. */
  public static boolean usesGpu(ConfigProto config) {
    return includeGpu(NativeRuntime.devices(config));
  }

  public static boolean nativesKnowGpus() {
    return NativeRuntime.hasKernel("MatMul", GPU);
  }

  /** False only where it is certain, which it can be without opening a Session. */
  public static boolean mayHaveGpu() {
    return nativesKnowGpus() || NativeRuntime.hasLoadedPlugin();
  }

  /**
   * Throws, with the likely reason, unless one of these devices is a GPU. {@code config} is null
   * where it is not known.
   */
  public static void requireGpu(List<String> devices, ConfigProto config) {
    if (includeGpu(devices)) {
      return;
    }
    String reason;
    if (config != null && config.getDeviceCountOrDefault(GPU, 1) == 0) {
      reason = "The Session's ConfigProto leaves the GPU out. Check its device_count.";
    } else if (!mayHaveGpu()) {
      reason = Advice.CPU_ONLY_NATIVES.toString();
    } else {
      reason =
          String.format(
              "Unless the Session's device_count leaves it out, either: %s Or: %s"
                  + " dev.tfxla.XlaDoctor tells which.",
              Advice.NO_DRIVER, Advice.NO_CUDA_LIBRARIES);
    }
    throw Kind.ENVIRONMENT.exception("A GPU is required, and none is used. %s", reason);
  }

  /** The CPUs, the cards that nodes ask for, and the first card, which takes all other nodes. */
  static List<String> usedBy(GraphIndex graph, List<String> devices) {
    List<String> present = Lists.map(devices, Devices::shortName);
    Set<String> used = new HashSet<>();
    for (Site site : graph.runnableSites()) {
      String asked = shortName(site.node.getDevice()).toUpperCase(Locale.ROOT);
      if (present.contains(asked) || site.function == null) { // a function goes where its call does
        used.add(present.contains(asked) ? asked : GPU + ":0");
      }
    }
    return Lists.filter(
        devices,
        it ->
            type(it).equals(CPU)
                || (type(it).equals(GPU)
                    && (used.contains(shortName(it)) || (used.isEmpty() && it.endsWith(":0")))));
  }

  public static boolean includeGpu(List<String> devices) {
    return devices.stream().map(Devices::type).anyMatch(GPU::equals);
  }

  /** The end of a name, such as {@code GPU:0}. */
  public static String shortName(String device) {
    return device.replaceFirst(".*/(device:)?", "");
  }

  public static String type(String device) {
    return shortName(device).split(":")[0];
  }
}
