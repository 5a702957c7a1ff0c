"""A StableHLO module as plain data, which needs no MLIR to be walked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tfxla.graph.shapes import Shape


class Unsupported(Exception):
    """Why something has no form in ordinary ops, as the end of a sentence about a module."""


@dataclass(frozen=True)
class Type:
    dtype: str
    """As NumPy spells it, or else as MLIR does."""
    shape: Shape


@dataclass(frozen=True)
class Operation:
    name: str
    """Without its dialect. A custom call has the name of its target."""
    operands: Sequence[int]
    operand_ranks: Sequence[int]
    results: Mapping[int, Type]
    attributes: Mapping[str, Any]
    regions: Sequence["Block"]
    place: str
    """In the JAX program, such as `jit(apply)/Dense_0/dot_general`."""


@dataclass(frozen=True)
class Block:
    """Values are numbered. A block may use those of the blocks around it."""

    arguments: Mapping[int, Type]
    operations: Sequence[Operation]
    results: Sequence[int]


Module = Mapping[str, Block]
"""Its functions by name."""
