"""Links compiled code, and the parts of XLA's runtime that it calls, into shared libraries."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfxla.commands.build.compiler import Code, wheel_folder
from tfxla.commands.build.interface import Interface, bytes_for, laid_out
from tfxla.commands.build.settings import Cpu
from tfxla.errors import TfxlaError
from tfxla.jvm.jdk import INSTALL_ADVICE, require_java
from tfxla.model.scratch import cache_folder, temporary_folder
from tfxla.passes.program.policy import COMPILER, refuse

_SOURCES = "xla_aot_runtime_src/xla/service/cpu"
# Its one check would need TensorFlow's logging, and its template is instantiated elsewhere.
_CONVOLUTION = """
#include "tsl/platform/logging.h"
#undef CHECK_EQ
#define CHECK_EQ(a, b)
#include "runtime_single_threaded_conv{0}d.cc"
namespace xla::cpu::internal {{ CONV{0}D_INSTANTIATE_TEMPLATE(Eigen::DefaultDevice, float); }}
"""
# The source of each function that the code may call, by its name after `__xla_cpu_runtime_`.
_RUNTIME = {
    "EigenSingleThreadedMatMulF32": '#include "runtime_single_threaded_matmul_f32.cc"',
    "EigenSingleThreadedMatMulF64": '#include "runtime_single_threaded_matmul_f64.cc"',
    "EigenSingleThreadedMatMulS32": '#include "runtime_single_threaded_matmul_s32.cc"',
    "EigenSingleThreadedConv2DF32": _CONVOLUTION.format(2),
    "EigenSingleThreadedConv3DF32": _CONVOLUTION.format(3),
    "KeyValueSort": '#include "runtime_key_value_sort.cc"',
    "TopKF32": '#include "runtime_topk.cc"',
}
_COMPILING = (
    *("-std=c++17", "-O2", "-fPIC", "-w", "-DNDEBUG", "-fno-exceptions", "-fvisibility=hidden"),
    *("-ffunction-sections", "-fdata-sections", "-DEIGEN_MPL2_ONLY"),
    "-DEIGEN_STACK_ALLOCATION_LIMIT=4096",  # a Java thread's stack may be nearly full
    "-DEIGEN_USE_AVX512_GEMM_KERNELS=0",  # XLA's convolutions do not compile with these
)
_LINKING = (
    *("-shared", "-s", "-static-libstdc++", "-static-libgcc"),
    "-Wl,--gc-sections,--no-undefined,--as-needed,--exclude-libs,ALL,-Bsymbolic,-z,noexecstack",
)


@dataclass(frozen=True)
class Library:
    contents: bytes
    workspace_bytes: int
    has_runtime: bool


class Linker:
    def __init__(self, cpu: Cpu) -> None:
        """Raises TfxlaError if a tool is missing."""
        self.cpu, self._wheel = cpu, wheel_folder()
        usual = "c++" if cpu.is_native else f"{cpu.machine}-linux-gnu-g++"
        self._command = shlex.split((cpu.is_native and os.environ.get("CXX")) or usual)
        if not shutil.which(self._command[0]):
            package = "g++" if cpu.is_native else f"g++-{cpu.machine.replace('_', '-')}-linux-gnu"
            raise TfxlaError(
                f"A build for {cpu.name} needs the C++ compiler {self._command[0]}.",
                f"Install it. On Debian: apt-get install {package}",
            )
        self._jni = require_java().parents[1] / "include"
        if not (self._jni / "jni.h").is_file():
            raise TfxlaError(
                "A build needs a JDK's headers, and this Java has none.", INSTALL_ADVICE
            )

    def host(self) -> bytes:
        """It has no flags for a CPU, since it must run on any to tell which that is."""
        headers = (f"-I{self._jni}", f"-I{self._jni / 'linux'}")
        source = Path(__file__).with_name("host.cc").read_text("utf-8")
        return self._cached("host", source, *headers, *_LINKING, "-ldl").read_bytes()

    def library(
        self, codes: Mapping[int, Code], interface: Interface, weights: Sequence[int], stem: Path
    ) -> Library:
        """`codes` are by their rows, and `weights` has each weight's offset."""
        called = {
            name.decode()
            for code in codes.values()
            for name in re.findall(rb"__xla_cpu_runtime_(\w+)", code.file.read_bytes())
        }
        if lacking := sorted(called - _RUNTIME.keys()):
            refuse(f"XLA's code for it calls {name}, which tfxla cannot link" for name in lacking)
        runtime = [self._runtime(name) for name in sorted(called)]
        source, result = stem.with_suffix(".cc"), stem.with_suffix(".so")
        source.write_text("\n".join(_glue(codes, interface, weights)))
        self._run(source, *(it.file for it in codes.values()), *runtime, *_LINKING, "-o", result)
        most = max(_temporaries(code, interface)[-1] for code in codes.values())
        return Library(result.read_bytes(), most, bool(runtime))

    def _runtime(self, name: str) -> Path:
        folders = (f"-I{self._wheel / it}" for it in ("include", _SOURCES))
        return self._cached(name, _RUNTIME[name], "-c", "-O3", *self.cpu.compiler_flags, *folders)

    def _cached(self, name: str, source: str, *flags: str) -> Path:
        """Eigen's kernels take ten seconds or more to compile."""
        versions = self._run("--version"), COMPILER.tensorflow
        key = repr((versions, self._command, _COMPILING, flags, source)).encode()
        file = cache_folder() / f"{name}-{hashlib.sha256(key).hexdigest()[:16]}.o"
        if not file.is_file():
            with temporary_folder(file.parent) as scratch:
                (scratch / f"{name}.cc").write_text(source, "utf-8")
                self._run(scratch / f"{name}.cc", *flags, "-o", scratch / file.name)
                (scratch / file.name).replace(file)
        return file

    def _run(self, *arguments: object) -> str:
        command = [*self._command, *_COMPILING, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise TfxlaError(
                f"{self._command[0]} failed to link the program.",
                "It must know C++17 and have a static libstdc++. CXX can name another compiler.",
                done.stderr.splitlines()[-10:],
            )
        return done.stdout


def _temporaries(code: Code, interface: Interface) -> list[int]:
    return laid_out((it.size * it.is_temporary for it in code.buffers), interface.offsets[-1])


def _glue(codes: Mapping[int, Code], interface: Interface, weights: Sequence[int]) -> Iterator[str]:
    """`tfxla_run` hands XLA's function its buffers, and copies the results to their places."""
    count = len(interface.inputs)
    arguments = [f"workspace + {it}" for it in interface.offsets[:count]]
    arguments += (f"weights + {it}" for it in weights)
    yield "#include <string.h>"
    for code in codes.values():
        yield f'extern "C" void {code.entry}(void*, void*, void*, void**, void*, void*);'
    yield 'extern "C" __attribute__((visibility("default")))'
    yield "void tfxla_run(int rows, char* weights, char* workspace) {"
    for rows, code in codes.items():
        yield f"if (rows == {rows}) {{ void* buffers[] = {{"
        for it, offset in zip(code.buffers, _temporaries(code, interface), strict=False):
            own = f"workspace + {offset}" if it.is_temporary else "0"
            yield f"{own if it.argument is None else arguments[it.argument]},"
        yield f"}}; {code.entry}(buffers[{code.result_table}], 0, 0, buffers, 0, 0);"
        sizes = [*(bytes_for(it, rows) for it in interface.outputs), len(interface.failures) + 1]
        for offset, buffer, size in zip(
            interface.offsets[count:], code.results, sizes, strict=False
        ):
            yield f"memcpy(workspace + {offset}, buffers[{buffer}], {size});"
        yield "}"
    yield "}"
