"""What `tfxla tune` found. docs/formats.md lists the fields."""

from dataclasses import dataclass

from tfxla.graph.signatures import TensorSpec
from tfxla.model.plan import Plan


@dataclass(frozen=True)
class CandidateReport:
    name: str
    status: str
    """`timed`, `failed`, `hung`, `different`, `oversized` or `skipped`."""
    problem: str | None = None
    load: float | None = None
    call: float | None = None
    speed_up: float | None = None
    resident_mb: float | None = None
    p99: float | None = None
    error: float | None = None


@dataclass(frozen=True)
class Accuracy:
    """Of one output of a narrow model."""

    output: str
    error: float
    smallest_cosine: float | None
    top_class_agreement: float | None


@dataclass(frozen=True)
class TuneReport:
    model: str
    output: str | None
    signature: str
    runtime: str
    calls: tuple[tuple[TensorSpec, ...], ...]
    guessed_shapes: tuple[str, ...]
    candidates: tuple[CandidateReport, ...]
    winner: str
    speed_up: float
    speed_up_range: tuple[float, float]
    plan: Plan
    warnings: tuple[str, ...]
    accuracy: tuple[Accuracy, ...] = ()
