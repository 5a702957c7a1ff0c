"""The options, apart from the command so that `import tfxla` needs neither NumPy nor JPype."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tfxla.jvm.process import most_memory
from tfxla.jvm.runtime import Runtime
from tfxla.model.folder import StrPath

EXPLAINED_MODES = ("AS_SAVED", "AUTO", "COMPILE")


@dataclass(frozen=True)
class Explanation:
    """The options of `tfxla explain`. docs/tune.md describes them."""

    runtime: Runtime = field(default_factory=Runtime)
    inputs: Sequence[StrPath] = ()
    signature: str | None = None
    mode: str = "AS_SAVED"
    time_limit: float = 120
    memory_limit: float | None = None
    """In GB."""
    bundle: StrPath | None = None

    def __post_init__(self) -> None:
        if self.mode not in EXPLAINED_MODES:
            raise ValueError(f"{self.mode} is not one of {', '.join(EXPLAINED_MODES)}")
        if not (0 < self.time_limit < 1e6 and self.memory_bytes > 0):
            raise ValueError("the limits must be positive")

    @property
    def memory_bytes(self) -> float:
        return most_memory() if self.memory_limit is None else self.memory_limit * 1e9
