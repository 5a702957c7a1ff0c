"""What became of a recipe's calls on one loaded model."""

from dataclasses import dataclass, field

from tfxla.running.comparison import Outputs


@dataclass(frozen=True)
class Failure:
    message: str
    is_ours: bool = False
    """Whether tfxla itself raised it."""


@dataclass
class Served:
    answers: list[Outputs | Failure] = field(default_factory=list)
    not_loaded: Failure | None = None
    compiled: bool = False
    """By the trace of a further call."""
    padded: bool = False
