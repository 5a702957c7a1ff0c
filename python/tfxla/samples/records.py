"""Reads TFRecord files: of tf.Example, or of the requests that TensorFlow Serving warms up with."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from tfxla.errors import TfxlaError
from tfxla.graph.tensors import unpacked
from tfxla.model import limits
from tfxla.model.schema import Example, PredictionLog, TensorProto
from tfxla.samples.examples import fields_of
from tfxla.samples.requests import UNNAMED, Request, RequestFile, Row

HEADER_BYTES = 12
_WRITE_AGAIN = "Copy or write the file again."


def starts_a_record(start: bytes) -> bool:
    return start[8:HEADER_BYTES] == _checksum(start[:8])


def read(stream: IO[bytes], path: Path) -> RequestFile:
    rows, requests, values = list[Row](), list[Request](), 0
    for place, record in _records(stream, path):
        if request := _logged_request(record, place, is_expected="warmup" in path.name):
            requests.append(request)
            values += sum(map(np.size, request.tensors.values()))
        else:
            rows.append(Row(place, _features(record), record))
        if len(rows) + len(requests) == limits.REQUEST_ROWS or values > limits.REQUEST_BYTES // 8:
            break
    tables = [Request(str(path), rows, is_table=True)] if rows else []
    return RequestFile(str(path), requests + tables, is_cut_short=bool(stream.read(1)))


def _records(stream: IO[bytes], path: Path) -> Iterator[tuple[str, bytes]]:
    number, total = 0, 0
    while total < limits.REQUEST_BYTES and (header := stream.read(HEADER_BYTES)):
        place = f"record {(number := number + 1)} of {path}"
        damaged = TfxlaError(f"The file is damaged or cut off in {place}.", _WRITE_AGAIN)
        if not starts_a_record(header):
            raise damaged
        (size,) = struct.unpack_from("<Q", header)
        if size > limits.REQUEST_BYTES:
            raise _too_large(place)
        record = stream.read(size)
        if stream.read(4) != _checksum(record):
            raise damaged
        total += size
        yield place, record


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _too_large(place: str) -> TfxlaError:
    return TfxlaError(
        f"There are more than {limits.REQUEST_BYTES >> 20} MB in {place}.", "Give smaller requests."
    )


def _features(record: bytes) -> dict[str, Any]:
    """Empty for a record of another kind, which a signature can still take as one string."""
    try:
        return fields_of(Example.FromString(record))
    except DecodeError:
        return {}


def _logged_request(record: bytes, place: str, *, is_expected: bool) -> Request | None:
    try:
        log = PredictionLog.FromString(record)
    except DecodeError:
        log = PredictionLog()
    # The other kinds have field numbers that a SequenceExample shares.
    kind = next((field.name for field, _ in log.ListFields()), None)
    if kind != "predict_log" and not is_expected:
        return None
    if kind is None:
        raise TfxlaError(
            f"There is no request to predict, classify or regress in {place}.",
            "Write a PredictionLog of one of those kinds into each record.",
        )
    request = getattr(log, kind).request
    signature = request.model_spec.signature_name or "serving_default"
    if kind == "predict_log":
        tensors = {it.key: _array(it.value, f"{it.key} in {place}") for it in request.inputs}
        return Request(place, tensors=tensors, signature=signature)
    shared = request.input.example_list_with_context
    # Protobuf merges messages that follow each other, and the later one's features win.
    examples = [shared.context + each for each in shared.examples]
    examples += request.input.example_list.examples
    return Request(place, tensors={UNNAMED: np.array(examples, object)}, signature=signature)


def _array(tensor: TensorProto, place: str) -> NDArray[Any]:
    if math.prod(dim.size for dim in tensor.tensor_shape.dim) > limits.REQUEST_BYTES // 8:
        raise _too_large(place)
    if (array := unpacked(tensor)) is None:
        raise TfxlaError(f"The type, shape and values of {place} do not fit.", _WRITE_AGAIN)
    return array
