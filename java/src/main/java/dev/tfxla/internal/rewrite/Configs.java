package dev.tfxla.internal.rewrite;

import dev.tfxla.XlaMode;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.OptimizerOptions;
import org.tensorflow.proto.OptimizerOptions.GlobalJitLevel;

/** What each mode means for a ConfigProto. */
public final class Configs {
  /** Exported graphs hold ops without a GPU kernel, which hard placement refuses. */
  public static final ConfigProto DEFAULT =
      ConfigProto.newBuilder().setAllowSoftPlacement(true).build();

  private Configs() {}

  public static ConfigProto withMode(ConfigProto base, XlaMode mode) {
    if (mode != XlaMode.AUTO && mode != XlaMode.OFF) {
      return base;
    }
    ConfigProto.Builder config = base.toBuilder();
    OptimizerOptions.Builder options = config.getGraphOptionsBuilder().getOptimizerOptionsBuilder();
    // The level alone does nothing on a CPU, and cpu_global_jit clusters even with the level off.
    options.setCpuGlobalJit(mode == XlaMode.AUTO);
    if (mode == XlaMode.OFF) {
      options.setGlobalJitLevel(GlobalJitLevel.OFF);
    } else if (options.getGlobalJitLevelValue() <= 0) {
      options.setGlobalJitLevel(GlobalJitLevel.ON_1);
    }
    return config.build();
  }

  /**
   * For a Session whose graph tfxla has marked. Grappler makes new nodes, which have no opt-out, so
   * in {@code AUTO} only the marks may ask for clusters.
   */
  public static ConfigProto forMarkedGraph(ConfigProto config, XlaMode mode) {
    return mode == XlaMode.AUTO ? withMode(config, XlaMode.OFF) : config;
  }

  static boolean asksForClustering(ConfigProto config) {
    OptimizerOptions options = config.getGraphOptions().getOptimizerOptions();
    return options.getGlobalJitLevelValue() > 0 || options.getCpuGlobalJit();
  }
}
