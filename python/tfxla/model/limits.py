"""The most that tfxla reads. docs/deployment.md lists these, and those that Java shares."""

import zipfile
from pathlib import Path

from tfxla.errors import TfxlaError

GRAPH_BYTES = (1 << 31) - 1  # protobuf's own limit
TEXT_GRAPH_BYTES = 1 << 28
TEXT_GRAPH_MESSAGES = 20_000_000
PARSING_BYTES = 1 << 31
"""The memory that a graph may take once parsed, beyond twice its file."""
NODES = 1_000_000
CALL_DEPTH = 64
SPLIT_GROUPS = 1 << 16
CHECKPOINT_INDEX_BYTES = 1 << 26
MANIFEST_BYTES = 1 << 24
ARCHIVE_BYTES = 1 << 36
INPUT_BYTES = 1 << 30
INPUT_VALUES = 1 << 28
INPUT_ARRAYS = 10_000
REQUEST_ROWS = 1024
REQUEST_BYTES = 1 << 28
REQUEST_CALLS = 64
"""Of a longer file of requests, only the start is used."""
KEPT_INPUT_BYTES = 1 << 21
BOUNDED_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""zipfile stops at a member's stated size for these alone. NumPy and Java write no others."""

DOUBT_IT = "Real models are far smaller. Check that it is the right file, and export it again."


def read_at_most(path: Path, most: int) -> bytes:
    if (size := path.stat().st_size) > most:
        raise TfxlaError(f"{path} has {size:,} bytes, past the limit of {most:,}.", DOUBT_IT)
    return path.read_bytes()
