"""Writes TFRecord files and TensorFlow Serving's warm-up records, apart from tfxla's readers."""

import struct
from collections.abc import Iterable, Mapping

import google_crc32c


def framed(records: Iterable[bytes]) -> bytes:
    def checked(data: bytes) -> bytes:
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    return b"".join(checked(struct.pack("<Q", len(it))) + checked(it) for it in records)


def field(number: int, *contents: bytes) -> bytes:
    """A protobuf field that holds bytes or a message."""
    content = b"".join(contents)
    size, length = len(content), bytearray()
    while size > 127:
        length.append(size % 128 + 128)
        size //= 128
    return bytes([8 * number + 2, *length, size]) + content


def predict_log(tensors: Mapping[str, bytes], signature: str = "") -> bytes:
    """Each tensor is a serialised TensorProto."""
    inputs = (field(2, field(1, name.encode()), field(2, it)) for name, it in tensors.items())
    return field(6, field(1, field(1, field(3, signature.encode())), *inputs))


def classify_log(examples: Iterable[bytes], context: bytes) -> bytes:
    listed = field(2, *(field(1, it) for it in examples), field(2, context))
    return field(2, field(1, field(2, listed)))
