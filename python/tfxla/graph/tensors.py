"""Converts between TensorProtos and arrays, for the types that weights and shapes have."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.graph.shapes import from_proto
from tfxla.model.schema import TensorProto, dtype_name, dtype_number

TYPES = {"float32": "float_val", "int32": "int_val", "int64": "int64_val", "bool": "bool_val"}
_MOST_FILLED = 1 << 16


def to_array(tensor: TensorProto) -> NDArray[Any] | None:
    """None for another type, and for a large tensor that is stored as one repeated value."""
    dtype, shape = dtype_name(tensor.dtype), from_proto(tensor.tensor_shape)
    if dtype not in TYPES or shape is None:
        return None
    if tensor.tensor_content:
        return np.frombuffer(tensor.tensor_content, dtype).reshape(shape)
    listed = np.array(getattr(tensor, TYPES[dtype]) or [0], dtype)[: math.prod(shape)]
    missing = math.prod(shape) - len(listed)
    if missing > _MOST_FILLED:
        return None
    return np.append(listed, listed[-1:].repeat(missing)).reshape(shape)


def fill(tensor: TensorProto, array: NDArray[Any]) -> None:
    tensor.dtype = dtype_number(array.dtype.name)
    tensor.tensor_shape.SetInParent()
    for size in array.shape:
        tensor.tensor_shape.dim.add(size=size)
    tensor.tensor_content = array.tobytes()
