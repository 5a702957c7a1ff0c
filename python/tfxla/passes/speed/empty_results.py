"""Keeps the shape of a convolution's empty result, where oneDNN gives it that of the input.

A strip's reshaping would stand between the convolution and its bias. So it is taken out while the
layers are found, and is put back for those that are still TensorFlow's own convolutions.
"""

from tfxla.graph import attrs
from tfxla.passes.lowering.convolution import size_rule
from tfxla.passes.lowering.empty_results import is_shaped
from tfxla.passes.lowering.pinning import PIN
from tfxla.passes.speed.flow import INT32, Flow, Value, copy_of, make
from tfxla.passes.speed.linear import Linear


def take_out(value: Value, _: Flow) -> Value | None:
    for kind in ("Reshape", "Slice", "Reshape"):
        if value.kind != kind:
            return None
        value = value.inputs[0]
    return value if is_shaped(value.node) and Linear.at(value) else None


def put_back(value: Value, _: Flow) -> Value | None:
    linear = Linear.at(value) if is_shaped(value.node) else None
    return in_shape(linear, copy_of(value, *value.inputs)) if linear else None


def in_shape(linear: Linear, value: Value) -> Value:
    """Reshapes `value`, a kernel's result for this convolution, to the shape it should have."""
    conv = linear.product

    shape: Value | list[int]
    if conv.shape and min(conv.shape[1:]) > 0:
        shape = [-1, *conv.shape[1:]]
    else:
        shape = make("Shape", conv, conv.inputs[0], out_type=INT32)
        for kind, operand in size_rule(conv.node, linear.weights.shape):
            shape = make(kind, conv, shape, operand, T=INT32)
        count = make("Prod", conv, shape, [0], T=INT32, Tidx=INT32, keep_dims=True)
        flat = make("Reshape", conv, value, [-1], Tshape=INT32)
        value = make("Slice", conv, flat, [0], count, Index=INT32)
    value = make("Reshape", conv, value, shape, shape=conv.shape, Tshape=INT32)
    attrs.assign(value.node.attr, **{PIN: True})  # or Grappler finds it needless
    return value
