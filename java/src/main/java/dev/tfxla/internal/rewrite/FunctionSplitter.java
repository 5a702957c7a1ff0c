package dev.tfxla.internal.rewrite;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Marks;
import dev.tfxla.internal.policy.Body;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Value;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.NodeDef;

/** Moves the regions of a function into functions of their own, and marks the calls of those. */
final class FunctionSplitter {
  private final Body original;
  private final GraphEditor editor;
  private final Draft caller;
  private final Map<String, Part> partOf = new HashMap<>();

  /** The nodes that what stays outside the parts refers to. */
  private final Set<String> used = new HashSet<>();

  FunctionSplitter(Body original, GraphEditor editor) {
    this.original = original;
    this.editor = editor;
    this.caller = editor.edit(original);
  }

  /** Returns each region by the name of its new function. */
  Map<String, List<Operation>> split(List<List<Operation>> regions) {
    List<Part> parts = new ArrayList<>();
    regions.forEach(region -> parts.add(new Part(parts.size(), region)));
    caller.nodes.keySet().removeAll(partOf.keySet());
    caller.nodes.keySet().removeAll(original.deadNodes());
    for (NodeDef.Builder node : caller.nodes.values()) {
      List<String> inputs = Lists.map(node.getInputList(), this::outside);
      node.clearInput().addAllInput(inputs);
    }
    original.function.getRetMap().forEach((key, it) -> caller.function.putRet(key, outside(it)));
    caller.function.clearControlRet().getSignatureBuilder().clearControlOutput();
    for (String node : new TreeSet<>(original.function.getControlRetMap().values())) {
      caller.addControlResult(outside("^" + node).substring(1));
    }
    Marks.requests(original.function.getAttrMap()).forEach(caller.function::removeAttr);
    // Grappler would swap it for another function of the same interface.
    caller.function.removeAttr("api_implements").removeAttr("api_preferred_device");
    Map<String, List<Operation>> byName = new HashMap<>();
    for (Part part : parts) {
      byName.put(part.callee.name(), regions.get(byName.size()));
      part.constants.stream().filter(it -> !used.contains(it)).forEach(caller.nodes::remove);
      part.call.mergeFrom(Attrs.callTo(part.callee.signature()).build());
      part.call.putAttr(Attrs.MUST_COMPILE, Attrs.TRUE);
    }
    return byName;
  }

  /** How the function's own nodes refer to a tensor, or wait for a node. */
  private String outside(String reference) {
    Part part = partOf.get(GraphIndex.nodeName(reference));
    used.add(GraphIndex.nodeName(reference));
    return part == null ? reference : part.export(reference);
  }

  /** Its call starts out with the references that its nodes had, for the caller to translate. */
  private final class Part {
    final Draft callee;
    final NodeDef.Builder call = caller.add("tfxla_part", "", Collections.emptyList());
    final Set<String> constants = new HashSet<>();
    private final Map<String, String> arguments = new LinkedHashMap<>();
    private final Map<String, Integer> outputs = new HashMap<>();
    private final Set<String> awaited = new LinkedHashSet<>();

    Part(int number, List<Operation> region) {
      callee = editor.add(original, String.valueOf(number), FunctionDef.getDefaultInstance());
      callee.markCompiled();
      boolean isStateful =
          region.stream().anyMatch(it -> editor.definitions.of(it.op()).getIsStateful());
      callee.function.getSignatureBuilder().setIsStateful(isStateful);
      for (Operation it : region) {
        partOf.put(it.node.getName(), this);
        callee.nodes.put(it.node.getName(), it.node.toBuilder().clearInput());
      }
      region.forEach(this::connect);
      call.addAllInput(arguments.keySet()).addAllInput(awaited);
    }

    String export(String reference) {
      if (reference.startsWith("^")) {
        callee.addControlResult(reference.substring(1));
        return "^" + call.getName();
      } else if (outputs.putIfAbsent(reference, outputs.size()) == null) {
        Value value = original.value(reference);
        callee.addResult("tfxla_out_" + outputs.size(), value.type, reference);
        AttrValue.Builder shapes =
            call.getAttrOrDefault(Attrs.SHAPES, AttrValue.getDefaultInstance()).toBuilder();
        call.putAttr(Attrs.SHAPES, shapes.mergeFrom(Attrs.shapes(value.shape())).build());
      }
      return call.getName() + ":output:" + outputs.get(reference);
    }

    private void connect(Operation it) {
      NodeDef.Builder moved = callee.nodes.get(it.node.getName());
      for (String input : it.node.getInputList()) {
        String name = GraphIndex.nodeName(input);
        Operation source = original.operations.get(name);
        if (source != null && source.isConstant() && constants.add(name)) {
          callee.nodes.put(name, source.node.toBuilder());
        }
        if (constants.contains(name) || partOf.get(name) == this) {
          moved.addInput(input);
        } else if (input.startsWith("^")) {
          awaited.add(input);
        } else {
          moved.addInput(arguments.computeIfAbsent(input, this::newArgument));
        }
      }
    }

    private String newArgument(String reference) {
      Value value = original.value(reference);
      if (value.shape().isPresent()) {
        FunctionDef.ArgAttrs.Builder attrs = FunctionDef.ArgAttrs.newBuilder();
        attrs.putAttr(Attrs.SHAPES, Attrs.shapes(value.shape()));
        callee.function.putArgAttr(arguments.size(), attrs.build());
      }
      return callee.addArgument("tfxla_in_" + arguments.size(), value.type);
    }
  }
}
