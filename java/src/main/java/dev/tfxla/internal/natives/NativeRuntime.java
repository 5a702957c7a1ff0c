package dev.tfxla.internal.natives;

import static org.tensorflow.internal.c_api.global.tensorflow.TF_DeleteBuffer;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_GetRegisteredKernelsForOp;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_SetConfig;

import com.google.protobuf.InvalidProtocolBufferException;
import dev.tfxla.XlaException.Kind;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.PointerScope;
import org.tensorflow.TensorFlow;
import org.tensorflow.internal.c_api.TF_Buffer;
import org.tensorflow.internal.c_api.TF_Graph;
import org.tensorflow.internal.c_api.TF_Session;
import org.tensorflow.internal.c_api.TF_SessionOptions;
import org.tensorflow.internal.c_api.TF_Status;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.KernelDef;
import org.tensorflow.proto.KernelList;

/** The process-wide side of the C API. Every method loads the natives. */
@SuppressWarnings({"try", "unchecked"})
public final class NativeRuntime {
  private static volatile boolean hasLoadedPlugin;

  private NativeRuntime() {}

  /**
   * The full names of the devices that a Session with this config gets. It opens one, and the first
   * in a process fixes the GPU options of all, so the config must be the user's.
   */
  public static List<String> devices(ConfigProto config) {
    load();
    try (PointerScope scope = new PointerScope()) {
      TF_Status status = TF_Status.newStatus();
      TF_SessionOptions options = TF_SessionOptions.newSessionOptions();
      byte[] bytes = config.toByteArray();
      TF_SetConfig(options, new BytePointer(bytes), bytes.length, status);
      status.throwExceptionIfNotOK();
      TF_Session session = TF_Session.newSession(TF_Graph.newGraph(), options, status);
      status.throwExceptionIfNotOK();
      return NativeSession.devices(session);
    }
  }

  /** Whether a kernel for the op is registered for this type of device, such as {@code GPU}. */
  public static boolean hasKernel(String op, String deviceType) {
    load();
    try (PointerScope scope = new PointerScope()) {
      TF_Status status = TF_Status.newStatus();
      TF_Buffer buffer = TF_GetRegisteredKernelsForOp(op, status);
      status.throwExceptionIfNotOK();
      byte[] kernels = buffer.copyData();
      TF_DeleteBuffer(buffer);
      return KernelList.parseFrom(kernels).getKernelList().stream()
          .map(KernelDef::getDeviceType)
          .anyMatch(deviceType::equals);
    } catch (InvalidProtocolBufferException e) {
      throw new IllegalStateException("TensorFlow returned kernels that cannot be parsed", e);
    }
  }

  public static void loadPluggableDevice(String library) {
    String lacking = "This TensorFlow Java cannot load plug-ins. Use 1.1.0 or newer.";
    Method load =
        function("TF_LoadPluggableDeviceLibrary", String.class, TF_Status.class)
            .orElseThrow(() -> Kind.ENVIRONMENT.exception(lacking));
    try (PointerScope scope = new PointerScope()) {
      TF_Status status = TF_Status.newStatus();
      Reflection.attempt(() -> load.invoke(null, library, status));
      status.throwExceptionIfNotOK();
    }
    hasLoadedPlugin = true;
  }

  public static boolean hasLoadedPlugin() {
    return hasLoadedPlugin;
  }

  /** A function of the C API that takes one argument, if this release maps it. */
  public static <T> Optional<Consumer<T>> setter(String name, Class<T> parameter) {
    return function(name, parameter)
        .map(f -> value -> Reflection.attempt(() -> f.invoke(null, value)));
  }

  private static Optional<Method> function(String name, Class<?>... parameters) {
    load();
    try {
      return Optional.of(
          org.tensorflow.internal.c_api.global.tensorflow.class.getMethod(name, parameters));
    } catch (NoSuchMethodException e) {
      return Optional.empty();
    }
  }

  private static void load() {
    Natives.liftMemoryCap();
    ModuleAccess.requireCApi();
    TensorFlow.version();
  }
}
