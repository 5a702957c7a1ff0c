"""The graph that a lowering builds, before any of it is written. Only what is used gets written."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from tfxla.graph.shapes import UNKNOWN, Shape

ARGUMENT = "_Arg"


@dataclass(eq=False)
class Scope:
    """One function: the module's own, or a part of a loop or branch."""

    outer: "Scope | None" = None
    nodes: dict[Any, "Node"] = field(default_factory=dict)
    """By what they compute, so that nothing is computed twice."""
    checks: list["Node"] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Node:
    op: str
    inputs: Sequence["Value"]
    attributes: Mapping[str, Any]
    scope: Scope | None
    """None for a small constant, which each function has for itself."""
    number: int
    """Later nodes have higher ones."""
    shapes: Sequence[Shape]
    array: NDArray[Any] | None = None
    after: Sequence["Node"] = ()
    is_static: bool = False
    """Whether it depends only on constants and sizes."""


@dataclass(frozen=True, repr=False)
class Value:
    """A broadcast is only noted, since most ops that follow one broadcast by themselves."""

    node: Node
    index: int
    dtype: str
    dims: "Dims"
    stored: "Dims"
    """The shape of the node's output. It has the last of `dims`, each as it is or as 1."""

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def compact(self) -> "Value":
        """The node's output as it is."""
        return Value(self.node, self.index, self.dtype, self.stored, self.stored)

    @property
    def aligned(self) -> "Dims":
        """`stored`, with an entry for each axis."""
        return (1,) * (self.rank - len(self.stored)) + self.stored

    @property
    def scalar(self) -> Any:
        """Its one value, if it is a constant that has only one."""
        array = self.node.array
        return array.item() if array is not None and array.size == 1 else None

    def made_by(self, *ops: str) -> Sequence["Value"]:
        """The inputs of its node, if that is one of these ops."""
        return self.node.inputs if self.node.op in ops else ()


@dataclass(frozen=True)
class Function:
    scope: Scope
    arguments: Sequence[Value]
    results: Sequence[Value]
    captured: Sequence[Value] = ()
    """Values of outer scopes, which it takes as further arguments."""


Monomial = tuple[Value, ...]


@dataclass(frozen=True)
class Size:
    """A size that is known only at run time, as a polynomial in int32 scalars."""

    terms: frozenset[tuple[Monomial, int]]

    @staticmethod
    def of(scalar: Value) -> "Size":
        return Size(frozenset({((scalar,), 1)}))

    def __add__(self, other: "Dim") -> "Dim":
        return polynomial([*self.terms, *terms_of(other)])

    def __mul__(self, other: "Dim") -> "Dim":
        return polynomial(
            (tuple(sorted((*a, *b), key=_order)), m * n)
            for a, m in self.terms
            for b, n in terms_of(other)
        )

    def __neg__(self) -> "Dim":
        return self * -1

    def __sub__(self, other: "Dim") -> "Dim":
        return self + -other

    def __rsub__(self, other: "Dim") -> "Dim":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


Dim = int | Size
Dims = tuple[Dim, ...]


def _order(scalar: Value) -> tuple[int, int]:
    return scalar.node.number, scalar.index


def terms_of(size: Dim) -> list[tuple[Monomial, int]]:
    """In an order that is the same in each run, with the constant last."""
    if not isinstance(size, Size):
        return [((), int(size))]
    return sorted(size.terms, key=lambda term: (not term[0], list(map(_order, term[0]))))


def polynomial(terms: Iterable[tuple[Monomial, int]]) -> Dim:
    sums = Counter[Monomial]()
    for monomial, factor in terms:
        sums[monomial] += factor
    kept = {monomial: factor for monomial, factor in sums.items() if factor}
    return Size(frozenset(kept.items())) if any(kept) else kept.get((), 0)


def product(dims: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for size in dims:
        total = total * size
    return total


def shape_of(dims: Iterable[Dim]) -> Shape:
    return tuple(UNKNOWN if isinstance(size, Size) else size for size in dims)


def replaced(dims: Sequence[Dim], axis: int, *sizes: Dim) -> Dims:
    return (*dims[:axis], *sizes, *dims[axis + 1 :])
