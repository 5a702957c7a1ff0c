"""Hands a variable down to a function as a new last argument, through all that calls it."""

from functools import cached_property

from tfxla.graph.index import BRANCH_OPS, LOOP_OPS, Body, Graph, Place, Site, data_inputs
from tfxla.graph.reach import closure
from tfxla.model.schema import dtype_number
from tfxla.passes.cures.stored import Variable

_RESOURCE = dtype_number("resource")
# Such a function must keep the arguments of its alternative, or of its gradient.
_PAIRED = ("api_implements", "forward_function_name", "backward_function_name")
_STATEFUL = {"PartitionedCall": "StatefulPartitionedCall"}


class Capturing:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._passed: set[tuple[Place, Variable]] = set()

    @cached_property
    def _callers(self) -> dict[Body, list[Site]]:
        return self._graph.callers()

    @cached_property
    def _loading(self) -> set[Place]:
        return {site.place for site in self._graph.loading_sites()}

    def is_possible(self, start: Body) -> bool:
        gradients = self._graph.meta.graph_def.library.gradient
        paired = {name for pair in gradients for name in (pair.function_name, pair.gradient_func)}
        changed = (body for body in closure([start], self._changed_with) if body.function)
        return all(body.name not in paired and self._can_take_more(body) for body in changed)

    def _changed_with(self, body: Body) -> list[Body]:
        """Its callers gain the argument too, and so do the other functions that those nodes run."""
        return [it for call in self._callers.get(body, []) for it in (call.body, *call.callees())]

    def _can_take_more(self, body: Body) -> bool:
        calls = self._callers.get(body, [])
        return (
            not any(key in body.definition.attr for key in _PAIRED)
            and len({call.node.op in LOOP_OPS for call in calls}) < 2
            and all(call.is_call or call.node.op in BRANCH_OPS | LOOP_OPS for call in calls)
            and not any(call.place in self._loading for call in calls)
        )

    def handle_in(self, body: Body, variable: Variable, python_object: int | None) -> str:
        """The name by which this body knows the variable."""
        function = body.function
        if function is None:
            return variable.handle
        if body.argument_position(variable.name) is None:
            body.add_argument(variable.name, "resource")
            function.signature.is_stateful = True
            if "_input_shapes" in function.attr:
                function.attr["_input_shapes"].list.shape.add()
            traces = self._graph.meta.object_graph_def.concrete_functions
            if body.name in traces:
                traces[body.name].bound_inputs.append(python_object)
            for call in self._callers.get(body, []):
                if (call.place, variable) not in self._passed:
                    self._passed.add((call.place, variable))
                    self._pass_at(call, variable, python_object)
        return variable.name

    def _pass_at(self, call: Site, variable: Variable, python_object: int | None) -> None:
        node = call.node
        for callee in call.callees():
            self.handle_in(callee, variable, python_object)
        handle = self.handle_in(call.body, variable, python_object)
        node.input.insert(len(data_inputs(node)), handle)
        if node.op in LOOP_OPS:
            node.attr["T"].list.type.append(_RESOURCE)
            for key in ("output_shapes", "_output_shapes"):
                if key in node.attr and node.attr[key].list.shape:
                    node.attr[key].list.shape.add()
            # A loop's body hands each argument on to the next turn.
            turn = self._graph.functions[node.attr["body"].func.name]
            if (output := f"{variable.name}_out") not in turn.definition.ret:
                turn.add_result(output, "resource", variable.name)
        elif "Tin" in node.attr:
            node.attr["Tin"].list.type.append(_RESOURCE)
        if node.op not in self._graph.functions:
            node.op = _STATEFUL.get(node.op, node.op.removeprefix("Stateless"))
