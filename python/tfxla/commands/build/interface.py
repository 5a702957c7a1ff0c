"""What a program takes and gives, and where each of those lies in a call's memory."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tfxla.errors import TfxlaError
from tfxla.graph.shapes import UNKNOWN, Shape
from tfxla.graph.signatures import TensorSpec
from tfxla.passes.program import TYPES

MOST_BYTES = (1 << 31) - 1
"""Of the weights, and of a call's memory. Each is one ByteBuffer."""
_ALIGNMENT = 64
_BATCH = 32
_MOST_BATCH_BYTES = 1 << 22


def laid_out(sizes: Iterable[int], start: int = 0) -> list[int]:
    """The offset of each block, and then the end of the last."""
    offsets = [start]
    for size in sizes:
        offsets.append(offsets[-1] + -(-max(size, 1) // _ALIGNMENT) * _ALIGNMENT)
    return offsets


def has_rows(spec: TensorSpec) -> bool:
    return (spec.shape or ())[:1] == (UNKNOWN,)


def shape_for(spec: TensorSpec, rows: int) -> Shape:
    return tuple(rows if size == UNKNOWN else size for size in spec.shape or ())


def bytes_for(spec: TensorSpec, rows: int) -> int:
    return math.prod(shape_for(spec, rows)) * np.dtype(spec.dtype).itemsize


@dataclass(frozen=True)
class Interface:
    """A first size is UNKNOWN where a call may have any number of rows. All others are fixed."""

    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]
    failures: Sequence[str]
    least_rows: int = 1

    @property
    def batches(self) -> tuple[int, ...]:
        """The rows that there is code for. A call takes its rows in the largest that fit."""
        specs = [*self.inputs, *self.outputs]
        is_small = sum(bytes_for(it, _BATCH) for it in specs) <= _MOST_BATCH_BYTES
        return (_BATCH, 1) if any(map(has_rows, self.inputs)) and is_small else (1,)

    @cached_property
    def offsets(self) -> list[int]:
        """Of the inputs, the outputs, the failures' flags, and then of the code's own buffers."""
        sizes = [bytes_for(it, self.batches[0]) for it in (*self.inputs, *self.outputs)]
        return laid_out([*sizes, len(self.failures) + 1])


def require_types(specs: Iterable[TensorSpec]) -> None:
    if strange := [str(it) for it in specs if it.dtype not in TYPES]:
        raise TfxlaError(
            f"A program takes and gives only {', '.join(TYPES)}.",
            "Export a signature with those, or serve the model with tfxla tune and XlaModel.",
            strange,
        )
