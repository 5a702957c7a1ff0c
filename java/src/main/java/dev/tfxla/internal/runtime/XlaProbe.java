package dev.tfxla.internal.runtime;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.natives.NativeRuntime;
import dev.tfxla.internal.natives.RunResult;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.tensorflow.Graph;
import org.tensorflow.Session;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;
import org.tensorflow.types.TFloat32;

/** Finds out whether XLA works on a device, by compiling and running a tiny function there. */
public final class XlaProbe {
  private static final Set<String> WORKING = ConcurrentHashMap.newKeySet();

  private XlaProbe() {}

  /**
   * Throws unless XLA works on each CPU and GPU that this graph will use. TensorFlow takes nearly
   * all the memory of a card that runs anything, so the other cards are left alone.
   */
  public static void require(ConfigProto config, GraphIndex graph) {
    for (String device : Devices.usedBy(graph, NativeRuntime.devices(config))) {
      String type = Devices.type(device);
      if (!WORKING.contains(device)) {
        Optional<String> danger = type.equals(Devices.GPU) ? PtxasCheck.danger() : Optional.empty();
        if (danger.isPresent()) {
          throw Kind.XLA_FAILED.exception(
              "XLA does not work on %s. %s", Devices.shortName(device), danger.get());
        }
        try {
          run(config, device);
        } catch (RuntimeException e) {
          String said = NativeErrors.messageOrRethrow(e);
          List<Advice> advice = Advice.matching(said);
          throw Kind.XLA_FAILED.exception(
              "XLA does not work on %s. %s TensorFlow said: %s",
              Devices.shortName(device),
              advice.isEmpty() ? "Use XlaMode.OFF, or run dev.tfxla.XlaDoctor." : advice.get(0),
              said,
              e);
        }
        WORKING.add(device);
      }
    }
  }

  /** This can abort the process, so it is for a child, or for after {@link PtxasCheck}. */
  public static void run(ConfigProto config, String device) {
    try (Graph graph = new Graph()) {
      graph.importGraphDef(graphOn(device));
      // Soft placement could move the call to another device, and pass.
      try (Session session =
              new Session(graph, config.toBuilder().setAllowSoftPlacement(false).build());
          TFloat32 input = TFloat32.vectorOf(1, 2)) {
        RunResult.of(session.runner().feed("x", input).fetch("probe")).closeOutputs();
      }
    }
  }

  private static GraphDef graphOn(String device) {
    AttrValue type = Attrs.type(DataType.DT_FLOAT);
    GraphDef.Builder graph = GraphDef.newBuilder();
    FunctionDef.Builder function = graph.getLibraryBuilder().addFunctionBuilder();
    OpDef.Builder signature = function.getSignatureBuilder().setName("tfxla_probe");
    signature.addInputArgBuilder().setName("x").setType(DataType.DT_FLOAT);
    signature.addOutputArgBuilder().setName("y").setType(DataType.DT_FLOAT);
    // On a GPU a sine needs CUDA's libdevice, which arithmetic alone would not show.
    function.addNodeDefBuilder().setName("sine").setOp("Sin").addInput("x").putAttr("T", type);
    function.putRet("y", "sine:y:0");
    graph.addNodeBuilder().setName("x").setOp("Placeholder").putAttr("dtype", type);
    NodeDef.Builder call = Attrs.callTo(signature.build()).setName("probe").addInput("x");
    return graph.addNode(call.putAttr(Attrs.MUST_COMPILE, Attrs.TRUE).setDevice(device)).build();
  }
}
