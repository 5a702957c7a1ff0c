package dev.tfxla.program;

import dev.tfxla.program.ProgramException.Kind;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Properties;

/** What a program's {@code program.properties} says. docs/formats.md lists the keys. */
final class Manifest {
  static final String FILE = "program.properties";
  private static final int FORMAT = 1;

  final List<String> cpus;
  final List<ProgramTensor> inputs;
  final List<ProgramTensor> outputs;

  /** The rows that there is code for, the most first. The last is 1. */
  final int[] batches;

  final int leastRows;
  final int workspaceBytes;

  /** What it means if the flag at {@link #failuresOffset} plus its position is 0. */
  final List<String> failures = new ArrayList<>();

  final int failuresOffset;

  private final Properties values = new Properties();

  /** Throws IllegalArgumentException if it is damaged. */
  Manifest(InputStream stream) throws IOException {
    values.load(new InputStreamReader(stream, StandardCharsets.UTF_8));
    if (number("format") > FORMAT) {
      throw Kind.BAD_PROGRAM.exception(
          "The program has format %s, and this tfxla-program reads up to %s. Upgrade that jar.",
          number("format"), FORMAT);
    }
    cpus = List.of(text("cpus").split(","));
    inputs = tensors("input");
    outputs = tensors("output");
    batches = numbers("batches");
    leastRows = number("rows.least");
    workspaceBytes = number("workspace");
    failuresOffset = number("failures.offset");
    for (int i = 0; i < number("failures"); i++) {
      failures.add(text("failure." + i));
    }
  }

  int sizeOf(String file) {
    return number(file.concat(".size"));
  }

  long checksumOf(String file) {
    return Long.parseLong(text(file.concat(".crc32")));
  }

  private List<ProgramTensor> tensors(String side) {
    List<ProgramTensor> tensors = new ArrayList<>();
    for (int i = 0; i < number(side + "s"); i++) {
      String key = side + "." + i;
      ElementType type = ElementType.valueOf(text(key + ".type").toUpperCase(Locale.ROOT));
      tensors.add(
          new ProgramTensor(
              text(key + ".name"), type, numbers(key + ".shape"), number(key + ".offset")));
    }
    return List.copyOf(tensors);
  }

  private String text(String key) {
    String value = values.getProperty(key);
    if (value == null) {
      throw new IllegalArgumentException(FILE + " lacks " + key);
    }
    return value;
  }

  private int number(String key) {
    return Integer.parseInt(text(key));
  }

  private int[] numbers(String key) {
    String[] parts = text(key).isEmpty() ? new String[0] : text(key).split(",");
    int[] numbers = new int[parts.length];
    for (int i = 0; i < parts.length; i++) {
      numbers[i] = Integer.parseInt(parts[i]);
    }
    return numbers;
  }
}
