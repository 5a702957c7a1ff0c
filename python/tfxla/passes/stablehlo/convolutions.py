"""Convolutions of any layout, in channels-last form. `passes/lowering` fits them to the CPU."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tfxla.graph.attrs import DType
from tfxla.passes.stablehlo.arithmetic import Ops
from tfxla.passes.stablehlo.products import dot, factors
from tfxla.passes.stablehlo.program import Unsupported
from tfxla.passes.stablehlo.step import Rule, Step
from tfxla.passes.stablehlo.values import Dim, Size, Value, shape_of
from tfxla.passes.stablehlo.windows import Window

_MOST_TAPS = 4096


def _convolution(step: Step) -> Value:
    ops, numbers = step.ops, step.attributes["dimension_numbers"]

    def order(kind: str, first: str, last: str) -> list[int]:
        ends = numbers[f"{kind}_{first}_dimension"], numbers[f"{kind}_{last}_dimension"]
        spatial = numbers[f"{kind}_spatial_dimensions"]
        return [*spatial, *ends] if kind == "kernel" else [ends[0], *spatial, ends[1]]

    image, weights = factors(step)
    image = ops.transpose(image, order("input", "batch", "feature"))
    weights = ops.transpose(weights, order("kernel", "input_feature", "output_feature"))
    rank, groups = image.rank - 2, step.attributes.get("feature_group_count", 1)
    weights = ops.reverse(
        weights, [n for n, it in enumerate(step.numbers("window_reversal", rank, 0)) if it]
    )
    if (batch_groups := step.attributes.get("batch_group_count", 1)) > 1:
        (rows, *sizes, depth), groups = image.dims, batch_groups
        rows = ops.quotient(rows, groups)
        apart = ops.reshape(image, [groups, rows, *sizes, depth])
        image = ops.reshape(
            ops.transpose(apart, [*range(1, rank + 2), 0, rank + 2]), [rows, *sizes, groups * depth]
        )
    given = step.operands[2:]
    padding = ops.sizes_in(given[0]) if given else step.numbers("padding", 2 * rank, 0)
    rates = (step.numbers(it, rank) for it in ("window_strides", "lhs_dilation", "rhs_dilation"))
    columns: Any = zip(weights.dims[:rank], *rates, padding[::2], padding[1::2], strict=True)
    found = _convolve(ops, image, weights, [Window(*it) for it in columns], groups)
    result = ops.arranged(found, order("output", "batch", "feature"), range(image.rank))
    return ops.cast(result, step.dtype)


def _convolve(ops: Ops, image: Value, weights: Value, windows: list[Window], groups: int) -> Value:
    lengths = [
        it.low + ops.larger((size - 1) * it.base_rate + 1, 0) + it.high
        for size, it in zip(image.dims[1:], windows, strict=False)
    ]
    counts = [
        ops.windows(size, it.span, it.stride) for size, it in zip(lengths, windows, strict=True)
    ]
    dims = [image.dims[0], *counts, weights.dims[-1]]
    if 0 in (*dims, *image.dims, *weights.dims):
        return ops.filled(0, image.dtype, dims)
    if any(isinstance(size, Size) for size in weights.dims):
        raise Unsupported("has a filter whose size is free")
    has_kernel = image.dtype in ("float32", "float64") and len(windows) <= 3
    if has_kernel and len(windows) < 2:  # as an image of one row
        row = ops.reshape(image, [dims[0], 1, *image.dims[1:]])
        taps = ops.reshape(weights, [1, *weights.dims])
        return ops.reshape(
            _convolve(ops, row, taps, [Window(1, 1, 1, 1, 0, 0), *windows], groups), dims
        )
    zero = ops.constant(0, image.dtype)
    if any(it.base_rate > 1 for it in windows):
        is_plain = groups == 1 and all((it.stride, it.rate) == (1, 1) for it in windows)
        if has_kernel and is_plain and len(windows) == 2 and min(map(ops.least, image.dims)) > 0:
            return _transposed(ops, image, weights, windows)
        for axis, it in enumerate(windows, 1):
            image = ops.dilate(image, zero, axis, it.base_rate)
    # The kernels fail on an empty result, or give it a wrong shape. So one is made, and cut off.
    rows = ops.larger(dims[0], 1)
    lacking = [ops.larger(it.span - size, 0) for size, it in zip(lengths, windows, strict=True)]
    is_same = has_kernel and all(
        _is_same(*each) for each in zip(image.dims[1:], windows, strict=False)
    )
    is_same &= all(it == 0 for it in lacking) and any((it.low, it.high) != (0, 0) for it in windows)
    edges = [replace(it, low=0, high=0) for it in windows] if is_same else windows
    lows = [0, *(it.low for it in edges), 0]
    highs = [rows - dims[0], *(it.high + more for it, more in zip(edges, lacking, strict=True)), 0]
    image = ops.pad(image, zero, lows, highs)
    made = [rows, *(ops.larger(count, 1) for count in counts), dims[-1]]
    if has_kernel:
        strides, rates = (
            [1, *(getattr(it, key) for it in windows), 1] for key in ("stride", "rate")
        )
        settings: Any = {
            "strides": strides,
            "dilations": rates,
            "padding": "SAME" if is_same else "VALID",
        }
        found = ops.op(
            f"Conv{len(windows)}D", ops.dense(image), ops.dense(weights), dims=made, **settings
        )
    else:
        found = _tap_by_tap(ops, image, weights, windows, groups, made)
    return ops.slice(found, [0] * len(dims), dims)


def _is_same(size: Dim, window: Window) -> bool:
    """Whether TensorFlow's SAME pads just so."""
    if isinstance(window.span, Size) or (isinstance(size, Size) and window.stride > 1):
        return False
    last = 0 if isinstance(size, Size) else (size - 1) % window.stride
    total = max(window.span - 1 - last, 0)
    return (window.low, window.high) == (total // 2, total - total // 2)


def _transposed(ops: Ops, image: Value, weights: Value, windows: Sequence[Window]) -> Value:
    """It skips the zeros between the pixels."""
    sizes = [
        (size - 1) * it.base_rate + it.size
        for size, it in zip(image.dims[1:], windows, strict=False)
    ]
    dims = [image.dims[0], *sizes, weights.dims[-1]]
    turned = ops.dense(ops.transpose(ops.reverse(weights, [0, 1]), [0, 1, 3, 2]))
    strides = [1, *(it.base_rate for it in windows), 1]
    inputs, dtype = (ops.vector(dims), turned, ops.dense(image)), image.dtype
    whole = ops.op(
        "Conv2DBackpropInput",
        *inputs,
        dims=dims,
        dtype=dtype,
        T=DType(dtype),
        strides=strides,
        padding="VALID",
    )
    lows, highs = (
        [0, *(getattr(it, key) - it.size + 1 for it in windows), 0] for key in ("low", "high")
    )
    total = [size + low + high for size, low, high in zip(dims, lows, highs, strict=True)]
    highs = [high + ops.larger(-size, 0) for high, size in zip(highs, total, strict=True)]
    return ops.pad(whole, ops.constant(0, dtype), lows, highs)


def _tap_by_tap(
    ops: Ops,
    image: Value,
    weights: Value,
    windows: Sequence[Window],
    groups: int,
    dims: Sequence[Dim],
) -> Value:
    """For whole and complex numbers, and more than three axes, which have no kernel."""
    *sizes, depth, outputs = shape_of(weights.dims)
    taps = list(itertools.islice(itertools.product(*map(range, sizes)), _MOST_TAPS + 1))
    if len(taps) > _MOST_TAPS:
        raise Unsupported(f"has over {_MOST_TAPS} taps, and TensorFlow has no kernel for its kind")
    patches = []
    for tap in taps:
        patch = image
        for axis, (offset, it) in enumerate(zip(tap, windows, strict=True), 1):
            patch = ops.along(patch, axis, offset * it.rate, dims[axis], it.stride)
        patches.append(patch)
    last = len(dims) - 1
    columns = ops.reshape(ops.join(patches, last), [*dims[:-1], len(taps), groups, depth])
    filters = ops.reshape(weights, [len(taps), depth, groups, outputs // groups])
    found = dot(ops, columns, filters, ([last, last + 2], [0, 1]), ([last + 1], [2]))
    return ops.reshape(ops.transpose(found, [*range(1, last + 1), 0, last + 1]), dims)


RULES: dict[str, Rule] = dict.fromkeys(("convolution", "dynamic_conv"), _convolution)
