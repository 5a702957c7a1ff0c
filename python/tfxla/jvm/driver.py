"""Drives the Java library through JPype. These functions run inside a `JavaProcess`."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jpype
import numpy as np
from numpy.typing import NDArray

from tfxla.errors import TfxlaError

Arrays = Mapping[str, NDArray[Any]]

_JAVA_TYPES = {
    "bfloat16": "TBfloat16",
    "float16": "TFloat16",
    "float32": "TFloat32",
    "float64": "TFloat64",
    "int32": "TInt32",
    "int64": "TInt64",
    "uint8": "TUint8",
    "uint16": "TUint16",
    "bool": "TBool",
}
FEEDABLE_TYPES = frozenset({*_JAVA_TYPES, "string"})
_NUMPY_TYPES = {"half": "float16", "float": "float32", "double": "float64"}


def java(name: str) -> Any:
    """A Java class by its full name."""
    return jpype.JClass(name)


def proto(name: str) -> Any:
    """One of TensorFlow's message classes, from whichever package this release keeps it in."""
    try:
        return java(f"org.tensorflow.proto.{name}")
    except TypeError:
        return java(f"org.tensorflow.proto.framework.{name}")


def bridge() -> Any:
    """The one internal class of the library that this package calls. The two ship together."""
    return java("dev.tfxla.internal.bridge.PythonBridge")


def java_path(path: Path) -> Any:
    return java("java.io.File")(str(path)).toPath()


def builder(mode: str) -> Any:
    """An `XlaOptions.Builder` in the mode of this name."""
    return java("dev.tfxla.XlaOptions").builder().mode(java("dev.tfxla.XlaMode").valueOf(mode))


def to_tensor(array: NDArray[Any], dtype: str | None = None) -> Any:
    """A new tensor, which the caller closes. NumPy has no bfloat16, so `dtype` can ask for it."""
    dtype = dtype or array.dtype.name
    shape = java("org.tensorflow.ndarray.Shape").of(jpype.JArray(jpype.JLong)(list(array.shape)))
    if array.dtype.kind in "OSU":
        texts = [t if isinstance(t, bytes) else str(t).encode() for t in array.ravel().tolist()]
        items = java("org.tensorflow.ndarray.buffer.DataBuffers").ofObjects(
            jpype.JArray(jpype.JByte).class_, jpype.JLong(len(texts))
        )
        for index, text in enumerate(texts):
            items.setObject(jpype.JArray(jpype.JByte)(text), index)
        return java("org.tensorflow.types.TString").tensorOfBytes(shape, items)
    if dtype not in _JAVA_TYPES:
        raise TfxlaError(
            f"TensorFlow Java has no tensors of type {dtype}.",
            "Export a signature that takes another type and casts it.",
        )
    kind = java(f"org.tensorflow.types.{_JAVA_TYPES[dtype]}")
    tensor = java("org.tensorflow.Tensor").of(kind.class_, shape)
    if array.size:
        tensor.asRawTensor().data().write(jpype.JArray(jpype.JByte)(to_bytes(array, dtype)))
    return tensor


def to_bytes(array: NDArray[Any], dtype: str) -> bytes:
    """Its numbers as a tensor of this type holds them."""
    if dtype != "bfloat16":
        return array.astype(dtype, copy=False).tobytes()
    floats = array.astype(np.float32).ravel()
    bits = floats.view(np.uint32)
    nearest = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(floats), 0x7FC0, nearest).astype(np.uint16).tobytes()


def type_name(tensor: Any) -> str:
    name: str = tensor.dataType().name().removeprefix("DT_").lower()
    return _NUMPY_TYPES.get(name, name)


def to_array(tensor: Any) -> NDArray[Any]:
    """A copy of a tensor. Strings come as bytes, and bfloat16 as float32."""
    shape = tuple(tensor.shape().asArray())
    name = type_name(tensor)
    if name == "string":
        strings = np.empty(shape, object)
        source = tensor.asBytes()
        for index in np.ndindex(shape):
            strings[index] = bytes(source.getObject(jpype.JArray(jpype.JLong)(list(index))))
        return strings
    data = jpype.JArray(jpype.JByte)(int(tensor.numBytes()))
    if len(data):
        tensor.asRawTensor().data().read(data)
    if name == "bfloat16":
        widened = np.frombuffer(bytes(data), np.uint16).astype(np.uint32) << 16
        return widened.view(np.float32).reshape(shape)
    return np.frombuffer(bytes(data), name).reshape(shape)


@contextmanager
def tensors(arrays: Arrays, types: Mapping[str, str] | None = None) -> Iterator[Any]:
    """A Java map of tensors, which are closed on leaving."""
    with ExitStack() as stack:
        mapping = java("java.util.LinkedHashMap")()
        for name, array in arrays.items():
            mapping.put(name, stack.enter_context(to_tensor(array, (types or {}).get(name))))
        yield mapping
