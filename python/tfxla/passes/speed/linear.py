"""Finds a product or convolution with constant weights, with its bias, behind any reshaping."""

from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from tfxla.graph import attrs
from tfxla.passes.lowering.convolution import DEPTHWISE
from tfxla.passes.speed.flow import Flow, Value, constant, copy_of, make

_KINDS = ("MatMul", "Conv2D", "Conv3D", DEPTHWISE)
RESHAPES = ("Reshape", "Squeeze", "ExpandDims")


@dataclass(frozen=True)
class Linear:
    """Its channels are the last axis, before and after each reshape."""

    product: Value
    weights: NDArray[Any]
    bias: NDArray[Any] | None = None
    reshapes: tuple[Value, ...] = ()

    @staticmethod
    def behind(value: Value, flow: Flow) -> "Linear | None":
        """The layer that gives this value, if it is safe to change: nothing else uses it."""
        reshapes: list[Value] = []
        while value.kind in RESHAPES and flow.is_private(value):
            reshapes.insert(0, value)
            value = value.inputs[0]
        if value.kind == "BiasAdd" and not flow.is_private(value.inputs[0]):
            return None
        found = Linear.at(value) if flow.is_private(value) else None
        if found and all(each.shape and each.shape[-1] == found.channels for each in reshapes):
            return replace(found, reshapes=tuple(reshapes))
        return None

    @staticmethod
    def at(value: Value) -> "Linear | None":
        bias = None
        if value.kind == "BiasAdd" and is_channels_last(value):
            value, bias = value.inputs[0], value.inputs[1].array
            if bias is None:
                return None
        weights = value.inputs[1].array if value.kind in _KINDS else None
        if (
            weights is None
            or weights.dtype != "float32"
            or not weights.size
            or not is_channels_last(value)
            or attrs.is_true(value.node.attr, "transpose_b")
        ):
            return None
        return Linear(value, weights, bias)

    @property
    def channels(self) -> int:
        inner = self.weights.shape[-2] if self.product.kind == DEPTHWISE else 1
        return int(inner * self.weights.shape[-1])

    @property
    def is_dense(self) -> bool:
        product = self.product
        return product.kind == "MatMul" and not attrs.is_true(product.node.attr, "transpose_a")

    @property
    def has_groups(self) -> bool:
        """Also true where the input's depth is not recorded."""
        depth = (self.product.inputs[0].shape or (0,))[-1]
        return self.product.kind != "MatMul" and depth != self.weights.shape[-2]

    def times(self, scale: NDArray[Any]) -> "Linear":
        """With one factor for each channel."""
        weights = (self.weights.reshape(-1, self.channels) * scale).reshape(self.weights.shape)
        return replace(self, weights=weights, bias=None if self.bias is None else self.bias * scale)

    def plus(self, shift: NDArray[Any]) -> "Linear":
        return replace(self, bias=shift if self.bias is None else self.bias + shift)

    def build(self) -> Value:
        old, name = self.product, self.product.node.name
        shape = old.shape and (*old.shape[:-1], self.channels)
        weights = constant(f"{name}/weights", self.weights, "float32")
        value = copy_of(old, old.inputs[0], weights, shape=shape)
        if self.bias is not None:
            bias = constant(f"{name}/bias", self.bias, "float32")
            value = make("BiasAdd", old, value, bias, shape=shape)
        for reshape in self.reshapes:
            value = copy_of(reshape, value, *reshape.inputs[1:])
        return value


def is_channels_last(value: Value) -> bool:
    return attrs.text(value.node, "data_format", "NHWC").endswith("C")
