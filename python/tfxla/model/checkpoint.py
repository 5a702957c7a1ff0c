"""Checks that a checkpoint is whole, and reads the keys of a table from it.

The index is a LevelDB table: data blocks, a block that points to them, and a fixed footer.
"""

import itertools
import math
import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from tfxla.errors import TfxlaError
from tfxla.model import limits
from tfxla.model.lookalikes import explain_pointer
from tfxla.model.schema import BundleEntryProto, BundleHeaderProto, dtype_name

_FOOTER_SIZE = 48
_LONGEST_KEY = 1024
_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FETCH_AGAIN = "Copy or download the whole model again, with its variables folder."


class _Compressed(ValueError):
    """TensorFlow reads compressed indexes, but its own writer makes none."""


def check_checkpoint(index: Path) -> None:
    if not index.is_file():
        raise TfxlaError(f"The model has variables, but {index} is missing.", _FETCH_AGAIN)
    try:
        shard_count, needed = _shard_sizes(
            limits.read_at_most(index, limits.CHECKPOINT_INDEX_BYTES)
        )
    except _Compressed:
        return
    except (IndexError, ValueError, DecodeError) as error:
        damaged = TfxlaError(f"{index} is truncated or damaged.", _FETCH_AGAIN)
        raise explain_pointer(index) or damaged from error
    for number, size in needed.items():
        shard = _shard(index, number, shard_count)
        if not shard.is_file():
            raise TfxlaError(f"The model has variables, but {shard} is missing.", _FETCH_AGAIN)
        if pointer := explain_pointer(shard):
            raise pointer
        if (found := shard.stat().st_size) < size:
            raise TfxlaError(f"{shard} is truncated: {found} of {size} bytes.", _FETCH_AGAIN)


def read_vector(index: Path, name: bytes, most: int) -> list[Any]:
    """The first strings or int64s of one entry. Raises OSError, ValueError or IndexError."""
    records = dict(_records(limits.read_at_most(index, limits.CHECKPOINT_INDEX_BYTES)))
    try:
        shards = BundleHeaderProto.FromString(records[b""]).num_shards
        entry = BundleEntryProto.FromString(records[name])
    except (KeyError, DecodeError) as error:
        raise ValueError("it has no such entry") from error
    with _shard(index, entry.shard_id, shards).open("rb") as shard:
        shard.seek(entry.offset)
        data = shard.read(max(min(entry.size, limits.CHECKPOINT_INDEX_BYTES), 0))
    if dtype_name(entry.dtype) == "int64":
        return list(struct.unpack_from(f"<{min(len(data) // 8, most)}q", data))
    if dtype_name(entry.dtype) != "string":
        return []
    # All the lengths come first, and then a checksum of them.
    lengths, start = _varints(data, 0, math.prod(dim.size for dim in entry.shape.dim))
    ends = list(itertools.accumulate(lengths[:most], initial=start + 4))
    return [data[begin:end] for begin, end in itertools.pairwise(ends) if end <= len(data)]


def _shard(index: Path, number: int, count: int) -> Path:
    return index.with_name(f"variables.data-{number:05}-of-{count:05}")


def _shard_sizes(table: bytes) -> tuple[int, dict[int, int]]:
    records = (value for _, value in _records(table))
    header = BundleHeaderProto.FromString(next(records, b""))
    needed: dict[int, int] = defaultdict(int)
    for entry in map(BundleEntryProto.FromString, records):
        needed[entry.shard_id] = max(needed[entry.shard_id], entry.offset + entry.size)
    return header.num_shards, needed


def _records(table: bytes) -> Iterator[tuple[bytes, bytes]]:
    if len(table) < _FOOTER_SIZE or not table.endswith(_MAGIC):
        raise ValueError("no footer")
    footer = table[-_FOOTER_SIZE:]
    _, after_meta_handle = _varints(footer, 0, 2)
    handles = [value for _, value in _block(table, footer[after_meta_handle:])]
    if sum(_varints(handle, 0, 2)[0][1] for handle in handles) > len(table):
        raise ValueError("its blocks overlap")  # and would be read again and again
    return (record for handle in handles for record in _block(table, handle))


def _block(table: bytes, handle: bytes) -> Iterator[tuple[bytes, bytes]]:
    (start, size), _ = _varints(handle, 0, 2)
    if table[start + size] != 0:
        raise _Compressed
    block = table[start : start + size]
    restart_count = int.from_bytes(block[-4:], "little")
    position, key = 0, b""
    while position < size - 4 * (restart_count + 1):
        (shared, key_size, value_size), position = _varints(block, position, 3)
        key = (key[:shared] + block[position : position + key_size])[:_LONGEST_KEY]
        position += key_size + value_size
        yield key, block[position - value_size : position]


def _varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    values = []
    for _ in range(count):
        value = 0
        for shift in range(0, 70, 7):
            byte = data[position]
            position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        values.append(value)
    return values, position
