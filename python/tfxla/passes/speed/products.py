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
        rows = _op("Reshape", windows, _sizes(-1, len(matrix)), Tshape=INT32)
        product = make("MatMul", conv, rows, shape=(-1, matrix.shape[1]))
        product.inputs.append(constant("weights", matrix))
        late = layer.addition is not None
        dense = algorithm(
            Layer(
                Linear(product, matrix, layer.linear.bias),
                activation=None if late else layer.activation,
            )
        )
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
    taps = [
        _op(
            "StridedSlice",
            image,
            *(_sizes(0, 0, tap, 0), _sizes(0, 0, tap + 1 - width, 0), _sizes(1, down, across, 1)),
            Index=INT32,
            end_mask=0b1111 if tap == width - 1 else 0b1011,
        )
        for tap in range(width)
    ]
    return (
        _op("ConcatV2", *taps, constant("axis", 3, "int32"), N=width, Tidx=INT32)
        if taps[1:]
        else taps[0]
    )


def _shape_of(conv: Value, windows: Value, channels: int) -> Value:
    if conv.shape and min(conv.shape[1:]) > 0:
        return _sizes(-1, *conv.shape[1:])
    leading = _op(
        "Slice", _op("Shape", windows, out_type=INT32), _sizes(0), _sizes(3), T=INT32, Index=INT32
    )
    return _op(
        "ConcatV2",
        leading,
        _sizes(channels),
        constant("axis", 0, "int32"),
        T=INT32,
        N=2,
        Tidx=INT32,
    )


def _sizes(*sizes: int) -> Value:
    return constant("sizes", sizes, "int32")


def _op(kind: str, *inputs: Value, **values: object) -> Value:
    return make(kind, inputs[0], *inputs, shape=None, **values)
