"""What `tfxla inspect` found."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tfxla.analysis.finding import Evidence, Finding
from tfxla.analysis.origins import ExplainedMark
from tfxla.graph.signatures import TensorSpec
from tfxla.passes.cures.cure import Opportunity


@dataclass(frozen=True)
class SignatureReport:
    name: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    compilable: bool
    compile_blockers: tuple[Evidence, ...]
    compilable_in_parts: bool = False
    feeds: Mapping[str, str] = field(default_factory=dict)
    """The tensor behind each input. `fetches` has those behind the outputs."""
    fetches: Mapping[str, str] = field(default_factory=dict)
    same_as: str | None = None


@dataclass(frozen=True)
class MissingKernel:
    op: str
    dtype: str | None
    count: int


@dataclass(frozen=True)
class GraphReport:
    tags: tuple[str, ...]
    tensorflow: str
    signatures: tuple[SignatureReport, ...]
    marks: tuple[ExplainedMark, ...]
    unreached_marks: int
    strippable: bool
    loads: bool
    no_cpu_kernel: tuple[MissingKernel, ...]
    no_gpu_kernel: tuple[MissingKernel, ...]
    cures: tuple[Opportunity, ...]
    findings: tuple[Finding, ...]
    need_libdevice: tuple[MissingKernel, ...] = ()


@dataclass(frozen=True)
class InspectReport:
    """What a model holds and where it runs. docs/formats.md lists the fields."""

    model: str
    target: str
    oldest_release: str | None
    warnings: tuple[str, ...]
    graphs: tuple[GraphReport, ...]

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for graph in self.graphs for finding in graph.findings)
