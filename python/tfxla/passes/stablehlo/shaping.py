"""Constants, and the ops that only rearrange: each with fixed sizes, or with sizes as operands."""

from collections.abc import Sequence

from tfxla.graph.shapes import UNKNOWN
from tfxla.passes.stablehlo.layout import spread
from tfxla.passes.stablehlo.step import Rule, Step
from tfxla.passes.stablehlo.values import Dim, Size, Value

# For a compiler, or for several devices.
_HINTS = (
    *("optimization_barrier", "Sharding", "sharding_constraint", "annotate_device_placement"),
    *("LayoutConstraint", "xla.sdy.FuncResultSharding"),
)


def _result_dims(step: Step, operand: int) -> list[Dim]:
    shape = step.types[0].shape
    given = step.ops.sizes_in(step.operands[operand]) if UNKNOWN in shape else shape
    return [size if own == UNKNOWN else own for own, size in zip(shape, given, strict=True)]


def _broadcast(step: Step) -> Value:
    ops, value, dims = step.ops, step.operands[0], _result_dims(step, -1)
    axes = step.numbers("broadcast_dimensions", value.rank)
    for axis, own in zip(axes, value.dims, strict=True):
        if isinstance(own, Size):  # JAX broadcasts only an axis that it knows to be 1
            ops.note_equal(dims[axis], own)
            dims[axis] = own
    return spread(ops.arranged(value, axes, range(len(dims))), dims)


def _iota(step: Step) -> Value:
    dims, axis = _result_dims(step, 0), step.attributes["iota_dimension"]
    return spread(step.ops.cast(step.ops.iota(dims[axis], axis, len(dims)), step.dtype), dims)


def _slice(step: Step) -> Value:
    (value,) = step.operands
    starts, strides = (step.numbers(name, value.rank) for name in ("start_indices", "strides"))
    return strided(step, value, starts, step.types[0].shape, strides)


def strided(
    step: Step, value: Value, starts: Sequence[Dim], counts: Sequence[Dim], strides: Sequence[int]
) -> Value:
    """So many entries of each axis, which lie inside."""
    spans = [(count - 1) * stride + 1 for count, stride in zip(counts, strides, strict=True)]
    value = step.ops.slice(value, starts, [step.ops.larger(span, 0) for span in spans])
    for axis, (count, stride) in enumerate(zip(counts, strides, strict=True)):
        value = value if stride == 1 else step.ops.along(value, axis, 0, count, stride)
    return value


def _pad(step: Step) -> Value:
    ops, (value, filler, *given) = step.ops, step.operands
    names = ("edge_padding_low", "edge_padding_high", "interior_padding")
    stated = (step.numbers(name, value.rank) for name in names)
    lows, highs, between = map(ops.sizes_in, given) if given else stated
    for axis, count in enumerate(between):
        value = ops.dilate(value, filler, axis, count + 1)
    return ops.pad(value, filler, lows, highs)


def _size(step: Step) -> Value:
    return step.ops.scalar(step.ops.resolved(step.operands[0].dims[step.attributes["dimension"]]))


def _axes(step: Step, name: str) -> list[int]:
    return [int(axis) for axis in step.attributes[name]]


RULES: dict[str, Rule] = {
    "constant": lambda it: spread(
        it.ops.constant(it.attributes["value"], it.dtype), it.types[0].shape
    ),
    **dict.fromkeys(("broadcast_in_dim", "dynamic_broadcast_in_dim"), _broadcast),
    **dict.fromkeys(("iota", "dynamic_iota"), _iota),
    **dict.fromkeys(("pad", "dynamic_pad"), _pad),
    **dict.fromkeys(
        ("reshape", "dynamic_reshape"),
        lambda it: it.ops.reshape(it.operands[0], _result_dims(it, -1)),
    ),
    "transpose": lambda it: it.ops.transpose(it.operands[0], _axes(it, "permutation")),
    "reverse": lambda it: it.ops.reverse(it.operands[0], _axes(it, "dimensions")),
    "concatenate": lambda it: it.ops.join(it.operands, it.attributes["dimension"]),
    "slice": _slice,
    "get_dimension_size": _size,
    **dict.fromkeys(_HINTS, lambda it: it.operands),
}
