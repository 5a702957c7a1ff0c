package dev.tfxla.internal.doctor;

import com.google.gson.GsonBuilder;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.runtime.Advice;
import dev.tfxla.internal.runtime.GpuCard;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/** What {@code XlaDoctor} found, as text and as JSON. */
public final class DoctorReport {
  final Map<String, String> versions = new LinkedHashMap<>();
  final Map<String, String> environment = new LinkedHashMap<>();
  final List<GpuCard> cards = new ArrayList<>();
  private final List<Map<String, Object>> devices = new ArrayList<>();
  private final List<Map<String, Object>> problems = new ArrayList<>();

  void addDevice(String name, boolean xla, Double gflops) {
    devices.add(record("name", name, "xla", xla, "gflops", gflops));
  }

  void addProblem(Advice advice, boolean fatal, String lead) {
    addProblem(advice.name().toLowerCase(Locale.ROOT), fatal, lead + advice.cause, advice.remedy());
  }

  void addProblem(String kind, boolean fatal, String message, String remedy) {
    String severity = fatal ? "error" : "note";
    problems.add(record("kind", kind, "severity", severity, "message", message, "remedy", remedy));
  }

  public boolean isHealthy() {
    return problems.stream().noneMatch(problem -> problem.get("severity").equals("error"));
  }

  public String toJson() {
    Map<String, Object> fields =
        record(
            "healthy", isHealthy(),
            "versions", versions,
            "environment", environment,
            "cards", Lists.map(cards, it -> record("model", it.model, "capability", it.capability)),
            "devices", devices,
            "problems", problems);
    // In ASCII, since the console's encoding may lack other characters.
    return new GsonBuilder()
        .serializeNulls()
        .create()
        .toJson(fields)
        .chars()
        .mapToObj(c -> c > '~' ? String.format("\\u%04x", c) : String.valueOf((char) c))
        .collect(Collectors.joining());
  }

  @Override
  public String toString() {
    List<String> lines = new ArrayList<>();
    lines.add(isHealthy() ? "Healthy: XLA works on each device." : "Not healthy.");
    for (Map<String, Object> problem : problems) {
      String severity = problem.get("severity").equals("error") ? "Error: " : "Note: ";
      Collections.addAll(lines, severity + problem.get("message"), "  " + problem.get("remedy"));
    }
    lines.add("Versions");
    versions.forEach((name, version) -> lines.add(String.format("  %-16s %s", name, version)));
    lines.add(
        environment.isEmpty() ? "Environment: no XLA or CUDA variable is set" : "Environment");
    environment.forEach((name, value) -> lines.add("  " + name + "=" + value));
    cards.forEach(card -> lines.add("Card: " + card));
    lines.add(devices.isEmpty() ? "Devices: none" : "Devices");
    for (Map<String, Object> device : devices) {
      Object gflops = device.get("gflops");
      lines.add(
          String.format(
              "  %s  XLA %s, matrix product %s",
              device.get("name"),
              device.get("xla").equals(true) ? "works" : "does not work",
              gflops == null ? "not run there" : gflops + " GFLOP/s"));
    }
    return lines.stream().map(Text::harmless).collect(Collectors.joining(System.lineSeparator()));
  }

  private static Map<String, Object> record(Object... namesAndValues) {
    Map<String, Object> record = new LinkedHashMap<>();
    for (int i = 0; i < namesAndValues.length; i += 2) {
      record.put((String) namesAndValues[i], namesAndValues[i + 1]);
    }
    return record;
  }
}
