package dev.tfxla.internal.runtime;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.natives.NativeEnvironment;
import dev.tfxla.internal.natives.Natives;
import java.io.File;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Finds CUDA's libdevice and ptxas where installers put them, and TensorFlow does not look. */
final class CudaTools {
  static final String FLAG = "xla_gpu_cuda_data_dir";
  static final String PTXAS = File.separatorChar == '\\' ? "ptxas.exe" : "ptxas";
  private static final String LIBDEVICE = "libdevice.10.bc";

  private final UnaryOperator<String> environment;
  private final Path system;

  /** {@code system} is the root of the file system. */
  CudaTools(UnaryOperator<String> environment, Path system) {
    this.environment = environment;
    this.system = system;
  }

  static CudaTools here() {
    return new CudaTools(NativeEnvironment::get, Paths.get(File.separator));
  }

  /** Tells the user how to make TensorFlow find libdevice and ptxas. */
  String remedy() {
    List<Path> folders = folders();
    List<Path> withLibdevice = Lists.filter(folders, f -> has(f, "nvvm/libdevice/" + LIBDEVICE));
    List<Path> withPtxas = Lists.filter(folders, f -> has(f, "bin/" + PTXAS));
    List<Path> withBoth = Lists.filter(withLibdevice, withPtxas::contains);
    if (!withBoth.isEmpty()) {
      return setting(withBoth.get(0)) + ".";
    } else if (!withLibdevice.isEmpty()) {
      return setting(withLibdevice.get(0))
          + (withPtxas.isEmpty()
              ? ". That folder has no ptxas, which XLA needs too. For that: " + installing()
              : ". Also put " + Text.harmless(withPtxas.get(0).resolve("bin")) + " on the PATH.");
    }
    // Conda's older cudatoolkit has the file, in a place where no setting makes TensorFlow look.
    List<Path> misplaced = Lists.filter(folders, f -> has(f, "lib/" + LIBDEVICE));
    if (misplaced.isEmpty()) {
      return installing();
    }
    Path folder = misplaced.get(0);
    return String.format(
        "Copy %s into %s. %s. XLA needs ptxas too, from conda's cuda-nvcc.",
        Text.harmless(folder.resolve("lib").resolve(LIBDEVICE)),
        Text.harmless(folder.resolve("nvvm").resolve("libdevice")),
        setting(folder));
  }

  private static String setting(Path folder) {
    String flag = Text.harmless("--" + FLAG + "=" + Text.asFlagValue(folder.toString()));
    return String.format(
        "Start the JVM with XLA_FLAGS=%s, or give that folder to XlaFlags.Builder.cudaFolder",
        flag.contains("\"") ? "'" + flag.replace("'", "'\\''") + "'" : flag);
  }

  private static String installing() {
    return String.format(
        "Install the CUDA toolkit's nvcc package, or run pip install nvidia-cuda-nvcc-cu%d. Give"
            + " its folder, which holds nvvm/libdevice, to XlaFlags.Builder.cudaFolder or to"
            + " XLA_FLAGS=--%s=.",
        Natives.releaseOrUnknown().startsWith("0.") ? 11 : 12, FLAG);
  }

  /** Those that the environment points to come first. */
  private List<Path> folders() {
    List<Path> prefixes = new ArrayList<>();
    Stream.of("CUDA_HOME", "CUDA_PATH", "CUDA_DIR", "CONDA_PREFIX", "VIRTUAL_ENV")
        .forEach(name -> prefixes.addAll(listed(name)));
    listed("LD_LIBRARY_PATH").forEach(libraries -> prefixes.add(libraries.resolve("..")));
    listed("PATH").forEach(programs -> prefixes.add(programs.resolve("..")));
    listed("HOME").forEach(home -> prefixes.add(home.resolve(".local")));
    List<Path> folders = new ArrayList<>();
    for (Path prefix : Lists.map(prefixes, Path::normalize)) {
      folders.add(prefix);
      folders.add(prefix.resolveSibling("cuda_nvcc")); // beside another of NVIDIA's wheels
      for (Path python : children(prefix.resolve("lib"), "python")) {
        folders.add(python.resolve("site-packages/nvidia/cuda_nvcc"));
        folders.add(python.resolve("dist-packages/nvidia/cuda_nvcc"));
      }
      folders.add(prefix.resolve("Lib/site-packages/nvidia/cuda_nvcc"));
    }
    Stream.of("usr/local", "opt", "usr/lib")
        .forEach(parent -> folders.addAll(children(system.resolve(parent), "cuda")));
    return folders;
  }

  /** The folders in a variable. */
  List<Path> listed(String variable) {
    return Stream.of(environment.apply(variable).split(Pattern.quote(File.pathSeparator)))
        .map(File::new)
        .filter(File::isDirectory)
        .map(folder -> folder.toPath().toAbsolutePath())
        .collect(Collectors.toList());
  }

  /** The last name first, which is the newest version. */
  private static List<Path> children(Path folder, String prefix) {
    File[] found = folder.toFile().listFiles((parent, name) -> name.startsWith(prefix));
    List<Path> paths = Lists.map(Arrays.asList(found == null ? new File[0] : found), File::toPath);
    paths.sort(Collections.reverseOrder());
    return paths;
  }

  private static boolean has(Path folder, String file) {
    return folder.resolve(file).toFile().isFile();
  }
}
