package dev.tfxla.program;

import dev.tfxla.program.ProgramException.Kind;
import java.io.IOException;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.zip.ZipFile;

/**
 * A model that {@code tfxla build} compiled ahead of time. It needs no TensorFlow.
 *
 * <pre>{@code
 * try (XlaProgram ranker = XlaProgram.load(Path.of("ranker.jar"))) {
 *   float[] score = ranker.call(Map.of("ids", ids, "dense", dense)).floats("y");
 * }
 * }</pre>
 *
 * <p>Any number of threads may call it at once. Each call runs on its caller's thread, and takes no
 * lock. A program's jar holds native code, so load only one that you trust.
 */
public final class XlaProgram implements AutoCloseable {
  private static final Cleaner CLEANER = Cleaner.create();
  private static final int MOST_VALUES = Integer.MAX_VALUE - 8;

  private final String name;
  private final Manifest manifest;
  private final Executable executable;
  private final Cleaner.Cleanable closing;

  private XlaProgram(Archive archive) throws IOException {
    this.name = archive.name;
    this.manifest = archive.manifest;
    try {
      this.executable = new Executable(archive);
    } catch (UnsatisfiedLinkError e) {
      throw Kind.UNSUPPORTED_MACHINE.causedBy(
          e,
          "The code of %s cannot be loaded: %s. It needs a glibc as new as that of the machine that"
              + " built it. If the temporary folder is mounted noexec, set -D%s to another.",
          name,
          e.getMessage(),
          Host.FOLDER);
    }
    this.closing = CLEANER.register(this, executable::close);
  }

  /** Loads the program in this jar, which need not be on the class path. */
  public static XlaProgram load(Path jar) {
    try (ZipFile file = new ZipFile(jar.toFile())) {
      return new XlaProgram(Archive.in(file));
    } catch (IOException | IllegalArgumentException e) {
      throw unreadable(jar, e);
    }
  }

  /** Loads a program from the class path, by the name that its jar was built under. */
  public static XlaProgram load(String name) {
    try {
      return new XlaProgram(Archive.onClassPath(name));
    } catch (IOException | IllegalArgumentException e) {
      throw unreadable(name, e);
    }
  }

  private static ProgramException unreadable(Object source, Exception cause) {
    return Kind.BAD_PROGRAM.causedBy(
        cause,
        "The program %s cannot be read: %s. Check the path, or copy or build it again.",
        source,
        cause);
  }

  /**
   * Runs the model.
   *
   * @param inputs by name, each as a flat array in row-major order. Their length gives the rows.
   * @throws ProgramException if the inputs do not fit, or if the model rejects their values
   */
  public ProgramResult call(Map<String, ?> inputs) {
    Object[] given = new Object[manifest.inputs.size()];
    int rows = -1;
    for (int i = 0; i < given.length; i++) {
      ProgramTensor input = manifest.inputs.get(i);
      given[i] = inputs.get(input.name());
      if (!input.element.arrayClass.isInstance(given[i])) {
        throw mistyped(input, given[i]);
      }
      int length = Array.getLength(given[i]);
      if (rows < 0 && input.hasRows && input.size > 0) {
        rows = Math.max(length / input.size, manifest.leastRows);
      }
      if (length != input.length(Math.max(rows, 0))) {
        throw Kind.BAD_INPUT.exception(
            "The input %s has %s values. Give %s%s.",
            input,
            length,
            input.size,
            input.hasRows ? " for each row, with the same rows in all inputs" : "");
      }
    }
    if (inputs.size() != given.length) {
      throw Kind.BAD_INPUT.exception("%s takes only %s, not %s.", name, inputs(), inputs.keySet());
    }
    return run(given, rows < 0 ? 1 : rows);
  }

  private ProgramResult run(Object[] inputs, int rows) {
    Object[] outputs = new Object[manifest.outputs.size()];
    for (int i = 0; i < outputs.length; i++) {
      ProgramTensor output = manifest.outputs.get(i);
      if (output.length(rows) > MOST_VALUES) {
        throw Kind.BAD_INPUT.exception("No array holds %s for %s rows. Send fewer.", output, rows);
      }
      Class<?> element = output.element.arrayClass.getComponentType();
      outputs[i] = Array.newInstance(element, (int) output.length(rows));
    }
    executable.call(inputs, outputs, rows);
    Reference.reachabilityFence(this);
    return new ProgramResult(manifest.outputs, outputs, rows);
  }

  private ProgramException mistyped(ProgramTensor input, Object given) {
    return Kind.BAD_INPUT.exception(
        "The input %s is %s. Give a flat %s.",
        input,
        given == null ? "missing" : "of the type " + given.getClass().getSimpleName(),
        input.element.arrayClass.getSimpleName());
  }

  public List<ProgramTensor> inputs() {
    return manifest.inputs;
  }

  public List<ProgramTensor> outputs() {
    return manifest.outputs;
  }

  /** Whose code it runs: avx512, avx2 or arm64. */
  public String cpu() {
    return executable.cpu;
  }

  /** Later calls fail. Those that are running finish, and the last of them frees the memory. */
  @Override
  public void close() {
    executable.close();
    closing.clean();
  }

  @Override
  public String toString() {
    return name + " for " + cpu() + ", from " + inputs() + " to " + outputs();
  }
}
