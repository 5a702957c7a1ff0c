package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Walk;
import dev.tfxla.internal.policy.Body;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Policy;
import dev.tfxla.internal.policy.Value;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;

/**
 * Guards a compiled part: XLA also computes a flag, and where that is false, the part runs again on
 * TensorFlow's own kernels. Those then give their answer, or their error.
 */
final class Guards {
  private static final DataType BOOL = NodeMaker.BOOL;
  private static final String FLAG = "tfxla_flag";

  private final GraphEditor editor;
  private final Policy policy;
  private final Map<Body, Draft> flagged = new HashMap<>();

  Guards(GraphEditor editor, Policy policy) {
    this.editor = editor;
    this.policy = policy;
  }

  /**
   * Makes a marked call run its function guarded, which becomes the fallback. Returns the name of
   * the copy that is compiled in its place.
   */
  String putAround(Operation call) {
    Body plain = call.entered.get(0);
    editor.edit(plain).function.removeAttr(Attrs.MUST_COMPILE);
    if (policy.fusesInALoop.test(plain)) {
      editor.edit(plain).function.removeAttr(Attrs.NO_INLINE);
    }
    editor
        .edit(call)
        .removeAttr(Attrs.MUST_COMPILE)
        .putAttr(Attrs.UNGUARDED, Attrs.get(call.node, "f"))
        .putAttr("f", Attrs.function(dispatching(plain).name()));
    return withFlag(plain).name();
  }

  /**
   * A function that runs the compiled copy, and then {@code plain} if the flag is false. It uses no
   * If, which would put a Switch on each weight, or keep the fallback on one device.
   */
  private Draft dispatching(Body plain) {
    Draft draft = editor.add(plain, "guarded", FunctionDef.getDefaultInstance());
    OpDef signature = plain.function.getSignature();
    draft.function.getSignatureBuilder().setIsStateful(signature.getIsStateful());
    List<String> arguments =
        Lists.map(plain.arguments, it -> draft.addArgument(it.reference, it.type));
    NodeMaker make = new NodeMaker(draft);
    Draft withFlag = withFlag(plain);
    withFlag.markCompiled();
    // XLA compiles a loop's body even for no steps, and refuses one that reads an empty tensor.
    List<Value> mayBeEmpty =
        hasLoop(plain)
            ? Lists.filter(plain.arguments, it -> !it.isHandle() && !it.hasKnownShape())
            : Collections.emptyList();
    List<String> inputs = new ArrayList<>(arguments);
    List<String> flags = new ArrayList<>();
    if (!mayBeEmpty.isEmpty()) {
      GuardConditions conditions = new GuardConditions(draft);
      String haveValues = conditions.every(Lists.map(mayBeEmpty, conditions::hasValues));
      List<String> ways =
          draft.outputs(make.node("Switch", haveValues, haveValues).putAttr("T", Attrs.type(BOOL)));
      flags.add(ways.get(0));
      inputs.add("^" + GraphIndex.nodeName(make.op("Identity", BOOL, ways.get(1))));
    }
    NodeDef.Builder compiled = draft.call("tfxla_compiled", withFlag.signature(), inputs);
    List<String> answers = draft.outputs(compiled.putAttr(Attrs.MUST_COMPILE, Attrs.TRUE));
    flags.add(answers.remove(answers.size() - 1));
    String flag = flags.size() == 1 ? flags.get(0) : make.joining("Merge", BOOL, flags);
    // Without a control input, Grappler would not inline the call for a cluster.
    String awaited = "^" + (flags.size() == 1 ? compiled.getName() : GraphIndex.nodeName(flag));
    List<String> ways =
        draft.outputs(make.node("Switch", flag, flag, awaited).putAttr("T", Attrs.type(BOOL)));
    String onFailure = "^" + GraphIndex.nodeName(make.op("Identity", BOOL, ways.get(0)));
    NodeDef.Builder again =
        draft.call("tfxla_uncompiled", signature, Lists.plus(arguments, onFailure));
    String redone = make.op("Identity", BOOL, ways.get(0), "^" + again.getName());
    draft.addControlResult(
        GraphIndex.nodeName(make.joining("Merge", BOOL, Arrays.asList(ways.get(1), redone))));
    List<String> seconds = draft.outputs(again);
    for (int n = 0; n < answers.size(); n++) {
      OpDef.ArgDef result = signature.getOutputArg(n);
      NodeDef.Builder gate =
          make.node("Switch", answers.get(n), flag).putAttr("T", Attrs.type(result.getType()));
      List<String> either = Arrays.asList(draft.outputs(gate).get(1), seconds.get(n));
      draft.addResult(
          result.getName(), result.getType(), make.joining("Merge", result.getType(), either));
    }
    return draft;
  }

  private static boolean hasLoop(Body body) {
    return Walk.from(
            body.operations.values(),
            it -> Lists.flatMap(it.entered, inner -> inner.operations.values()))
        .stream()
        .anyMatch(Operation::isLoop);
  }

  /** A copy whose last result says whether all guards held. */
  private Draft withFlag(Body source) {
    if (!flagged.containsKey(source)) {
      Draft copy = copyOf(source, "flagged");
      List<String> conditions = addGuards(source, copy);
      copy.addResult(FLAG, BOOL, new GuardConditions(copy).every(conditions));
      flagged.put(source, copy);
    }
    return flagged.get(source);
  }

  private List<String> addGuards(Body source, Draft copy) {
    List<String> conditions = new ArrayList<>();
    for (Operation it : Lists.filter(source.operations.values(), policy::needsGuard)) {
      NodeDef.Builder node = copy.nodes.get(it.node.getName());
      if (it.entered.isEmpty()) {
        conditions.addAll(new GuardConditions(copy).of(it, policy.guardOf(it).get()));
      } else if (it.isLoop()) {
        conditions.addAll(carryThrough(it, copy));
      } else {
        conditions.add(askForFlag(it, copy));
      }
      if (it.op().equals("Assert")) { // XLA would log that it ignores it
        List<String> awaited = Lists.filter(node.getInputList(), input -> input.startsWith("^"));
        node.setOp("NoOp").clearAttr().clearInput().addAllInput(awaited);
      }
    }
    return conditions;
  }

  /** Has a call or a branch run the flagged copies of its functions, and returns its flag. */
  private String askForFlag(Operation it, Draft caller) {
    Map<String, String> renamed = new HashMap<>();
    it.entered.forEach(body -> renamed.put(body.name(), withFlag(body).name()));
    NodeDef.Builder node = Attrs.retargeted(it.node, name -> renamed.getOrDefault(name, name));
    if (renamed.containsKey(it.op())) { // as TensorFlow 1 calls a function
      caller.nodes.put(node.getName(), node);
      return node.getName() + ":" + FLAG + ":0";
    }
    return addFlagOutput(node, "Tout", caller);
  }

  /** The flag becomes a variable of the loop, which ends as soon as that is false. */
  private List<String> carryThrough(Operation loop, Draft caller) {
    Body step = loop.entered.get(0);
    Body test = loop.entered.get(1);
    Draft body = copyOf(step, "step");
    GuardConditions inner = new GuardConditions(body);
    List<String> conditions = addGuards(step, body);
    for (int n : loop.freeVariables()) {
      String result = step.function.getSignature().getOutputArg(n).getName();
      body.function.putRet(result, inner.fitted(step.results.get(n), step.arguments.get(n)));
      conditions.add(inner.haveOneShape(step.results.get(n), step.arguments.get(n)));
    }
    // A loop's test can give no flag. So it runs again, in each step and after the last one.
    List<String> flags = new ArrayList<>();
    if (policy.holdsGuard.test(test)) {
      List<Value> ends = new ArrayList<>(loop.inputs);
      loop.changingVariables().forEach(n -> ends.set(n, loop.outputs.get(n)));
      conditions.add(flagOf(test, body, step.arguments));
      flags.add(flagOf(test, caller, ends));
    }
    conditions.add(body.addArgument(FLAG + "_so_far", BOOL));
    body.addResult(FLAG, BOOL, inner.every(conditions));
    List<String> inputs = new ArrayList<>(loop.node.getInputList());
    inputs.add(loop.inputs.size(), new GuardConditions(caller).every(Collections.emptyList()));
    NodeDef.Builder node = loop.node.toBuilder().clearInput().addAllInput(inputs);
    node.putAttr("body", Attrs.function(body.name()));
    node.putAttr("cond", Attrs.function(endingOnFlag(test).name()));
    return Lists.plus(flags, addFlagOutput(node, "T", caller));
  }

  private String flagOf(Body test, Draft caller, List<Value> arguments) {
    List<String> inputs = Lists.map(arguments, value -> value.reference);
    return caller.outputs(caller.call("tfxla_test", withFlag(test).signature(), inputs)).get(1);
  }

  private Draft endingOnFlag(Body test) {
    Draft copy = copyOf(test, "test");
    GuardConditions conditions = new GuardConditions(copy);
    String soFar = copy.addArgument(FLAG + "_so_far", BOOL);
    copy.function.clearRet().getSignatureBuilder().clearOutputArg();
    copy.addResult(
        FLAG, BOOL, conditions.every(Arrays.asList(soFar, conditions.isTrue(test.results.get(0)))));
    return copy;
  }

  private Draft copyOf(Body source, String role) {
    Draft copy = editor.add(source, role, source.function);
    copy.function.removeAttr("_input_shapes").removeAttr(Attrs.NO_INLINE);
    copy.function.removeAttr(Attrs.MUST_COMPILE);
    // With these, Grappler would swap the copy for another function of the same interface.
    copy.function.removeAttr("api_implements").removeAttr("api_preferred_device");
    return copy;
  }

  /** The node is made anew, since its other fields may describe each output too. */
  private static String addFlagOutput(NodeDef.Builder old, String types, Draft caller) {
    NodeDef.Builder node = NodeDef.newBuilder().setName(old.getName()).setOp(old.getOp());
    node.setDevice(old.getDevice()).addAllInput(old.getInputList()).putAllAttr(old.getAttrMap());
    AttrValue.Builder all = old.getAttrOrDefault(types, AttrValue.getDefaultInstance()).toBuilder();
    all.getListBuilder().addType(BOOL);
    node.putAttr(types, all.build());
    for (String key : Arrays.asList("output_shapes", Attrs.SHAPES)) {
      AttrValue.Builder shapes =
          old.getAttrOrDefault(key, AttrValue.getDefaultInstance()).toBuilder();
      if (shapes.getList().getShapeCount() > 0) {
        shapes.getListBuilder().addShapeBuilder();
        node.putAttr(key, shapes.build());
      }
    }
    caller.nodes.put(node.getName(), node);
    if (node.getOp().equals("StatefulPartitionedCall")) {
      caller.addControlResult(node.getName());
    }
    return node.getName() + ":output:" + (all.getList().getTypeCount() - 1);
  }
}
