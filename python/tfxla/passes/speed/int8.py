"""Computes a dense layer in 8-bit integers: its weights by column, and its input by row.

A row that 8 bits cannot hold takes a float32 product. That is one with a NaN or an infinity, or one
whose large features leave too few steps for those that decide the answer.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.graph import attrs
from tfxla.passes.speed.flow import FLOAT32, INT32, Value, constant, make
from tfxla.passes.speed.layers import Layer

_PRODUCT = "_MklQuantizedMatMulWithBiasAndDequantize"
_STEPS = 255
# Without VNNI, two neighbouring products are added in 16 bits: 255 * 128 just fits.
_MOST_FOR_A_PAIR = 127  # and 1 for rounding
# Of a row's expected rounding error over its expected answer. An ordinary row has about 0.015.
_MOST_NOISE = 0.05
_ROUNDING_VARIANCE = 1 / 12
_INT64, _BOOL = attrs.DType("int64"), attrs.DType("bool")
# The partitioner compiles these with no guard. What they make of a NaN is never used.
_SAFE: dict[str, Any] = {"_tfxla_safe": True}


def quantised(weights: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[Any]]:
    """With each column's scale. No sum of neighbours saturates, on any CPU."""
    pairs = np.abs(weights[1:] + weights[:-1]).max(0, initial=0)
    scales = np.maximum(pairs, np.abs(weights).max(0)) / _MOST_FOR_A_PAIR
    return np.rint(weights / np.where(scales > 0, scales, 1)).astype(np.int8), scales


def allowances(weights: NDArray[Any], scales: NDArray[Any]) -> NDArray[Any]:
    """For each feature, how much variance of rounding its square pays for.

    That is its share of the answer, less the noise that it brings through the rounded weights.
    """
    norms = np.linalg.norm(weights.astype(np.float64), axis=0)
    if not (used := norms > 0).any():
        return np.zeros(len(weights))
    sizes = np.abs(weights[:, used]) / norms[used].astype(np.float32)
    usual = np.sqrt(np.square(sizes).mean(1))
    # A feature that many outputs ignore must not drown the others in those outputs.
    breadth = np.quantile(sizes, 0.1, axis=1) / np.where(usual > 0, usual, 1)
    if (typical := np.median(breadth)) > 0:
        usual *= np.minimum(4 * breadth / typical, 1)
    noise = _ROUNDING_VARIANCE * np.square(scales[used] / norms[used]).mean()
    result: NDArray[Any] = np.square(_MOST_NOISE * usual) - noise
    return result


def dense(layer: Layer, *, spares_rows: bool = True) -> Value | None:
    linear, old = layer.linear, layer.linear.product
    if not linear.is_dense or not np.isfinite(linear.weights).all():
        return None
    rows, (weights, scales) = old.inputs[0], quantised(linear.weights)

    def op(kind: str, *inputs: Any, **values: Any) -> Value:
        given = (it if isinstance(it, Value) else constant("c", it, "float32") for it in inputs)
        return make(kind, old, *given, **values)

    last = constant("axis", [1], "int32")
    by_row = {"keep_dims": True, "Tidx": INT32}
    low, high = (op(kind, rows, last, **by_row, **_SAFE) for kind in ("Min", "Max"))
    span = op("Maximum", op("Sub", high, low), 1e-30, **_SAFE)
    step = op("Mul", span, 1 / _STEPS)
    steps = op("AddV2", op("Mul", op("Sub", rows, low), op("RealDiv", _STEPS, span)), 0.5)
    uint8, quint8 = attrs.DType("uint8"), attrs.DType("quint8")
    codes = op("Cast", steps, T=None, SrcT=FLOAT32, DstT=uint8, **_SAFE)
    codes = op("Bitcast", codes, T=uint8, type=quint8)
    # With these ranges, the kernel gives the plain sums.
    sums = op(
        _PRODUCT,
        *(codes, constant("weights", weights, stored_as="qint8"), np.zeros(linear.channels)),
        *(0, _STEPS, -127, 127, 0, 0),
        T=None,
        T1=quint8,
        T2=attrs.DType("qint8"),
        Tbias=FLOAT32,
        Toutput=FLOAT32,
        input_quant_mode="SCALED",
        is_weight_const=True,
        _kernel="QuantizedMklOp",
    )
    if spares_rows:
        paid = op("Mul", op("Square", rows), allowances(linear.weights, scales))
        noise = op("Mul", op("Square", step), _ROUNDING_VARIANCE)
        margin = op("Sub", op("Sum", paid, last, **by_row), noise)
        # Zero only for a finite margin that is not negative. A sum keeps a NaN, even under XLA.
        is_unfit = op("NotEqual", op("Sub", margin, op("Abs", margin)), 0, **_SAFE)
        flat = op("Reshape", is_unfit, constant("flat", [-1], "int32"), T=_BOOL, Tshape=INT32)
        places = op("Where", flat, T=_BOOL)
        unfit = op("GatherNd", rows, places, T=None, Tparams=FLOAT32, Tindices=_INT64)
        # In the units of the sums, so that the steps from here on stay one compiled chain.
        scales = np.where(scales > 0, scales, 1)
        exact = op("MatMul", unfit, linear.weights / scales)
        sums = op("TensorScatterUpdate", sums, places, exact, Tindices=_INT64)
        step, low = op("SelectV2", is_unfit, 1, step), op("SelectV2", is_unfit, 0, low)
    whole = op("AddV2", op("Mul", sums, step), op("Mul", low, weights.sum(0)))
    value = op("Mul", whole, scales)
    return layer.finish(value if linear.bias is None else op("AddV2", value, linear.bias))
