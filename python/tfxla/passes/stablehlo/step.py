"""What a rule gets: one op of a module, with its operands as they have been lowered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfxla.passes.stablehlo.arithmetic import Ops
from tfxla.passes.stablehlo.program import Type
from tfxla.passes.stablehlo.values import Value

Region = Callable[[Sequence[Value]], list[Value]]
"""Builds a region's ops on these arguments. One for scalars takes whole tensors too."""


@dataclass(frozen=True)
class Step:
    ops: Ops
    operands: Sequence[Value]
    types: Sequence[Type]
    """Of its results."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    regions: Sequence[Region] = ()

    @property
    def dtype(self) -> str:
        return self.types[0].dtype

    def numbers(self, name: str, count: int, default: int = 1) -> list[int]:
        """An attribute that lists so many numbers. It may be missing, or give one for all."""
        given = self.attributes.get(name)
        flat = np.ravel(default if given is None else given)
        return [int(it) for it in np.broadcast_to(flat, count)] if count else []


Rule = Callable[[Step], Value | Sequence[Value]]
