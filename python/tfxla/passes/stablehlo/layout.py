"""Ops that move values and change none."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tfxla.graph.attrs import DType
from tfxla.passes.stablehlo.sizes import RESHAPES, Sizes
from tfxla.passes.stablehlo.values import Dim, Dims, Size, Value, product, replaced, shape_of

MOST_BROADCAST_RANK = 5
"""TensorFlow's limit, once it has joined the neighbouring axes that broadcast alike."""
_MOST_PADDED_RANK = 6
_INT32 = DType("int32")


def spread(value: Value, dims: Sequence[Dim]) -> Value:
    """Broadcast as NumPy would."""
    pairs = zip(reversed(value.stored), reversed(dims), strict=False)
    stored = [1 if own == 1 else size for own, size in pairs]
    return replace(value, dims=tuple(dims), stored=tuple(reversed(stored)))


def broadcast_rank(dims: Dims, *operands: Dims) -> int:
    kinds = zip(dims, *(((1,) * len(dims) + it)[len(it) :] for it in operands), strict=True)
    patterns = ([it == 1 for it in own] for size, *own in kinds if size != 1)
    return len(list(itertools.groupby(patterns)))


def _without_ones(dims: Iterable[Dim]) -> list[Dim]:
    return [size for size in dims if size != 1]


class Layout(Sizes):
    def filled(self, number: object, dtype: str, dims: Sequence[Dim]) -> Value:
        return spread(self.constant(number, dtype), dims)

    def dense(self, value: Value) -> Value:
        """With its broadcast carried out."""
        if value.aligned == value.dims:
            return self._reshaped(value.compact, value.dims)
        if 0 in value.dims and not any(isinstance(it, Size) for it in value.dims):
            return self.constant(np.zeros(shape_of(value.dims)), value.dtype)
        if product(value.stored) == 1:
            one = self._reshaped(value.compact, ())
            shape = self.vector(value.dims)
            return self.op("Fill", shape, one, dims=value.dims, dtype=one.dtype, T=DType(one.dtype))
        whole = self._reshaped(value.compact, value.aligned)
        steps = [value.dims]
        if broadcast_rank(value.dims, value.aligned) > MOST_BROADCAST_RANK:
            steps = [(*value.dims[:n], *value.aligned[n:]) for n in range(1, value.rank + 1)]
        for dims in (it for it in dict.fromkeys(steps) if it != value.aligned):
            whole = self.op("BroadcastTo", whole, self.vector(dims), dims=dims)
        return whole

    def reshape(self, value: Value, dims: Sequence[Dim]) -> Value:
        if product(value.stored) == 1:
            return spread(self._reshaped(value.compact, ()), dims)
        if _without_ones(value.dims) != _without_ones(dims):
            return self._reshaped(self.dense(value), tuple(dims))
        own = (it for it, size in zip(value.aligned, value.dims, strict=True) if size != 1)
        stored = [1 if size == 1 else next(own) for size in dims]
        leading = len(list(itertools.takewhile(lambda size: size == 1, stored)))
        return spread(self._reshaped(value.compact, tuple(stored[leading:])), dims)

    def _reshaped(self, value: Value, dims: Dims) -> Value:
        while value.dims != dims and value.node.op in RESHAPES:
            value = value.node.inputs[0]
        shape = shape_of(dims)
        if value.dims == dims:
            return value
        if value.node.array is not None and -1 not in shape:
            return self.constant(value.node.array.reshape(shape), value.dtype)
        if -1 in shape and _without_ones(value.dims) == _without_ones(dims):
            for axis in range(len(dims)):
                if replaced(dims, axis) == value.dims and dims[axis] == 1:
                    return self.op("ExpandDims", value, self.constant(axis), dims=dims)
            for axis in range(value.rank):
                if replaced(value.dims, axis) == dims and value.dims[axis] == 1:
                    return self.op("Squeeze", value, dims=dims, squeeze_dims=[axis])
        is_inferred = shape.count(-1) == 1 and 0 not in shape
        return self.op("Reshape", value, self.vector(shape if is_inferred else dims), dims=dims)

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        dims, stored = ([each[n] for n in order] for each in (value.dims, value.aligned))
        moving = [n for n in order if value.aligned[n] != 1]
        if moving == sorted(moving):
            return spread(self.reshape(spread(value, value.aligned), stored), dims)
        source = self._reshaped(value.compact, value.aligned)
        if (earlier := source.made_by("Transpose")) and earlier[1].node.array is not None:
            first = [int(earlier[1].node.array[n]) for n in order]
            return spread(self.transpose(earlier[0], first), dims)
        return spread(self.op("Transpose", source, self.constant(list(order)), dims=stored), dims)

    def arranged(self, value: Value, axes: Sequence[Hashable], wanted: Sequence[Hashable]) -> Value:
        """From one order of named axes to another. Those that either lacks have the size 1."""
        sizes = dict(zip(axes, value.dims, strict=True))
        shared = [name for name in axes if name in wanted]
        value = self.reshape(value, [sizes[name] for name in shared])
        value = self.transpose(value, [shared.index(name) for name in wanted if name in sizes])
        return self.reshape(value, [sizes.get(name, 1) for name in wanted])

    def iota(self, size: Dim, axis: int = 0, rank: int = 1) -> Value:
        """0, 1, 2 and so on, along one axis."""
        if size == 1:
            return self.filled(0, "int32", [1] * rank)
        limits = self.constant(0), self.scalar(size), self.constant(1)
        counted = self.op("Range", *limits, dims=[size], T=None, Tidx=_INT32)
        return self.reshape(counted, replaced([1] * rank, axis, size))

    def slice(self, value: Value, starts: Sequence[Dim], sizes: Sequence[Dim]) -> Value:
        """It must lie inside."""
        if 0 in sizes:
            return self.filled(0, value.dtype, sizes)
        whole = [self.resolved(it - size) == 0 for it, size in zip(value.dims, sizes, strict=True)]
        sizes = [
            own if is_whole else it
            for own, it, is_whole in zip(value.dims, sizes, whole, strict=True)
        ]
        cut = [not it and own != 1 for it, own in zip(whole, value.aligned, strict=True)]
        if not any(cut):
            return spread(value, sizes)
        source = self._reshaped(value.compact, value.aligned)
        begin = [it if is_cut else 0 for it, is_cut in zip(starts, cut, strict=True)]
        extent = [it if is_cut else -1 for it, is_cut in zip(sizes, cut, strict=True)]
        dims = [own if it == -1 else it for own, it in zip(source.dims, extent, strict=True)]
        limits = self.vector(begin), self.vector(extent)
        return spread(self.op("Slice", source, *limits, dims=dims, Index=_INT32), sizes)

    def along(self, value: Value, axis: int, start: Dim, count: Dim, stride: int = 1) -> Value:
        """So many entries of one axis. With a count of 0, the start may lie anywhere."""
        dims = replaced(value.dims, axis, count)
        if count in (0, 1) or (stride == 1 and self.least(count) > 0):
            return self.slice(value, replaced([0] * value.rank, axis, start), dims)
        begin, end = (
            replaced([0] * (axis + 1), axis, it) for it in (start, start + count * stride)
        )
        limits = map(self.vector, (begin, end, [*[1] * axis, stride]))
        masks: dict[str, Any] = dict.fromkeys(("begin_mask", "end_mask"), (1 << axis) - 1)
        return self.op("StridedSlice", self.dense(value), *limits, dims=dims, Index=_INT32, **masks)

    def take(self, table: Value, indices: Value, axis: int, batch_dims: int = 0) -> Value:
        """The indices must lie inside."""
        dims = replaced(table.dims, axis, *indices.dims[batch_dims:])
        if 0 in (*dims, *table.dims):
            return self.filled(0, table.dtype, dims)
        inputs = self.dense(table), self.dense(indices), self.constant(axis)
        types = {"Tparams": DType(table.dtype), "Tindices": _INT32, "Taxis": _INT32, "T": None}
        return self.op(
            "GatherV2", *inputs, dims=dims, dtype=table.dtype, batch_dims=batch_dims, **types
        )

    def join(self, values: Sequence[Value], axis: int) -> Value:
        parts = [self.dense(it) for it in values if it.dims[axis] != 0] or [values[0]]
        if len(parts) == 1:
            return parts[0]
        dims = replaced(parts[0].dims, axis, sum(it.dims[axis] for it in parts))
        return self.op("ConcatV2", *parts, self.constant(axis), dims=dims, N=len(parts))

    def reverse(self, value: Value, axes: Sequence[int]) -> Value:
        if not (moving := [axis for axis in axes if value.aligned[axis] != 1]):
            return value
        return self.op("ReverseV2", self.dense(value), self.constant(moving), dims=value.dims)

    def pad(self, value: Value, filler: Value, lows: Sequence[Dim], highs: Sequence[Dim]) -> Value:
        """A negative amount cuts."""
        dims = [low + size + high for low, size, high in zip(lows, value.dims, highs, strict=True)]
        before, after = ([self.larger(it, 0) for it in each] for each in (lows, highs))
        if 0 in value.dims:
            return spread(filler, dims)
        growing = [n for n in range(value.rank) if (before[n], after[n]) != (0, 0)]
        groups = [[n] for n in growing] if value.rank > _MOST_PADDED_RANK else [growing]
        for axes in filter(None, groups):
            pairs = [(before[n], after[n]) if n in axes else (0, 0) for n in range(value.rank)]
            grown = [size + low + high for size, (low, high) in zip(value.dims, pairs, strict=True)]
            amounts = self._reshaped(self.vector(list(itertools.chain(*pairs))), (value.rank, 2))
            others = [] if repr(filler.scalar) in ("0", "0.0", "False") else [self.dense(filler)]
            value = self.op(
                "PadV2" if others else "Pad", self.dense(value), amounts, *others, dims=grown
            )
        return self.slice(value, [it - low for it, low in zip(before, lows, strict=True)], dims)

    def pad_axis(self, value: Value, filler: Value, axis: int, low: Dim, high: Dim) -> Value:
        return self.pad(
            value, filler, *(replaced([0] * value.rank, axis, it) for it in (low, high))
        )

    def dilate(self, value: Value, filler: Value, axis: int, rate: Dim) -> Value:
        """With `rate - 1` fillers between each two entries of an axis."""
        size = value.dims[axis]
        if rate == 1 or size in (0, 1):
            return value
        pairs = self.reshape(value, replaced(value.dims, axis, size, 1))
        wide = self.pad_axis(pairs, filler, axis + 1, 0, rate - 1)
        joined = self.reshape(wide, replaced(value.dims, axis, size * rate))
        return self.along(joined, axis, 0, self.larger((size - 1) * rate + 1, 0))
