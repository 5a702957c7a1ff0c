"""Decides which ops run inside a loop or branch, and hands it the outer values that they use.

Weights are read outside, so that they can be frozen, and no step pays for reading them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from tfxla.graph import attrs
from tfxla.graph.nodes import set_types
from tfxla.graph.shapes import append_shape, forget_shape, to_proto
from tfxla.passes.speed.flow import GIVEN, Function, Op, Value, argument, in_order
from tfxla.runtimes.tables import Tables

_MOST_COPIED_FLOATS = 16
# A cell may cut or join its weights in each step.
_REARRANGING = frozenset(
    {"Reshape", "Squeeze", "ExpandDims", "Transpose", "Cast"}
    | {"Slice", "StridedSlice", "Split", "SplitV", "Unpack", "ConcatV2"}
)


class Scope:
    """The inside of one loop or branch."""

    def __init__(self, tables: Tables, variables: Iterable[Value]) -> None:
        self._tables = tables
        self.ops = {value.op for value in variables}

    def is_outer(self, value: Value) -> bool:
        return value.op not in self.ops

    def close_loop(self, op: Op, variables: list[Value], step: Function, test: Function) -> None:
        captured = self._capture([step, test])
        fixed = list(captured.values())
        state = [*variables, *fixed]
        step, test = (_taking(state, it, captured) for it in (step, test))
        op.inputs += captured
        op.functions = {
            "body": [Function(state, [*step.results, *fixed], step.checks)],
            "cond": [test],
        }
        self._retype(op, "T", state)
        attrs.discard(op.node.attr, "output_shapes")
        op.node.attr["output_shapes"].list.shape.extend(to_proto(it.shape) for it in state)
        forget_shape(op.node)
        for value in state:
            append_shape(op.node, value.shape)

    def close_branch(self, op: Op, branches: Mapping[str, Sequence[Function]]) -> None:
        captured = self._capture([it for each in branches.values() for it in each])
        arguments = list(captured.values())
        op.inputs = [op.inputs[0], *captured]
        op.functions = {
            key: [_taking(arguments, it, captured) for it in each] for key, each in branches.items()
        }
        self._retype(op, "Tin", arguments)

    def _retype(self, op: Op, key: str, arguments: Sequence[Value]) -> None:
        set_types(op.node, key, (it.type(self._tables) for it in arguments))
        attrs.discard(op.node.attr, *op.functions)
        attrs.discard(op.node.attr, "_num_original_outputs", "_read_only_resource_inputs")
        op.node.ClearField("experimental_type")

    def _capture(self, functions: Sequence[Function]) -> dict[Value, Value]:
        """Makes the inner ops read an argument in place of each outer value."""
        captured: dict[Value, Value] = {}

        def inside(value: Value) -> Value:
            if not self.is_outer(value) or _is_copied(value):
                return value
            if value not in captured:
                dtype = value.type(self._tables)
                captured[value] = argument(dtype, () if dtype == "resource" else value.shape)
            return captured[value]

        ends = [inside(value).op for it in functions for value in it.results]
        for op in self.within([*ends, *(check for it in functions for check in it.checks)]):
            op.inputs = list(map(inside, op.inputs))
        return captured

    def within(self, ends: Iterable[Op]) -> list[Op]:
        """The inner ops that these need."""
        outer = {it.op for op in self.ops for it in op.inputs if self.is_outer(it)}
        return in_order((op for op in ends if op in self.ops), outer)


class Scopes:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._open: list[Scope] = []
        self._weights: set[Op] = set()

    @contextmanager
    def inside(self, variables: Iterable[Value] = ()) -> Iterator[Scope]:
        self._open.append(Scope(self._tables, variables))
        yield self._open[-1]
        self._open.pop()

    def own(self, value: Value) -> Value:
        """Notes a new op as one of the scope that is being read, unless it gives weights."""
        if self._gives_weights(value):
            self._weights.add(value.op)
        elif self._open:
            self._open[-1].ops.add(value.op)
        return value

    def _gives_weights(self, value: Value) -> bool:
        if value.kind == "ReadVariableOp":
            return value.inputs[0].kind == GIVEN
        if value.array is not None:
            return not _is_copied(value)
        others = [it for it in value.inputs if it.op not in self._weights]
        is_fixed = len(others) < len(value.inputs) and all(map(_is_copied, others))
        return is_fixed and value.kind in _REARRANGING


def _is_copied(value: Value) -> bool:
    """Each function gets its own copy of a small constant, as XLA must know sizes and axes."""
    array = value.array
    return array is not None and (array.size <= _MOST_COPIED_FLOATS or array.dtype.kind != "f")


def _taking(arguments: list[Value], it: Function, captured: Mapping[Value, Value]) -> Function:
    return Function(arguments, [captured.get(value, value) for value in it.results], it.checks)
