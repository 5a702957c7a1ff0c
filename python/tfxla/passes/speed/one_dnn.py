"""Names oneDNN's kernels in the graph, so that they lay out their weights only once.

TensorFlow does that by itself only for constants, of which a Session keeps about fifteen copies.
These kernels are there whether oneDNN is switched on or not, but only in builds that have it.
"""

from dataclasses import replace

import numpy as np

from tfxla.graph import attrs
from tfxla.passes.lowering.convolution import DEPTHWISE
from tfxla.passes.speed.empty_results import in_shape
from tfxla.passes.speed.flow import Value, constant, make
from tfxla.passes.speed.layers import Layer

_ACTIVATIONS = {
    "MatMul": ("Relu", "Relu6", "GeluExact"),
    "Conv2D": ("Relu", "Relu6", "_MklSwish", "_FusedHardSwish"),
    DEPTHWISE: ("Relu", "Relu6", "_FusedHardSwish"),
}


def cached(layer: Layer) -> Value | None:
    linear, product = layer.linear, layer.linear.product
    kind, weights = product.kind, linear.weights
    if (
        kind not in _ACTIVATIONS
        or attrs.is_true(product.node.attr, "transpose_a")
        or attrs.text(product.node, "padding") == "EXPLICIT"  # which can abort the process
    ):
        return None
    activation = layer.activation
    if kind == DEPTHWISE and activation and activation.name == "_MklSwish":
        kind, weights = "Conv2D", weights.reshape(*weights.shape[:2], 1, -1)  # one in groups
    if activation and activation.name not in _ACTIVATIONS[kind][: 2 if layer.addition else None]:
        inner = cached(replace(layer, activation=None))
        return inner and activation.of(inner)
    bias = np.zeros(linear.channels) if linear.bias is None else linear.bias
    extras = [constant("bias", bias, "float32"), *filter(None, [layer.residual])]
    steps = ["BiasAdd", *["Add"] * (len(extras) - 1), *([activation.name] if activation else [])]
    value = make(
        f"_MklNativeFused{kind}",
        product,
        *(layer.input, constant("weights", weights, "float32"), *extras),
        shape=product.shape,
        num_args=len(extras),
        is_filter_const=True,
        _kernel="MklNameChangeOp",
    )
    settings = value.node.attr
    settings["fused_ops"].list.s.extend(step.encode() for step in steps)
    for key in ("strides", "dilations", "padding"):
        if key in product.node.attr:
            settings[key].CopyFrom(product.node.attr[key])
    if kind == "Conv2D":
        settings["TArgs"].list.type.extend([settings["T"].type] * len(extras))
    if kind == "MatMul" or min(layer.input.shape or (0,)) > 0:
        return value
    return in_shape(linear, value)
