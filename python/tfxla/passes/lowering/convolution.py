"""One view of TensorFlow's convolution ops, in channels-last layout."""

from dataclasses import dataclass

from tfxla.graph import attrs
from tfxla.graph.index import Site, data_inputs
from tfxla.graph.shapes import UNKNOWN, Shape, shape_of
from tfxla.model.schema import NodeDef

DEPTHWISE = "DepthwiseConv2dNative"
# These take (result sizes, filter, data), where a forward convolution takes (data, filter).
TRANSPOSED = ("Conv2DBackpropInput", "Conv3DBackpropInputV2")
DEPTHWISE_TRANSPOSED = f"{DEPTHWISE}BackpropInput"
# These take (data, filter sizes, gradient), and give a filter.
FILTER_GRADIENTS = ("Conv2DBackpropFilter", "Conv3DBackpropFilterV2", f"{DEPTHWISE}BackpropFilter")


@dataclass(frozen=True)
class Convolution:
    site: Site
    rank: int
    image: Shape
    """The side that the filter slides over: the input, or a transposed convolution's result."""
    filter: Shape
    strides: list[int]
    dilations: list[int]
    """Like `strides`, for the spatial axes alone."""

    @staticmethod
    def at(site: Site, *ops: str) -> "Convolution | None":
        """The convolution at `site`, if it is one of `ops`."""
        node = site.node
        if node.op not in ops or len(inputs := data_inputs(node)) != 2 + ("Backprop" in node.op):
            return None
        rank = 5 if "3D" in node.op else 4
        return Convolution(
            site,
            rank,
            shape_of(site.body, node.name if "BackpropInput" in node.op else inputs[0], rank),
            shape_of(site.body, node.name if node.op in FILTER_GRADIENTS else inputs[1], rank),
            attrs.integers(node, "strides", [1] * rank)[1:-1],
            attrs.integers(node, "dilations", [1] * rank)[1:-1],
        )

    @property
    def groups(self) -> int:
        channels, per_group = self.image[-1], self.filter[-2]
        return channels // per_group if channels > 0 and per_group > 0 else UNKNOWN

    @property
    def channels(self) -> int:
        """Of a forward convolution's result."""
        return _channels(self.site.node, self.filter)

    @property
    def is_dilated(self) -> bool:
        return any(rate != 1 for rate in self.dilations)

    @property
    def result(self) -> Shape:
        return shape_of(self.site.body, self.site.node.name, self.rank)


def size_rule(node: NodeDef, filter_shape: Shape) -> list[tuple[str, list[int]]]:
    """The ops, each with its second operand, that make a forward result's shape of the image's."""
    rank = len(filter_shape)
    strides, rates = (attrs.integers(node, key, [1] * rank) for key in ("strides", "dilations"))
    pads = attrs.integers(node, "explicit_paddings") or [0] * (2 * rank)
    offsets = []
    for axis in range(1, rank - 1):
        lost = (filter_shape[axis - 1] - 1) * rates[axis] - sum(pads[2 * axis : 2 * axis + 2])
        offsets.append(strides[axis] - 1 - (0 if attrs.text(node, "padding") == "SAME" else lost))
    return [
        ("Mul", [*[1] * (rank - 1), 0]),
        ("AddV2", [0, *offsets, _channels(node, filter_shape)]),
        ("Div", strides),  # it rounds towards zero, as TensorFlow's kernels do
    ]


def _channels(node: NodeDef, filter_shape: Shape) -> int:
    return filter_shape[-1] * (filter_shape[-2] if node.op == DEPTHWISE else 1)
