"""The features that a graph parses from tf.Example, and Examples that hold them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from tfxla.graph.shapes import UNKNOWN, from_proto
from tfxla.graph.signatures import TensorSpec
from tfxla.model.schema import AttrValue, Example, dtype_name
from tfxla.passes.compile.operations import Operation, Tensor
from tfxla.samples.tracing import Tracer

_PARSING_OPS = ("ParseExampleV2", "ParseExample", "ParseSingleExample")
_LISTS = {"object": "bytes_list", "int64": "int64_list", "float32": "float_list"}


@dataclass(frozen=True)
class Feature:
    spec: TensorSpec
    """Of one Example. A list of any length has one free axis."""
    is_required: bool
    parsed: Tensor


def features_of(fed: Tensor, tracer: Tracer) -> dict[str, Feature]:
    """Empty unless this input is parsed as Examples."""
    parsers = tracer.readers(fed, _PARSING_OPS, position=0)
    return {each.spec.name: each for it in parsers for each in _features(it, tracer)}


def _features(parser: Operation, tracer: Tracer) -> Iterator[Feature]:
    attr, inputs = parser.node.attr, parser.inputs

    def listed(key: str) -> Any:
        return attr.get(key, AttrValue()).list

    def outputs(name: str) -> list[Tensor]:
        named = zip(parser.outputs, parser.output_names, strict=True)
        return [tensor for tensor, own in named if own == name]

    def keys(tensors: list[Tensor]) -> list[bytes]:
        return [key for tensor in tensors for key in tracer.constant(tensor)]

    dense_count, sparse_count = len(listed("Tdense").type), len(listed("sparse_types").type)
    if parser.node.op == "ParseExampleV2":
        sparse, dense, ragged = (keys(inputs[n : n + 1]) for n in (2, 3, 4))
    elif parser.node.op == "ParseExample":
        sparse, ragged = keys(inputs[2 : 2 + sparse_count]), []
        dense = keys(inputs[2 + sparse_count :][:dense_count])
    else:
        sparse, dense, ragged = list(listed("sparse_keys").s), list(listed("dense_keys").s), []

    shapes, defaults = listed("dense_shapes").shape, inputs[len(inputs) - dense_count :]
    described = zip(dense, listed("Tdense").type, shapes, defaults, strict=False)
    for (key, dtype, shape, default), parsed in zip(
        described, outputs("dense_values"), strict=False
    ):
        spec = TensorSpec(key.decode(errors="replace"), dtype_name(dtype), from_proto(shape))
        yield Feature(spec, tracer.is_empty(default) and UNKNOWN not in (spec.shape or ()), parsed)
    for names, types, output in [
        (sparse, "sparse_types", "sparse_values"),
        (ragged, "ragged_value_types", "ragged_values"),
    ]:
        for key, dtype, parsed in zip(names, listed(types).type, outputs(output), strict=False):
            spec = TensorSpec(key.decode(errors="replace"), dtype_name(dtype), (UNKNOWN,))
            yield Feature(spec, False, parsed)


def serialised(features: Mapping[str, NDArray[Any]]) -> bytes:
    example = Example()
    for name, array in features.items():
        values = getattr(example.features.feature[name], _LISTS[array.dtype.name])
        values.value.extend(array.ravel().tolist())
    return bytes(example.SerializeToString(deterministic=True))


def fields_of(example: Any) -> dict[str, list[Any]]:
    kinds = {name: (it, it.WhichOneof("kind")) for name, it in example.features.feature.items()}
    return {name: list(getattr(it, kind).value) for name, (it, kind) in kinds.items() if kind}
