"""Turns a convolution into a dense layer, where its windows are cheap to lay side by side."""

from tfxla.graph import attrs
from tfxla.passes.speed.flow import INT32, Value, constant, make
from tfxla.passes.speed.layers import Algorithm, Layer
from tfxla.passes.speed.linear import Linear

_WIDEST_WINDOW = 3


def as_dense(algorithm: Algorithm) -> Algorithm:
    """`algorithm` then computes that dense layer."""

    def rewrite(layer: Layer) -> Value | None:
        conv, weights = layer.linear.product, layer.linear.weights
        if conv.kind == "MatMul":
            return algorithm(layer)
        windows = _windows(layer.linear) if conv.kind == "Conv2D" else None
        if windows is None:
            return None
        matrix = weights.reshape(-1, layer.linear.channels)
        rows = make("Reshape", windows, windows, [-1, len(matrix)], Tshape=INT32)
        product = make("MatMul", conv, rows, shape=(-1, matrix.shape[1]))
        product.inputs.append(constant("weights", matrix))
        late = layer.addition is not None
        linear = Linear(product, matrix, layer.linear.bias)
        dense = algorithm(Layer(linear, activation=None if late else layer.activation))
        if dense is None:
            return None
        shape = _shape_of(conv, windows, matrix.shape[1])
        value = make("Reshape", conv, dense, shape, shape=conv.shape, Tshape=INT32)
        return layer.finish(value) if late else value

    return rewrite


def _windows(linear: Linear) -> Value | None:
    """The image, with each output pixel's inputs as its channels."""
    node, image = linear.product.node, linear.product.inputs[0]
    height, width = linear.weights.shape[:2]
    _, down, across, _ = attrs.integers(node, "strides")
    padding = attrs.text(node, "padding")
    if (
        linear.has_groups
        or height > 1
        or width > _WIDEST_WINDOW
        or padding not in ("VALID", *["SAME"] * (width == 1))
        or set(attrs.integers(node, "dilations", [1])) != {1}
    ):
        return None
    if (width, down, across) == (1, 1, 1):
        return image
    taps = []
    for tap in range(width):
        limits = [0, 0, tap, 0], [0, 0, tap + 1 - width, 0], [1, down, across, 1]
        to_end = 0b1111 if tap == width - 1 else 0b1011
        taps.append(make("StridedSlice", image, image, *limits, Index=INT32, end_mask=to_end))
    return make("ConcatV2", taps[0], *taps, 3, N=width, Tidx=INT32) if width > 1 else taps[0]


def _shape_of(conv: Value, windows: Value, channels: int) -> Value | list[int]:
    if conv.shape and min(conv.shape[1:]) > 0:
        return [-1, *conv.shape[1:]]
    shape = make("Shape", windows, windows, out_type=INT32)
    leading = make("Slice", shape, shape, [0], [3], T=INT32, Index=INT32)
    return make("ConcatV2", leading, leading, [channels], 0, T=INT32, N=2, Tidx=INT32)
