package dev.tfxla;

import com.google.errorprone.annotations.CheckReturnValue;
import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.load.Plan;
import dev.tfxla.internal.natives.Natives;
import dev.tfxla.internal.runtime.FlagSet;
import dev.tfxla.internal.runtime.FlagTable;
import dev.tfxla.internal.runtime.ProcessFlags;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Objects;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * Settings that TensorFlow reads once, from the environment, for the whole process.
 *
 * <pre>{@code
 * XlaFlags.builder().oneDnn(false).dumpTo(folder).build().apply(); // first thing in main
 * }</pre>
 *
 * <p>An unknown flag or a bad value would abort the JVM, so the builder checks each against the
 * TensorFlow Java release on the class path. On a release newer than tfxla, it logs a warning and
 * leaves out XLA's flags and the disk cache. Instances and their builders are immutable.
 */
public final class XlaFlags {
  private final FlagSet flags;

  private XlaFlags(FlagSet flags) {
    this.flags = flags;
  }

  public static Builder builder() {
    return new Builder(FlagSet.EMPTY);
  }

  /**
   * The process-wide part of what {@code tfxla tune} chose for this model. It is empty if the model
   * has no plan.
   *
   * @throws XlaException if the plan is stale, damaged or too new
   */
  public static XlaFlags fromPlan(Path folder) {
    return new XlaFlags(Plan.flagsOf(folder));
  }

  /**
   * Puts these settings into this process's environment, after any flags that are there, so that
   * these win. Applying equal settings again does nothing. It needs {@code net.java.dev.jna:jna}.
   *
   * @throws XlaException if TensorFlow's natives have loaded, or JNA is missing; nothing is then
   *     set
   */
  public void apply() {
    flags.apply();
  }

  /**
   * These settings as environment variables, for a container or a child process.
   *
   * @throws XlaException if they include a disk cache, whose safeguards no variable can express
   */
  public SortedMap<String, String> toEnvironment() {
    if (flags.diskCache != null) {
      throw Kind.BAD_OPTIONS.exception(
          "The disk cache is no environment variable. Set it with apply().");
    }
    return flags.variables();
  }

  /** The environment variables as {@code NAME='value'} lines, quoted for a POSIX shell. */
  @Override
  public String toString() {
    return flags.variables().entrySet().stream()
        .map(entry -> entry.getKey() + "='" + entry.getValue().replace("'", "'\\''") + "'")
        .collect(Collectors.joining("\n"));
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof XlaFlags && flags.equals(((XlaFlags) other).flags);
  }

  @Override
  public int hashCode() {
    return flags.hashCode();
  }

  /** Each method returns a new builder and leaves this one as it is. */
  @CheckReturnValue
  public static final class Builder {
    private final FlagSet flags;

    private Builder(FlagSet flags) {
      this.flags = flags;
    }

    /**
     * Any flag of {@code XLA_FLAGS} or {@code TF_XLA_FLAGS}, named without its dashes.
     *
     * @throws IllegalArgumentException if this release lacks the flag, or would refuse the value
     */
    public Builder flag(String name, String value) {
      Objects.requireNonNull(name, "name");
      return new Builder(flags.withFlag(name, Objects.requireNonNull(value, "value")));
    }

    public Builder autoJit(XlaAutoJit level) {
      return flag(FlagTable.AUTO_JIT, level.value);
    }

    /** Whether the auto-clustering level, the process's or else a Session's, holds on a CPU too. */
    public Builder cpuGlobalJit(boolean on) {
      return flag(ProcessFlags.CPU_GLOBAL_JIT, String.valueOf(on));
    }

    /** The fewest ops that auto-clustering compiles together. TensorFlow's default is 4. */
    public Builder minClusterSize(int ops) {
      return flag("tf_xla_min_cluster_size", String.valueOf(ops));
    }

    /** If false, a cluster compiles for each new shape at once, and never runs without XLA. */
    public Builder lazyCompilation(boolean on) {
      return flag("tf_xla_enable_lazy_compilation", String.valueOf(on));
    }

    /**
     * Where XLA writes each program that it compiles. With it, 0.4 and 0.5 can crash if two
     * programs compile at once.
     */
    public Builder dumpTo(Path folder) {
      return flag("xla_dump_to", folder.toAbsolutePath().toString());
    }

    /** The CUDA toolkit's folder, in which XLA looks for libdevice and ptxas. */
    public Builder cudaFolder(Path folder) {
      return flag("xla_gpu_cuda_data_dir", folder.toAbsolutePath().toString());
    }

    /** Whether TensorFlow's own CPU kernels give way to oneDNN's. */
    public Builder oneDnn(boolean on) {
      return new Builder(flags.withOneDnn(on));
    }

    /**
     * Whether cuDNN times its algorithms for each new shape of a convolution. Turn it off where
     * nearly every call has a new length and runs without XLA, as with a stripped audio model.
     */
    public Builder cudnnAutotune(boolean on) {
      return new Builder(flags.withVariable("TF_CUDNN_USE_AUTOTUNE", on ? "1" : "0"));
    }

    /** Whether XLA works out at compile time, with a slow interpreter, what constants give. */
    public Builder constantFolding(boolean on) {
      String flag = "xla_disable_hlo_passes";
      Set<String> off = new TreeSet<>(Arrays.asList(flags.flag(flag).split(",")));
      off.removeAll(Arrays.asList("", "constant_folding"));
      if (!on) {
        off.add("constant_folding");
      }
      return flag(flag, String.join(",", off));
    }

    /** Leaves out LLVM's expensive passes. It compiles sooner, and may run slower. */
    public Builder cheapCodeGeneration() {
      return flag("xla_llvm_disable_expensive_passes", "true")
          .flag("xla_backend_optimization_level", "1");
    }

    /**
     * Silences "Constant folding an instruction is taking" and "Very slow compile?". No release has
     * a switch for those alone, so this silences most of TensorFlow's log, short of fatal errors.
     */
    public Builder silenceAlarms() {
      return new Builder(flags.withVariable("TF_CPP_MIN_LOG_LEVEL", "3"));
    }

    /**
     * Keeps compiled programs in this folder across restarts. It may be read-only, and processes
     * may share it. It holds machine code, so let only those write to it who may run code here.
     *
     * @throws XlaException before TensorFlow Java 1.0.0: 0.4 has no cache, and 0.5 crashes with it
     */
    public Builder diskCache(Path folder) {
      if (Natives.release().orElse("0.").startsWith("0.")) {
        throw Kind.ENVIRONMENT.exception(
            "The disk cache needs TensorFlow Java 1.0.0 or newer. Upgrade, or rely on warm-up.");
      }
      return new Builder(flags.withDiskCache(folder.toAbsolutePath()));
    }

    public XlaFlags build() {
      return new XlaFlags(flags);
    }
  }
}
