"""The options, apart from the command so that `import tfxla` needs neither NumPy nor JPype."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tfxla.jvm.runtime import Runtime
from tfxla.model.folder import StrPath

PRECISIONS = ("int8", "bf16", "f16")
_MOST_CALLERS = 1024


@dataclass(frozen=True)
class SizeRange:
    """One axis of these inputs takes any size from `least` to `most`."""

    inputs: Sequence[str]
    axis: int
    least: int
    most: int

    def __post_init__(self) -> None:
        if not self.inputs or self.axis < 0 or not 0 < self.least <= self.most < 1 << 31:
            raise ValueError("a range needs inputs, an axis, and positive sizes from low to high")


@dataclass(frozen=True)
class Tuning:
    """The options of `tfxla tune`. docs/tune.md describes them."""

    runtime: Runtime = field(default_factory=Runtime)
    inputs: Sequence[StrPath] = ()
    ranges: Sequence[SizeRange] = ()
    signature: str | None = None
    budget: float = 600
    """In seconds."""
    callers: int = 1
    precision: str | None = None
    max_error: float = 0.02
    max_memory: float | None = None
    """In MB."""
    keep_inputs: bool = False
    """Whether the plan holds one of the real calls, to warm up with."""

    def __post_init__(self) -> None:
        if not 0 < self.budget < 1e6:
            raise ValueError("the budget must be positive")
        if not 1 <= self.callers <= _MOST_CALLERS:
            raise ValueError(f"the callers must number from 1 to {_MOST_CALLERS}")
        if self.precision not in (None, *PRECISIONS):
            raise ValueError(f"the precision must be one of {', '.join(PRECISIONS)}")
        if not 1e-6 <= self.max_error <= 1:
            raise ValueError("the most error must be from 0.000001 to 1, as in 0.02 for 2%")
        if self.max_memory is not None and not self.max_memory > 0:
            raise ValueError("the most memory must be a positive number of MB")
