"""What `tfxla build` made. docs/formats.md lists the fields."""

from dataclasses import dataclass

from tfxla.graph.signatures import TensorSpec


@dataclass(frozen=True)
class BuildReport:
    model: str
    output: str
    signature: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    cpus: tuple[str, ...]
    checked_cpus: tuple[str, ...]
    checked_calls: int
    jar_bytes: int
    weight_bytes: int
    call: float
    source_call: float
    warnings: tuple[str, ...]
