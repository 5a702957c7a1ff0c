package dev.tfxla.internal.natives;

import static org.tensorflow.internal.c_api.global.tensorflow.TF_DeleteStatus;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_NewStatus;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_OperationNumOutputs;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_OperationOutputType;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_SessionRun;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;
import org.tensorflow.Graph;
import org.tensorflow.Operation;
import org.tensorflow.Output;
import org.tensorflow.Session;
import org.tensorflow.Tensor;
import org.tensorflow.internal.c_api.TF_Graph;
import org.tensorflow.internal.c_api.TF_Operation;
import org.tensorflow.internal.c_api.TF_Output;
import org.tensorflow.internal.c_api.TF_Session;
import org.tensorflow.internal.c_api.TF_Status;
import org.tensorflow.internal.c_api.TF_Tensor;
import org.tensorflow.proto.DataType;

/**
 * A run of a Session whose names are resolved once. It is thread-safe and takes no lock, so its
 * owner keeps the Session open and does not switch it.
 */
public final class PreparedRun {
  private static final int POINTER_BYTES = 8;
  private static final boolean IS_POSSIBLE = probe();

  private final TF_Session session;
  private final Endpoints feeds;
  private final Endpoints fetches;

  private PreparedRun(Session session, List<String> feeds, List<String> fetches) {
    this.session = NativeSession.openHandle(session);
    this.feeds = new Endpoints(NativeGraph.of(session), feeds);
    this.fetches = new Endpoints(NativeGraph.of(session), fetches);
  }

  /** Empty where only a {@code Session.Runner} can do the run, or can say what is wrong with it. */
  public static Optional<PreparedRun> of(
      Session session, List<String> feeds, List<String> fetches) {
    return IS_POSSIBLE
        ? Optional.of(new PreparedRun(session, feeds, fetches))
            .filter(run -> run.feeds.arePlain && run.fetches.arePlain)
        : Optional.empty();
  }

  /** Tries each private member of TensorFlow Java that a run needs. */
  private static boolean probe() {
    if (!ModuleAccess.hasPrivateMembers()) {
      return false;
    }
    try (Tensor tensor =
        NativeTensor.copyOf(DataType.DT_UINT8, new long[0], new byte[1]).toTensor()) {
      Reflection.requireField(Session.class, NativeSession.HANDLE, TF_Session.class);
      Reflection.requireField(Session.class, "graph", Graph.class);
      Reflection.requireField(Graph.class, "nativeHandle", TF_Graph.class);
      return NativeTensor.borrow(tensor).dataType() == DataType.DT_UINT8;
    } catch (RuntimeException | LinkageError e) {
      Log.info(
          "Calls go through Session.Runner, which is slower, since this TensorFlow Java differs"
              + " from those that tfxla knows: %s",
          e);
      return false;
    }
  }

  /**
   * One run that skips the Session's initializers, and moves tensors of the types that TensorFlow
   * Java cannot map, such as uint32. The thread's innermost PointerScope owns the outputs.
   */
  public static List<TF_Tensor> once(
      Session session,
      Map<Output<?>, TF_Tensor> fed,
      List<Output<?>> fetches,
      List<Operation> targets) {
    Function<Output<?>, String> nameOf = output -> output.op().name() + ":" + output.index();
    PreparedRun run =
        new PreparedRun(session, Lists.map(fed.keySet(), nameOf), Lists.map(fetches, nameOf));
    Graph graph = NativeGraph.of(session);
    List<TF_Operation> ops = Lists.map(targets, it -> NativeGraph.operation(graph, it.name()));
    return Lists.map(run.run(new ArrayList<>(fed.values()), ops), TF_Tensor::withDeallocator);
  }

  /** The caller closes the inputs and the outputs. */
  public List<NativeTensor> run(List<NativeTensor> inputs) {
    List<TF_Tensor> outputs = run(Lists.map(inputs, it -> it.handle), Collections.emptyList());
    return Lists.map(outputs, handle -> new NativeTensor(handle, true));
  }

  private List<TF_Tensor> run(List<TF_Tensor> inputs, List<TF_Operation> targets) {
    int firstTarget = feeds.count + fetches.count;
    Pointer memory = Pointer.malloc((firstTarget + targets.size() + 1L) * POINTER_BYTES);
    TF_Status status = TF_NewStatus();
    try {
      PointerPointer<TF_Tensor> values = new PointerPointer<>(memory);
      for (int i = 0; i < feeds.count; i++) {
        values.put(i, inputs.get(i));
      }
      for (int i = 0; i < targets.size(); i++) {
        values.put(firstTarget + i, targets.get(i));
      }
      TF_SessionRun(
          session,
          null,
          feeds.array,
          values,
          feeds.count,
          fetches.array,
          new PointerPointer<TF_Tensor>(memory).position(feeds.count),
          fetches.count,
          new PointerPointer<TF_Operation>(memory).position(firstTarget),
          targets.size(),
          null,
          status);
      status.throwExceptionIfNotOK();
      List<TF_Tensor> outputs = new ArrayList<>(fetches.count);
      for (int i = 0; i < fetches.count; i++) {
        outputs.add(new TF_Tensor(values.get(feeds.count + i)));
      }
      return outputs;
    } finally {
      TF_DeleteStatus(status);
      Pointer.free(memory);
    }
  }

  private static final class Endpoints {
    final int count;
    final TF_Output array;

    /** Whether each exists and is no variable, which a Runner would read. */
    final boolean arePlain;

    /** The array lives here, so that no caller's PointerScope can free it. */
    private final ByteBuffer memory;

    Endpoints(Graph graph, List<String> names) {
      count = names.size();
      memory = ByteBuffer.allocateDirect((count + 1) * 2 * POINTER_BYTES);
      array = new TF_Output(new Pointer(memory));
      boolean plain = true;
      for (int i = 0; i < count; i++) {
        plain &= resolve(graph, names.get(i), array.position(i));
      }
      array.position(0);
      arePlain = plain;
    }

    private static boolean resolve(Graph graph, String name, TF_Output output) {
      if (!name.matches("[^:]+:\\d{1,9}")) {
        return false;
      }
      String[] parts = name.split(":");
      TF_Operation operation = NativeGraph.operation(graph, parts[0]);
      int index = Integer.parseInt(parts[1]);
      return operation != null
          && index < TF_OperationNumOutputs(operation)
          && TF_OperationOutputType(output.oper(operation).index(index))
              != DataType.DT_RESOURCE_VALUE;
    }
  }
}
