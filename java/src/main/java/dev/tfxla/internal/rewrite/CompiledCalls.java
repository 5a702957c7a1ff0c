package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.natives.NativeFunctions;
import java.util.ArrayList;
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
            : wrapperOf(made.get(callee.getName()));
    return NativeFunctions.create(function.signature(), outermost, new ArrayList<>(made.values()));
  }

  /** The originals stay in use, and eager calls share one library of functions. */
  private static List<FunctionDef> renamed(List<FunctionDef> functions) {
    Set<String> names = new HashSet<>(Lists.map(functions, it -> it.getSignature().getName()));
    UnaryOperator<String> rename = name -> names.contains(name) ? name + SUFFIX : name;
    return Lists.map(
        functions,
        function -> {
          FunctionDef.Builder copy = function.toBuilder().clearNodeDef();
          copy.getSignatureBuilder().setName(rename.apply(function.getSignature().getName()));
          function
              .getNodeDefList()
              .forEach(node -> copy.addNodeDef(Attrs.retargeted(node, rename)));
          return copy.build();
        });
  }

  /** A marked function whose body is one marked call to {@code function}. */
  private static FunctionDef wrapperOf(FunctionDef function) {
    OpDef callee = function.getSignature();
    Set<String> taken = new HashSet<>();
    callee.getInputArgList().forEach(argument -> taken.add(argument.getName()));
    String name = "compiled";
    while (taken.contains(name)) {
      name += "_";
    }
    NodeDef.Builder call =
        Attrs.callTo(callee).setName(name).putAttr(Attrs.MUST_COMPILE, Attrs.TRUE);
    callee.getInputArgList().forEach(argument -> call.addInput(argument.getName()));
    FunctionDef.Builder wrapper =
        FunctionDef.newBuilder()
            .setSignature(
                callee.toBuilder().setName(callee.getName() + "_call").clearControlOutput())
            .putAllArgAttr(function.getArgAttrMap())
            .putAttr(Attrs.MUST_COMPILE, Attrs.TRUE)
            .putAttr(Attrs.NO_INLINE, Attrs.TRUE)
            .addNodeDef(call);
    for (int i = 0; i < callee.getOutputArgCount(); i++) {
      wrapper.putRet(callee.getOutputArg(i).getName(), name + ":output:" + i);
    }
    if (callee.getIsStateful()) { // its effects count even if no output is used
      wrapper.putControlRet(name, name).getSignatureBuilder().addControlOutput(name);
    }
    return wrapper.build();
  }
}
