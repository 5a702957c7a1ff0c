"""The options, apart from the command so that `import tfxla` needs neither NumPy nor JPype."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tfxla.jvm.runtime import Runtime
from tfxla.model.folder import StrPath

TOLERANCE_TYPES = (
    *("float", "float16", "bfloat16", "float32", "float64"),
    *("int32", "int64", "uint8", "uint16"),
)


@dataclass(frozen=True)
class Verification:
    """The options of `tfxla verify`. docs/rewrite.md describes them."""

    runtime: Runtime = field(default_factory=Runtime)
    target: str | None = None
    inputs: Sequence[StrPath] = ()
    signatures: Sequence[str] = ()
    rtol: Mapping[str, float] = field(default_factory=dict)
    atol: Mapping[str, float] = field(default_factory=dict)
    seed: int = 0
    timeout: float = 900
    feeds: Sequence[str] = ()
    fetches: Sequence[str] = ()
    expect: StrPath | None = None
    """A .npz file of outputs, which stands in for the other model."""

    def __post_init__(self) -> None:
        for dtype, value in (*self.rtol.items(), *self.atol.items()):
            if dtype not in TOLERANCE_TYPES:
                raise ValueError(f"{dtype} is not one of {', '.join(TOLERANCE_TYPES)}")
            if not 0 <= value < math.inf:
                raise ValueError(f"a tolerance must be finite and not negative, unlike {value}")
        if self.seed < 0 or not 0 < self.timeout < 1e6:
            raise ValueError("the seed must not be negative, and the timeout must be positive")
        if (self.feeds and not self.fetches) or (self.fetches and self.signatures):
            raise ValueError("what to feed needs what to fetch, and those replace the signatures")
        if self.expect is not None and len(self.signatures) > 1:
            raise ValueError("expected outputs are for one signature")
