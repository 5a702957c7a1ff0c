"""Runs a few built nodes in NumPy, to tell what they compute."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfxla.graph.reach import closure
from tfxla.passes.stablehlo.values import Node, Value

LOGIC: Mapping[str, Callable[..., Any]] = {
    **{"Less": np.less, "LessEqual": np.less_equal, "Equal": np.equal, "NotEqual": np.not_equal},
    **{"Greater": np.greater, "GreaterEqual": np.greater_equal, "IsNan": np.isnan},
    **{"LogicalAnd": np.logical_and, "LogicalOr": np.logical_or, "LogicalNot": np.logical_not},
    "SelectV2": np.where,
}
ARITHMETIC: Mapping[str, Callable[..., Any]] = {
    **LOGIC,
    **{"AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "RealDiv": np.divide},
    **{"Neg": np.negative, "Abs": np.abs, "Exp": np.exp, "Square": np.square},
}
_ON_INDICES: Mapping[str, Callable[..., Any]] = {
    **LOGIC,
    "AddV2": np.add,
    "Sub": np.subtract,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Reshape": np.reshape,
    "ConcatV2": lambda *it: np.concatenate(it[:-1], it[-1]),
    "GatherV2": np.take,
}
_MOST_FOLDED = 16


def folded(op: str, inputs: Sequence[Value], attributes: Mapping[str, Any]) -> Any:
    """The result of an op on a few constant indices, as JAX leaves around each gather, or None."""
    arrays = [it.node.array for it in inputs]
    is_few = (it is not None and it.size <= _MOST_FOLDED and it.dtype.kind in "ib" for it in arrays)
    if op not in _ON_INDICES or attributes.get("batch_dims") or not all(is_few):
        return None
    try:
        with np.errstate(all="ignore"):
            return _ON_INDICES[op](*arrays)
    except (ValueError, IndexError):  # in a branch that never runs
        return None


def evaluated(
    value: Value, given: Mapping[Value, Any], ops: Mapping[str, Callable[..., Any]]
) -> Any:
    """None if it needs more than `given`, these ops and constants of one value."""
    known = {(it.node, it.index): array for it, array in given.items()}

    def before(node: Node) -> list[Node]:
        wanted = (it for it in node.inputs if (it.node, it.index) not in known)
        return [it.node for it in wanted] if node.op in ops else []

    needed = [] if (value.node, value.index) in known else closure([value.node], before)
    for node in sorted(needed, key=lambda it: it.number):
        if node.array is not None and node.array.size == 1:
            known[node, 0] = node.array.item()
        elif node.op in ops:
            with np.errstate(all="ignore"):
                known[node, 0] = ops[node.op](*(known[it.node, it.index] for it in node.inputs))
        else:
            return None
    return known[value.node, value.index]
