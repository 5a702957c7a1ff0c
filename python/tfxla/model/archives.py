"""The zip file in which a saved Spark NLP annotator keeps its GraphDef and its checkpoint."""

import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.model import limits, lookalikes

CHECKPOINT_FILE = re.compile(r"variables\.(index|data-\d+-of-\d+)")
_GRAPH = "saved_model.pb"


def holds_graph(file: Path) -> bool:
    """A zipped SavedModel does not count."""
    if not file.is_file() or not lookalikes.head_of(file).startswith(b"PK\x03\x04"):
        return False
    with _opened(file) as archive:
        if _GRAPH not in archive.namelist():
            return False
        with archive.open(_GRAPH) as graph:
            return lookalikes.is_graph_def(graph.read(lookalikes.HEAD_SIZE))


def read_graph(file: Path) -> bytes:
    with _opened(file) as archive:
        if archive.getinfo(_GRAPH).file_size > limits.GRAPH_BYTES:
            cause = f"The graph in {file} is past the limit of {limits.GRAPH_BYTES:,} bytes."
            raise TfxlaError(cause, limits.DOUBT_IT)
        return archive.read(_GRAPH)


def write_with_graph(source: Path, to: Path, graph: bytes) -> None:
    """A copy of the archive, with this graph in it."""
    with _opened(source) as old, to.open("xb") as file:
        # Weights hardly compress, so a higher level would only cost time.
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
            for member in old.infolist():
                is_large = member.file_size > zipfile.ZIP64_LIMIT // 2
                with new.open(member.filename, "w", force_zip64=is_large) as copy:
                    if member.filename == _GRAPH:
                        copy.write(graph)
                    else:
                        shutil.copyfileobj(old.open(member), copy)
        file.flush()
        os.fsync(file.fileno())


def unpack_checkpoint(file: Path, to: Path) -> None:
    with _opened(file) as archive:
        for name in filter(CHECKPOINT_FILE.fullmatch, archive.namelist()):
            archive.extract(name, to)


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > limits.ARCHIVE_BYTES:
                cause = f"{file} unpacks past the limit of {limits.ARCHIVE_BYTES >> 30} GB."
                raise TfxlaError(cause, limits.DOUBT_IT)
            if any(member.compress_type not in limits.BOUNDED_ZIP_METHODS for member in members):
                raise zipfile.BadZipFile("it is compressed in a way that Java does not read")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise TfxlaError(
            f"{file} is an archive that cannot be read: {error}", "Copy or download it again."
        ) from error
