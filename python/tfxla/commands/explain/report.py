"""What `tfxla explain` found. docs/formats.md lists the fields."""

from dataclasses import dataclass

from tfxla.graph.signatures import TensorSpec
from tfxla.running.results import CompiledPart

# How often a cost is taken to be paid, for ranking.
_TIMES_PAID = {"start": 1, "compilation": 10, "call": 100}


@dataclass(frozen=True)
class Timing:
    """In seconds. What the run did not get to is None."""

    load: float | None = None
    first_call: float | None = None
    compilation: float | None = None
    steady_call: float | None = None
    stopped: str | None = None

    @property
    def start(self) -> float:
        """From nothing to the first answer, or to being stopped."""
        return (self.load or 0) + (self.first_call or 0)


@dataclass(frozen=True)
class Experiment:
    name: str
    timing: Timing


@dataclass(frozen=True)
class UncompiledOp:
    op: str
    device: str
    steps: int
    reason: str
    fell_back_to_cpu: bool


@dataclass(frozen=True)
class Probe:
    inputs: tuple[str, ...]
    change: str
    """`shape` or `value`."""
    detail: str
    recompiles: bool
    seconds: float
    given: bool = False
    """Whether it is one of the user's own calls."""


@dataclass(frozen=True)
class Cause:
    kind: str
    where: str
    detail: str
    seconds: float
    per: str
    remedy: str

    @property
    def weight(self) -> float:
        return self.seconds * _TIMES_PAID[self.per]


@dataclass(frozen=True)
class ExplainReport:
    model: str
    signature: str
    mode: str
    runtime: str
    inputs: tuple[TensorSpec, ...]
    guessed_shapes: tuple[str, ...]
    timing: Timing
    compiled: tuple[CompiledPart, ...]
    uncompiled: tuple[UncompiledOp, ...]
    probes: tuple[Probe, ...]
    experiments: tuple[Experiment, ...]
    causes: tuple[Cause, ...]
    warnings: tuple[str, ...]
