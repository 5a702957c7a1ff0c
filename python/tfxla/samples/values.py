"""Makes arrays of a signature's types from what users write: lists, numbers, text and arrays."""

import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_array(value: Any, dtype: str) -> NDArray[Any]:
    """Strings become bytes. Raises ValueError, with a message that lacks its subject."""
    array = np.asarray(value) if hasattr(value, "__array__") else _of_objects(value)
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    if dtype == "string":
        return _strings(array)
    if array.dtype.kind == "O":
        array = _numbers(array)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"holds {'text' if array.dtype.kind in 'SU' else array.dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype("float32" if dtype == "bfloat16" else dtype, copy=False)
    if converted.dtype.kind != "f" and (lost := converted != array).any():
        raise ValueError(f"holds {array[lost][0]}")
    return converted


def _of_objects(value: Any) -> NDArray[Any]:
    """NumPy's own types for text would drop zero bytes at the end of a string."""
    try:
        return np.array(value, object)
    except ValueError:
        raise _stray([]) from None


def _strings(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "U" and array.itemsize:  # as a damaged file may have it
        points = np.ascontiguousarray(array).view(f"{array.dtype.byteorder}u4")
        if points.max(initial=0) > sys.maxunicode:
            raise ValueError("holds a character that Unicode lacks")
    encoded = np.empty(array.size, object)
    for position, item in enumerate(array.ravel().tolist()):
        if not isinstance(item, str | bytes):
            raise _stray(item)
        try:
            encoded[position] = item.encode() if isinstance(item, str) else item
        except UnicodeEncodeError:
            raise ValueError("holds half of a surrogate pair") from None
    return encoded.reshape(array.shape)


def _numbers(array: NDArray[Any]) -> NDArray[Any]:
    items = array.ravel().tolist()
    for kind in set(map(type, items)):
        if not issubclass(kind, numbers.Real | np.bool_):
            raise _stray(next(item for item in items if type(item) is kind))
    found = np.array(items)
    if found.dtype.kind == "O":
        raise ValueError("holds a number that is too large")
    return found.reshape(array.shape)


def _stray(item: Any) -> ValueError:
    if isinstance(item, list | tuple | np.ndarray):
        return ValueError("holds lists of different lengths")
    if isinstance(item, dict) and item.keys() == {"b64"}:
        return ValueError("holds a b64 that is not base64")
    return ValueError(f"holds {'null' if item is None else repr(item)[:60]}")
