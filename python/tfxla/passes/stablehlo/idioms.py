"""Finds what JAX spells out and TensorFlow has one op for, so that kernels fuse and rules match."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from tfxla.passes.stablehlo.arithmetic import Ops, is_float
from tfxla.passes.stablehlo.layout import spread
from tfxla.passes.stablehlo.probing import ARITHMETIC, evaluated
from tfxla.passes.stablehlo.sizes import RESHAPES
from tfxla.passes.stablehlo.values import Value, product

_LAYERS = ("MatMul", "Conv2D", "Conv3D", "Conv2DBackpropInput")
_POINTS = np.linspace(-9, 9, 289)
_ERFC = np.array([math.erfc(it) for it in _POINTS])


def simplified(ops: Ops, value: Value) -> Value:
    """For what a rule has just built."""
    idioms = _IDIOMS.get(value.node.op, ()) if is_float(value.dtype) else ()
    found = (idiom(ops, value.compact) for idiom in idioms)
    return next((spread(it, value.dims) for it in found if it), value)


def softmax_in(value: Value) -> Value | None:
    """For a product over the last axis, which spreads a NaN through the row by itself."""
    inputs = value.made_by("RealDiv")
    is_softmax = (
        inputs and inputs[0].node.op == "Softmax" and _row_total(inputs[1], "Sum", inputs[0])
    )
    return spread(inputs[0], value.dims) if is_softmax else None


def _either_way(value: Value, op: str) -> Iterator[tuple[Value, Value]]:
    if inputs := value.made_by(op):
        yield from ((inputs[0], inputs[1]), (inputs[1], inputs[0]))


def _same(a: Value, b: Value) -> bool:
    return (a.node, a.index) == (b.node, b.index)


def _unshaped(value: Value) -> Value:
    while value.node.op in RESHAPES:
        value = value.node.inputs[0]
    return value


def _other(value: Value, op: str, number: float) -> Value | None:
    """What this op combines with that number."""
    pairs = _either_way(value, op)
    found = (a for a, b in pairs if b.scalar and math.isclose(b.scalar, number, rel_tol=1e-7))
    return next(found, None)


def _bias(ops: Ops, value: Value) -> Value | None:
    for shaped, bias in _either_way(value, "AddV2"):
        layer, last = _unshaped(shaped), shaped.dims[shaped.rank - bias.rank :]
        fits = layer.node.op in _LAYERS and shaped.dims == value.dims and bias.dims == last
        if fits and product(bias.dims) == layer.dims[-1] and isinstance(layer.dims[-1], int):
            vector = ops.dense(ops.reshape(bias, layer.dims[-1:]))
            return ops.dense(
                ops.reshape(ops.op("BiasAdd", layer, vector, dims=layer.dims), value.dims)
            )
    return None


def _erfc(ops: Ops, value: Value) -> Value | None:
    """StableHLO has no such op, so JAX writes some 60 that begin by testing |x| < 1."""
    test = value.node.inputs[0].made_by("Less")
    if value.dtype != "float32" or not test or test[1].scalar != 1 or not test[0].made_by("Abs"):
        return None
    (x,) = test[0].made_by("Abs")
    curve = evaluated(value, {x: _POINTS}, ARITHMETIC)
    is_erfc = curve is not None and np.allclose(curve, _ERFC, rtol=1e-5, atol=0)
    return ops.apply("Erfc", x) if is_erfc else None


def _gelu(ops: Ops, value: Value) -> Value | None:
    """TensorFlow's Erf is vectorised, and its Erfc is not."""
    for half, tail in _either_way(value, "Mul"):
        x, inner = _other(half, "Mul", 0.5), tail.made_by("Erfc")
        negated = inner and _other(inner[0], "Mul", math.sqrt(0.5))
        if x and negated and negated.made_by("Neg") and _same(negated.node.inputs[0], x):
            erf = ops.apply("Erf", ops.apply("Mul", x, math.sqrt(0.5)))
            return (
                ops.apply("Mul", half, ops.apply("AddV2", erf, 1)) if x.dtype == "float32" else None
            )
    return None


def _sigmoid(ops: Ops, value: Value) -> Value | None:
    one, total = value.node.inputs
    power = _other(total, "AddV2", 1) if one.scalar == 1 else None
    negated = power and power.made_by("Exp") and power.node.inputs[0].made_by("Neg")
    return ops.apply("Sigmoid", negated[0]) if negated else None


def _row_total(total: Value, op: str, of: Value) -> bool:
    """Whether it reduces the last axis of `of`, and has that axis as 1."""
    inputs = _unshaped(total).made_by(op)
    fits = total.dims == (*of.dims[:-1], 1)[-total.rank :] and product(total.dims) == product(
        of.dims[:-1]
    )
    return bool(inputs and fits and _same(inputs[0], of) and inputs[1].scalar == of.rank - 1)


def _softmax(ops: Ops, value: Value) -> Value | None:
    powers, total = value.node.inputs
    shifted = powers.made_by("Exp") and powers.node.inputs[0].made_by("Sub")
    if (
        not shifted
        or not _row_total(total, "Sum", powers)
        or not _row_total(shifted[1], "Max", shifted[0])
    ):
        return None
    if value.dtype != "float32" or ops.least(product(value.dims)) < 1:
        return None
    # For a NaN, oneDNN's kernel gives zeros beside it. Dividing by the sum spreads it as JAX does.
    shares = ops.op("Softmax", shifted[0], dims=value.dims)
    again = ops.op("Sum", shares, ops.constant([value.rank - 1]), dims=value.dims[:-1])
    return ops.apply("RealDiv", shares, ops.reshape(again, (*again.dims, 1)))


def _average(_: Ops, value: Value) -> Value | None:
    total, count = value.node.inputs
    pooled = _other(total, "Mul", count.scalar) if count.scalar else None
    return pooled if pooled and _unshaped(pooled).node.op == "AvgPool" else None


_IDIOMS: dict[str, tuple[Callable[[Ops, Value], Value | None], ...]] = {
    "AddV2": (_bias,),
    "SelectV2": (_erfc,),
    "Mul": (_gelu,),
    "RealDiv": (_sigmoid, _softmax, _average),
}
