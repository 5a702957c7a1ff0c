"""What `tfxla build` is asked for."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfxla.jvm.runtime import Runtime
from tfxla.model.folder import StrPath


@dataclass(frozen=True)
class Cpu:
    name: str
    """As `--cpu` and the jar have it."""
    machine: str
    llvm_name: str
    compiler_flags: tuple[str, ...]

    @property
    def is_native(self) -> bool:
        return self.machine == platform.machine()


_AVX2 = ("-mavx2", "-mfma", "-mf16c")
_AVX512 = (*_AVX2, *(f"-mavx512{it}" for it in ("f", "vl", "bw", "dq", "cd")))
CPUS = {
    it.name: it
    for it in (  # the fastest first, since a program takes the first that it can run
        Cpu("avx512", "x86_64", "x86-64-v4", _AVX512),
        Cpu("avx2", "x86_64", "x86-64-v3", _AVX2),
        Cpu("arm64", "aarch64", "generic", ()),
    )
}


@dataclass(frozen=True)
class Building:
    runtime: Runtime = field(default_factory=Runtime)
    """It runs the source, for its weights and its answers."""
    inputs: Sequence[StrPath] = ()
    signature: str | None = None
    cpus: Sequence[str] = ()
    """By default, all of this machine's architecture."""

    def __post_init__(self) -> None:
        if unknown := [name for name in self.cpus if name not in CPUS]:
            raise ValueError(f"A CPU is one of {', '.join(CPUS)}, unlike {unknown[0]}")

    @property
    def chosen_cpus(self) -> list[Cpu]:
        return [it for it in CPUS.values() if (it.name in self.cpus if self.cpus else it.is_native)]
