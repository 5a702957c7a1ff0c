"""Reductions over whole axes, and running ones."""

from collections.abc import Sequence

from tfxla.passes.stablehlo.arithmetic import Ops, extremes, is_float, working_type
from tfxla.passes.stablehlo.control_flow import loop
from tfxla.passes.stablehlo.layout import spread
from tfxla.passes.stablehlo.reducers import extreme_sought, is_identity, kernel_of
from tfxla.passes.stablehlo.step import Region, Rule, Step
from tfxla.passes.stablehlo.values import Dim, Size, Value, product, replaced

_REDUCTIONS = {
    **{"AddV2": "Sum", "Mul": "Prod", "Maximum": "Max", "Minimum": "Min"},
    **{"LogicalAnd": "All", "LogicalOr": "Any"},
}
_RUNNING = {"AddV2": "Cumsum", "Mul": "Cumprod"}


def reduced(ops: Ops, kernel: str, value: Value, axes: Sequence[int]) -> Value:
    op, dims = _REDUCTIONS[kernel], [size for n, size in enumerate(value.dims) if n not in axes]
    if all(value.dims[axis] == 1 for axis in axes):
        return ops.reshape(value, dims)
    if value.dtype == "bool":
        op = {"Max": "Any", "Min": "All"}.get(op, op)
        return ops.op(op, ops.dense(value), ops.constant(list(axes)), dims=dims, T=None)
    wide = ops.dense(ops.cast(value, working_type(op, value.dtype)))
    return ops.cast(ops.op(op, wide, ops.constant(list(axes)), dims=dims), value.dtype)


def reduce_axes(
    ops: Ops, values: Sequence[Value], starts: Sequence[Value], axes: Sequence[int], region: Region
) -> list[Value]:
    first, dtypes = values[0], [it.dtype for it in values]
    others = [axis for axis in range(first.rank) if axis not in axes]
    dims = [first.dims[axis] for axis in others]
    if 0 in first.dims:
        return [spread(it, dims) for it in starts]
    kernel = kernel_of(ops, region, first.dtype) if len(values) == 1 else None
    if kernel in _REDUCTIONS:
        found = reduced(ops, kernel, first, axes)
        return [found] if is_identity(kernel, starts[0]) else region([starts[0], found])
    if sought := extreme_sought(ops, region, dtypes):
        best = reduced(ops, sought, first, axes)
        is_best = ops.apply("Equal", first, ops.arranged(best, others, range(first.rank)))
        if is_float(first.dtype):
            is_best = ops.apply("LogicalOr", is_best, ops.apply("IsNan", first))
        places = ops.select(is_best, values[1], extremes(dtypes[1])[1])
        return region([*starts, best, reduced(ops, "Minimum", places, axes)])
    count = product(first.dims[axis] for axis in axes)
    lines = [
        ops.pad_axis(
            ops.reshape(ops.transpose(it, [*axes, *others]), [count, *dims]), start, 0, 1, 0
        )
        for it, start in zip(values, starts, strict=True)
    ]
    return [ops.reshape(ops.along(it, 0, count, 1), dims) for it in _scan(ops, lines, 0, region)]


def running(
    ops: Ops,
    values: Sequence[Value],
    starts: Sequence[Value],
    axis: int,
    region: Region,
    backwards: bool,
) -> list[Value]:
    """The reduction of each entry with all before it, or all after it."""
    first = values[0]
    kernel = kernel_of(ops, region, first.dtype) if len(values) == 1 else None
    if kernel in _RUNNING and is_identity(kernel, starts[0]):
        op = _RUNNING[kernel]
        wide = ops.dense(ops.cast(first, working_type(op, first.dtype)))
        return [
            ops.cast(
                ops.op(op, wide, ops.constant(axis), dims=first.dims, reverse=backwards),
                first.dtype,
            )
        ]
    turned = [axis] * backwards
    found = _scan(ops, [ops.reverse(it, turned) for it in values], axis, region)
    return [ops.reverse(it, turned) for it in region([*starts, *found])]


def _scan(ops: Ops, values: Sequence[Value], axis: int, region: Region) -> list[Value]:
    """For any function. Each round doubles how far back an entry has looked."""
    length: Dim = values[0].dims[axis]

    def doubled(state: Sequence[Value]) -> list[Value]:
        reach, *now = state
        earlier = ops.apply("Sub", ops.iota(length), reach)
        before = [ops.take(it, ops.apply("Maximum", earlier, 0), axis) for it in now]
        exists = ops.reshape(
            ops.apply("GreaterEqual", earlier, 0), replaced([1] * now[0].rank, axis, length)
        )
        joined = zip(region([*before, *now]), now, strict=True)
        return [ops.apply("Mul", reach, 2), *(ops.select(exists, *pair) for pair in joined)]

    state = [ops.constant(1), *values]
    if isinstance(length, Size):
        return loop(ops, state, lambda it: [ops.apply("Less", it[0], ops.scalar(length))], doubled)[
            1:
        ]
    for _ in range(max(length - 1, 0).bit_length()):
        state = doubled(state)
    return state[1:]


def _reduce(step: Step) -> list[Value]:
    count = len(step.types)
    axes = sorted(map(int, step.attributes["dimensions"]))
    return reduce_axes(
        step.ops, step.operands[:count], step.operands[count:], axes, step.regions[0]
    )


RULES: dict[str, Rule] = {"reduce": _reduce}
