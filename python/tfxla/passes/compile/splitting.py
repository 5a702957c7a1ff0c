"""Moves the regions of a function, or of the main graph, into functions that can be compiled."""

from collections.abc import Sequence

from tfxla.graph.index import Body, Site, node_name
from tfxla.graph.nodes import set_callee
from tfxla.graph.shapes import append_shape, count, record_argument_shape
from tfxla.model.schema import FunctionDef, NodeDef
from tfxla.passes.compile.dataflow import Dataflow
from tfxla.passes.compile.operations import Operation, Tensor
from tfxla.passes.compile.regions import Region, dead_nodes, is_constant

PART = "tfxla_part"
_MOST_COPIED_FLOATS = 16


def split(body: Body, regions: Sequence[Region], flow: Dataflow) -> list[Site]:
    """Returns the calls of the parts, which it does not mark."""
    body.remove(dead_nodes(body))
    parts = [_Part(body, flow, region) for region in regions]
    part_of = {name: part for part in parts for name in part.members}
    used = set()

    def outside(reference: str) -> str:
        name = node_name(reference)
        used.add(name)
        return part_of[name].export(reference) if name in part_of else reference

    for node in body.nodes.values():
        if node.name not in part_of:
            node.input[:] = _waiting_once([outside(reference) for reference in node.input])
    if body.function:
        results, controls = body.function.ret, body.function.control_ret
        results.update({key: outside(results[key]) for key in sorted(results)})
        # Python's loader refuses two keys for one node.
        awaited = {outside(f"^{controls[key]}")[1:]: key for key in sorted(controls)}
        controls.clear()
        del body.function.signature.control_output[:]
        for name, key in awaited.items():
            body.add_control_result(key, name)
    copied = {name for part in parts for name in part.constants}
    body.remove(part_of.keys() | (copied - used))
    first_with: dict[bytes, FunctionDef] = {}
    for part in parts:
        set_callee(part.call, part.definition)
    for part in () if body.function else parts:
        set_callee(part.call, first_with.setdefault(part.contents(), part.definition))
    return [Site(body, part.call) for part in parts]


def _waiting_once(references: list[str]) -> list[str]:
    controls = dict.fromkeys(it for it in references if it.startswith("^"))
    return [*(it for it in references if it not in controls), *controls]


class _Part:
    """Its call starts out with the references that its nodes had, for the caller to translate."""

    def __init__(self, caller: Body, flow: Dataflow, region: Region) -> None:
        self._caller, self._flow = caller, flow
        self.members = {it.node.name for it in region}
        self.constants: set[str] = set()
        self.function = caller.graph.add_function(PART)
        self.definition = self.function.definition
        stateful = any(caller.graph.definition(it.node.op).is_stateful for it in region)
        self.definition.signature.is_stateful = stateful
        self.call = caller.add(PART, "StatefulPartitionedCall" if stateful else "PartitionedCall")
        self._names: dict[str, str] = {}
        self._inside: dict[Tensor, str] = {}
        self._arguments: list[str] = []
        self._outputs: dict[Tensor, str] = {}
        self._awaited: dict[str, None] = {}
        for operation in region:
            self._copy(operation)
        self.call.input[:] = [*self._arguments, *self._awaited]

    def export(self, reference: str) -> str:
        """How the caller refers to a member's tensor, or waits for a member."""
        if reference.startswith("^"):
            if (name := self._names[reference[1:]]) not in self.definition.control_ret:
                self.function.add_control_result(name, name)
            return f"^{self.call.name}"
        tensor = Tensor.at(self._caller, reference)
        if tensor not in self._outputs:
            name = self._unused(f"tfxla_out_{len(self._outputs)}")
            self._outputs[tensor] = self._caller.output(self.call, index=len(self._outputs))
            self.function.add_result(name, self._flow.type_of(tensor), self._inside[tensor])
            append_shape(self.call, tensor.shape)
        return self._outputs[tensor]

    def contents(self) -> bytes:
        nameless = FunctionDef()
        nameless.CopyFrom(self.definition)
        nameless.signature.name = ""
        return nameless.SerializeToString(deterministic=True)

    def _copies(self, source: Operation) -> bool:
        """Weights in the main graph come as arguments, so that like layers share a function."""
        if not is_constant(source) or self._caller.function:
            return is_constant(source)
        size = count(source.outputs[0].shape) or 0
        return size <= _MOST_COPIED_FLOATS or "float" not in source.output_types[0]

    def _copy(self, operation: Operation) -> None:
        node, inputs = operation.node, []
        for reference in node.input:
            name = node_name(reference)
            source = self._flow.operations[self._caller].get(name)
            if source and name not in self._names and self._copies(source):
                self.constants.add(name)
                self._copy(source)
            if not reference.startswith("^"):
                inputs.append(self._tensor(Tensor.at(self._caller, reference)))
            elif name in self._names:
                inputs.append(f"^{self._names[name]}")
            else:
                self._awaited[reference] = None
        # Plain names let equal parts of the main graph share a function, and so a compilation.
        copy = self.function.add(node.name if self._caller.function else node.op)
        self._names[node.name] = copy.name
        copy.CopyFrom(NodeDef(name=copy.name, op=node.op, device=node.device, attr=node.attr))
        copy.input[:] = inputs
        self._inside.update(zip(operation.outputs, self.function.outputs(copy), strict=True))

    def _tensor(self, tensor: Tensor) -> str:
        if tensor not in self._inside:
            name = self._inside[tensor] = self._unused(f"tfxla_in_{len(self._arguments)}")
            self._arguments.append(tensor.reference)
            self.function.add_argument(name, self._flow.type_of(tensor))
            record_argument_shape(self.function, tensor.shape)
        return self._inside[tensor]

    def _unused(self, name: str) -> str:
        while name in self._caller.nodes:
            name += "_"
        return name
