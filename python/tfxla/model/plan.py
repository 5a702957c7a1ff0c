"""The plan that `tfxla tune` leaves for the Java library. docs/formats.md is its specification."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

FORMAT_VERSION = 2
PLAN_FILE = "tfxla.json"


@dataclass(frozen=True)
class Hardware:
    tf_java: str
    device: str
    cpu: str
    cores: int
    gpu: str | None = None
    """Its model, if the device is a GPU."""
    features: tuple[str, ...] = ()
    """The CPU's vector instructions, and `oneDNN` if the natives have its kernels."""


@dataclass(frozen=True)
class Precision:
    type: str
    max_error_ppm: int


@dataclass(frozen=True)
class SessionSettings:
    inter_op_threads: int = 0
    intra_op_threads: int = 0
    remapping: bool = field(default=True, init=False)
    """Always on. The plan's format has the field."""
    mixed_precision: bool = False


@dataclass(frozen=True)
class ProcessSettings:
    """Typed, so that a model's folder cannot set any other flag or variable."""

    one_dnn: bool | None = None
    pooled_memory: bool = field(default=False, init=False)
    """Always off. The plan's format has the field."""
    thunk_runtime: bool = True
    caller_works: bool = False


@dataclass(frozen=True)
class PaddedInput:
    name: str
    axis: int
    fill: int = 0


@dataclass(frozen=True)
class TrimmedOutput:
    name: str
    axis: int


@dataclass(frozen=True)
class Length:
    """An output's length as a function of the inputs'."""

    scale: int = 1
    offset: int = 0
    divisor: int = 1

    def at(self, size: int) -> int:
        return max((self.scale * size + self.offset) // self.divisor, 0)


@dataclass(frozen=True)
class ScaledOutput(TrimmedOutput):
    length: Length


@dataclass(frozen=True)
class AxisBuckets:
    buckets: tuple[int, ...]
    inputs: tuple[PaddedInput, ...]
    outputs: tuple[TrimmedOutput, ...]


@dataclass(frozen=True)
class WarmUpInput:
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class ValuedInput(WarmUpInput):
    values: tuple[str, ...]
    """In base64: each string, or else all the numbers in one."""


@dataclass(frozen=True)
class Plan:
    graph: str
    measured_on: Hardware
    tags: tuple[str, ...]
    mode: str
    session: SessionSettings
    process: ProcessSettings
    batch_buckets: tuple[int, ...]
    axis_buckets: tuple[AxisBuckets, ...]
    warm_up: tuple[Mapping[str, WarmUpInput], ...]
    signature: str = "serving_default"
    """The one that the buckets and the warm-up are for."""
    other_signatures: Mapping[str, tuple[Mapping[str, WarmUpInput], ...]] = field(
        default_factory=dict
    )
    """Those that have the same buckets, each with its own warm-up."""
    callers: int = 1
    """How many it was tuned for."""
    max_wait_us: int | None = None
    """None unless calls are merged."""
    precision: Precision | None = None
    needs: tuple[str, ...] = ()
    """Of `Hardware.features`."""

    def to_bytes(self) -> bytes:
        stored = {"format": FORMAT_VERSION, **asdict(self)}
        keys = ("batch_buckets", "axis_buckets", "max_wait_us", "warm_up")
        shaping = {key: stored.pop(key) for key in keys}
        stored["signatures"] = {stored.pop("signature"): shaping} | {
            name: shaping | {"warm_up": calls}
            for name, calls in stored.pop("other_signatures").items()
        }
        return json.dumps(stored, indent=2).encode() + b"\n"
