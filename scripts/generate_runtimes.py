"""Regenerates each release's op and kernel tables from its own natives.

Give versions as arguments to regenerate only those. The GPU natives load without a GPU or CUDA,
and hold the CPU's kernels too.
"""

import gzip
import sys
from pathlib import Path

from scripts.natives import texts_in
from scripts.registry import registered_ops_and_kernels
from tfxla.jvm.classpath import classpath
from tfxla.jvm.process import JavaProcess
from tfxla.model.schema import KernelList, OpList
from tfxla.runtimes.facts import STATELESS_OPS
from tfxla.runtimes.releases import RELEASES, Release, release_of
from tfxla.runtimes.tables import CPU, GPU, XLA_CPU, XLA_GPU, Tables, table_path

DEVICES = {CPU, GPU, XLA_CPU, XLA_GPU, "DEFAULT"}


def generate(release: Release) -> None:
    with JavaProcess(classpath(release.version, gpu=True)) as java:
        ops, kernels = java.call(registered_ops_and_kernels)
    vhlo = "\n".join(texts_in(classpath(release.version), rb"vhlo\.\w+_v\d+(?=\0)")).encode()
    for table, data in [("ops", _ops(ops)), ("kernels", _kernels(kernels)), ("vhlo", vhlo)]:
        table_path(release, table).write_bytes(gzip.compress(data, mtime=0))


def _ops(data: bytes) -> bytes:
    ops = sorted(OpList.FromString(data).op, key=lambda op: op.name)
    for op in ops:
        op.ClearField("summary")
        op.ClearField("description")
    return OpList(op=ops).SerializeToString(deterministic=True)


def _kernels(data: bytes) -> bytes:
    # A kernel with a label, such as oneDNN's, is never chosen for a node as it was exported.
    kernels = [
        k for k in KernelList.FromString(data).kernel if k.device_type in DEVICES and not k.label
    ]
    kernels.sort(key=lambda kernel: (kernel.op, kernel.SerializeToString(deterministic=True)))
    return KernelList(kernel=kernels).SerializeToString(deterministic=True)


def list_stateless_ops() -> None:
    """Those of any release. An op that takes a reference can write through it."""
    ops = [op for release in RELEASES for op in Tables(release).ops.values()]
    stateful = {op.name for op in ops if op.is_stateful or any(a.is_ref for a in op.input_arg)}
    names = sorted({op.name for op in ops} - stateful - {"PyFuncStateless"})  # it may do anything
    _write_list(STATELESS_OPS, names)


def _write_list(file: Path, names: list[str]) -> None:
    file.write_text("\n".join(["# Made by scripts/generate_runtimes.py.", *names, ""]))


if __name__ == "__main__":
    for chosen in [release_of(version) for version in sys.argv[1:]] or RELEASES:
        generate(chosen)
    list_stateless_ops()
