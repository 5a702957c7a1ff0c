"""Reads or writes one window, at a computed start. XLA moves it until all of it is inside."""

from collections.abc import Sequence

from tfxla.graph.attrs import DType
from tfxla.graph.shapes import UNKNOWN
from tfxla.passes.stablehlo.arithmetic import Ops, extremes
from tfxla.passes.stablehlo.shaping import strided
from tfxla.passes.stablehlo.step import Rule, Step
from tfxla.passes.stablehlo.values import Dim, Value, replaced


def as_int32(ops: Ops, indices: Value) -> Value:
    """One that is too large stays too large."""
    least, most = extremes("int32")
    if indices.dtype == "int64":
        indices = ops.apply("Maximum", indices, least)
    if indices.dtype in ("int64", "uint32", "uint64"):
        indices = ops.apply("Minimum", indices, most)
    return ops.cast(indices, "int32")


def clamped(ops: Ops, indices: Value, last: Dim) -> Value:
    return ops.clamp(as_int32(ops, indices), 0, ops.scalar(last))


def _start(ops: Ops, start: Value | int, last: Dim) -> Value | Dim:
    """A size, unless it depends on values."""
    if isinstance(start, int) or ops.resolved(last) == 0:
        return 0
    if not start.node.is_static:
        return clamped(ops, start, last)
    return ops.smaller(ops.larger(ops.sizes_in(as_int32(ops, start))[0], 0), last)


def _read(ops: Ops, value: Value, axis: int, start: Value | Dim, size: Dim) -> Value:
    # The size of a Slice would seem to depend on its start.
    if isinstance(start, Value):
        return ops.take(value, ops.apply("AddV2", start, ops.iota(size)), axis)
    return ops.along(value, axis, start, size)


def window(ops: Ops, value: Value, starts: Sequence[Value | int], sizes: Sequence[Dim]) -> Value:
    """Each start is a scalar, or 0."""
    for axis, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        if ops.resolved(last := value.dims[axis] - size) != 0:
            value = _read(ops, value, axis, _start(ops, start, last), size)
    return value


def _dynamic_slice(step: Step) -> Value:
    value, *starts = step.operands
    return window(step.ops, value, starts, step.numbers("slice_sizes", value.rank))


def _real_dynamic_slice(step: Step) -> Value:
    ops, (value, first, *others) = step.ops, step.operands
    starts, ends, strides = ops.sizes_in(first), ops.sizes_in(others[0]), ops.numbers_in(others[1])
    counts = [
        ops.quotient(end - start + stride - 1, stride) if size == UNKNOWN else size
        for start, end, stride, size in zip(starts, ends, strides, step.types[0].shape, strict=True)
    ]
    if first.node.is_static or set(strides) != {1}:
        return strided(step, value, starts, counts, strides)
    return window(ops, value, list(map(ops.scalar, starts)), counts)


def _update(ops: Ops, whole: Value, part: Value, starts: Sequence[Value], axis: int = 0) -> Value:
    """They have the same sizes before `axis`."""
    if axis == whole.rank:
        return part
    length, size = whole.dims[axis], part.dims[axis]
    if ops.resolved(length - size) == 0:
        return _update(ops, whole, part, starts, axis + 1)
    start = _start(ops, starts[axis], length - size)
    part = _update(ops, _read(ops, whole, axis, start, size), part, starts, axis + 1)
    if not isinstance(start, Value):
        end = start + size
        return ops.join(
            [ops.along(whole, axis, 0, start), part, ops.along(whole, axis, end, length - end)],
            axis,
        )
    if axis == 0 and min(map(ops.least, part.dims)) > 0:  # in place, as a loop fills its results
        rows = ops.reshape(ops.apply("AddV2", start, ops.iota(size)), [size, 1])
        inputs = map(ops.dense, (whole, rows, part))
        return ops.op("TensorScatterUpdate", *inputs, dims=whole.dims, Tindices=DType("int32"))
    offsets = ops.apply("Sub", ops.iota(length), start)
    tests = ops.apply("GreaterEqual", offsets, 0), ops.apply("Less", offsets, ops.scalar(size))
    inside = ops.apply("LogicalAnd", *tests)
    if size != 1:
        spare = ops.pad_axis(part, ops.constant(0, part.dtype), axis, 0, 1)
        part = ops.take(spare, ops.select(inside, offsets, 0), axis)
    return ops.select(ops.reshape(inside, replaced([1] * whole.rank, axis, length)), part, whole)


def _dynamic_update_slice(step: Step) -> Value:
    whole, part, *starts = step.operands
    return whole if 0 in part.dims else _update(step.ops, whole, part, starts)


RULES: dict[str, Rule] = {
    "dynamic_slice": _dynamic_slice,
    "real_dynamic_slice": _real_dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
}
