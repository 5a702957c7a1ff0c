package dev.tfxla;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.natives.NativeRuntime;
import dev.tfxla.internal.runtime.FlagTable;
import dev.tfxla.internal.runtime.ProcessFlags;
import java.util.function.Consumer;

/**
 * The C API's XLA setters, which TensorFlow Java has from 1.1.0. They hold for the whole process
 * and overrule the environment.
 *
 * <p>A Session reads them when it first runs a set of feeds and fetches, and keeps what it built.
 * On an older release each throws {@link XlaException}; {@link XlaFlags} works there.
 */
public final class XlaSwitches {
  private XlaSwitches() {}

  public static synchronized void autoJit(XlaAutoJit level) {
    setter("TF_SetXlaAutoJitMode", String.class).accept(level.value);
    ProcessFlags.SWITCHED.put(FlagTable.AUTO_JIT, level.value);
  }

  /**
   * Whether the auto-clustering level, the process's or else a Session's, holds on a CPU too.
   *
   * @throws XlaException also once any graph has run, which includes loading a model
   */
  public static synchronized void cpuGlobalJit(boolean on) {
    Consumer<Byte> setter = setter("TF_SetTfXlaCpuGlobalJit", byte.class);
    // TensorFlow reads this flag once, in the step that also registers XLA's kernels.
    if (NativeRuntime.hasKernel("Sin", "XLA_CPU_JIT")) {
      throw Kind.ENVIRONMENT.exception(
          "It is too late for cpuGlobalJit: a graph has run, and TensorFlow reads it once. Set it"
              + " before any model loads, or use XlaOptions.enable(session).");
    }
    setter.accept(bit(on));
    ProcessFlags.SWITCHED.put(ProcessFlags.CPU_GLOBAL_JIT, String.valueOf(on));
  }

  /** The fewest ops that auto-clustering compiles together. TensorFlow's default is 4. */
  public static void minClusterSize(int ops) {
    if (ops < 1) {
      throw new IllegalArgumentException("A cluster has at least one op, unlike " + ops);
    }
    setter("TF_SetXlaMinClusterSize", int.class).accept(ops);
  }

  /** If false, a cluster compiles for each new shape at once, and never runs without XLA. */
  public static void lazyCompilation(boolean on) {
    setter("TF_SetXlaEnableLazyCompilation", byte.class).accept(bit(on));
  }

  /** TensorFlow's own folding just before it compiles. Grappler's and XLA's folding go on. */
  public static void constantFolding(boolean on) {
    setter("TF_SetXlaConstantFoldingDisabled", byte.class).accept(bit(!on));
  }

  private static <T> Consumer<T> setter(String name, Class<T> parameter) {
    return NativeRuntime.setter(name, parameter)
        .orElseThrow(
            () ->
                Kind.ENVIRONMENT.exception(
                    "This TensorFlow Java lacks %s. Use 1.1.0 or newer, or XlaFlags.", name));
  }

  private static byte bit(boolean on) {
    return (byte) (on ? 1 : 0);
  }
}
