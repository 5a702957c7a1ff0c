package dev.tfxla.internal.doctor;

import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.natives.NativeRuntime;
import dev.tfxla.internal.natives.RunResult;
import dev.tfxla.internal.rewrite.Configs;
import dev.tfxla.internal.runtime.Devices;
import dev.tfxla.internal.runtime.XlaProbe;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.function.BiFunction;
import org.tensorflow.DeviceSpec;
import org.tensorflow.Graph;
import org.tensorflow.Operand;
import org.tensorflow.Session;
import org.tensorflow.TensorFlow;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.ndarray.buffer.DataBuffers;
import org.tensorflow.op.Op;
import org.tensorflow.op.Ops;
import org.tensorflow.op.core.Variable;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.types.TFloat32;

/** The part of {@code XlaDoctor} that loads TensorFlow. It prints each fact once it is known. */
public final class DoctorChecks {
  static final String FACT = "tfxla-fact ";
  private static final int SIDE = 1024;
  private static final int RUNS = 7;

  private DoctorChecks() {}

  /** Takes a plug-in and a device, either of which may be empty, and the parent's lifeline. */
  public static void main(String[] arguments) {
    endWithParent(Paths.get(arguments[2]));
    try {
      tell("tensorflow", TensorFlow.version());
      tell("natives", Devices.nativesKnowGpus() ? Devices.GPU : Devices.CPU);
      if (!arguments[0].isEmpty()) {
        NativeRuntime.loadPluggableDevice(arguments[0]);
      }
      String device = arguments[1];
      if (device.isEmpty()) {
        tell("devices", String.join(" ", NativeRuntime.devices(Configs.DEFAULT)));
      } else {
        timeProduct(device);
        // From 1.0.0 on this kernel is compiled at its first use, which needs libdevice.
        tryOp("Rsqrt", device, "no_root", (tf, x) -> tf.math.rsqrt(x));
        XlaProbe.run(Configs.DEFAULT, device);
        tell("xla", true);
      }
    } catch (RuntimeException | LinkageError e) {
      Throwable root = e;
      while (root.getCause() != null) {
        root = root.getCause();
      }
      tell("error", root == e ? e : e + ", from " + root);
    }
    if (!arguments[1].isEmpty()) { // last, since a wrong cuDNN can end the process
      tell("convolving", true);
      tryOp(
          "Conv2D",
          arguments[1],
          "no_convolution",
          (tf, x) -> tf.nn.conv2d(x, x, Arrays.asList(1L, 1L, 1L, 1L), "SAME"));
      tell("convolved", true);
    }
  }

  /**
   * The parent holds a lock on this file for as long as it lives. Waiting on standard input instead
   * would hang the natives as they load on Windows.
   */
  private static void endWithParent(Path lifeline) {
    Thread watcher = new Thread(() -> exitOnceUnlocked(lifeline));
    watcher.setDaemon(true);
    watcher.start();
  }

  private static void exitOnceUnlocked(Path lifeline) {
    try (FileChannel file = FileChannel.open(lifeline, StandardOpenOption.WRITE)) {
      file.lock();
    } catch (IOException gone) {
      // the same outcome
    }
    System.exit(1);
  }

  /** The input also serves as Conv2D's filter, and is too wide to be run as a matrix product. */
  private static void tryOp(
      String op,
      String device,
      String failure,
      BiFunction<Ops, Operand<TFloat32>, Operand<TFloat32>> build) {
    if (!NativeRuntime.hasKernel(op, Devices.type(device))) {
      return;
    }
    try (Graph graph = new Graph();
        Session session = new Session(graph, ConfigProto.getDefaultInstance());
        TFloat32 input =
            TFloat32.tensorOf(Shape.of(3, 3, 3, 3), DataBuffers.of(new float[81], true, false))) {
      Ops tf = Ops.create(graph);
      Operand<TFloat32> x = tf.placeholder(TFloat32.class);
      Operand<TFloat32> result = build.apply(tf.withDevice(specOf(device)), x);
      RunResult.of(session.runner().feed(x, input).fetch(result)).closeOutputs();
    } catch (RuntimeException e) {
      tell(failure, NativeErrors.messageOrRethrow(e));
    }
  }

  private static DeviceSpec specOf(String device) {
    return DeviceSpec.newBuilder()
        .deviceType(DeviceSpec.DeviceType.valueOf(Devices.type(device)))
        .deviceIndex(Integer.valueOf(Devices.shortName(device).split(":")[1]))
        .build();
  }

  private static void timeProduct(String device) {
    if (!NativeRuntime.hasKernel("MatMul", Devices.type(device))) {
      return; // a plug-in without kernels of its own
    }
    try (Graph graph = new Graph();
        Session session = new Session(graph, ConfigProto.getDefaultInstance())) {
      Ops tf = Ops.create(graph).withDevice(specOf(device));
      // A variable cannot be folded, and stays on the device. Only a sum comes back.
      Variable<TFloat32> matrix = tf.variable(Shape.of(SIDE, SIDE), TFloat32.class);
      Op fill = tf.assign(matrix, tf.fill(tf.array(SIDE, SIDE), tf.constant(1f)));
      Operand<TFloat32> sum = tf.sum(tf.linalg.matMul(matrix, matrix), tf.array(0, 1));
      RunResult.of(session.runner().addTarget(fill));
      long fastest = Long.MAX_VALUE;
      for (int i = 0; i < RUNS; i++) {
        long start = System.nanoTime();
        RunResult.of(session.runner().fetch(sum)).closeOutputs();
        fastest = Math.min(fastest, System.nanoTime() - start);
      }
      tell("gflops", Math.round(20.0 * SIDE * SIDE * SIDE / fastest) / 10.0);
    } catch (RuntimeException e) {
      tell("no_product", NativeErrors.messageOrRethrow(e));
    }
  }

  private static void tell(String name, Object value) {
    System.out.println(FACT + name + "=" + value.toString().replaceAll("\\s+", " "));
  }
}
