"""The plan that `tfxla tune` leaves for the Java library. docs/formats.md is its specification."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, TypeVar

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


# A setting is one line. A report names it as it is `called`, or by its value's own name, unless it
# has its default. If it has a value to `try`, the tuner times that last; one that needs more
# thought has a variation there.
@dataclass(frozen=True)
class SessionSettings:
    inter_op_threads: int = field(default=0, metadata={"called": "one op at a time"})
    intra_op_threads: int = field(
        default=0, metadata={"called": "half the threads", 1: "one thread for each op"}
    )
    remapping: bool = field(default=True, metadata={"called": "remapping", "try": False})
    mixed_precision: bool = field(default=False, metadata={"called": "mixed precision"})


@dataclass(frozen=True)
class ProcessSettings:
    """Typed, so that a model's folder cannot set any other flag or variable."""

    one_dnn: bool | None = field(default=None, metadata={"called": "oneDNN"})
    pooled_memory: bool = field(default=False, init=False)
    """Never set. Released libraries need the key in a plan, and released reports had it."""
    thunk_runtime: bool = field(default=True, metadata={"called": "thunk runtime"})
    caller_works: bool = field(default=False, metadata={"called": "the caller works too"})


_Settings = TypeVar("_Settings", SessionSettings, ProcessSettings)
TO_TRY = {
    each.name: each.metadata["try"]
    for each in (*fields(SessionSettings), *fields(ProcessSettings))
    if "try" in each.metadata
}


def with_values(settings: _Settings, values: Mapping[str, Any]) -> _Settings:
    """Takes those of the values that are its own."""
    return replace(settings, **{key: values[key] for key in values.keys() & asdict(settings)})


def in_words(session: SessionSettings, process: ProcessSettings) -> list[str]:
    """What is not at its default. A setting whose default depends on the machine comes first."""
    chosen = [(each, getattr(it, each.name)) for it in (session, process) for each in fields(it)]
    return [
        ("no " if value is False else "") + each.metadata.get(value, each.metadata["called"])
        for each, value in sorted(chosen, key=lambda pair: pair[0].default is not None)
        if value != each.default
    ]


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
