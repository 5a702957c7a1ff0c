package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.OpDefinitions;
import dev.tfxla.internal.natives.NativeFunctions;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.tensorflow.ConcreteFunction;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;

/** Builds calls that XLA compiles. A mark on a function does nothing; it must be on the call. */
public final class CompiledCalls {
  private static final String SUFFIX = "_xla";

  private CompiledCalls() {}

  /** Compiles the function as {@code XlaMode.COMPILE} does a signature's. */
  public static ConcreteFunction of(ConcreteFunction function) {
    List<FunctionDef> called = renamed(NativeFunctions.definitions(function));
    OpDef callee = called.get(0).getSignature();
    NodeDef.Builder call = Attrs.callTo(callee).setName("call");
    GraphDef.Builder graph = GraphDef.newBuilder();
    graph.getLibraryBuilder().addAllFunction(called);
    for (OpDef.ArgDef argument : callee.getInputArgList()) {
      NodeDef.Builder fed = graph.addNodeBuilder().setName("fed" + call.getInputCount());
      call.addInput(
          fed.setOp("Placeholder").putAttr("dtype", Attrs.type(argument.getType())).getName());
    }
    Compilation compilation =
        Compilation.ofCalls(
            new GraphIndex(graph.addNode(call).build()), it -> it.graph.getNodeList());
    Map<String, FunctionDef> made =
        compilation.graph.reachedFrom(compilation.graph.graph.getNodeList());
    FunctionDef outermost =
        compilation.partition.whole.isEmpty()
            ? made.remove(callee.getName())
            : wrapperOf(made.get(callee.getName()), new OpDefinitions(graph.build()));
    return NativeFunctions.create(function.signature(), outermost, new ArrayList<>(made.values()));
  }

  /** The originals stay in use, and eager calls share one library of functions. */
  private static List<FunctionDef> renamed(List<FunctionDef> functions) {
    Set<String> names = new HashSet<>(Lists.map(functions, it -> it.getSignature().getName()));
    UnaryOperator<String> rename = name -> names.contains(name) ? name + SUFFIX : name;
    return Lists.map(functions, function -> Attrs.renamed(function, rename));
  }

  /** A marked function whose body is one marked call to {@code function}. */
  private static FunctionDef wrapperOf(FunctionDef function, OpDefinitions definitions) {
    OpDef callee = function.getSignature();
    OpDef.Builder signature = callee.toBuilder().setName(callee.getName() + "_call");
    FunctionDef empty =
        FunctionDef.newBuilder().setSignature(signature.clearControlOutput()).build();
    Draft wrapper = new Draft(empty, Collections.emptyList(), definitions);
    wrapper.markCompiled().putAllArgAttr(function.getArgAttrMap());
    List<String> arguments = Lists.map(callee.getInputArgList(), OpDef.ArgDef::getName);
    NodeDef.Builder call = wrapper.call("compiled", callee, arguments);
    call.putAttr(Attrs.MUST_COMPILE, Attrs.TRUE);
    for (int i = 0; i < callee.getOutputArgCount(); i++) {
      wrapper.function.putRet(callee.getOutputArg(i).getName(), call.getName() + ":output:" + i);
    }
    if (callee.getIsStateful()) { // its effects count even if no output is used
      wrapper.addControlResult(call.getName());
    }
    return wrapper.built();
  }
}
