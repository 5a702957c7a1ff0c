"""What runs of a model give to the reports, which must import neither NumPy nor JPype."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    name: str
    dtype: str
    shape: tuple[int, ...]
    problem: str | None
    error: float | None = None
    tolerance: float | None = None
    """With `error`, at the value that is furthest out in proportion to what it is allowed."""


@dataclass(frozen=True)
class CompiledPart:
    kind: str
    name: str
    device: str


@dataclass(frozen=True)
class Trace:
    """What XLA did in one call, by TensorFlow's trace of it."""

    parts: tuple[CompiledPart, ...]
    steps: Mapping[str, Mapping[str, int]]
    """Of ops outside XLA, by device and op."""

    @property
    def used_xla(self) -> bool:
        return bool(self.parts)

    @property
    def ops_outside_xla(self) -> Mapping[str, int]:
        return dict(sum(map(Counter, self.steps.values()), Counter[str]()).most_common())

    def __str__(self) -> str:
        parts = ", ".join(f"the {it.kind} {it.name!r} on {it.device}" for it in self.parts[:5])
        ops = ", ".join(f"{count} {op}" for op, count in list(self.ops_outside_xla.items())[:8])
        return (
            f"XLA {f'ran {parts}' if parts else 'did not run'}. Outside XLA ran {ops or 'nothing'}."
        )
