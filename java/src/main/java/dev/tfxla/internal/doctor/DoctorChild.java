package dev.tfxla.internal.doctor;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** One child JVM of {@code XlaDoctor}, which runs {@link DoctorChecks}, and what it printed. */
final class DoctorChild {
  /** A new GPU makes old natives recompile every kernel. */
  private static final long MOST_SECONDS = 600;

  private static final Pattern INHERITED =
      Pattern.compile("org\\.bytedeco\\..*|java\\.library\\.path|java\\.io\\.tmpdir|user\\.home");

  final String log;
  private final String ending;

  private DoctorChild(String log, String ending) {
    this.log = log;
    this.ending = ending;
  }

  static DoctorChild run(String plugin, String device, boolean verbose)
      throws IOException, InterruptedException {
    File output = File.createTempFile("tfxla-doctor", ".log");
    File crash = new File(output + ".crash");
    File lifeline = new File(output + ".lock");
    Stream.of(output, crash, lifeline).forEach(File::deleteOnExit);
    List<String> command = javaCommand();
    Collections.addAll(
        command,
        "-XX:-UsePerfData",
        "-XX:ErrorFile=" + crash,
        DoctorChecks.class.getName(),
        plugin,
        device,
        lifeline.getPath());
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.environment().put("TF_CPP_MIN_LOG_LEVEL", "0"); // the causes are in the log
    builder.environment().put("TF_FORCE_GPU_ALLOW_GROWTH", "true"); // a service may be running
    String ending;
    try (FileOutputStream held = new FileOutputStream(lifeline)) {
      held.getChannel().lock();
      ending = await(builder.redirectOutput(output).start());
    }
    String log = new String(Files.readAllBytes(output.toPath()), StandardCharsets.UTF_8);
    if (verbose) {
      System.err.print(log);
    }
    return new DoctorChild(log, ending);
  }

  private static String await(Process child) throws InterruptedException {
    // A child that hangs inside the dynamic loader cannot even exit.
    Runtime.getRuntime().addShutdownHook(new Thread(child::destroyForcibly));
    try {
      boolean ended = child.waitFor(MOST_SECONDS, TimeUnit.SECONDS);
      return ended ? "ended with status " + child.exitValue() : "hung for " + MOST_SECONDS + " s";
    } finally {
      child.destroyForcibly().waitFor();
    }
  }

  Optional<String> fact(String name) {
    Matcher line = Pattern.compile(DoctorChecks.FACT + name + "=(.*)").matcher(log);
    return line.find() ? Optional.of(line.group(1)) : Optional.empty();
  }

  String failure() {
    // The JVM's own account of a crash comes last, and says little.
    String[] lines = log.replaceAll("(?m)^#.*", "").trim().split("\n");
    return fact("error").orElse("the process " + ending + ", after: " + lines[lines.length - 1]);
  }

  private static List<String> javaCommand() {
    List<String> command = new ArrayList<>();
    command.add(Paths.get(System.getProperty("java.home"), "bin", "java").toString());
    for (String name : System.getProperties().stringPropertyNames()) {
      if (INHERITED.matcher(name).matches()) {
        command.add("-D" + name + "=" + System.getProperty(name));
      }
    }
    command.add("-cp");
    command.add(
        Stream.of("java.class.path", "jdk.module.path")
            .map(name -> System.getProperty(name, ""))
            .filter(path -> !path.isEmpty())
            .collect(Collectors.joining(File.pathSeparator)));
    return command;
  }
}
