"""Reads a flow's weights, and computes once whatever depends on them alone."""

from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import NDArray

from tfxla.graph import attrs, tensors
from tfxla.graph.folding import constant_nodes, is_small_enough, is_stateless
from tfxla.graph.index import Graph
from tfxla.graph.shapes import count
from tfxla.passes.speed.flow import GIVEN, Flow, Op, Value, constant, in_order
from tfxla.passes.speed.writing import add_signature
from tfxla.runtimes.tables import Tables

SignatureRunner = Callable[[str], Mapping[str, NDArray[Any]]]
"""Loads the spare graph as it is by then, and calls a signature that has no inputs."""

_FREE_VALUES = 1 << 16
_FROZEN = {*tensors.TYPES, "float64"}


def freeze(flow: Flow, spare: Graph, tables: Tables, run: SignatureRunner) -> None:
    """`spare` is a copy of the flow's graph, which this edits."""
    flow.sweep(_known_shape)
    ops = flow.ops()
    inputs = {op: [value.op for value in op.inputs] for op in ops}
    fixed = constant_nodes(inputs, lambda op: _can_fold(op, tables))
    used = [*flow.ends(), *(value for op in ops if op not in fixed for value in op.inputs)]
    wanted = [
        value
        for value in dict.fromkeys(used)
        if value.op in fixed and value.array is None and value.type(tables) in _FROZEN
    ]
    if wanted:
        needed = in_order(value.op for value in wanted)
        arrays = run(add_signature(wanted, needed, spare, tables))
        flow.replace({v: constant(v.node.name, arrays[str(i)]) for i, v in enumerate(wanted)})
    flow.checks = [op for op in flow.checks if not _always_holds(op)]


def _known_shape(value: Value, _: Flow) -> Value | None:
    shape = value.inputs[0].shape if value.kind == "Shape" else None
    if count(shape) is None:
        return None
    return constant(value.node.name, shape, attrs.dtype(value.node, "out_type", "int32").name)


def _can_fold(op: Op, tables: Tables) -> bool:
    kind = op.node.op
    if kind == GIVEN:
        return attrs.text(op.node, "source") in ("VarHandleOp", "VariableV2")
    if kind in ("Const", "ReadVariableOp"):
        return op.array is not None or kind != "Const" or Value(op).type(tables) == "string"
    given = sum(count(value.shape) or 0 for value in op.inputs)
    sizes = [count(value.shape) for value in op.outputs(tables)]
    return (
        bool(op.inputs)
        and is_stateless(kind, tables)
        and all(size is not None and is_small_enough(size, given, _FREE_VALUES) for size in sizes)
    )


def _always_holds(check: Op) -> bool:
    condition = check.inputs[0].array if check.node.op == "Assert" else None
    return condition is not None and bool(condition.all())
