"""Hands a file of requests to the reader of its format."""

import gzip
import io
import zlib
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.samples import csv_table, records, rest_json
from tfxla.samples.npz import read_arrays
from tfxla.samples.requests import Request, RequestFile

_FORMATS = "Give a .npz, .json, .jsonl or .csv file, or a TFRecord file."
_TEXT_READERS = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), rest_json.read),
    **dict.fromkeys((".csv", ".tsv"), csv_table.read),
}


def read_requests(path: Path) -> RequestFile:
    """Reads only as far as the limits on rows and bytes."""
    if not path.is_file():
        raise TfxlaError(f"The inputs file {path} does not exist.", _FORMATS)
    try:
        found = _read(path)
    except UnicodeDecodeError as error:
        raise TfxlaError(
            f"{path} is not text in UTF-8.", "Save it as UTF-8. A spreadsheet calls that CSV UTF-8."
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise TfxlaError(f"{path} cannot be read: {error}", "Copy or write it again.") from error
    if not found.requests:
        raise TfxlaError(f"{path} holds no requests.", "Give a file with one row or more.")
    return found


def _read(path: Path) -> RequestFile:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with path.open("rb") as file:
        start = file.peek(records.HEADER_BYTES)
        # A record's length may spell another format's first bytes, so its checksum goes first.
        if records.starts_a_record(start):
            return records.read(file, path)
        if suffix == ".npz" or start.startswith(b"PK\x03\x04"):
            return RequestFile(str(path), [Request(str(path), tensors=read_arrays(path))])
        stream = (
            io.BufferedReader(gzip.GzipFile(fileobj=file)) if start[:2] == b"\x1f\x8b" else file
        )
        if records.starts_a_record(stream.peek(records.HEADER_BYTES)) or not stream.peek(1):
            return records.read(stream, path)
        if suffix not in _TEXT_READERS:
            raise TfxlaError(f"{path} is in no format that tfxla reads.", _FORMATS)
        with io.TextIOWrapper(stream, "utf-8-sig", newline="") as text:
            return _TEXT_READERS[suffix](text, path)
