"""What `tfxla doctor` found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DeviceReport:
    name: str
    xla: bool
    gflops: float | None


@dataclass(frozen=True)
class Card:
    model: str
    capability: str


@dataclass(frozen=True)
class Problem:
    kind: str
    severity: str
    message: str
    remedy: str


@dataclass(frozen=True)
class DoctorReport:
    """Whether TensorFlow Java and XLA work here. docs/formats.md lists the fields."""

    healthy: bool
    versions: dict[str, str]
    environment: dict[str, str]
    devices: tuple[DeviceReport, ...]
    problems: tuple[Problem, ...]
    cards: tuple[Card, ...] = ()
