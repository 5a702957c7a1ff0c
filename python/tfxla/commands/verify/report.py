"""What a verification found."""

from dataclasses import dataclass

from tfxla.errors import TfxlaError
from tfxla.graph.signatures import TensorSpec
from tfxla.running.results import Comparison

SAME, DIFFERENT, SKIPPED = "same", "different", "skipped"


class DoesNotLoad(TfxlaError):
    """The original loads, and the other model does not."""


@dataclass(frozen=True)
class OddCase:
    """One more call, on odd values of the same shapes."""

    values: str
    status: str
    problem: str | None = None


@dataclass(frozen=True)
class Case:
    """One call of one signature, on both models."""

    tags: tuple[str, ...]
    signature: str
    status: str
    """`same`, `different`, or `skipped` where the original gave nothing to compare."""
    problem: str | None = None
    inputs_file: str | None = None
    inputs: tuple[TensorSpec, ...] = ()
    guessed_shapes: tuple[str, ...] = ()
    outputs: tuple[Comparison, ...] = ()
    device: str | None = None
    """`CPU` or `GPU`, by a trace of the other model. None if that gave no answer."""
    odd: tuple[OddCase, ...] = ()


@dataclass(frozen=True)
class VerifyReport:
    """Whether two models give the same answers. docs/formats.md lists the fields."""

    model: str
    other: str
    passed: bool
    model_runtime: str
    other_runtime: str
    seed: int
    warnings: tuple[str, ...]
    cases: tuple[Case, ...]
