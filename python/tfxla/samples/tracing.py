"""Follows a tensor through calls, to the ops that read it or to the constant that it is."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from tfxla.graph.index import Graph
from tfxla.graph.reach import closure
from tfxla.graph.shapes import count, from_proto
from tfxla.graph.tensors import to_array
from tfxla.passes.compile.dataflow import Dataflow
from tfxla.passes.compile.operations import Operation, Tensor

# Each gives values of its first input.
_MOVING_OPS = frozenset(
    {"Identity", "Cast", "Reshape", "ExpandDims", "Squeeze", "StridedSlice", "Slice", "Transpose"}
    | {"EnsureShape", "PlaceholderWithDefault", "GatherV2", "Unique", "Tile"}
)


class Tracer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def _flow(self) -> Dataflow:
        return Dataflow(self.graph.main.sites())

    @cached_property
    def _ops(self) -> set[str]:
        return {site.node.op for site in self.graph.sites()}

    def all_of(self, ops: Collection[str]) -> list[Operation]:
        if self._ops.isdisjoint(ops):  # which saves most models the analysis
            return []
        everything = (it for each in self._flow.operations.values() for it in each.values())
        return [it for it in everything if it.node.op in ops]

    def readers(self, start: Tensor, ops: Collection[str], position: int) -> list[Operation]:
        """Those of `ops` that get its values, or strings made from them, as this input."""
        if self._ops.isdisjoint(ops):
            return []
        flow = self._flow

        def following(tensor: Tensor) -> list[Tensor]:
            users = (it for it in flow.users_of(tensor) if it.node.op not in ops)
            return flow.handed_on(tensor) + [
                output
                for it in users
                for output in it.outputs
                if flow.type_of(output) == "string"
                or (it.node.op in _MOVING_OPS and tensor == it.inputs[0])
            ]

        return [
            user
            for tensor in closure([start], following)
            for user in flow.users_of(tensor)
            if user.node.op in ops and user.inputs[position] == tensor
        ]

    def origins(self, tensor: Tensor) -> list[Tensor]:
        """Where it comes from, behind calls and ops that only move values."""

        def before(it: Tensor) -> list[Tensor]:
            if it.producer and it.producer.op in _MOVING_OPS:
                return [Tensor.at(it.body, it.producer.input[0])]
            return self._flow.handed_from(it)

        return [it for it in closure([tensor], before) if it.producer and not before(it)]

    def constant(self, tensor: Tensor) -> list[Any]:
        """Its strings or whole numbers. Empty unless it is a constant."""
        for value in self._constants(tensor):
            array = to_array(value)
            return list(value.string_val) if array is None else list(array.ravel().tolist())
        return []

    def is_empty(self, tensor: Tensor) -> bool:
        return any(count(from_proto(it.tensor_shape)) == 0 for it in self._constants(tensor))

    def _constants(self, tensor: Tensor) -> list[Any]:
        nodes = (it.producer for it in self.origins(tensor))
        return [node.attr["value"].tensor for node in nodes if node and node.op == "Const"]
