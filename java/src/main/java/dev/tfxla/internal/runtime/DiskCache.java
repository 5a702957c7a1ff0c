package dev.tfxla.internal.runtime;

import dev.tfxla.internal.Digests;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.natives.Machine;
import dev.tfxla.internal.natives.NativeEnvironment;
import dev.tfxla.internal.natives.Natives;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Keeps compiled programs across restarts. docs/formats.md describes the folder.
 *
 * <p>TensorFlow fails a call on a damaged entry or a folder that it cannot write. So it gets a
 * private folder, with copies of the entries whose checksums hold, and new entries are copied back.
 */
public final class DiskCache {
  private static final Pattern STORED = Pattern.compile("(.+\\.pb)\\.([0-9a-f]{64})");
  private static volatile DiskCache active;

  private final Path forCpu;

  /** Empty where the GPU's model is not known. Its programs are then not kept. */
  private final Optional<Path> forGpu;

  private final Path own;
  private final Set<String> published = new HashSet<>();
  private boolean writable = true;

  private DiskCache(Path forCpu, Path own) {
    this.forCpu = forCpu;
    this.forGpu = gpuKey().map(key -> forCpu.resolveSibling(forCpu.getFileName() + "-gpu-" + key));
    this.own = own;
  }

  /** Returns the folder to give TensorFlow, unless none can be made. */
  static Optional<Path> start(Path root, String xlaFlags) {
    try {
      Path own = Files.createTempDirectory("tfxla-cache-");
      DiskCache cache = new DiskCache(root.resolve(folderName(xlaFlags)), own);
      Runtime.getRuntime().addShutdownHook(new Thread(cache::finish));
      cache.fetch(cache.forCpu);
      cache.forGpu.ifPresent(cache::fetch);
      active = cache;
      return Optional.of(own);
    } catch (IOException e) {
      Log.warning("The disk cache is off, since java.io.tmpdir cannot be written: %s", e);
      return Optional.empty();
    }
  }

  public static void publishNewEntries() {
    if (active != null) {
      active.publish();
    }
  }

  /** TensorFlow's own keys leave out its version, the CPU and the flags that shape the code. */
  private static String folderName(String xlaFlags) {
    String machine = System.getProperty("os.name") + System.getProperty("os.arch");
    machine += Machine.cpuFeatures();
    String flags =
        xlaFlags.replaceAll("--xla_dump\\w*(=(\"(\\\\.|[^\"\\\\])*\"|'[^']*'|\\S*))?", "").trim();
    return "v1-" + Natives.releaseOrUnknown() + "-" + key(machine + flags.replaceAll("\\s+", " "));
  }

  /** TensorFlow's keys omit the GPU too. Among unlike cards, it is known only if one is visible. */
  private static Optional<String> gpuKey() {
    List<String> cards = Lists.map(GpuCard.all(), card -> card.model + " " + card.capability);
    if (new HashSet<>(cards).size() == 1) {
      return Optional.of(key(cards.get(0)));
    }
    String visible = NativeEnvironment.get("CUDA_VISIBLE_DEVICES");
    return cards.isEmpty() || !visible.matches("[^,]+")
        ? Optional.empty()
        : Optional.of(key(cards + visible + NativeEnvironment.get("CUDA_DEVICE_ORDER")));
  }

  private static String key(String text) {
    return Digests.sha256(text.getBytes(StandardCharsets.UTF_8)).substring(0, 16);
  }

  /** TensorFlow puts the type of the device into an entry's name. */
  private Optional<Path> folderOf(String entry) {
    return entry.contains("GPU") ? forGpu : Optional.of(forCpu);
  }

  private void fetch(Path shared) {
    for (String stored : names(shared)) {
      Matcher name = STORED.matcher(stored);
      if (!name.matches() || !folderOf(stored).equals(Optional.of(shared))) {
        continue;
      }
      File copy = own.resolve(name.group(1)).toFile();
      try {
        byte[] entry = Files.readAllBytes(shared.resolve(stored));
        if (!Digests.sha256(entry).equals(name.group(2))) {
          Log.warning("The disk cache's entry %s is damaged, and is compiled again.", stored);
          shared.resolve(stored).toFile().delete();
        } else if (published.add(name.group(1))) {
          Files.write(copy.toPath(), entry);
        }
      } catch (IOException e) {
        Log.warning("An entry of the disk cache cannot be used, and is compiled again: %s", e);
        copy.delete();
        published.remove(name.group(1));
      }
    }
  }

  private synchronized void publish() {
    for (String name : names(own)) {
      Path shared = folderOf(name).orElse(null);
      if (writable && shared != null && name.endsWith(".pb") && published.add(name)) {
        Path staged = shared.resolve("." + UUID.randomUUID());
        try {
          byte[] entry = Files.readAllBytes(own.resolve(name));
          Files.createDirectories(shared);
          Files.write(staged, entry);
          Files.move(
              staged,
              shared.resolve(name + "." + Digests.sha256(entry)),
              StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException e) {
          Log.info("The disk cache cannot be written, so new programs are not kept: %s", e);
          staged.toFile().delete();
          writable = false;
        }
      }
    }
  }

  /** Picks up what Sessions and functions compiled, which the library does not see happen. */
  private void finish() {
    publish();
    names(own).forEach(name -> own.resolve(name).toFile().delete());
    own.toFile().delete();
  }

  private static List<String> names(Path folder) {
    String[] names = folder.toFile().list();
    return names == null ? Collections.emptyList() : Arrays.asList(names);
  }
}
