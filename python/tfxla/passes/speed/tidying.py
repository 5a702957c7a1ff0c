"""Small rules that save a step, and that let the others match."""

from collections.abc import Hashable

import numpy as np

from tfxla.graph import attrs
from tfxla.passes.speed.flow import Flow, Rule, Value, constant, copy_of
from tfxla.passes.speed.linear import Linear

_MOST_COMPARED = 64
_SHARED = frozenset(
    {"Shape", "Reshape", "Transpose", "GatherV2", "StridedSlice", "ConcatV2", "Pack"}
)


def idle_transpose(value: Value, _: Flow) -> Value | None:
    """Drops a transpose that moves nothing, and joins two in a row."""
    order = value.inputs[1].array if value.kind == "Transpose" else None
    if order is None or (order < 0).any():
        return None
    operand = value.inputs[0]
    earlier = operand.inputs[1].array if operand.kind == "Transpose" else None
    if earlier is not None:
        operand, order = operand.inputs[0], earlier[order]
    if (order == np.arange(len(order))).all():
        return operand
    if earlier is None:
        return None
    joined = constant(f"{value.node.name}/order", order, value.inputs[1].array.dtype.name)  # type: ignore[union-attr]
    return copy_of(value, operand, joined)


def idle_factor(value: Value, _: Flow) -> Value | None:
    """Drops a factor of 1, which Keras has in each swish."""
    for factor, operand in (value.inputs, value.inputs[::-1]) if value.kind == "Mul" else ():
        if factor.array is not None and not factor.array.ndim and factor.array == 1:
            return operand
    return None


def padding_of_a_window(value: Value, _: Flow) -> Value | None:
    """Keras pads an image in a step of its own, where the convolution could do just that."""
    linear = Linear.at(value) if value.kind in ("Conv2D", "DepthwiseConv2dNative") else None
    if not linear or value.inputs[0].kind != "Pad" or attrs.text(value.node, "padding") != "VALID":
        return None
    image, edges = value.inputs[0].inputs
    if edges.array is None or not image.shape or min(image.shape[1:3]) < 1:
        return None
    same = [[0, 0] for _ in image.shape]
    for axis in (1, 2):
        size, stride = image.shape[axis], attrs.integers(value.node, "strides")[axis]
        total = max((size - 1) // stride * stride + linear.weights.shape[axis - 1] - size, 0)
        same[axis] = [total // 2, total - total // 2]
    if edges.array.tolist() != same or set(attrs.integers(value.node, "dilations", [1])) != {1}:
        return None
    unpadded = copy_of(value, image, value.inputs[1])
    attrs.assign(unpadded.node.attr, padding="SAME")
    return unpadded


def batch_of_a_reshape(value: Value, _: Flow) -> Value | None:
    """Gives a reshape a constant shape, with -1 for the rows, in place of a computed one."""
    before, after = (value.inputs[0].shape, value.shape) if value.kind == "Reshape" else ((), ())
    is_computed = bool(before) and value.inputs[1].array is None
    if not is_computed or not after or min(after[1:], default=0) < 1:
        return None
    dtype = attrs.dtype(value.node, "Tshape", "int32").name
    shape = constant(f"{value.node.name}/shape", [-1, *after[1:]], dtype)
    return copy_of(value, value.inputs[0], shape)


def rows_of_a_product(value: Value, _: Flow) -> Value | None:
    """Does the same for the reshape before a MatMul, whose weights give the row's length."""
    weights = value.inputs[1].array if value.kind == "MatMul" else None
    rows = value.inputs[0] if weights is not None else value
    if (
        weights is None
        or not weights.size
        or rows.kind != "Reshape"
        or rows.inputs[1].array is not None
        or any(attrs.is_true(value.node.attr, key) for key in ("transpose_a", "transpose_b"))
    ):
        return None
    dtype = attrs.dtype(rows.node, "Tshape", "int32").name
    shape = constant(f"{rows.node.name}/shape", [-1, len(weights)], dtype)
    return copy_of(value, copy_of(rows, rows.inputs[0], shape), value.inputs[1])


def repeated_work() -> Rule:
    """Makes equal small constants, and equal reshaping of one tensor, the same."""
    first: dict[Hashable, Value] = {}

    def rule(value: Value, _: Flow) -> Value | None:
        key: Hashable
        if value.array is not None and value.array.size <= _MOST_COMPARED:
            key = value.array.dtype, value.array.shape, value.array.tobytes()
        elif value.kind in _SHARED:
            settings = value.node.attr
            named = [(k, settings[k].SerializeToString()) for k in sorted(settings) if k[0] != "_"]
            key = value.kind, *value.inputs, *named
        else:
            return None
        return None if first.setdefault(key, value) == value else first[key]

    return rule
