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


def to_array(tensor: TensorProto) -> NDArray[Any] | None:
    """None for another type, and for a large tensor that is stored as one repeated value."""
    dtype, shape = dtype_name(tensor.dtype), from_proto(tensor.tensor_shape)
    if dtype not in TYPES or shape is None:
        return None
    if tensor.tensor_content:
        return unpack(tensor, dtype)
    listed = np.array(getattr(tensor, VALUE_FIELDS[dtype]) or [0], dtype)[: math.prod(shape)]
    missing = math.prod(shape) - len(listed)
    if missing > _MOST_FILLED:
        return None
    return np.append(listed, listed[-1:].repeat(missing)).reshape(shape)


def unpack(tensor: TensorProto, dtype: DTypeLike) -> NDArray[Any]:
    """For a tensor that stores its values in `tensor_content`."""
    shape = from_proto(tensor.tensor_shape) or ()
    return np.frombuffer(tensor.tensor_content, dtype).reshape(shape)


def pack(array: NDArray[Any], dtype: str) -> TensorProto:
    number, shape = dtype_number(dtype), to_proto(array.shape)
    return TensorProto(dtype=number, tensor_shape=shape, tensor_content=array.tobytes())
