"""TensorFlow's message classes, built from a descriptor set.

Importing them from `tensorflow` takes seconds and cannot share a process with the JVM.
`scripts/generate_schema.py` makes the set; fields that it lacks survive as unknown fields.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_pool = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(
    Path(__file__).with_name("schema.binpb").read_bytes()
).file:
    _pool.Add(_file)


def _message(name: str) -> Any:
    try:
        return message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"tensorflow.{name}"))
    except KeyError:
        raise AttributeError(name) from None


if TYPE_CHECKING:
    from tensorflow.core.example.example_pb2 import Example as Example
    from tensorflow.core.framework.attr_value_pb2 import AttrValue as AttrValue
    from tensorflow.core.framework.function_pb2 import FunctionDef as FunctionDef
    from tensorflow.core.framework.graph_pb2 import GraphDef as GraphDef
    from tensorflow.core.framework.kernel_def_pb2 import KernelList as KernelList
    from tensorflow.core.framework.node_def_pb2 import NodeDef as NodeDef
    from tensorflow.core.framework.op_def_pb2 import OpList as OpList
    from tensorflow.core.framework.tensor_pb2 import TensorProto as TensorProto
    from tensorflow.core.framework.tensor_shape_pb2 import TensorShapeProto as TensorShapeProto
    from tensorflow.core.protobuf.config_pb2 import ConfigProto as ConfigProto
    from tensorflow.core.protobuf.tensor_bundle_pb2 import BundleEntryProto as BundleEntryProto
    from tensorflow.core.protobuf.tensor_bundle_pb2 import BundleHeaderProto as BundleHeaderProto

    # TensorFlow's type stubs leave these out.
    PredictionLog = Any
    MetaGraphDef = Any
    SavedModel = Any
else:
    __getattr__ = _message

_DATA_TYPES = _pool.FindEnumTypeByName("tensorflow.DataType")
_FAMILIAR_NAMES = {"half": "float16", "float": "float32", "double": "float64"}


def xla_message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"xla.{name}"))


def new_saved_model() -> "SavedModel":
    return _message("SavedModel")()


def dtype_name(number: int) -> str:
    """A DataType as NumPy and TensorFlow's Python spell it, such as `float32`."""
    value = _DATA_TYPES.values_by_number.get(number)
    if value is None:
        return f"type {number}"
    name = str(value.name).removeprefix("DT_").removesuffix("_REF").lower()
    return _FAMILIAR_NAMES.get(name, name)


_NUMBERS = {dtype_name(n): n for n in sorted(_DATA_TYPES.values_by_number, reverse=True)}


def dtype_constant(name: str) -> str:
    """As the DataType enum spells it, such as `DT_FLOAT`."""
    return str(_DATA_TYPES.values_by_number[_NUMBERS[name]].name)


def dtype_number(name: str) -> Any:
    return _NUMBERS[name]
