"""Recognises indices that pick a block, or a regular stride, of a tensor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Grid:
    ranges: tuple[range, ...]
    """For each indexed axis."""
    order: tuple[int, ...]
    """The axes, from the one whose index changes most slowly."""


def as_grid(rows: NDArray[Any], sizes: Sequence[int]) -> Grid | None:
    """Each row is one index. Any that repeats, falls or is out of range rules a grid out."""
    if len(rows) < 2 or rows.min() < 0 or (rows >= np.array(sizes)).any():
        return None
    ranges, pauses = [], []
    for column in rows.T:
        changes = np.flatnonzero(column != column[0])
        step = int(column[changes[0]] - column[0]) if len(changes) else 1
        if step < 0:
            return None
        ranges.append(range(int(column[0]), int(column.max()) + 1, step))
        pauses.append(changes[0] if len(changes) else len(rows))
    if math.prod(map(len, ranges)) != len(rows):
        return None
    order = sorted(range(len(ranges)), key=lambda axis: -pauses[axis])
    columns = np.meshgrid(*(ranges[axis] for axis in order), indexing="ij")
    regular = all(
        (rows[:, axis] == c.ravel()).all() for axis, c in zip(order, columns, strict=True)
    )
    return Grid(tuple(ranges), tuple(order)) if regular else None
