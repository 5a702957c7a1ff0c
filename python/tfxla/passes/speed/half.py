"""Computes a layer in a floating-point type of 16 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.graph import attrs
from tfxla.passes.lowering.pinning import PIN
from tfxla.passes.speed.flow import FLOAT32, Value, constant, copy_of, make
from tfxla.passes.speed.layers import Algorithm, Layer


def between_casts(dtype: str) -> Algorithm:
    """Its weights are stored narrow. The bias is added in float32."""
    narrow = attrs.DType(dtype)

    def rewrite(layer: Layer) -> Value | None:
        linear, old = layer.linear, layer.linear.product
        if old.kind not in ("MatMul", "Conv2D") or linear.has_groups:
            return None
        weights = constant("weights", _bits(linear.weights, dtype), stored_as=dtype)
        given = make("Cast", old, layer.input, T=None, SrcT=FLOAT32, DstT=narrow)
        product = copy_of(old, given, weights)
        attrs.assign(product.node.attr, T=narrow)
        value = make("Cast", old, product, T=None, SrcT=narrow, DstT=FLOAT32)
        if linear.bias is not None:
            value = make("AddV2", old, value, constant("bias", linear.bias, "float32"))
        return layer.finish(value)

    return rewrite


def pinned(layer: Layer) -> Value:
    """Grappler's mixed precision leaves these ops in float32."""
    value = layer.build()
    for op in layer.ops_up_to(value):
        attrs.assign(op.node.attr, **{PIN: True})
    return value


def _bits(weights: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Rounded to the nearest."""
    if dtype == "float16":
        with np.errstate(over="ignore"):
            return weights.astype(np.float16)
    wide = weights.astype(np.float32).view(np.uint32)
    rounded: NDArray[Any] = (wide + 0x7FFF + (wide >> 16 & 1)) >> 16
    return rounded.astype(np.uint16)
