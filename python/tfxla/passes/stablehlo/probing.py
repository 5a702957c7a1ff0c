"""Runs a few built nodes in NumPy, to tell which function they compute."""

from collections.abc import Callable, Mapping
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
