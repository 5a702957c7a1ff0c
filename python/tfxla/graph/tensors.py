"""Converts between TensorProtos and arrays, for the types that weights and shapes have."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tfxla.graph.nodes import VALUE_FIELDS
from tfxla.graph.shapes import from_proto, to_proto
from tfxla.model.schema import TensorProto, dtype_name, dtype_number

TYPES = VALUE_FIELDS.keys() - {"string"}
_MOST_FILLED = 1 << 16
_LISTED_IN = {
    **VALUE_FIELDS,
    **{"float64": "double_val", "uint32": "uint32_val", "uint64": "uint64_val"},
    **dict.fromkeys(("float16", "bfloat16"), "half_val"),
    **dict.fromkeys(("int8", "int16", "uint8", "uint16"), "int_val"),
}


def to_array(tensor: TensorProto) -> NDArray[Any] | None:
    """None for another type, and for a large tensor that is stored as one repeated value."""
    dtype, size = dtype_name(tensor.dtype), math.prod(from_proto(tensor.tensor_shape) or ())
    if dtype not in TYPES:
        return None
    is_whole = (
        tensor.tensor_content or size - len(getattr(tensor, _LISTED_IN[dtype])) <= _MOST_FILLED
    )
    return unpacked(tensor) if is_whole else None


def unpacked(tensor: TensorProto) -> NDArray[Any] | None:
    """Of any real type, with bfloat16 as float32. None if it is damaged. Check its size first."""
    dtype, shape = dtype_name(tensor.dtype), from_proto(tensor.tensor_shape)
    if dtype not in _LISTED_IN or shape is None or min(shape, default=0) < 0:
        return None
    stored = "uint16" if dtype.endswith("float16") else object if dtype == "string" else dtype
    try:
        if tensor.tensor_content:
            values = unpack(tensor, stored)
        else:  # the last value fills the shape
            listed = list(getattr(tensor, _LISTED_IN[dtype])) or [b"" if dtype == "string" else 0]
            positions = np.arange(math.prod(shape)).clip(max=len(listed) - 1)
            values = np.array(listed, stored)[positions].reshape(shape)
    except (ValueError, OverflowError):
        return None
    if dtype == "bfloat16":
        return (values.astype(np.uint32).ravel() << 16).view(np.float32).reshape(shape)
    return values.view(np.float16) if dtype == "float16" else values


def unpack(tensor: TensorProto, dtype: DTypeLike) -> NDArray[Any]:
    """For a tensor that stores its values in `tensor_content`."""
    shape = from_proto(tensor.tensor_shape) or ()
    return np.frombuffer(tensor.tensor_content, dtype).reshape(shape)


def pack(array: NDArray[Any], dtype: str) -> TensorProto:
    number, shape = dtype_number(dtype), to_proto(array.shape)
    return TensorProto(dtype=number, tensor_shape=shape, tensor_content=array.tobytes())
