"""Sorts and top-k, by TopKV2 on whole-number keys. That is stable, and has a place for NaN."""

from collections.abc import Sequence

from tfxla.graph.attrs import DType
from tfxla.graph.reach import closure
from tfxla.passes.stablehlo.arithmetic import Ops, bits_of, is_float
from tfxla.passes.stablehlo.layout import spread
from tfxla.passes.stablehlo.program import Unsupported
from tfxla.passes.stablehlo.step import Region, Rule, Step
from tfxla.passes.stablehlo.values import Dim, Value

_Key = tuple[Value, Value]
"""The first comes first if it is the smaller."""


def _largest(ops: Ops, keys: Value, count: Dim) -> Value:
    """Their places along the last axis, with the earliest first among equals."""
    dims = (*keys.dims[:-1], count)
    if 0 in dims:
        return ops.filled(0, "int32", dims)
    inputs, outputs = [ops.dense(keys), ops.scalar(count)], [(keys.dtype, dims), ("int32", dims)]
    return ops.ops("TopKV2", inputs, outputs, {"T": DType(keys.dtype), "sorted": True})[1]


def _picked(ops: Ops, value: Value, places: Value) -> Value:
    return ops.take(value, places, value.rank - 1, value.rank - 1)


def _top_k(step: Step) -> list[Value]:
    ops, (value, *given) = step.ops, step.operands
    settings = (
        step.attributes.get("mhlo.attributes") or step.attributes.get("composite_attributes") or {}
    )
    keys = ops.order_key(value)
    keys = keys if settings.get("largest", True) else ops.apply("Invert", keys)
    places = _largest(ops, keys, ops.sizes_in(given[0])[0] if given else settings["k"])
    return [_picked(ops, value, places), places]


def _compared(test: Value) -> list[_Key]:
    """The keys of `a < b`, or of `a < b or (a == b and ...)`, in order."""
    if pair := test.made_by("Less") or test.made_by("Greater")[::-1]:
        return [(pair[0], pair[1])]
    if (pair := test.made_by("LogicalAnd")) and pair[0].made_by("LogicalNot"):  # of two booleans
        return [(pair[0].node.inputs[0], pair[1])]
    either = test.made_by("LogicalOr")
    if either and (both := either[1].made_by("LogicalAnd")):
        first = _compared(either[0])
        if len(first) == 1 and _unwidened(both[0].made_by("Equal")) == _unwidened(first[0]):
            return [*first, *_compared(both[1])]
    raise Unsupported("orders by something other than a list of keys")


def _unwidened(pair: Sequence[Value]) -> set[Value]:
    """A narrow type may be cast to be ordered, but not to be tested for equality."""

    def source(value: Value) -> Value:
        for given in value.made_by("Cast"):
            is_whole = "int" in given.dtype and "int" in value.dtype
            if given.dtype == "bool" or (is_whole and bits_of(given.dtype) < bits_of(value.dtype)):
                return source(given)
        return value

    return set(map(source, pair))


def _keys(ops: Ops, values: Sequence[Value], before: Region) -> list[Value]:
    """Whole numbers, of which the largest is to come first."""
    others = [ops.argument(it.dtype, it.dims) for it in values]
    strange = {it.node for it in others}

    def is_own(key: Value) -> bool:
        return strange.isdisjoint(closure([key.node], lambda node: (it.node for it in node.inputs)))

    def keys_of(left: Sequence[Value], right: Sequence[Value]) -> list[_Key]:
        return _compared(before([it for pair in zip(left, right, strict=True) for it in pair])[0])

    keys = []
    for (a, b), swapped in zip(keys_of(values, others), keys_of(others, values), strict=True):
        if (b, a) != swapped or is_own(a) == is_own(b):
            raise Unsupported("orders by a comparison that treats its two sides differently")
        key = a if is_own(a) else b
        if is_float(key.dtype):  # this comparison takes the two zeros as equal
            key = ops.select(ops.apply("Equal", key, 0), 0, key)
        whole = spread(ops.order_key(key), values[0].dims)
        keys.append(ops.apply("Invert", whole) if is_own(a) else whole)
    return keys


def _sort(step: Step) -> list[Value]:
    ops, rank = step.ops, step.operands[0].rank
    axis = step.attributes.get("dimension", -1) % rank
    order = [*range(axis), *range(axis + 1, rank), axis]
    values = [ops.dense(ops.transpose(it, order)) for it in step.operands]
    length, places = values[0].dims[-1], None
    for key in reversed(_keys(ops, values, step.regions[0])):
        found = _largest(ops, _picked(ops, key, places) if places else key, length)
        places = _picked(ops, places, found) if places else found
    assert places
    return [ops.arranged(_picked(ops, it, places), order, range(rank)) for it in values]


RULES: dict[str, Rule] = {
    "sort": _sort,
    **dict.fromkeys(("mhlo.topk", "chlo.top_k", "stablehlo.dynamic_top_k"), _top_k),
}
