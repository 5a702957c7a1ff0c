"""Writes a program's jar. docs/formats.md describes the layout, which has a version."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tfxla.commands.build.compiler import wheel_folder
from tfxla.commands.build.interface import Interface, laid_out
from tfxla.commands.build.linking import Library
from tfxla.commands.text import printable
from tfxla.errors import TfxlaError

FORMAT = 1
_PROGRAMS = "META-INF/tfxla/programs/"


def check_output(output: Path) -> None:
    """Its name must suit a program, and writing there must lose nothing but an earlier build."""
    if not re.fullmatch(r"\w[\w.-]*\.jar", output.name, re.ASCII):
        raise TfxlaError(
            f"{output.name} cannot name a program.",
            "Use only ASCII letters, digits, dots, dashes and underscores, and end it in .jar.",
        )
    if not output.parent.is_dir():
        raise TfxlaError(f"{output} cannot be written.", "Name a file in a folder that exists.")
    if output.exists() and not _is_program(output):
        raise TfxlaError(
            f"{output} exists, and is no program.", "Remove it, or choose another name."
        )


def _is_program(file: Path) -> bool:
    if not file.is_file() or not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as jar:
        return {name.startswith(_PROGRAMS) for name in jar.namelist()} == {True}


def packed(weights: Sequence[NDArray[Any]]) -> tuple[bytearray, list[int]]:
    """As one block, with each one's offset."""
    *offsets, size = laid_out(it.nbytes for it in weights)
    block = bytearray(size)
    for offset, array in zip(offsets, weights, strict=True):
        block[offset : offset + array.nbytes] = array.tobytes()
    return block, offsets


def write_jar(
    file: Path,
    interface: Interface,
    weights: bytearray,
    libraries: Mapping[str, Library],
    hosts: Mapping[str, bytes],
) -> None:
    """`libraries` are by CPU, and `hosts` by architecture. Equal builds give equal bytes."""
    files: dict[str, bytes | bytearray] = {"weights": weights}
    files |= {f"{cpu}.so": it.contents for cpu, it in libraries.items()}
    files |= {f"host-{machine}.so": it for machine, it in hosts.items()}
    values = {
        "format": FORMAT,
        "cpus": ",".join(libraries),
        "workspace": max(it.workspace_bytes for it in libraries.values()),
        **dict(_described(interface)),
        **{f"{name}.size": len(it) for name, it in files.items()},
        **{f"{name}.crc32": zlib.crc32(it) for name, it in files.items()},
    }
    lines = (f"{key}={_escaped(str(it))}\n" for key, it in values.items())
    files["program.properties"] = "".join(lines).encode()
    if any(it.has_runtime for it in libraries.values()):
        files |= _licences()
    with zipfile.ZipFile(file, "w") as jar:
        for name, contents in files.items():
            # Weights hardly shrink, and inflating them would slow the load.
            method = zipfile.ZIP_STORED if name == "weights" else zipfile.ZIP_DEFLATED
            entry = zipfile.ZipInfo(f"{_PROGRAMS}{file.stem}/{name}")
            entry.external_attr = 0o644 << 16
            jar.writestr(entry, contents, method)


def _described(interface: Interface) -> Iterator[tuple[str, object]]:
    yield "batches", ",".join(map(str, interface.batches))
    yield "rows.least", interface.least_rows
    offsets = iter(interface.offsets)
    for side, specs in [("input", interface.inputs), ("output", interface.outputs)]:
        yield f"{side}s", len(specs)
        for n, it in enumerate(specs):
            yield f"{side}.{n}.name", it.name
            yield f"{side}.{n}.type", it.dtype
            yield f"{side}.{n}.shape", ",".join(map(str, it.shape or ()))
            yield f"{side}.{n}.offset", next(offsets)
    yield "failures", len(interface.failures)
    yield "failures.offset", next(offsets)
    yield from ((f"failure.{n}", printable(it)) for n, it in enumerate(interface.failures))


def _escaped(text: str) -> str:
    """For java.util.Properties."""
    return re.sub(r"[\x00-\x1f\\]|^ ", lambda it: f"\\u{ord(it[0]):04x}", text)


def _licences() -> dict[str, bytes]:
    wheel = wheel_folder()
    notices = (wheel / "THIRD_PARTY_NOTICES.txt").read_bytes().split(b"\n== ")
    return {
        "LICENSE-XLA-and-Abseil.txt": (wheel / "include" / "LICENSE").read_bytes(),
        "LICENSE-Eigen.txt": next(it for it in notices if it.startswith(b"Eigen\n")),
    }
