package dev.tfxla.program;

import dev.tfxla.program.ProgramException.Kind;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * The few natives that load and run any program's code. Each program's jar has a copy, so that this
 * jar needs none. A JVM cannot unload a library, so only the first copy is loaded by it.
 */
final class Host {
  static final String FOLDER = "tfxla.program.tmpdir";
  private static final String CPU = "tfxla.program.cpu";

  private static boolean isLoaded;

  private Host() {}

  /** The first of the program's CPUs whose code this machine can run. */
  static String chooseCpu(Archive archive) throws IOException {
    String system = System.getProperty("os.name");
    String machine = System.getProperty("os.arch").replace("amd64", "x86_64");
    String wanted = System.getProperty(CPU, "");
    List<String> own = new ArrayList<>();
    for (String cpu : archive.manifest.cpus) {
      if (system.equals("Linux") && machine.equals(cpu.equals("arm64") ? "aarch64" : "x86_64")) {
        own.add(cpu);
      }
    }
    for (String cpu : own) {
      load(archive, machine);
      int level = cpu.equals("avx512") ? 4 : cpu.equals("avx2") ? 3 : 0;
      if (cpuLevel() >= level && (wanted.isEmpty() || wanted.equals(cpu))) {
        return cpu;
      }
    }
    throw Kind.UNSUPPORTED_MACHINE.exception(
        "The program %s has code for Linux on %s, and none%s for this CPU (%s on %s). Build it with"
            + " a --cpu that this machine has, or serve its source with XlaModel.",
        archive.name,
        String.join(" and ", archive.manifest.cpus),
        wanted.isEmpty() ? "" : " that -D" + CPU + "=" + wanted + " allows",
        system,
        machine);
  }

  private static synchronized void load(Archive archive, String machine) throws IOException {
    if (!isLoaded) {
      Path file = archive.extract("host-" + machine + ".so");
      try {
        System.load(file.toString());
        isLoaded = true;
      } finally {
        Files.delete(file);
      }
    }
  }

  /** It must be given to {@link #free}. */
  static ByteBuffer memory(int size) {
    ByteBuffer memory = allocate(Math.max(size, 1));
    if (memory == null) {
      throw new OutOfMemoryError("A program needs " + size + " more bytes outside the heap");
    }
    return memory.order(ByteOrder.nativeOrder());
  }

  private static native int cpuLevel();

  private static native ByteBuffer allocate(int size);

  static native long address(ByteBuffer memory);

  static native void free(long address);

  static native long open(String file);

  static native long entry(long library);

  static native void close(long library);

  static native void run(long entry, int rows, long weights, long workspace);
}
