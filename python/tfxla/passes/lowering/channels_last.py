"""Runs channels-first ops as channels-last ones, between transposes."""

from dataclasses import dataclass
from functools import partial

from tfxla.graph import attrs
from tfxla.graph.index import Site
from tfxla.graph.shapes import UNKNOWN, shape_of
from tfxla.graph.splice import INT32, Splice
from tfxla.passes.lowering.pinning import PIN
from tfxla.passes.lowering.rule import Lowering


@dataclass(frozen=True)
class _Layout:
    images: tuple[int, ...] = (0,)
    """The inputs that are images."""
    vectors: tuple[int, ...] = ()
    """The inputs that hold one number for each axis."""
    gives_image: bool = True


_TRANSPOSED = _Layout(images=(2,), vectors=(0,))
_FILTER_GRADIENT = _Layout(images=(0, 2), gives_image=False)

# BiasAdd and the batch norms are absent because their CPU kernels take either layout.
_LAYOUTS = {
    **dict.fromkeys(("Conv2D", "Conv3D", "DepthwiseConv2dNative"), _Layout()),
    **dict.fromkeys(("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D"), _Layout()),
    **dict.fromkeys(("DepthToSpace", "SpaceToDepth"), _Layout()),
    "MaxPoolV2": _Layout(vectors=(1, 2)),
    "Conv2DBackpropInput": _TRANSPOSED,
    "Conv3DBackpropInputV2": _TRANSPOSED,
    "DepthwiseConv2dNativeBackpropInput": _TRANSPOSED,
    "Conv2DBackpropFilter": _FILTER_GRADIENT,
    "Conv3DBackpropFilterV2": _FILTER_GRADIENT,
    "DepthwiseConv2dNativeBackpropFilter": _FILTER_GRADIENT,
    **dict.fromkeys(("MaxPoolGrad", "MaxPool3DGrad"), _Layout(images=(0, 1, 2))),
    **dict.fromkeys(("AvgPoolGrad", "AvgPool3DGrad"), _Layout(images=(1,), vectors=(0,))),
}
_CHANNELS_LAST = {"NCHW": "NHWC", "NCDHW": "NDHWC"}


def transpose(site: Site) -> Lowering | None:
    node = site.node
    if node.op not in _LAYOUTS or attrs.text(node, "data_format") not in _CHANNELS_LAST:
        return None
    return Lowering(
        "transposed",
        f"made the {node.op} channels-last, between transposes",
        "the CPU has no channels-first kernel",
        partial(_apply, site),
    )


def _apply(site: Site) -> list[Site]:
    node, layout = site.node, _LAYOUTS[site.node.op]
    old_format = attrs.text(node, "data_format")
    rank = len(old_format)
    to_last, to_first = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]

    def shape_when_last(reference: str) -> tuple[int, ...]:
        shape = shape_of(site.body, reference, rank)
        return tuple(shape[axis] for axis in to_last)

    splice = Splice(site)
    inputs = list(splice.inputs)
    order = splice.constant(to_last)
    for i in layout.images:
        shape = shape_when_last(inputs[i])
        inputs[i] = splice.op("Transpose", inputs[i], order, T=splice.dtype, recorded=shape)
    for i in layout.vectors:
        # Result sizes may come as height and width alone, which no layout changes.
        if shape_of(site.body, inputs[i], 1)[0] in (rank, UNKNOWN):
            sizes = attrs.dtype(node, "Tshape", INT32.name)
            inputs[i] = splice.op(
                "GatherV2", inputs[i], order, 0, Tparams=sizes, Tindices=INT32, Taxis=INT32
            )

    moved: dict[str, attrs.Value] = {"data_format": _CHANNELS_LAST[old_format]}
    for key in ("strides", "dilations", "ksize"):
        if len(values := attrs.integers(node, key)) == rank:
            moved[key] = [values[axis] for axis in to_last]
    if len(pads := attrs.integers(node, "explicit_paddings")) == 2 * rank:
        moved["explicit_paddings"] = [pads[2 * axis + end] for axis in to_last for end in (0, 1)]

    shape_after = shape_when_last(node.name) if layout.gives_image else None
    result = splice.successor(*inputs, op=node.op, without=[PIN], recorded=shape_after, **moved)
    if "explicit_paddings" in moved:
        # On 0.4, oneDNN folds the transposes back into the op and leaves its paddings as they are.
        result = splice.op("Identity", result, recorded=None, T=splice.dtype, **{PIN: True})
    if layout.gives_image:
        result = splice.op("Transpose", result, to_first, T=splice.dtype)
    return splice.finish(result)
