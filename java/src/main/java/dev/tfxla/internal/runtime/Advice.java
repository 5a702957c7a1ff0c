package dev.tfxla.internal.runtime;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.natives.NativeErrors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The usual reasons that a GPU or XLA does not work, and their fixes. The first match wins. */
public enum Advice {
  NO_NATIVES(
      "TensorFlow's natives for this platform are not on the class path.",
      "Add the natives with this platform's classifier. `tfxla classpath` prints a class path that"
          + " works.",
      "no jnitensorflow in",
      "Could not find jnitensorflow"),
  BAD_FLAGS(
      "TensorFlow refuses XLA_FLAGS or TF_XLA_FLAGS, and aborts the process.",
      "Correct the variable. XlaFlags checks each flag before TensorFlow sees it.",
      "Unknown flag",
      "Flag parsing failed",
      "Couldn't interpret value",
      "to read flags"),
  NO_LIBDEVICE(
      "TensorFlow cannot find CUDA's libdevice. XLA needs it, and so do the GPU kernels that are"
          + " compiled at run time, such as Rsqrt, Erf and Exp, so stripping XLA is no cure.",
      "",
      "libdevice not found",
      "Can't find libdevice",
      "libdevice is required",
      "JIT compilation failed"),
  NO_PTXAS(
      "XLA cannot run CUDA's ptxas.",
      "",
      "Can't find ptxas",
      "Failed to launch ptxas",
      "Couldn't get ptxas",
      "Couldn't find a suitable version of ",
      "The following locations were considered",
      "No PTX compilation provider is available"),
  BAD_PTXAS(
      "CUDA's ptxas fails on what XLA gives it.",
      "Install the nvcc package of this release's CUDA version or a later one, which knows this"
          + " GPU, and check that the temporary folder has room.",
      "ptxas exited with",
      "ptxas returned an error"),
  NO_XLA_ON_DEVICE(
      "These natives have no XLA for this device.",
      "Strip XLA from the model with tfxla-rewrite, or load it with XlaMode.OFF. To compile on an"
          + " NVIDIA GPU, try the GPU natives of TensorFlow Java 0.5.0 or newer.",
      "ould not find registered platform",
      "ould not find registered compiler"),
  NO_DRIVER(
      "TensorFlow finds no NVIDIA driver, or no GPU behind it.",
      "Check that nvidia-smi works and that CUDA_VISIBLE_DEVICES hides nothing. Start a container"
          + " with --gpus all.",
      "Could not find cuda drivers",
      "ailed call to cuInit",
      "dynamic library 'libcuda."),
  NO_CUDA_LIBRARIES(
      "CUDA or cuDNN libraries are missing, or have the wrong version.",
      "Put the versions that this TensorFlow was built for on LD_LIBRARY_PATH: CUDA 12 and cuDNN 9"
          + " from TensorFlow Java 1.1 on, CUDA 12 and cuDNN 8 for 1.0, CUDA 11 and cuDNN 8 for"
          + " 0.x. If they are there, check that the GPU has free memory.",
      "Cannot dlopen some GPU libraries",
      "dynamic library 'libcu",
      "DNN library initialization failed",
      "DNN library is not found",
      "No DNN in stream executor",
      "No DNN support",
      "No DNN for stream",
      "Failed to get convolution algorithm"),
  NO_CODE_FOR_GPU(
      "The driver could not load TensorFlow's code for this GPU. Usually the GPU is newer than the"
          + " natives, or the driver is older than their CUDA.",
      "Upgrade TensorFlow Java or the driver. dev.tfxla.XlaDoctor compares the GPU with those that"
          + " the natives were built for.",
      "CUDA_ERROR_INVALID_PTX",
      "CUDA_ERROR_INVALID_HANDLE",
      "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
      "CUDA_ERROR_NO_BINARY_FOR_GPU"),
  CPU_ONLY_NATIVES(
      "These natives are built for the CPU only, so no NVIDIA GPU is used.",
      "For a GPU, use the natives with the classifier linux-x86_64-gpu in their place, as `tfxla"
          + " classpath --gpu` does.");

  public final String cause;
  private final String remedy;

  /** Plain texts, so that a test can look each up in the natives. */
  private final List<String> symptoms;

  Advice(String cause, String remedy, String... symptoms) {
    this.cause = cause;
    this.remedy = remedy;
    this.symptoms = Arrays.asList(symptoms);
  }

  public List<String> symptoms() {
    return new ArrayList<>(symptoms);
  }

  /** For a missing CUDA tool, it is the setting that finds the tool on this machine. */
  public String remedy() {
    return remedy.isEmpty() ? CudaTools.here().remedy() : remedy;
  }

  /** For an error's message, or TensorFlow's log. */
  public static List<Advice> matching(String text) {
    return Lists.filter(
        Arrays.asList(values()), advice -> advice.symptoms.stream().anyMatch(text::contains));
  }

  /** The first that matches and a space, or else nothing. */
  public static String about(String message) {
    return matching(message).stream()
        .findFirst()
        .map(advice -> advice + " ")
        .orElseGet(() -> ModelAdvice.about(message).map(text -> text + " ").orElse(""));
  }

  /** What kind of failure TensorFlow's message shows, if it is one of these. */
  public static Kind failureIn(String message, Kind otherwise) {
    return matching(message).stream().findFirst().map(Advice::failure).orElse(otherwise);
  }

  private Kind failure() {
    boolean isXla =
        Arrays.asList(NO_LIBDEVICE, NO_PTXAS, BAD_PTXAS, NO_XLA_ON_DEVICE).contains(this);
    return isXla ? Kind.XLA_FAILED : Kind.ENVIRONMENT;
  }

  /** TensorFlow's exception inside one that gives the fix, if there is one, or else as it is. */
  public static RuntimeException addTo(RuntimeException e) {
    String said = NativeErrors.messageOrRethrow(e);
    List<Advice> found = matching(said);
    return found.isEmpty()
        ? ModelAdvice.about(said)
            .map(text -> NativeErrors.like(e, text + " TensorFlow said: " + said))
            .orElse(e)
        : found.get(0).failure().exception("%s TensorFlow said: %s", found.get(0), said, e);
  }

  @Override
  public String toString() {
    return cause + " " + remedy();
  }
}
