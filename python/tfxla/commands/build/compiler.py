"""All that knows of tfcompile, the ahead-of-time compiler in TensorFlow's wheel.

It is no longer developed, so it is pinned. Nothing that it writes is part of a jar's format.
"""

import importlib
import importlib.metadata
import importlib.util
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfxla.commands.build.settings import Cpu
from tfxla.errors import TfxlaError
from tfxla.graph.shapes import Shape
from tfxla.model.helper import Helper, HelperStopped, serve
from tfxla.passes.program import Program
from tfxla.passes.program.policy import COMPILER, refuse

_FLAGS = (
    "--xla_cpu_multi_thread_eigen=false",
    "--xla_cpu_enable_fast_math=false",
    "--xla_cpu_enable_fast_min_max=false",  # which would drop NaN
    "--xla_cpu_prefer_vector_width=512",
)
_TEMPORARY, _ARGUMENT = 1, 2


class _Failure(Exception):
    pass


@dataclass(frozen=True)
class Buffer:
    size: int
    argument: int | None
    is_temporary: bool
    """The caller provides its memory. A buffer that is neither of the two is in the code."""


@dataclass(frozen=True)
class Code:
    """An object file with one function, which takes a table of buffers."""

    file: Path
    entry: str
    buffers: Sequence[Buffer]
    results: Sequence[int]
    """The buffer of each fetched node."""
    shapes: Sequence[Shape]
    result_table: int


def wheel_folder() -> Path:
    """It also holds the sources of XLA's runtime."""
    spec = importlib.util.find_spec("tensorflow")
    folder = Path(spec.origin).parent if spec and spec.origin else None
    found = importlib.metadata.distributions(path=[str(folder.parent)] if folder else [])
    versions = [it.version for it in found if re.fullmatch("tensorflow([-_]cpu)?", it.name)]
    if not folder or not any(it.startswith(f"{COMPILER.tensorflow}.") for it in versions):
        has = f"this Python has {versions[0]}" if versions else "it is not installed"
        raise TfxlaError(
            f"A build needs the compiler in TensorFlow {COMPILER.tensorflow}, and {has}.",
            "Install the extra with pip install 'tfxla[build]', if need be in a new environment.",
        )
    return folder


class Compiler(Helper):
    def __init__(self) -> None:
        super().__init__(__name__, {"XLA_FLAGS": " ".join(_FLAGS), "TF_XLA_FLAGS": ""})

    def compile(self, program: Program, shapes: Sequence[Shape], cpu: Cpu, stem: Path) -> Code:
        """`shapes` are those of the inputs. The files and the function are named after `stem`."""
        feeds = zip(program.feeds, [*shapes, *(it.shape for it in program.weights)], strict=True)
        config = [f'fetch {{ id {{ node_name: "{name}" }} }}' for name in program.fetches]
        for name, shape in feeds:
            sizes = " ".join(f"dim {{ size: {size} }}" for size in shape)
            config.append(f'feed {{ id {{ node_name: "{name}" }} shape {{ {sizes} }} }}')
        stem.with_suffix(".pb").write_bytes(program.graph)
        stem.with_suffix(".pbtxt").write_text("\n".join(config))
        try:
            self.ask("compile", stem, f"{cpu.machine}-unknown-linux-gnu", cpu.llvm_name)
        except (_Failure, HelperStopped) as error:
            refuse([f"XLA cannot compile it: {' '.join(str(error).split())[:600]}"])
        return _described(stem, len(program.fetches))


def _described(stem: Path, results: int) -> Code:
    """The compiler says what its function takes only in a C++ header."""
    header = stem.with_suffix(".h").read_text()

    def numbers(name: str) -> tuple[int, ...]:
        (listed,) = re.findall(rf"{name}\[\w*\] = \{{([^}}]*)\}}", header)
        return tuple(map(int, re.findall(r"-?\d+", listed)))

    buffers = []
    for packed, argument in re.findall(r"EncodedBufferInfo\{(\d+)ULL, (~?\d+)U", header):
        size, kind = divmod(int(packed), 4)
        buffers.append(
            Buffer(size, int(argument) if kind == _ARGUMENT else None, kind == _TEMPORARY)
        )
    shapes = [tuple(it for it in numbers(f"kResult{n}Shapes") if it >= 0) for n in range(results)]
    (table,) = re.findall(r"kResultIndex = (\d+);", header)
    places = numbers("kResultIndexToBufferIndex")
    return Code(stem.with_suffix(".o"), stem.name, buffers, places, shapes, int(table))


def main() -> None:
    """The child's side."""
    tfcompile = importlib.import_module("tensorflow.python._pywrap_tfcompile")

    def compile_one(stem: Path, triple: str, cpu: str) -> None:
        try:
            tfcompile.Compile(
                graph=f"{stem}.pb",
                config=f"{stem}.pbtxt",
                target_triple=triple,
                target_cpu=cpu,
                entry_point=stem.name,
                cpp_class="Program",
                out_function_object=f"{stem}.o",
                out_metadata_object=f"{stem}.metadata",
                out_header=f"{stem}.h",
            )
        except Exception as error:  # TensorFlow's own kinds, which only this process has
            raise _Failure(str(error)) from None

    serve({"compile": compile_one}, _Failure)
