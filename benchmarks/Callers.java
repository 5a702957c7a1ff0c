import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.tfxla.XlaInputs;
import dev.tfxla.XlaMode;
import dev.tfxla.XlaModel;
import dev.tfxla.XlaOptions;
import dev.tfxla.XlaResult;
import dev.tfxla.internal.bridge.LoadTest;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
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
 * <p>Arguments: who serves, the model, and the most tokens, or 0 for the ranker. It prints its
 * first answer. For each line of threads and seconds, it then prints the rate, p50 and p99.
 */
public final class Callers {
  /** Each value is an int[] or a float[]. */
  private interface Server extends Function<Map<String, Object>, float[]> {}

  public static void main(String[] arguments) throws Exception {
    Server server = load(arguments[0], Path.of(arguments[1]));
    List<Map<String, Object>> requests = requests(Integer.parseInt(arguments[2]));
    List<Runnable> calls = new ArrayList<>();
    requests.forEach(request -> calls.add(() -> server.apply(request)));
    System.out.println(Arrays.toString(server.apply(requests.get(0))));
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
        long[] shape = shapeOf(each.getValue());
        inputs =
            inputs == null
                ? XlaInputs.of(each.getKey(), each.getValue(), shape)
                : inputs.and(each.getKey(), each.getValue(), shape);
      }
      try (XlaResult result = model.call(inputs)) {
        return result.floats(result.names().iterator().next());
      }
    };
  }

  private static Server stock(SavedModelBundle bundle) {
    return request -> {
      Map<String, Tensor> inputs = new HashMap<>();
      request.forEach((name, row) -> inputs.put(name, tensorOf(row)));
      try (Result result = bundle.call(inputs)) {
        float[] answer = new float[(int) result.get(0).shape().size()];
        result.get(0).asRawTensor().data().asFloats().read(answer);
        return answer;
      } finally {
        inputs.values().forEach(Tensor::close);
      }
    };
  }

  private static Tensor tensorOf(Object row) {
    Shape shape = Shape.of(shapeOf(row));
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
          inputs.put(each.getKey(), onnxTensorOf(environment, each.getValue()));
        }
        try (OrtSession.Result result = session.run(inputs)) {
          return ((OnnxTensor) result.get(0)).getFloatBuffer().array();
        }
      } catch (OrtException e) {
        throw new IllegalStateException(e);
      } finally {
        inputs.values().forEach(OnnxTensor::close);
      }
    };
  }

  private static OnnxTensor onnxTensorOf(OrtEnvironment environment, Object row)
      throws OrtException {
    return row instanceof int[]
        ? OnnxTensor.createTensor(environment, IntBuffer.wrap((int[]) row), shapeOf(row))
        : OnnxTensor.createTensor(environment, FloatBuffer.wrap((float[]) row), shapeOf(row));
  }

  private static long[] shapeOf(Object row) {
    return new long[] {1, row instanceof int[] ? ((int[]) row).length : ((float[]) row).length};
  }
}
