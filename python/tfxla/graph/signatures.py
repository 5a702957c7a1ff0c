"""A signature's inputs and outputs as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tfxla.graph.shapes import UNKNOWN, Shape, from_proto, to_proto
from tfxla.model.schema import dtype_name, dtype_number

_INT64 = dtype_number("int64")


@dataclass(frozen=True)
class TensorSpec:
    name: str
    dtype: str
    """As NumPy spells it, or `sparse` or `composite` for what is not one tensor."""
    shape: Shape | None
    """None where even the rank is free."""

    def __str__(self) -> str:
        if self.shape is None:
            return f"{self.name}: {self.dtype} of any shape"
        sizes = ", ".join("?" if size == UNKNOWN else str(size) for size in self.shape)
        return f"{self.name}: {self.dtype}[{sizes}]"

    def admits(self, shape: tuple[int, ...]) -> bool:
        return self.shape is None or (
            len(shape) == len(self.shape)
            and all(own in (UNKNOWN, size) for own, size in zip(self.shape, shape, strict=True))
        )


def tensors_of(infos: Mapping[str, Any]) -> dict[str, Any]:
    """A SignatureDef's `inputs` or `outputs`, with each sparse or ragged one as its components.

    The Java library's `Components` names them alike.
    """
    tensors = dict[str, Any]()
    for name, info in infos.items():
        parts = {f"{name}.{part}": each for part, each in _components(info).items()}
        tensors |= tensors_of(parts) or {name: info}
    return tensors


def specs_of(infos: Mapping[str, Any]) -> tuple[TensorSpec, ...]:
    """The tensors that are fed or fetched, sorted by name."""
    return declared_specs(tensors_of(infos))


def declared_specs(infos: Mapping[str, Any]) -> tuple[TensorSpec, ...]:
    return tuple(_spec(name, infos[name]) for name in sorted(infos))


def _components(info: Any) -> dict[str, Any]:
    if info.HasField("coo_sparse"):
        names, rank = info.coo_sparse, len(info.tensor_shape.dim) or UNKNOWN

        def part(name: str, dtype: int, *shape: int) -> Any:
            return type(info)(name=name, dtype=dtype, tensor_shape=to_proto(shape))

        return {
            "indices": part(names.indices_tensor_name, _INT64, UNKNOWN, rank),
            "values": part(names.values_tensor_name, info.dtype, UNKNOWN),
            "dense_shape": part(names.dense_shape_tensor_name, _INT64, rank),
        }
    parts, spec = info.composite_tensor.components, info.composite_tensor.type_spec
    if spec.type_spec_class != spec.RAGGED_TENSOR_SPEC:
        return {str(position): each for position, each in enumerate(parts)}
    names = ["values", "row_splits", *(f"row_splits_{level}" for level in range(1, len(parts)))]
    return dict(zip(names, parts, strict=False))


def _spec(name: str, info: Any) -> TensorSpec:
    encodings = {"coo_sparse": "sparse", "composite_tensor": "composite"}
    dtype = encodings.get(info.WhichOneof("encoding")) or dtype_name(info.dtype)
    # TF1 exporters often wrote no shape where they did not know it.
    shape = from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None
    return TensorSpec(name, dtype, shape)
