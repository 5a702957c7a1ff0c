"""Gathers and scatters of any form, each as one lookup in a table whose indexed axes are joined.

An axis of the operand is named by its number, and one of the indices by a tuple of its number.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from tfxla.graph.attrs import DType
from tfxla.passes.stablehlo.arithmetic import Ops, is_float, working_type
from tfxla.passes.stablehlo.layout import spread
from tfxla.passes.stablehlo.program import Unsupported
from tfxla.passes.stablehlo.reducers import kernel_of
from tfxla.passes.stablehlo.slices import as_int32, clamped, window
from tfxla.passes.stablehlo.step import Rule, Step
from tfxla.passes.stablehlo.values import Dim, Value, product, replaced

_INT32 = DType("int32")
_SCATTERS = {
    **{"Identity": "TensorScatterUpdate", "AddV2": "TensorScatterAdd", "Sub": "TensorScatterSub"},
    **dict.fromkeys(("Maximum", "LogicalOr"), "TensorScatterMax"),
    **dict.fromkeys(("Minimum", "LogicalAnd"), "TensorScatterMin"),
    "Mul": "UnsortedSegmentProd",
}


@dataclass(frozen=True)
class _Indices:
    starts: Mapping[int, Value]
    """For each indexed axis of the operand. They have the axes of `sizes`."""
    sizes: Mapping[Hashable, Dim]


def _split(ops: Ops, indices: Value, vector_axis: int, indexed: Sequence[int]) -> _Indices:
    if vector_axis == indices.rank:
        indices = ops.reshape(indices, (*indices.dims, 1))
    dims = replaced(indices.dims, vector_axis)
    parts = (ops.along(indices, vector_axis, n, 1) for n in range(len(indexed)))
    starts = {axis: ops.reshape(it, dims) for axis, it in zip(indexed, parts, strict=True)}
    names = [(axis,) for axis in range(indices.rank) if axis != vector_axis]
    return _Indices(starts, dict(zip(names, dims, strict=True)))


def _positions(
    ops: Ops, operand: Value, axes: Sequence[int], indices: _Indices, space: Mapping[Hashable, Dim]
) -> Value:
    """Where each point of `space` lies in these axes of the operand, once they are joined."""
    names, total = list(space), None
    for axis in axes:
        parts = [ops.iota(space[axis], names.index(axis), len(names))] if axis in space else []
        if axis in indices.starts:
            parts.append(ops.arranged(indices.starts[axis], list(indices.sizes), names))
        if total:
            parts.append(ops.apply("Mul", total, ops.scalar(operand.dims[axis])))
        total = reduce(partial(ops.apply, "AddV2"), parts) if parts else None
    return spread(total or ops.constant(0), list(space.values()))


def _interleaved(
    batch: Sequence[Hashable], windows: Sequence[int], at: Sequence[int]
) -> list[Hashable]:
    """The axes of a gather's result or of a scatter's updates, whose window axes are `at`."""
    others, own = iter(batch), iter(windows)
    return [next(own) if n in at else next(others) for n in range(len(batch) + len(windows))]


def _gather(step: Step) -> Value:
    ops, (operand, given, *stated), numbers = (
        step.ops,
        step.operands,
        step.attributes["dimension_numbers"],
    )
    sizes = ops.sizes_in(stated[0]) if stated else step.numbers("slice_sizes", operand.rank)
    indices = _split(ops, given, numbers["index_vector_dim"], numbers["start_index_map"])
    paired = list(numbers.get("operand_batching_dims", ()))
    dropped, axes = [*numbers["collapsed_slice_dims"], *paired], range(operand.rank)
    wanted = _interleaved(
        list(indices.sizes), [n for n in axes if n not in dropped], numbers["offset_dims"]
    )
    if not indices.sizes:
        starts = [indices.starts.get(axis, 0) for axis in axes]
        return ops.arranged(window(ops, operand, starts, sizes), axes, wanted)

    lasts = {axis: ops.resolved(operand.dims[axis] - sizes[axis]) for axis in indices.starts}
    moving = sorted(axis for axis, last in lasts.items() if last != 0)
    rest = [axis for axis in axes if axis not in (*moving, *paired)]
    operand = ops.slice(
        operand, [0] * len(axes), [sizes[n] if n in rest else operand.dims[n] for n in axes]
    )
    indices = _Indices(
        {n: clamped(ops, indices.starts[n], lasts[n]) for n in moving}, indices.sizes
    )
    first = [(axis,) for axis in numbers.get("start_indices_batching_dims", ())]
    space: dict[Hashable, Dim] = {name: indices.sizes[name] for name in (*first, *indices.sizes)}
    space |= {axis: sizes[axis] for axis in moving if sizes[axis] != 1}
    positions = _positions(ops, operand, moving, indices, space)
    if len(moving) == 1 and not paired:
        (axis,) = moving
        found = ops.take(operand, positions, axis)
        return ops.arranged(found, [*axes[:axis], *space, *axes[axis + 1 :]], wanted)
    dims = operand.dims
    joined = [
        *(dims[n] for n in paired),
        product(dims[n] for n in moving),
        *(dims[n] for n in rest),
    ]
    table = ops.reshape(ops.transpose(operand, [*paired, *moving, *rest]), joined)
    return ops.arranged(
        ops.take(table, positions, len(paired), len(paired)), [*space, *rest], wanted
    )


def _scatter(step: Step) -> Value:
    """A window that does not lie inside is dropped whole, into a spare row."""
    ops, numbers = step.ops, step.attributes["scatter_dimension_numbers"]
    kernel = kernel_of(ops, step.regions[0], step.dtype) if len(step.operands) == 3 else None
    if kernel not in _SCATTERS:
        raise Unsupported("combines values in another way than set, add, multiply, min or max")
    operand, given, updates = step.operands
    if 0 in (*updates.dims, *operand.dims):
        return operand
    indices = _split(
        ops, given, numbers["index_vector_dim"], numbers["scattered_dims_to_operand_dims"]
    )
    paired, axes = list(numbers.get("input_batching_dims", ())), range(operand.rank)
    windowed = [n for n in axes if n not in (*numbers["inserted_window_dims"], *paired)]
    names = _interleaved(list(indices.sizes), windowed, numbers["update_window_dims"])
    sizes: dict[Hashable, Dim] = dict.fromkeys(axes, 1)
    sizes.update(zip(names, updates.dims, strict=True))
    starts, inside = (
        {n: as_int32(ops, it) for n, it in indices.starts.items()},
        ops.constant(True, "bool"),
    )
    for axis, start in starts.items():
        fits = ops.apply("LessEqual", start, ops.scalar(operand.dims[axis] - sizes[axis]))
        inside = ops.apply(
            "LogicalAnd", inside, ops.apply("LogicalAnd", fits, ops.apply("GreaterEqual", start, 0))
        )
    batch = list(indices.sizes)
    for axis, own in zip(paired, numbers.get("scatter_indices_batching_dims", ()), strict=True):
        starts[axis] = ops.iota(indices.sizes[own,], batch.index((own,)), len(batch))
    is_whole = {n: n not in starts and ops.resolved(operand.dims[n] - sizes[n]) == 0 for n in axes}
    moving, rest = ([n for n in axes if is_whole[n] == it] for it in (False, True))
    space = dict(indices.sizes)
    space.update((axis, sizes[axis]) for axis in moving if sizes[axis] != 1)
    positions = _positions(ops, operand, moving, _Indices(starts, indices.sizes), space)
    inside = ops.arranged(spread(inside, list(indices.sizes.values())), batch, list(space))
    moved = ops.transpose(operand, [*moving, *rest])
    rows, width = product(moved.dims[: len(moving)]), product(moved.dims[len(moving) :])
    count = product(space.values())
    targets = ops.reshape(ops.select(inside, positions, ops.scalar(rows)), [count])
    values = ops.reshape(ops.arranged(updates, names, [*space, *rest]), [count, width])
    # The kernels refuse an empty table.
    spare = ops.larger(1 - width, 0)
    zero = ops.constant(0, step.dtype)
    table = ops.pad(ops.reshape(moved, [rows, width]), zero, [0, 0], [1, spare])
    found = _combined(
        ops, _SCATTERS[kernel or ""], table, targets, ops.pad_axis(values, zero, 1, 0, spare)
    )
    restored = ops.reshape(ops.slice(found, [0, 0], [rows, width]), moved.dims)
    return ops.arranged(restored, [*moving, *rest], axes)


def _combined(ops: Ops, op: str, table: Value, rows: Value, values: Value) -> Value:
    dtype = table.dtype
    working = dtype if op == "TensorScatterUpdate" else working_type(op, dtype)
    table, values = (ops.dense(ops.cast(it, working)) for it in (table, values))
    if op == "UnsortedSegmentProd":
        inputs = values, ops.dense(rows), ops.scalar(table.dims[0])
        found = ops.apply("Mul", table, ops.op(op, *inputs, dims=table.dims, Tindices=_INT32))
        return ops.cast(found, dtype)
    column = ops.dense(ops.reshape(rows, [*rows.dims, 1]))
    found = ops.op(op, table, column, values, dims=table.dims, Tindices=_INT32)
    if op.endswith(("Max", "Min")) and is_float(dtype):  # these kernels drop a NaN
        had, gets = (ops.apply("IsNan", it) for it in (table, values))
        found = ops.select(_combined(ops, "TensorScatterMax", had, rows, gets), np.nan, found)
    return ops.cast(found, dtype)


RULES: dict[str, Rule] = {"gather": _gather, "dynamic_gather": _gather, "scatter": _scatter}
