package dev.tfxla.internal.bridge;

import dev.tfxla.XlaModel;
import dev.tfxla.internal.Facade;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.batch.ScheduledModel;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.load.BundleLoader;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.natives.Machine;
import dev.tfxla.internal.natives.NativeEnvironment;
import dev.tfxla.internal.natives.NativeRuntime;
import dev.tfxla.internal.natives.Natives;
import dev.tfxla.internal.natives.RunResult;
import dev.tfxla.internal.padding.BucketedAxis;
import dev.tfxla.internal.proof.AxisProof;
import dev.tfxla.internal.rewrite.Configs;
import dev.tfxla.internal.runtime.Advice;
import dev.tfxla.internal.runtime.CpuFeatures;
import dev.tfxla.internal.runtime.OpLibraries;
import dev.tfxla.internal.serve.LoadedModel;
import dev.tfxla.internal.serve.ModelLoader;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorView;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.Session;
import org.tensorflow.Tensor;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;

/** All that the Python tool calls beside the public API. */
public final class PythonBridge {
  private static final int ROWS_TO_PROVE = 4096;

  private PythonBridge() {}

  /** The release of TensorFlow Java, the CPU's name, its cores, and its features. */
  public static List<Object> hardware() {
    return Arrays.asList(
        Natives.releaseOrUnknown(), Machine.cpuName(), Machine.cores(), CpuFeatures.here());
  }

  public static List<String> devices() {
    return NativeRuntime.devices(Configs.DEFAULT);
  }

  public static boolean canSetEnvironment() {
    return NativeEnvironment.canSet();
  }

  public static void loadPlugin(String library) {
    NativeRuntime.loadPluggableDevice(library);
  }

  public static void loadOps(Path library) {
    OpLibraries.load(library);
  }

  public static Map<String, SignatureDef> signaturesOf(SavedModelBundle bundle) {
    return Signatures.callable(bundle.metaGraphDef());
  }

  /** An error comes with the advice that {@code XlaModel} would add. */
  public static RunResult run(Session.Runner runner, boolean withMetadata) {
    try {
      return withMetadata ? RunResult.withMetadata(runner) : RunResult.of(runner);
    } catch (RuntimeException e) {
      throw Advice.addTo(e);
    }
  }

  /** The shapes of a call's outputs, found without padding or compiling. */
  public static Map<String, long[]> outputShapes(
      Facade<ScheduledModel> model, String signature, Map<String, Tensor> inputs) {
    LoadedModel loaded = Facade.Access.behind(model).loaded;
    Map<String, TensorView> views = Maps.mapValues(inputs, (name, each) -> TensorView.of(each));
    try (Outputs outputs = loaded.runUnrecorded(loaded.signature(signature), views)) {
      return outputs.shapes();
    }
  }

  /** Throws where loading would refuse the buckets, but compiles none. */
  public static void checkPadding(Facade<Settings> options, Path folder) {
    ModelLoader.of(folder, Facade.Access.behind(options)).checkPadding();
  }

  /** What may let one row affect another, where each free first axis has the rows. */
  public static Optional<String> obstacleToRows(Path folder, String name, String... tags) {
    BundleLoader loader = new BundleLoader(folder, Arrays.asList(tags));
    SignatureDef signature = loader.meta.getSignatureDefOrThrow(name);
    BucketedAxis rows = BucketedAxis.of(ROWS_TO_PROVE);
    for (String input : withRows(signature.getInputsMap())) {
      rows = rows.withInput(input, 0, null);
    }
    for (String output : withRows(signature.getOutputsMap())) {
      rows = rows.withOutput(output, 0, size -> size);
    }
    return new AxisProof.Prover(loader.saved, signature).ofRows(rows).obstacle;
  }

  private static List<String> withRows(Map<String, TensorInfo> tensors) {
    return Lists.filter(
        new ArrayList<>(tensors.keySet()),
        name ->
            tensors.get(name).getTensorShape().getUnknownRank()
                || Arrays.stream(Signatures.sizes(tensors.get(name)))
                    .limit(1)
                    .anyMatch(n -> n < 0));
  }

  public static LoadTest loadTest(
      XlaModel model, String signature, List<Map<String, Tensor>> calls, int callers, double time)
      throws InterruptedException {
    return new LoadTest(
        callers, Lists.map(calls, fed -> () -> model.call(signature, fed).close()), time);
  }
}
