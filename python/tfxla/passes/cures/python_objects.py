"""Tells `tf.saved_model.load` about new variables. It reads the object graph, not the main graph.

Each becomes a resource with functions that create and fill it, as a lookup table is.
"""

from typing import Any

from tfxla.graph import attrs
from tfxla.graph.index import Body, Graph
from tfxla.graph.marks import MUST_COMPILE
from tfxla.graph.nodes import set_callee
from tfxla.model.schema import dtype_number
from tfxla.passes.cures.stored import Variable

_RESOURCE = dtype_number("resource")


class PythonObjects:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._objects = graph.meta.object_graph_def
        self._exported = sorted(self._objects.concrete_functions)
        self._resources: dict[Variable, int] = {}
        self._were_constants: dict[int, Variable] = {}

    def resource_for(self, variable: Variable) -> int | None:
        """Its object's number, unless this is a TF1 model, which has no objects."""
        if self._objects.nodes and variable not in self._resources:
            self._resources[variable] = self._new_object()
            self._make_resource(self._resources[variable], variable)
        return self._resources.get(variable)

    def replace_constant(self, node: str, variable: Variable) -> None:
        """Makes the object for a captured Const of the main graph stand for the variable."""
        for number, saved in enumerate(list(self._objects.nodes)):
            if saved.constant.operation == node:
                saved.Clear()
                self._make_resource(number, variable)
                self._were_constants[number] = variable

    def finish(self) -> None:
        """Functions that captured a constant still take a tensor, so each gets a wrapper."""
        traces = self._objects.concrete_functions
        for name in self._exported:
            if self._were_constants.keys() & set(traces[name].bound_inputs):
                wrapper = self._reading_wrapper(self._graph.functions[name], traces[name])
                traces[wrapper].CopyFrom(traces[name])
                del traces[name]
                for saved in self._objects.nodes:
                    if saved.bare_concrete_function.concrete_function_name == name:
                        saved.bare_concrete_function.concrete_function_name = wrapper
                    if name in (names := saved.function.concrete_functions):
                        names[list(names).index(name)] = wrapper

    def _new_object(self) -> int:
        self._objects.nodes.add()
        return len(self._objects.nodes) - 1

    def _make_resource(self, number: int, variable: Variable) -> None:
        nodes, asset = self._objects.nodes, self._new_object()
        nodes[asset].asset.asset_file_def_index = variable.asset
        nodes[number].resource.SetInParent()
        nodes[0].children.add(node_id=number, local_name=f"_tfxla_constant_{number}")

        create = self._graph.add_function("tfxla_create")
        variable.define(handle := create.add("handle"))
        create.add_result("resource", "resource", create.output(handle))

        fill = self._graph.add_function("tfxla_fill")
        fill.add_argument("handle", "resource")
        fill.add_argument("path", "string")
        fill.add_control_result("filled", variable.fill(fill, "handle", "path"))

        for child, target in [
            ("_file", asset),
            ("_create_resource", self._function_object(create)),
            ("_initialize", self._function_object(fill, number, asset)),
        ]:
            nodes[number].children.add(node_id=target, local_name=child)

    def _function_object(self, body: Body, *bound: int) -> int:
        trace = self._objects.concrete_functions[body.name]
        trace.bound_inputs.extend(bound)
        arguments = trace.canonicalized_input_signature.tuple_value.values
        arguments.add().tuple_value.SetInParent()
        arguments.add().dict_value.SetInParent()
        if body.definition.ret:
            trace.output_signature.tensor_spec_value.dtype = _RESOURCE
        else:
            trace.output_signature.none_value.SetInParent()
        number = self._new_object()
        self._objects.nodes[number].bare_concrete_function.concrete_function_name = body.name
        return number

    def _reading_wrapper(self, callee: Body, trace: Any) -> str:
        wrapper = self._graph.add_function("tfxla_read_constants")
        inner, outer = callee.definition, wrapper.definition
        outer.signature.input_arg.extend(inner.signature.input_arg)
        if "_input_shapes" in inner.attr:
            outer.attr["_input_shapes"].CopyFrom(inner.attr["_input_shapes"])
        inputs = callee.arguments()
        first_bound = len(inputs) - len(trace.bound_inputs)
        for position in (position for position in inner.arg_attr if position < first_bound):
            outer.arg_attr[position].CopyFrom(inner.arg_attr[position])
        for position, number in enumerate(trace.bound_inputs, first_bound):
            if variable := self._were_constants.get(number):
                outer.signature.input_arg[position].type = _RESOURCE
                if "_input_shapes" in outer.attr:
                    outer.attr["_input_shapes"].list.shape[position].Clear()
                inputs[position] = variable.read(wrapper, "tfxla/read", inputs[position])

        call = wrapper.add("tfxla/call", "StatefulPartitionedCall", *inputs)
        set_callee(call, inner)
        if attrs.is_true(inner.attr, MUST_COMPILE):
            attrs.assign(call.attr, **{MUST_COMPILE: True})
        for result, tensor in zip(inner.signature.output_arg, wrapper.outputs(call), strict=True):
            outer.signature.output_arg.append(result)
            outer.ret[result.name] = tensor
        wrapper.add_control_result("called", call.name)
        return outer.signature.name
