package dev.tfxla.internal.batch;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.natives.NativeEnvironment;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.natives.NativeRuntime;
import dev.tfxla.internal.rewrite.Configs;
import dev.tfxla.internal.runtime.Devices;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.GPUOptions;

/**
 * Keeps a process to the GPUs that a scheduler gave it, and leaves memory for its neighbours. It is
 * here and not in tfxla-spark, whose one jar cannot name the ConfigProto of both 0.x and 1.x.
 */
public final class AssignedGpus {
  private static final String VISIBLE = "CUDA_VISIBLE_DEVICES";

  /** TensorFlow refuses to make another card its GPU:0 later, so the first choice stands. */
  private static String chosen = "";

  private AssignedGpus() {}

  /** A copy of the settings for a task with these addresses, of which there may be none. */
  public static Settings confine(Settings settings, List<String> addresses) {
    ConfigProto given = settings.config == null ? Configs.DEFAULT : settings.config;
    if (given.getDeviceCountOrDefault(Devices.GPU, 1) == 0) {
      return settings;
    }
    GPUOptions.Builder options = given.getGpuOptions().toBuilder();
    String assigned = options.getVisibleDeviceList().isEmpty() ? choose(addresses) : "";
    if (!assigned.isEmpty()) {
      options.setVisibleDeviceList(assigned);
    }
    if (options.getPerProcessGpuMemoryFraction() == 0
        && options.getExperimental().getVirtualDevicesCount() == 0) {
      options.setAllowGrowth(true); // or the first process on a GPU takes all of its memory
    }
    Settings confined = settings.clone();
    confined.config = given.toBuilder().setGpuOptions(options).build();
    if (!assigned.isEmpty()) {
      claim(confined.config, assigned);
    }
    return confined;
  }

  private static void claim(ConfigProto config, String assigned) {
    try {
      NativeRuntime.devices(config);
    } catch (RuntimeException e) {
      throw Kind.ENVIRONMENT.exception(
          "This executor cannot use the GPU that it was given, number %s. If other code opens a"
              + " Session first, give that the same visible_device_list. Otherwise check the"
              + " discovery script. TensorFlow says: %s",
          assigned, NativeErrors.messageOrRethrow(e));
    }
  }

  private static synchronized String choose(List<String> addresses) {
    if (chosen.isEmpty() && !addresses.isEmpty()) {
      boolean areNames = !addresses.stream().allMatch(AssignedGpus::isNumber);
      if (areNames && System.getenv(VISIBLE) == null && NativeEnvironment.canSet()) {
        NativeEnvironment.set(VISIBLE, String.join(",", addresses)); // only CUDA knows UUIDs
      }
      chosen = positions(addresses, NativeEnvironment.get(VISIBLE));
    }
    return chosen;
  }

  /**
   * TensorFlow numbers the cards that CUDA shows it. A number is such a position, as it is for
   * PySpark. An address that cannot be one is looked up among the visible cards.
   */
  static String positions(List<String> addresses, String visible) {
    List<String> cards = Arrays.asList(visible.trim().split("\\s*,\\s*", -1));
    List<String> positions = new ArrayList<>();
    for (String address : addresses) {
      if (isNumber(address) && (visible.isEmpty() || Integer.parseInt(address) < cards.size())) {
        positions.add(address);
      } else if (cards.contains(address)) {
        positions.add(String.valueOf(cards.indexOf(address)));
      } else {
        Log.warning(
            "The task's GPU %s is not among %s=%s, so this process uses the first that it sees."
                + " Have the discovery script number the visible GPUs from 0.",
            address, VISIBLE, visible);
        return "";
      }
    }
    return String.join(",", positions);
  }

  private static boolean isNumber(String address) {
    return address.matches("\\d{1,9}");
  }
}
