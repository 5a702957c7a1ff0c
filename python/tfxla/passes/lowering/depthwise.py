"""Moves depthwise convolutions to the native op where it supports them, and off it elsewhere."""

from tfxla.graph import attrs
from tfxla.graph.index import Site
from tfxla.graph.shapes import UNKNOWN, Shape
from tfxla.graph.splice import Splice
from tfxla.passes.lowering.convolution import DEPTHWISE, Convolution
from tfxla.passes.lowering.pinning import PIN
from tfxla.passes.lowering.rule import Lowering, UnknownShape

_NATIVE_TYPES = ("float16", "float32", "float64")


def to_native(site: Site) -> Lowering | None:
    conv = Convolution.at(site, "Conv2D")
    if not conv or conv.groups < 2 or conv.filter[2] != 1 or UNKNOWN in conv.filter:
        return None
    stride = _native_stride(conv)
    if stride is None or attrs.dtype(site.node).name not in _NATIVE_TYPES:
        return None
    height, width, _, outputs = conv.filter
    shape = (height, width, conv.groups, outputs // conv.groups)
    return Lowering(
        "depthwise",
        f"turned the grouped Conv2D into {DEPTHWISE}",
        "each group has one channel, which the native op runs much faster",
        lambda: _recast(site, DEPTHWISE, shape, strides=[1, stride, stride, 1], dilations=[1] * 4),
        required=False,
    )


def to_grouped(site: Site) -> Lowering | None:
    conv = Convolution.at(site, DEPTHWISE)
    if not conv or (not conv.is_dilated and len(set(conv.strides)) == 1):
        return None
    if UNKNOWN in conv.filter:
        raise UnknownShape("its filter's shape")
    height, width, channels, multiplier = conv.filter
    return Lowering(
        "grouped",
        f"turned the {DEPTHWISE} into a grouped Conv2D",
        "the native op supports neither dilation nor unequal strides",
        lambda: _recast(site, "Conv2D", (height, width, 1, channels * multiplier)),
    )


def _native_stride(conv: Convolution) -> int | None:
    """The one stride that gives this convolution's result undilated, if there is one."""
    pads = attrs.integers(conv.site.node, "explicit_paddings", [0] * 8)
    strides = set()
    for axis, (stride, rate) in enumerate(zip(conv.strides, conv.dilations, strict=True)):
        if rate != 1 and conv.filter[axis] != 1:
            return None
        # A Conv1D is a Conv2D of height one, where any stride gives that one row.
        if conv.image[axis + 1] != 1 or any(pads[2 * axis + 2 : 2 * axis + 4]):
            strides.add(stride)
    return max(strides, default=1) if len(strides) < 2 else None


def _recast(site: Site, op: str, filter_shape: Shape, **values: list[int]) -> list[Site]:
    """Both ops order their output channels alike, so only the filter's shape differs."""
    splice = Splice(site)
    image, weights = splice.inputs
    weights = splice.op("Reshape", weights, filter_shape, T=splice.dtype, recorded=filter_shape)
    without = ["use_cudnn_on_gpu", PIN]
    result = splice.successor(image, weights, op=op, without=without, recorded=None, **values)
    return splice.finish(result)
