"""Recognises an activation by the function that it computes, however its author wrote it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfxla.graph.shapes import forget_shape
from tfxla.passes.speed.flow import Op, Value, copy_of

Users = Mapping[Value, Sequence[Op | None]]
"""None stands for the caller."""

_MOST_OPS = 12
_SIZES = np.concatenate([np.linspace(0, 8, 65), np.geomspace(8, 1e12, 65)])
_POINTS = np.concatenate([-_SIZES, _SIZES])
_OPS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "AddV2": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "RealDiv": np.divide,
    "Pow": np.power,
    "Tanh": np.tanh,
    "Erf": np.vectorize(math.erf),
    "Sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "Relu": lambda x: np.maximum(x, 0),
    "Relu6": lambda x: np.clip(x, 0, 6),
}
# By the names that oneDNN's kernels have for them.
_KNOWN = {
    "Relu": _OPS["Relu"](_POINTS),
    "Relu6": _OPS["Relu6"](_POINTS),
    "_MklSwish": _POINTS * _OPS["Sigmoid"](_POINTS),
    "_FusedHardSwish": _POINTS * _OPS["Relu6"](_POINTS + 3) / 6,
    "GeluExact": _POINTS * (1 + _OPS["Erf"](_POINTS / math.sqrt(2))) / 2,
}


@dataclass(frozen=True)
class Activation:
    name: str
    source: Value
    ops: tuple[Op, ...]
    """In order. Nothing else uses the source, or any but the last."""

    def of(self, value: Value) -> Value:
        copies = {self.source: value}
        for op in self.ops:
            value = copy_of(Value(op), *(copies.get(it, it) for it in op.inputs))
            forget_shape(value.node)
            copies[Value(op)] = value
        return value


def activation_after(source: Value, users: Users) -> Activation | None:
    curves, ops = {source: _POINTS}, list[Op]()

    def curve(value: Value) -> Any:
        is_number = value.array is not None and not value.array.ndim
        return value.array if is_number else curves.get(value)

    def is_ready(op: Op) -> bool:
        return op.node.op in _OPS and all(curve(value) is not None for value in op.inputs)

    while len(ops) < _MOST_OPS:
        waiting = [(value, op) for value in curves for op in users[value] if op not in ops]
        if ops and {value for value, _ in waiting} == {Value(ops[-1])}:
            for name, known in _KNOWN.items():
                if np.allclose(curves[Value(ops[-1])], known, rtol=1e-6, atol=1e-6):
                    return Activation(name, source, tuple(ops))
        step = next((op for _, op in waiting if op and is_ready(op)), None)
        if step is None:
            break
        with np.errstate(all="ignore"):
            curves[Value(step)] = _OPS[step.node.op](*map(curve, step.inputs))
        ops.append(step)
    return None
