import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.tfxla.XlaFlags;
import dev.tfxla.XlaInputs;
import dev.tfxla.XlaMode;
import dev.tfxla.XlaModel;
import dev.tfxla.XlaOptions;
import dev.tfxla.XlaResult;
import dev.tfxla.internal.bridge.LoadTest;
import dev.tfxla.program.XlaProgram;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.Scanner;
import java.util.function.Function;
import org.tensorflow.Result;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.Tensor;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.ndarray.buffer.DataBuffers;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.TInt32;

/**
 * Serves one model to many threads, each call from Java arrays of one row to a {@code float[]}.
 *
 * <p>Arguments: who serves, the model, and the most tokens, 0 for the ranker, or a file with a
 * request. It prints the seconds to its first answer, and that answer. For each line of threads and
 * seconds, it then prints the rate, p50 and p99.
 */
public final class Callers {
  /** Each value is an int[] or a float[]. */
  private interface Server extends Function<Map<String, Object>, float[]> {}

  private static final Map<String, long[]> SHAPES = new HashMap<>();

  /** Null for the only one. */
  private static String output;

  public static void main(String[] arguments) throws Exception {
    List<Map<String, Object>> requests =
        arguments[2].matches("\\d+")
            ? requests(Integer.parseInt(arguments[2]))
            : List.of(request(Path.of(arguments[2])));
    long start = System.nanoTime();
    Server server = load(arguments[0], Path.of(arguments[1]));
    float[] first = server.apply(requests.get(0));
    System.out.println(List.of((System.nanoTime() - start) / 1e9));
    List<Runnable> calls = new ArrayList<>();
    requests.forEach(request -> calls.add(() -> server.apply(request)));
    System.out.println(Arrays.toString(first));
    Scanner lines = new Scanner(System.in).useLocale(Locale.ROOT);
    while (lines.hasNext()) {
      LoadTest test = new LoadTest(lines.nextInt(), calls, lines.nextDouble());
      double[] times = test.calls;
      Arrays.sort(times);
      int count = times.length;
      System.out.println(
          List.of(count / test.seconds, times[count / 2], times[(int) (count * 0.99)]));
    }
  }

  /** The output's name, and then a line for each input: its name, type, shape and values. */
  private static Map<String, Object> request(Path file) throws IOException {
    List<String> lines = Files.readAllLines(file);
    output = lines.get(0);
    Map<String, Object> request = new HashMap<>();
    for (String line : lines.subList(1, lines.size())) {
      String[] fields = line.split(" ");
      SHAPES.put(
          fields[0], Arrays.stream(fields[2].split(",")).mapToLong(Long::parseLong).toArray());
      String[] values = fields[3].split(",");
      float[] floats = new float[values.length];
      int[] ints = new int[values.length];
      for (int i = 0; i < values.length; i++) {
        floats[i] = Float.parseFloat(values[i]);
        ints[i] = (int) floats[i];
      }
      request.put(fields[0], fields[1].equals("int32") ? ints : floats);
    }
    return request;
  }

  private static List<Map<String, Object>> requests(int mostTokens) {
    Random random = new Random(0);
    List<Map<String, Object>> requests = new ArrayList<>();
    for (int tokens = 5; tokens <= mostTokens; tokens++) {
      int[] ids = random.ints(tokens, 1000, 20000).toArray();
      requests.add(Map.of("input_ids", ids, "attention_mask", random.ints(tokens, 1, 2).toArray()));
    }
    while (mostTokens == 0 && requests.size() < 64) {
      float[] features = new float[64];
      for (int i = 0; i < features.length; i++) {
        features[i] = (float) random.nextGaussian();
      }
      requests.add(Map.of("x", features));
    }
    return requests;
  }

  private static Server load(String kind, Path model) throws OrtException {
    switch (kind) {
      case "stock":
        return stock(SavedModelBundle.load(model.toString()));
      case "program":
        XlaProgram program = XlaProgram.load(model);
        return request -> program.call(request).floats(output);
      case "flagged":
        XlaFlags.fromPlan(model).apply();
        return library(XlaModel.load(model));
      case "planned":
        return library(XlaModel.load(model));
      case "background":
        return library(
            XlaOptions.builder()
                .mode(XlaMode.COMPILE)
                .compileInBackground(true)
                .build()
                .load(model));
      default:
        return onnx(model, Integer.parseInt(kind));
    }
  }

  private static Server library(XlaModel model) {
    return request -> {
      XlaInputs inputs = null;
      for (Map.Entry<String, Object> each : request.entrySet()) {
        long[] shape = shapeOf(each.getKey(), each.getValue());
        inputs =
            inputs == null
                ? XlaInputs.of(each.getKey(), each.getValue(), shape)
                : inputs.and(each.getKey(), each.getValue(), shape);
      }
      try (XlaResult result = model.call(inputs)) {
        return result.floats(output == null ? result.names().iterator().next() : output);
      }
    };
  }

  private static Server stock(SavedModelBundle bundle) {
    return request -> {
      Map<String, Tensor> inputs = new HashMap<>();
      request.forEach((name, row) -> inputs.put(name, tensorOf(name, row)));
      try (Result result = bundle.call(inputs)) {
        Tensor tensor = output == null ? result.get(0) : result.get(output).orElseThrow();
        float[] answer = new float[(int) tensor.shape().size()];
        tensor.asRawTensor().data().asFloats().read(answer);
        return answer;
      } finally {
        inputs.values().forEach(Tensor::close);
      }
    };
  }

  private static Tensor tensorOf(String name, Object row) {
    Shape shape = Shape.of(shapeOf(name, row));
    return row instanceof int[]
        ? TInt32.tensorOf(shape, DataBuffers.of((int[]) row, true, false))
        : TFloat32.tensorOf(shape, DataBuffers.of((float[]) row, true, false));
  }

  private static Server onnx(Path file, int threads) throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(threads);
    OrtSession session = environment.createSession(file.toString(), options);
    return request -> {
      Map<String, OnnxTensor> inputs = new HashMap<>();
      try {
        for (Map.Entry<String, Object> each : request.entrySet()) {
          inputs.put(each.getKey(), onnxTensorOf(environment, each.getKey(), each.getValue()));
        }
        try (OrtSession.Result result = session.run(inputs)) {
          return ((OnnxTensor) (output == null ? result.get(0) : result.get(output).orElseThrow()))
              .getFloatBuffer()
              .array();
        }
      } catch (OrtException e) {
        throw new IllegalStateException(e);
      } finally {
        inputs.values().forEach(OnnxTensor::close);
      }
    };
  }

  private static OnnxTensor onnxTensorOf(OrtEnvironment environment, String name, Object row)
      throws OrtException {
    return row instanceof int[]
        ? OnnxTensor.createTensor(environment, IntBuffer.wrap((int[]) row), shapeOf(name, row))
        : OnnxTensor.createTensor(environment, FloatBuffer.wrap((float[]) row), shapeOf(name, row));
  }

  private static long[] shapeOf(String name, Object row) {
    if (SHAPES.containsKey(name)) {
      return SHAPES.get(name);
    }
    return new long[] {1, row instanceof int[] ? ((int[]) row).length : ((float[]) row).length};
  }
}
