"""The calls that a model is tuned for, and the axes on which they differ."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfxla.commands.tune.settings import SizeRange
from tfxla.errors import TfxlaError
from tfxla.graph.shapes import UNKNOWN
from tfxla.graph.signatures import TensorSpec
from tfxla.jvm.driver import Arrays

_MOST_SIZES = 128
_MOST_CALLS = 6
_MOST_CONCURRENT_CALLS = 32
_MOST_ELEMENTS = 1 << 28


@dataclass(frozen=True)
class VaryingAxis:
    uses: tuple[tuple[str, int], ...]
    """The inputs and axes that always have one size."""
    sizes: tuple[int, ...]
    """Sorted, with repeats, as a sample of the traffic."""

    def size_in(self, call: Arrays) -> int:
        name, axis = self.uses[0]
        return int(call[name].shape[axis])

    def resized(self, call: Arrays, size: int) -> Arrays:
        """Cut short or repeated."""
        result = dict(call)
        for name, axis in self.uses:
            result[name] = np.take(result[name], range(size), axis, mode="wrap")
        return result

    def __str__(self) -> str:
        return ", ".join(f"{name} axis {axis}" for name, axis in self.uses)


@dataclass(frozen=True)
class Traffic:
    calls: tuple[Arrays, ...]
    """A few, from small to large, to time and to compare answers on."""
    axes: tuple[VaryingAxis, ...]
    concurrent_calls: tuple[Arrays, ...] = ()
    """For many callers. With only a few sizes, their calls would merge too well."""


def check_ranges(ranges: Sequence[SizeRange], specs: Sequence[TensorSpec]) -> None:
    free = {(s.name, axis) for s in specs for axis, n in enumerate(s.shape or ()) if n == UNKNOWN}
    for name, axis in ((name, each.axis) for each in ranges for name in each.inputs):
        if (name, axis) not in free:
            raise TfxlaError(
                f"A range names axis {axis} of {name}, which is not free, or names it twice.",
                "Choose among the axes that show as ?.",
                map(str, specs),
            )
        free.remove((name, axis))


def traffic_of(given: Sequence[Arrays], ranges: Sequence[SizeRange], callers: int = 1) -> Traffic:
    if len({tuple(array.ndim for array in call.values()) for call in given}) > 1:
        raise TfxlaError("The inputs files differ in rank.", "Tune for inputs of one rank.")
    ranged = [
        VaryingAxis(
            tuple((name, each.axis) for name in each.inputs),
            tuple(map(int, np.unique(np.linspace(each.least, each.most, _MOST_SIZES).round()))),
        )
        for each in ranges
    ]
    tied = defaultdict(list)
    for name, array in given[0].items():
        for axis in range(array.ndim):
            sizes = tuple(call[name].shape[axis] for call in given)
            if len(set(sizes)) > 1 and not any((name, axis) in each.uses for each in ranged):
                tied[sizes].append((name, axis))
    seen = [VaryingAxis(tuple(uses), tuple(sorted(sizes))) for sizes, uses in tied.items()]

    few = min(max(len(given), 4 if ranged else 1), _MOST_CALLS)
    many = _MOST_CONCURRENT_CALLS if ranged else min(len(given), _MOST_CONCURRENT_CALLS)
    concurrent_calls = _spread(given, ranged, many) if callers > 1 else ()
    return Traffic(_spread(given, ranged, few), (*seen, *ranged), concurrent_calls)


def _spread(
    given: Sequence[Arrays], ranged: Sequence[VaryingAxis], count: int
) -> tuple[Arrays, ...]:
    ordered = sorted(given, key=lambda call: sum(array.size for array in call.values()))
    calls = []
    for share in np.linspace(0, 1, count):
        call = ordered[round(share * (len(ordered) - 1))]
        for each in ranged:
            size, now = each.sizes[round(share * (len(each.sizes) - 1))], each.size_in(call)
            if not now or call[each.uses[0][0]].size // now * size > _MOST_ELEMENTS:
                raise TfxlaError(f"{each} cannot be made {size} long.", "Give a smaller range.")
            call = each.resized(call, size)
        calls.append(call)
    return tuple(calls)
