"""Fills in the nodes that passes make: constants, calls and those that only hand tensors on."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

from tfxla.graph import attrs
from tfxla.graph.shapes import to_proto
from tfxla.model.schema import FunctionDef, NodeDef, TensorProto, dtype_name, dtype_number

VALUE_FIELDS = {
    "float32": "float_val",
    "int32": "int_val",
    "int64": "int64_val",
    "bool": "bool_val",
    "string": "string_val",
}
_KEPT_ON_RESULT = ("_output_shapes", "_class")


def listed(values: Iterable[Any], dtype: str, shape: Sequence[int] = ()) -> TensorProto:
    """A tensor in row-major order. Unlike `tensors`, this needs no NumPy."""
    tensor = TensorProto(dtype=dtype_number(dtype), tensor_shape=to_proto(shape))
    getattr(tensor, VALUE_FIELDS[dtype]).extend(values)
    return tensor


def integers_in(tensor: TensorProto) -> list[int] | None:
    """The stored integers, or None for another type. TensorFlow repeats the last to fill it."""
    code = {"int32": "i", "int64": "q"}.get(dtype_name(tensor.dtype))
    if code is None or len(tensor.tensor_content) % struct.calcsize(code):
        return None
    packed = (value for (value,) in struct.iter_unpack(f"<{code}", tensor.tensor_content))
    is_empty = any(dim.size == 0 for dim in tensor.tensor_shape.dim)
    return [*packed, *tensor.int_val, *tensor.int64_val] or [0] * (not is_empty)


def float_in(tensor: TensorProto) -> float | None:
    """The value of a float32 or float64 tensor that stores only one."""
    code = {"float32": "<f", "float64": "<d"}.get(dtype_name(tensor.dtype))
    values = [*tensor.float_val[:2], *tensor.double_val[:2]]
    if code and len(tensor.tensor_content) == struct.calcsize(code):
        values = [*struct.unpack(code, tensor.tensor_content)]
    return values[0] if len(values) == 1 else None


def make_const(node: NodeDef, tensor: TensorProto) -> None:
    node.op, node.attr["dtype"].type = "Const", tensor.dtype
    node.attr["value"].tensor.CopyFrom(tensor)


def set_callee(call: NodeDef, function: FunctionDef) -> None:
    """For one of the `CALL_OPS`, once the function has all its arguments and results."""
    signature = function.signature
    call.attr["f"].func.name = signature.name
    for key, arguments in [("Tin", signature.input_arg), ("Tout", signature.output_arg)]:
        _set_numbers(call, key, (argument.type for argument in arguments))


def hand_on(node: NodeDef, tensors: Sequence[str], types: Sequence[str]) -> None:
    """Makes it an Identity or IdentityN, so that its name still feeds and fetches."""
    attrs.discard(node.attr, *(node.attr.keys() - _KEPT_ON_RESULT))
    if len(types) == 1:
        node.op, node.input[:], node.attr["T"].type = "Identity", tensors, dtype_number(types[0])
    else:
        make_identity_n(node, tensors, types)


def make_identity_n(node: NodeDef, inputs: Sequence[str], types: Iterable[str]) -> None:
    node.op, node.input[:] = "IdentityN", inputs
    set_types(node, "T", types)


def copy_attrs(node: NodeDef, source: NodeDef, without: Iterable[str] = ()) -> None:
    for key in source.attr.keys() - without:
        node.attr[key].CopyFrom(source.attr[key])


def set_types(node: NodeDef, key: str, types: Iterable[str]) -> None:
    _set_numbers(node, key, map(dtype_number, types))


def _set_numbers(node: NodeDef, key: str, numbers: Iterable[Any]) -> None:
    node.attr[key].list.SetInParent()
    node.attr[key].list.type[:] = numbers
