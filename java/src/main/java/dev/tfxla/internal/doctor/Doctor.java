package dev.tfxla.internal.doctor;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.natives.Natives;
import dev.tfxla.internal.runtime.Advice;
import dev.tfxla.internal.runtime.Devices;
import dev.tfxla.internal.runtime.GpuBuild;
import dev.tfxla.internal.runtime.GpuCard;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Examines the machine from child processes, and explains what they ran into. */
public final class Doctor {
  private static final String[] VARIABLES = {
    "XLA_FLAGS",
    "TF_XLA_FLAGS",
    "TF_ENABLE_ONEDNN_OPTS",
    "TF_CUDNN_USE_AUTOTUNE",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DIR",
    "CUDA_HOME",
    "LD_LIBRARY_PATH",
    "TF_FORCE_GPU_ALLOW_GROWTH"
  };

  public final DoctorReport report = new DoctorReport();
  public String plugin = "";
  public boolean requireGpu;
  public boolean verbose;

  public void examine() throws IOException, InterruptedException {
    report.versions.put("tensorflow_java", Natives.releaseOrUnknown());
    report.versions.put("java", System.getProperty("java.version"));
    report.versions.put(
        "system", System.getProperty("os.name") + " " + System.getProperty("os.arch"));
    for (String name : VARIABLES) {
      Optional.ofNullable(System.getenv(name)).ifPresent(v -> report.environment.put(name, v));
    }
    DoctorChild survey = DoctorChild.run(plugin, "", verbose);
    survey.fact("tensorflow").ifPresent(version -> report.versions.put("tensorflow", version));
    survey.fact("natives").ifPresent(build -> report.versions.put("natives", build));
    report.cards.addAll(GpuCard.all());
    if (survey.fact("natives").equals(Optional.of(Devices.GPU))) {
      survey.fact("tensorflow").flatMap(GpuBuild::ofTensorFlow).ifPresent(this::compareCards);
    }
    if (!survey.fact("devices").isPresent()) {
      explain("TensorFlow does not start", survey);
      return;
    }
    List<String> devices = Arrays.asList(survey.fact("devices").get().split(" "));
    if (!Devices.includeGpu(devices)) {
      explainMissingGpu(survey);
    }
    for (String device : devices) {
      String name = Devices.shortName(device);
      DoctorChild probe = DoctorChild.run(plugin, device, verbose);
      boolean xla = probe.fact("xla").isPresent();
      report.addDevice(name, xla, probe.fact("gflops").map(Double::valueOf).orElse(null));
      if (!xla) {
        explain("XLA does not work on " + name, probe);
      }
      explainKernels(name, probe);
    }
  }

  private void explainKernels(String device, DoctorChild probe) {
    String noRoot = device + " cannot take a square root, even without XLA";
    probe.fact("no_root").ifPresent(why -> explain(noRoot, why, why));
    boolean hasDied = probe.fact("convolving").isPresent() && !probe.fact("convolved").isPresent();
    Optional<String> why =
        hasDied ? Optional.of("it ended the process") : probe.fact("no_convolution");
    if (why.isPresent()) {
      report.addProblem(
          "no_convolution",
          true,
          device + " cannot run a convolution: " + why.get(),
          "A GPU needs cuDNN for that, in the version that this TensorFlow was built for."
              + " --verbose shows TensorFlow's log.");
    }
    if (probe.fact("no_product").isPresent()) {
      report.addProblem(
          "no_product",
          true,
          device + " cannot multiply matrices: " + probe.fact("no_product").get(),
          "Check the device's libraries. --verbose shows TensorFlow's log.");
    }
  }

  private void compareCards(GpuBuild build) {
    Set<String> seen = new HashSet<>();
    Lists.filter(report.cards, card -> seen.add(card.model))
        .forEach(card -> CardFit.report(card, build, report));
  }

  private void explainMissingGpu(DoctorChild survey) {
    if (survey.fact("natives").equals(Optional.of(Devices.CPU))) {
      report.addProblem(Advice.CPU_ONLY_NATIVES, requireGpu, "");
      return;
    }
    List<Advice> found = Advice.matching(survey.log);
    // Whoever chose the GPU natives expects a GPU.
    (found.isEmpty() ? Collections.singletonList(Advice.NO_DRIVER) : found)
        .forEach(advice -> report.addProblem(advice, true, "No GPU is used. "));
  }

  private void explain(String what, DoctorChild child) {
    explain(what, child.fact("error").orElse(child.log), child.failure());
  }

  private void explain(String what, String said, String gist) {
    // The log also has complaints about a missing GPU, which did not cause this.
    List<Advice> found = Advice.matching(said);
    found.removeIf(advice -> advice == Advice.NO_DRIVER);
    if (found.isEmpty()) {
      report.addProblem(
          "failure", true, what + ": " + gist, "Run again with --verbose for TensorFlow's log.");
    } else {
      report.addProblem(found.get(0), true, what + ". ");
    }
  }
}
