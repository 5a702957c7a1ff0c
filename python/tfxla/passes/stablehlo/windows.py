"""Reductions over a sliding window: pooling, and running sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfxla.passes.stablehlo.arithmetic import Ops
from tfxla.passes.stablehlo.program import Unsupported
from tfxla.passes.stablehlo.reducers import is_identity, kernel_of
from tfxla.passes.stablehlo.reductions import reduce_axes, running
from tfxla.passes.stablehlo.step import Region, Rule, Step
from tfxla.passes.stablehlo.values import Dim, Size, Value, product, replaced

_MOST_TAPS = 4
"""Past this, windows are built from smaller ones."""


@dataclass(frozen=True)
class Window:
    """Along one axis."""

    size: Dim
    stride: int
    base_rate: int
    rate: int
    low: Dim
    high: Dim

    @property
    def span(self) -> Dim:
        return (self.size - 1) * self.rate + 1

    @property
    def is_idle(self) -> bool:
        return (self.size, self.stride, self.base_rate, self.low, self.high) == (1, 1, 1, 0, 0)


def _reduce_window(step: Step) -> list[Value]:
    ops, count, rank = step.ops, len(step.types), step.operands[0].rank
    values, starts = list(step.operands[:count]), step.operands[count : 2 * count]
    columns: list[Sequence[Dim]]
    if given := step.operands[2 * count :]:
        columns = [ops.sizes_in(given[0]), *map(ops.numbers_in, given[1:4]), ops.sizes_in(given[4])]
    else:
        names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
        columns = [*(step.numbers(it, rank) for it in names), step.numbers("padding", 2 * rank, 0)]
    *columns, padding = columns
    windows = [Window(*it) for it in zip(*columns, padding[::2], padding[1::2], strict=True)]
    region = step.regions[0]
    kernel = kernel_of(ops, region, step.dtype) if count == 1 else None
    is_neutral = is_identity(kernel, starts[0])
    active = [axis for axis, it in enumerate(windows) if not it.is_idle]
    if len(active) == 1 and (way := _runs(ops, windows[active[0]], values[0].dims[active[0]])):
        return running(ops, values, starts, active[0], region, backwards=way < 0)
    for n, start in enumerate(starts):
        for axis, it in enumerate(windows):
            values[n] = ops.dilate(values[n], start, axis, it.base_rate)
        values[n] = ops.pad(
            values[n], start, [it.low for it in windows], [it.high for it in windows]
        )
    if kernel == "AddV2" and is_neutral and (pooled := _average_pool(ops, values[0], windows)):
        return [ops.apply("Mul", pooled, product(it.size for it in windows))]
    for axis in reversed(active) if count > 1 else active:
        values = _slide(ops, values, starts if is_neutral else None, axis, windows[axis], region)
    return values if is_neutral else region([*starts, *values])


def _runs(ops: Ops, window: Window, length: Dim) -> int:
    """1 if each window has an entry and all before it, -1 if all after it, and else 0."""
    sizes = [ops.resolved(it - length) for it in (window.size, window.low + 1, window.high + 1)]
    if (window.stride, window.rate, window.base_rate, sizes[0]) != (1, 1, 1, 0):
        return 0
    return 1 if (sizes[1], window.high) == (0, 0) else -1 if (window.low, sizes[2]) == (0, 0) else 0


def _average_pool(ops: Ops, value: Value, windows: Sequence[Window]) -> Value | None:
    """MaxPool has no such use, since it drops NaN and turns -inf into a number."""
    if value.dtype != "float32" or value.rank not in (3, 4):
        return None
    sizes = [it.size for it in windows if isinstance(it.size, int) and it.rate == 1]
    is_spatial = all((it.size, it.stride) == (1, 1) for it in (windows[0], windows[-1]))
    if (
        len(sizes) < value.rank
        or not is_spatial
        or any(ops.least(own - it) < 0 for own, it in zip(value.dims, sizes, strict=True))
    ):
        return None
    strides = [it.stride for it in windows]
    dims = [ops.windows(*each) for each in zip(value.dims, sizes, strides, strict=True)]
    flat = [1] * (4 - value.rank)
    image = ops.dense(ops.reshape(value, [value.dims[0], *flat, *value.dims[1:]]))
    settings: dict[str, Any] = {
        "ksize": [*flat, *sizes],
        "strides": [*flat, *strides],
        "padding": "VALID",
    }
    return ops.reshape(ops.op("AvgPool", image, dims=[dims[0], *flat, *dims[1:]], **settings), dims)


def _slide(
    ops: Ops,
    values: list[Value],
    neutral: Sequence[Value] | None,
    axis: int,
    window: Window,
    region: Region,
) -> list[Value]:
    length, size = values[0].dims[axis], window.size
    count = ops.windows(length, window.span, window.stride)
    is_tiled = window.rate == 1 and (count == 1 or size == window.stride)
    if neutral and is_tiled and (isinstance(size, Size) or size > _MOST_TAPS):
        tiles = [
            ops.reshape(ops.along(it, axis, 0, count * size), replaced(it.dims, axis, count, size))
            for it in values
        ]
        return reduce_axes(ops, tiles, neutral, [axis + 1], region)
    if isinstance(size, Size):
        raise Unsupported("slides a window whose size is free")

    def taps(parts: list[Value], offset: int, entries: Dim, stride: int = 1) -> list[Value]:
        return [ops.along(it, axis, offset * window.rate, entries, stride) for it in parts]

    # Each entry of `values` stands for `width` taps. A size is the sum of some such widths.
    found, done, width = list[Value](), 0, 1
    while done < size:
        left = size - done
        doubles = left > _MOST_TAPS * width
        for _ in range(left // width % 2 if doubles else left // width):
            own = taps(values, done, count, window.stride)
            found, done = region([*found, *own]) if found else own, done + width
        if doubles:
            entries = ops.larger(values[0].dims[axis] - width * window.rate, 0)
            values, width = (
                region([*taps(values, 0, entries), *taps(values, width, entries)]),
                2 * width,
            )
    return found


RULES: dict[str, Rule] = dict.fromkeys(
    ("reduce_window", "stablehlo.dynamic_reduce_window"), _reduce_window
)
