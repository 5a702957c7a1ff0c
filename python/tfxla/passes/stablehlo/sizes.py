"""Arithmetic on free sizes. What it can tell now saves ops, and shows what is never empty."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.graph.attrs import DType
from tfxla.graph.shapes import UNKNOWN, Shape
from tfxla.passes.stablehlo.building import Builder
from tfxla.passes.stablehlo.program import Unsupported
from tfxla.passes.stablehlo.values import Dim, Dims, Size, Value, polynomial, product, terms_of

RESHAPES = ("Reshape", "ExpandDims", "Squeeze")
_INT32 = DType("int32")
_MOST_SIZES = 256


class Sizes(Builder):
    def __init__(self) -> None:
        super().__init__()
        self._least: dict[Dim, float] = {}
        self._equal: dict[Value, Dim] = {}
        self._known: dict[Value, Dim] = {}
        self._of: dict[Value, NDArray[Any]] = {}

    def measured(self, value: Value, shape: Shape) -> Value:
        """With this shape, whose free sizes are read from the tensor."""
        whole = self.op("Shape", value, dims=[len(shape)], dtype="int32")
        dims = tuple(
            self._at_least(self._element(whole, axis), 0) if size == UNKNOWN else size
            for axis, size in enumerate(shape)
        )
        return Value(value.node, value.index, value.dtype, dims, dims)

    def least(self, size: Dim) -> float:
        """A lower bound."""
        size = self.resolved(size)
        if not isinstance(size, Size):
            return size
        offset = dict(size.terms).get((), 0)
        total = 0.0
        for monomial, factor in terms_of(size - offset):
            bounds = [self._least.get(Size.of(it), -math.inf) for it in monomial]
            total += factor * math.prod(bounds) if min(factor, *bounds) >= 0 else -math.inf
        return offset + max(total, self._least.get(size - offset, -math.inf))

    def note_at_least(self, size: Dim, bound: Dim) -> None:
        if isinstance(gap := size - bound, Size) and self.scope is self.root:
            offset = dict(gap.terms).get((), 0)
            self._least[gap - offset] = max(self._least.get(gap - offset, -math.inf), -offset)

    def note_equal(self, size: Dim, to: Dim) -> None:
        """From now on, `to` stands for `size`, if that is one scalar."""
        size, to = self.resolved(size), self.resolved(to)
        (monomial, factor), *others = terms_of(size)
        is_scalar = len(monomial) == 1 and factor == 1 and not others
        is_circular = any(set(monomial) & set(each) for each, _ in terms_of(to))
        if is_scalar and not is_circular and self.scope is self.root:
            self._equal[monomial[0]] = to

    def resolved(self, size: Dim) -> Dim:
        terms = terms_of(size)
        if self._equal.keys().isdisjoint(it for monomial, _ in terms for it in monomial):
            return size
        parts = (
            product([factor, *(self._equal.get(it, Size.of(it)) for it in monomial)])
            for monomial, factor in terms
        )
        return self.resolved(reduce(operator.add, parts))

    def larger(self, a: Dim, b: Dim) -> Dim:
        if self.least(a - b) >= 0 or self.least(b - a) >= 0:
            return a if self.least(a - b) >= 0 else b
        found = self.op("Maximum", self.scalar(a), self.scalar(b), dims=())
        return self._at_least(found, max(self.least(a), self.least(b)))

    def smaller(self, a: Dim, b: Dim) -> Dim:
        if self.least(a - b) >= 0 or self.least(b - a) >= 0:
            return b if self.least(a - b) >= 0 else a
        found = self.op("Minimum", self.scalar(a), self.scalar(b), dims=())
        return self._at_least(found, min(self.least(a), self.least(b)))

    def quotient(self, size: Dim, divisor: int) -> Dim:
        """Rounded down."""
        terms = terms_of(self.resolved(size))
        if all(factor % divisor == 0 for monomial, factor in terms if monomial):
            return polynomial((monomial, factor // divisor) for monomial, factor in terms)
        found = self.op("FloorDiv", self.scalar(size), self.constant(divisor), dims=())
        least = self.least(size)
        return self._at_least(found, least // divisor if math.isfinite(least) else least)

    def windows(self, size: Dim, span: Dim, stride: int) -> Dim:
        """How many fit."""
        return self.larger(self.quotient(size - span, stride) + 1, 0)

    def scalar(self, size: Dim) -> Value:
        def combined(op: str, values: Sequence[Value]) -> Value:
            return reduce(lambda a, b: self.op(op, a, b, dims=()), values)

        parts = [
            combined("Mul", [*monomial, *[self.constant(factor)] * (factor != 1 or not monomial)])
            for monomial, factor in terms_of(size)
        ]
        self._known[total := combined("AddV2", parts)] = size
        return total

    def vector(self, sizes: Sequence[Dim]) -> Value:
        if not any(isinstance(size, Size) for size in sizes):
            return self.constant(list(sizes))
        return self.op("Pack", *map(self.scalar, sizes), dims=[len(sizes)], N=len(sizes))

    def sizes_in(self, value: Value) -> Dims:
        """The values of a small tensor of whole numbers, in row-major order."""
        shape = [it for it in value.dims if isinstance(it, int)]
        if len(shape) < value.rank or math.prod(shape) > _MOST_SIZES:
            raise Unsupported("takes its sizes from a tensor that is no short list")
        return tuple(map(self.resolved, np.broadcast_to(self._sizes(value), shape).flat))

    def numbers_in(self, value: Value) -> list[int]:
        numbers = [it for it in self.sizes_in(value) if not isinstance(it, Size)]
        if len(numbers) != product(value.dims):
            raise Unsupported("has a stride or a dilation that is not a constant")
        return numbers

    def _sizes(self, value: Value) -> NDArray[Any]:
        # What was made in a loop or branch is not at hand outside it.
        stored = value.compact
        if stored not in self._of or self.scope is not self.root:
            found = np.asarray(self._follow(stored), object).reshape(
                stored.node.shapes[stored.index]
            )
            if self.scope is not self.root:
                return found
            self._of[stored] = found
        return self._of[stored]

    def _follow(self, value: Value) -> Any:
        node, inputs = value.node, value.node.inputs
        arithmetic: dict[str, Callable[[Dim, Dim], Dim]] = {
            **{"AddV2": operator.add, "Sub": operator.sub, "Mul": operator.mul},
            **{"Maximum": self.larger, "Minimum": self.smaller},
        }
        if value in self._known:
            return self._known[value]
        if node.array is not None:
            return node.array.astype(np.int64).astype(object)
        shapes = [it.node.shapes[it.index] for it in inputs]
        is_small = all(UNKNOWN not in it and math.prod(it) <= _MOST_SIZES for it in shapes)
        if inputs and is_small and {it.dtype for it in inputs} <= {"int32", "int64"}:
            if node.op in (*RESHAPES, "Cast", "Identity") and value.dtype in ("int32", "int64"):
                return self._sizes(inputs[0])
            if node.op in arithmetic:
                return np.frompyfunc(arithmetic[node.op], 2, 1)(*map(self._sizes, inputs))
            if node.op == "Pack":
                return np.stack(list(map(self._sizes, inputs)))
            if node.op == "ConcatV2":
                return np.concatenate(list(map(self._sizes, inputs[:-1])), inputs[-1].scalar)
            if node.op in ("Fill", "BroadcastTo"):
                return np.broadcast_to(self._sizes(inputs[node.op == "Fill"]), node.shapes[0])
        if value.dtype != "int32":
            types = {"SrcT": DType(value.dtype), "DstT": _INT32, "T": None}
            value = self.op("Cast", value, dims=value.dims, dtype="int32", **types)
        if not value.rank:
            return Size.of(value)
        count = math.prod(node.shapes[value.index])
        flat = self.op("Reshape", value, self.constant([count]), dims=[count])
        return [Size.of(self._element(value if value.rank == 1 else flat, n)) for n in range(count)]

    def _element(self, vector: Value, position: int) -> Value:
        limits = map(self.constant, ([position], [position + 1], [1]))
        return self.op("StridedSlice", vector, *limits, dims=(), Index=_INT32, shrink_axis_mask=1)

    def _at_least(self, scalar: Value, bound: float) -> Size:
        size = self._known[scalar] = Size.of(scalar)
        self._least[size] = max(self._least.get(size, -math.inf), bound)
        return size
