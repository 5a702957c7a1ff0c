"""Cuts a wide depthwise filter into strips, and adds up their results.

On a CPU with AVX-512, the oneDNN of TensorFlow Java 1.0.0 keeps a vector register for each column
of such a filter. From 13 columns on it runs out of them and corrupts memory, in every type.
"""

from functools import partial

from tfxla.graph import attrs
from tfxla.graph.index import Site
from tfxla.graph.shapes import UNKNOWN
from tfxla.graph.splice import INT32, Splice
from tfxla.passes.lowering.convolution import DEPTHWISE, Convolution
from tfxla.passes.lowering.rule import Lowering, UnknownShape

WIDEST = 11
_ALL_AXES, _WIDTH = 0b1111, 0b0100


def in_strips(site: Site) -> Lowering | None:
    conv = Convolution.at(site, "Conv2D", DEPTHWISE)
    if not conv or conv.filter[1] <= WIDEST or conv.strides[1] != 1 or conv.is_dilated:
        return None
    _, _, inputs, outputs = conv.filter
    is_one_to_one = outputs == 1 if site.node.op == DEPTHWISE else inputs == 1 < outputs
    if not is_one_to_one or (site.node.op != DEPTHWISE and conv.groups not in (outputs, UNKNOWN)):
        return None
    if UNKNOWN in conv.filter:
        raise UnknownShape("its filter's shape")
    return Lowering(
        "strips",
        f"cut the filter of the {site.node.op} into strips of at most {WIDEST} columns",
        "a wider one kills TensorFlow Java 1.0.0 on a CPU with AVX-512",
        partial(_apply, conv, _paddings(conv)),
    )


def _paddings(conv: Convolution) -> list[int]:
    node = conv.site.node
    if attrs.text(node, "padding") != "SAME":
        return attrs.integers(node, "explicit_paddings") or [0] * 8
    spatial = []
    for size, taps, stride in zip(conv.image[1:3], conv.filter, conv.strides, strict=False):
        if size == UNKNOWN and min(stride, taps) > 1:
            raise UnknownShape("its input's height")
        total = max(taps - 1 - (size - 1) % stride, 0)
        spatial += [total // 2, total - total // 2]
    return [0, 0, *spatial, 0, 0]


def _apply(conv: Convolution, paddings: list[int]) -> list[Site]:
    splice = Splice(conv.site)
    image, weights = splice.inputs
    height, width, *channels = conv.filter
    if any(paddings):
        image = splice.op("Pad", image, splice.constant(paddings, 4, 2), T=splice.dtype)
    results = []
    for start in range(0, width, WIDEST):
        end = min(start + WIDEST, width)
        shape = (height, end - start, *channels)
        strip = splice.op(
            "Slice", weights, [0, start, 0, 0], shape, recorded=shape, T=splice.dtype, Index=INT32
        )
        under_it = splice.op(
            "StridedSlice",
            *(image, [0, 0, start, 0], [0, 0, end - width, 0], [1] * 4),
            recorded=(UNKNOWN, UNKNOWN, UNKNOWN, conv.image[-1]),
            T=splice.dtype,
            Index=INT32,
            end_mask=_ALL_AXES if end == width else _ALL_AXES - _WIDTH,
        )
        result = splice.successor(
            under_it, strip, without=["explicit_paddings"], recorded=conv.result, padding="VALID"
        )
        results.append(result)
    return splice.finish(splice.op("AddN", *results, T=splice.dtype, N=len(results)))
