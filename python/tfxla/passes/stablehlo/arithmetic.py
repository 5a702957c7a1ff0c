"""Ops that work on each value alone, in a type that every release has a kernel for."""

from functools import cache
from typing import Any

import numpy as np

from tfxla.graph import attrs
from tfxla.graph.attrs import DType
from tfxla.model.schema import NodeDef
from tfxla.passes.stablehlo.layout import MOST_BROADCAST_RANK, Layout, broadcast_rank, spread
from tfxla.passes.stablehlo.program import Unsupported
from tfxla.passes.stablehlo.values import Dim, Size, Value
from tfxla.runtimes.releases import RELEASES
from tfxla.runtimes.tables import CPU, Tables, tables_of

NARROW_FLOATS = ("float16", "bfloat16")
_TESTS = frozenset(
    {"Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual", "IsNan", "IsFinite"}
)
_LOGIC = ("LogicalAnd", "LogicalOr", "LogicalNot")
# In 16 bits, other kernels round more than once, or are missing on some CPUs.
_EXACT_WHEN_NARROW = frozenset({"AddV2", "Sub", "Mul", "RealDiv", "Neg", "Abs", "SelectV2"})
_WIDER = {
    **dict.fromkeys(NARROW_FLOATS, "float32"),
    **dict.fromkeys(("bool", "int8", "int16", "uint8", "uint16"), "int32"),
    **dict.fromkeys(("uint32", "uint64"), "int64"),
}


def is_float(dtype: str) -> bool:
    return "float" in dtype


def bits_of(dtype: str) -> int:
    return 16 if dtype == "bfloat16" else 8 * np.dtype(dtype).itemsize


def extremes(dtype: str) -> tuple[Any, Any]:
    if is_float(dtype):
        return -np.inf, np.inf
    return (False, True) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@cache
def working_type(op: str, dtype: str) -> str:
    """Whole numbers wrap around in a wider type as they do in their own."""
    if dtype in NARROW_FLOATS and op not in _EXACT_WHEN_NARROW:
        return "float32"
    for candidate in (dtype, _WIDER.get(dtype, dtype)):
        attrs.assign((node := NodeDef(op=op)).attr, T=DType(candidate))
        if all(_runs(node, tables_of(it)) for it in (RELEASES[0], RELEASES[-1])):
            return candidate
    raise Unsupported(f"needs {op} for {dtype}, which TensorFlow has no kernel for")


def _runs(node: NodeDef, tables: Tables) -> bool:
    """Some kernels are for types that their op does not allow."""
    allowed = (tables.attr_definitions(node.op) or {})["T"].allowed_values.list.type
    return tables.has_kernel(node, CPU) and (not allowed or node.attr["T"].type in allowed)


class Ops(Layout):
    """All that a lowering builds with."""

    def apply(self, op: str, first: Value, *others: Value | Any) -> Value:
        """They broadcast as in NumPy. A number takes the type of the first."""
        dtype = first.dtype
        given = [
            first,
            *(it if isinstance(it, Value) else self.constant(it, dtype) for it in others),
        ]
        if op in _LOGIC:
            return self._each(op, given, "bool", None)
        working = working_type(op, dtype)
        given = [self.cast(it, working) for it in given]
        if op in _TESTS:
            return self._each(op, given, "bool", working)
        return self.cast(self._each(op, given, working, working), dtype)

    def select(self, test: Value, yes: Value | Any, no: Value | Any) -> Value:
        dtype = (yes if isinstance(yes, Value) else no).dtype
        both = [it if isinstance(it, Value) else self.constant(it, dtype) for it in (yes, no)]
        found = self._each("SelectV2", [test, *both], dtype, dtype)
        return found if test.scalar is None else spread(both[not test.scalar], found.dims)

    def clamp(self, value: Value, least: Value | Any, most: Value | Any) -> Value:
        return self.apply("Minimum", self.apply("Maximum", value, least), most)

    def cast(self, value: Value, dtype: str) -> Value:
        """As TensorFlow casts, which leaves open what a float out of range becomes."""
        if value.dtype == dtype:
            return value
        array = value.node.array
        if (
            array is not None
            and array.size == 1
            and dtype != "bfloat16"
            and array.dtype.kind != "c"
        ):
            with np.errstate(all="ignore"):
                return spread(self.constant(array.astype(dtype), dtype), value.dims)
        if (value.dtype in NARROW_FLOATS or dtype in NARROW_FLOATS) and "float32" not in (
            value.dtype,
            dtype,
        ):
            value = self.cast(value, "float32")
        types = {"SrcT": DType(value.dtype), "DstT": DType(dtype)}
        return self.changed("Cast", value, dtype, T=None, **types)

    def bitcast(self, value: Value, dtype: str) -> Value:
        """To a type of the same width."""
        return (
            value
            if value.dtype == dtype
            else self.changed("Bitcast", value, dtype, type=DType(dtype))
        )

    def changed(self, op: str, value: Value, dtype: str, **attributes: Any) -> Value:
        """For an op that gives each value in another type."""
        return spread(self.op(op, value, dims=value.stored, dtype=dtype, **attributes), value.dims)

    def order_key(self, value: Value) -> Value:
        """Signed whole numbers in the same order. Among floats, that is -NaN < -0 < 0 < NaN."""
        if value.dtype == "uint64":
            return self.apply("BitwiseXor", self.cast(value, "int64"), extremes("int64")[0])
        if not is_float(value.dtype):
            return self.cast(value, _WIDER.get(value.dtype, value.dtype))
        bits = self.bitcast(value, f"int{bits_of(value.dtype)}")
        most = extremes(bits.dtype)[1]
        bits = self.cast(bits, _WIDER.get(bits.dtype, bits.dtype))
        return self.select(self.apply("Less", bits, 0), self.apply("BitwiseXor", bits, most), bits)

    def _each(self, op: str, values: list[Value], dtype: str, working: str | None) -> Value:
        rank = max(it.rank for it in values)
        dims, stored = list[Dim](), list[Dim]()
        for axis in range(-rank, 0):
            having = [it for it in values if it.rank >= -axis and it.dims[axis] != 1]
            # A tensor's own size is simpler than the module's formula for it.
            having.sort(key=lambda it: (isinstance(it.dims[axis], Size), it.aligned[axis] == 1))
            dims.append(having[0].dims[axis] if having else 1)
            stored.append(dims[-1] if any(it.aligned[axis] != 1 for it in having) else 1)
            for it in having[1:]:
                self.note_equal(it.dims[axis], dims[-1])
        stored = stored[rank - max(len(it.stored) for it in values) :]
        if broadcast_rank(tuple(stored), *(it.stored for it in values)) > MOST_BROADCAST_RANK:
            values = [self.dense(spread(it.compact, stored)) for it in values]
        kind = DType(working) if working else None
        return spread(self.op(op, *values, dims=stored, dtype=dtype, T=kind), dims)
