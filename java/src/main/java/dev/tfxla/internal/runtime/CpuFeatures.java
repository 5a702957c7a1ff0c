package dev.tfxla.internal.runtime;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.natives.Machine;
import dev.tfxla.internal.natives.NativeEnvironment;
import dev.tfxla.internal.natives.NativeRuntime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** What a tuned model's kernels may need of this process. Plans hold these names. */
public enum CpuFeatures {
  AVX2("avx2", "SSE41|AVX"),
  AVX512("avx512f", "SSE41|AVX|AVX2.*"),
  VNNI("avx512_vnni|avx_vnni", "SSE41|AVX|AVX2|AVX512_CORE"),
  BF16("avx512_bf16|amx_bf16|bf16", "SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?");

  public static final String ONE_DNN = "oneDNN";

  private final String flags;

  /** The values of {@code ONEDNN_MAX_CPU_ISA} that hide it. */
  private final String hiddenBy;

  CpuFeatures(String flags, String hiddenBy) {
    this.flags = flags;
    this.hiddenBy = hiddenBy;
  }

  /** With {@code oneDNN} if the natives have its kernels. It loads them. */
  public static List<String> here() {
    String limit = NativeEnvironment.get("ONEDNN_MAX_CPU_ISA");
    List<String> found =
        of(
            Machine.cpuFeatures(),
            limit.isEmpty() ? NativeEnvironment.get("DNNL_MAX_CPU_ISA") : limit);
    boolean hasOneDnn = NativeRuntime.hasKernel("_MklNativeFusedMatMul", Devices.CPU);
    return hasOneDnn ? Lists.plus(found, ONE_DNN) : found;
  }

  static List<String> of(String description, String limit) {
    List<String> words = Arrays.asList(description.toLowerCase(Locale.ROOT).split("\\s+"));
    List<String> found = new ArrayList<>();
    for (CpuFeatures feature : values()) {
      boolean isHidden = limit.toUpperCase(Locale.ROOT).matches(feature.hiddenBy);
      if (!isHidden && words.stream().anyMatch(word -> word.matches(feature.flags))) {
        found.add(feature.name().toLowerCase(Locale.ROOT));
      }
    }
    return found;
  }
}
