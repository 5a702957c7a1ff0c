"""Static shapes, as the exporter recorded them."""

import math
from collections.abc import Sequence

from tfxla.graph.index import Body, node_name
from tfxla.model.schema import NodeDef, TensorShapeProto

UNKNOWN = -1
Shape = tuple[int, ...]

_OUTPUT_SHAPES = "_output_shapes"
_SHAPE_IN_ATTRIBUTE = frozenset({"Placeholder", "VariableV2", "VarHandleOp"})
_SHAPE_OF_INPUT = frozenset({"Identity", "ReadVariableOp", "Cast"})


def from_proto(shape: TensorShapeProto) -> Shape | None:
    return None if shape.unknown_rank else tuple(max(dim.size, UNKNOWN) for dim in shape.dim)


def to_proto(shape: Sequence[int] | None) -> TensorShapeProto:
    dims = [TensorShapeProto.Dim(size=size) for size in shape or ()]
    return TensorShapeProto(unknown_rank=shape is None, dim=dims)


def shape_of(body: Body, reference: str, rank: int) -> Shape:
    """The shape of a tensor that must have this rank, with UNKNOWN for what is not recorded."""
    shape = recorded_shape(body, reference)
    return shape if shape is not None and len(shape) == rank else (UNKNOWN,) * rank


def count(shape: Shape | None) -> int | None:
    """How many values a tensor has, if that is known."""
    return None if shape is None or UNKNOWN in shape else math.prod(shape)


def record_shape(node: NodeDef, shape: Sequence[int], outputs: int = 1) -> None:
    forget_shape(node)
    node.attr[_OUTPUT_SHAPES].list.shape.extend([to_proto(shape)] * outputs)


def append_shape(node: NodeDef, shape: Shape | None) -> None:
    """Records the shape of the node's next output."""
    node.attr[_OUTPUT_SHAPES].list.shape.append(to_proto(shape))


def record_argument_shape(body: Body, shape: Shape | None) -> None:
    """Records the shape of the function's last argument."""
    if shape is not None:
        last = body.definition.arg_attr[len(body.definition.signature.input_arg) - 1]
        last.attr[_OUTPUT_SHAPES].list.shape.append(to_proto(shape))


def forget_shape(node: NodeDef) -> None:
    node.attr.pop(_OUTPUT_SHAPES, None)


def recorded_shape(body: Body, reference: str) -> Shape | None:
    # Graphs built from Java record no shapes, so follow the plainest producers too.
    for _ in range(len(body.nodes) + 1):
        node = body.nodes.get(node_name(reference))
        if node is None:
            return _argument_shape(body, reference)
        if _OUTPUT_SHAPES in node.attr:
            try:
                return from_proto(node.attr[_OUTPUT_SHAPES].list.shape[body.position(reference)])
            except (LookupError, ValueError):
                return None
        if node.op == "Const" and "value" in node.attr:
            return from_proto(node.attr["value"].tensor.tensor_shape)
        if node.op in _SHAPE_IN_ATTRIBUTE and "shape" in node.attr:
            return from_proto(node.attr["shape"].shape)
        if node.op not in _SHAPE_OF_INPUT or not node.input:
            break
        reference = node.input[0]
    return None


def _argument_shape(body: Body, name: str) -> Shape | None:
    position = body.argument_position(name)
    if body.function and position is not None and position in body.function.arg_attr:
        attrs = body.function.arg_attr[position].attr
        if _OUTPUT_SHAPES in attrs and attrs[_OUTPUT_SHAPES].list.shape:
            return from_proto(attrs[_OUTPUT_SHAPES].list.shape[0])
    return None
