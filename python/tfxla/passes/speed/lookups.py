"""Turns the embeddings that a recommender lays side by side into one lookup in one table."""

import itertools

import numpy as np
from numpy.typing import NDArray

from tfxla.graph import attrs
from tfxla.graph.shapes import UNKNOWN
from tfxla.passes.speed.flow import INT32, Flow, Value, constant, copy_of, make
from tfxla.passes.speed.linear import RESHAPES

_FEWEST = 4
_MOST_BYTES = 1 << 30


def side_by_side(value: Value, flow: Flow) -> Value | None:
    if value.kind != "ConcatV2" or value.inputs[-1].array is None or not value.shape:
        return None
    *parts, given = value.inputs
    axis, joined = int(np.asarray(given.array)) % len(value.shape), list[Value]()
    for kind, group in itertools.groupby(parts, lambda part: _kind_of(part, flow)):
        run = list(group)
        lookups = list(map(_unshaped, run))
        size = sum(_table(it).nbytes for it in lookups) if kind else 0
        if not kind or not axis or len(run) < _FEWEST or size > _MOST_BYTES:
            joined += run
            continue
        shape = list(run[0].shape or ())
        shape[axis] *= len(run)
        wide, sizes = _one_lookup(lookups), [-1, *shape[1:]]
        joined.append(make("Reshape", wide, wide, sizes, shape=tuple(shape), Tshape=INT32))
    if len(joined) in (1, len(parts)):
        return joined[0] if len(parts) > len(joined) else None
    shorter = copy_of(value, *joined, given)
    attrs.assign(shorter.node.attr, N=len(joined))
    return shorter


def _unshaped(value: Value) -> Value:
    while value.kind in RESHAPES:
        value = value.inputs[0]
    return value


def _table(lookup: Value) -> NDArray[np.float32]:
    return np.asarray(lookup.inputs[0].array)


def _kind_of(part: Value, flow: Flow) -> object:
    """Equal for parts that can share a lookup. Each is one row of its own table, for each id."""
    lookup = part
    while lookup.kind in RESHAPES and flow.is_private(lookup):
        lookup = lookup.inputs[0]
    if lookup.kind != "GatherV2" or attrs.integer(lookup.node, "batch_dims"):
        return None
    (table, ids, axis), shape = lookup.inputs, part.shape or ()
    fits = (
        table.array is not None
        and (table.array.dtype.name, table.array.ndim) == ("float32", 2)
        and table.array.size > 0
        and axis.array is not None
        and axis.array == 0
        and ids.shape is not None
        and ids.shape[1:] in ((), (1,))
        and ids.shape != ()
        and shape[1:] in (table.array.shape[1:], (1, *table.array.shape[1:]))
        and flow.is_private(table)
        and flow.is_private(lookup)
    )
    dtype = attrs.dtype(lookup.node, "Tindices").name
    return (shape, dtype) if fits and dtype in ("int32", "int64") else None


def _one_lookup(lookups: list[Value]) -> Value:
    first, tables = lookups[0], list(map(_table, lookups))
    dtype, sizes = attrs.dtype(first.node, "Tindices"), [len(it) for it in tables]
    ids, shape = _columns([it.inputs[1] for it in lookups], dtype), (UNKNOWN, len(lookups))

    def numbers(values: object) -> Value:
        return constant(f"{first.node.name}/rows", values, dtype.name)

    above = make("GreaterEqual", first, ids, numbers(0), shape=shape, T=dtype)
    below = make("Less", first, ids, numbers(sizes), shape=shape, T=dtype)
    is_valid = make("LogicalAnd", first, above, below, shape=shape, T=None)
    moved = make("AddV2", first, ids, numbers(np.cumsum([0, *sizes[:-1]])), shape=shape, T=dtype)
    # A bad id must still fail, and not reach the next table.
    rows = make("SelectV2", first, is_valid, moved, numbers(-1), shape=shape, T=dtype)
    table = constant(f"{first.node.name}/tables", np.concatenate(tables))
    merged = copy_of(first, table, rows, first.inputs[2], shape=(*shape, tables[0].shape[1]))
    merged.node.name = f"{first.node.name}_and_{len(lookups) - 1}_more"
    return merged


def _columns(ids: list[Value], dtype: attrs.DType) -> Value:
    """As one matrix. Often they were cut from just that."""
    whole, shape = (ids[0].inputs or ids)[0], (UNKNOWN, len(ids))
    is_cut = all(it.inputs[:1] == [whole] and _column(it) == n for n, it in enumerate(ids))
    if is_cut and (whole.shape or ())[1:] == shape[1:]:
        return whole
    columns = (
        make("Reshape", it, it, [-1, 1], shape=(UNKNOWN, 1), T=dtype, Tshape=INT32)
        if len(it.shape or ()) == 1
        else it
        for it in ids
    )
    return make("ConcatV2", ids[0], *columns, 1, shape=shape, T=dtype, N=len(ids), Tidx=INT32)


def _column(value: Value) -> int | None:
    """The n of `x[:, n]`, `x[:, n : n + 1]` or an unstacking."""
    if value.kind == "Unpack":
        return value.index if attrs.integer(value.node, "axis") in (1, -1) else None
    limits = [it.array for it in value.inputs[1:]]
    if value.kind != "StridedSlice" or any(it is None or it.shape != (2,) for it in limits):
        return None
    begin, end, strides = (np.asarray(it).tolist() for it in limits)
    masks = [
        attrs.integer(value.node, f"{it}_mask") for it in ("begin", "end", "ellipsis", "new_axis")
    ]
    fits = masks == [1, 1, 0, 0] and not attrs.integer(value.node, "shrink_axis_mask") & 1
    return int(begin[1]) if fits and strides == [1, 1] and end[1] == begin[1] + 1 else None
