package dev.tfxla.program;

import dev.tfxla.program.ProgramException.Kind;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** The files of one program, in a jar or on the class path. */
final class Archive {
  private static final String PROGRAMS = "META-INF/tfxla/programs/";
  private static final int CHUNK = 1 << 16;

  /** Gives null for an entry that is not there. */
  private interface Entries {
    InputStream open(String entry) throws IOException;
  }

  final String name;
  final Manifest manifest;
  private final Entries entries;

  private Archive(String name, Entries entries) throws IOException {
    this.name = name;
    this.entries = entries;
    try (InputStream stream = open(Manifest.FILE)) {
      this.manifest = new Manifest(stream);
    }
  }

  static Archive in(ZipFile jar) throws IOException {
    List<String> names = new ArrayList<>();
    for (ZipEntry entry : Collections.list(jar.entries())) {
      String path = entry.getName();
      if (path.startsWith(PROGRAMS) && path.endsWith("/" + Manifest.FILE)) {
        names.add(path.substring(PROGRAMS.length(), path.lastIndexOf('/')));
      }
    }
    if (names.size() != 1) {
      throw Kind.BAD_PROGRAM.exception(
          "%s holds %s programs %s. Give a jar that tfxla build wrote, or put this one on the class"
              + " path and load a program by its name.",
          jar.getName(), names.size(), names);
    }
    return new Archive(
        names.get(0),
        entry -> jar.getEntry(entry) == null ? null : jar.getInputStream(jar.getEntry(entry)));
  }

  /** Spark and servlet containers put a job's jars only in the thread's loader. */
  static Archive onClassPath(String name) throws IOException {
    ClassLoader[] loaders = {
      Thread.currentThread().getContextClassLoader(), Archive.class.getClassLoader()
    };
    for (ClassLoader loader : loaders) {
      if (loader != null && loader.getResource(PROGRAMS + name + "/" + Manifest.FILE) != null) {
        return new Archive(name, loader::getResourceAsStream);
      }
    }
    throw Kind.BAD_PROGRAM.exception(
        "The class path has no program %s. Add its jar, and give the jar's name without .jar. To"
            + " load a file, give a Path.",
        name);
  }

  /** Damaged code or weights must never be run, and a jar's own checksums go untested. */
  void read(String file, ByteBuffer into) throws IOException {
    CRC32 checksum = new CRC32();
    byte[] chunk = new byte[CHUNK];
    int left = manifest.sizeOf(file);
    try (InputStream stream = open(file)) {
      for (int count; left > 0 && (count = stream.read(chunk, 0, Math.min(left, CHUNK))) > 0; ) {
        checksum.update(chunk, 0, count);
        into.put(chunk, 0, count);
        left -= count;
      }
    }
    if (left > 0 || checksum.getValue() != manifest.checksumOf(file)) {
      throw new IOException(file + " does not match its checksum");
    }
  }

  /** To a file that only this user can change. The caller deletes it. */
  Path extract(String file) throws IOException {
    ByteBuffer contents = ByteBuffer.allocate(manifest.sizeOf(file));
    read(file, contents);
    String folder = System.getProperty(Host.FOLDER, System.getProperty("java.io.tmpdir"));
    try {
      Path path = Files.createTempFile(Path.of(folder).toAbsolutePath(), "tfxla-program-", ".so");
      try {
        return Files.write(path, contents.array());
      } catch (IOException e) {
        Files.deleteIfExists(path);
        throw e;
      }
    } catch (IOException e) {
      throw Kind.UNSUPPORTED_MACHINE.causedBy(
          e, "%s cannot be written. Set -D%s to a folder that can.", folder, Host.FOLDER);
    }
  }

  private InputStream open(String file) throws IOException {
    InputStream stream = entries.open(PROGRAMS + name + "/" + file);
    if (stream == null) {
      throw new FileNotFoundException(file + " is missing");
    }
    return stream;
  }
}
