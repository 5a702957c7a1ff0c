"""Removes dilation from the convolutions whose CPU kernels have none."""

import math
from functools import partial

from tfxla.graph import attrs
from tfxla.graph.index import Site
from tfxla.graph.shapes import UNKNOWN
from tfxla.graph.splice import INT32, Splice
from tfxla.passes.lowering.convolution import (
    DEPTHWISE_TRANSPOSED,
    FILTER_GRADIENTS,
    TRANSPOSED,
    Convolution,
)
from tfxla.passes.lowering.pinning import PIN
from tfxla.passes.lowering.rule import Lowering, UnknownShape


def undilate(site: Site) -> Lowering | None:
    conv = Convolution.at(site, "Conv3D", *TRANSPOSED, DEPTHWISE_TRANSPOSED, *FILTER_GRADIENTS)
    if not conv or not conv.is_dilated:
        return None
    if UNKNOWN in conv.filter:
        raise UnknownShape("its filter's shape")
    if site.node.op == "Conv3D":
        apply, how = _batch, "between SpaceToBatchND and BatchToSpaceND"
    elif site.node.op in FILTER_GRADIENTS:
        apply, how = _pick, "and picked its filter's taps"
    else:
        apply, how = _spread, "with zeros between its filter's taps"
    change = f"ran the dilated {site.node.op} undilated, {how}"
    reason = "the CPU's kernel does not support dilation"
    return Lowering("undilated", change, reason, partial(apply, conv))


def _spans(conv: Convolution) -> list[int]:
    """How far the filter reaches along each spatial axis."""
    return [(taps - 1) * rate + 1 for taps, rate in zip(conv.filter, conv.dilations, strict=False)]


def _batch(conv: Convolution) -> list[Site]:
    """Each residue of the dilation rate becomes an image of its own. Sizes may be free."""
    splice = Splice(conv.site)
    image, weights = splice.inputs
    dtype, calculate = splice.dtype, splice.int_op
    zeros, rates = splice.constant([0, 0, 0]), splice.constant(conv.dilations)
    sizes = splice.slice(splice.op("Shape", image, T=dtype), [1], [3])
    before = padding = zeros
    if attrs.text(conv.site.node, "padding") == "SAME":
        # The last window starts (size - 1) % stride before the last element.
        slack = calculate("FloorMod", calculate("Sub", sizes, 1), conv.strides)
        overhang = calculate("Sub", [span - 1 for span in _spans(conv)], slack)
        padding = calculate("Maximum", overhang, zeros)
        before = calculate("FloorDiv", padding, 2)
    # SpaceToBatchND wants multiples of the rate; what this adds is cropped again.
    padded = calculate("AddV2", sizes, padding)
    extra = calculate("FloorMod", calculate("Sub", zeros, padded), rates)
    after = calculate("AddV2", calculate("Sub", padding, before), extra)

    pads = calculate("Pack", before, after, N=2, axis=1)
    batched_shape = (*[UNKNOWN] * 4, conv.image[-1])
    batched = splice.op("SpaceToBatchND", image, rates, pads, T=dtype, recorded=batched_shape)
    result = splice.successor(
        batched, weights, without=[PIN], strides=[1] * 5, dilations=[1] * 5, padding="VALID"
    )
    crops = calculate("Pack", zeros, extra, N=2, axis=1)
    result = splice.op("BatchToSpaceND", result, rates, crops, T=dtype)
    if any(stride != 1 for stride in conv.strides):
        limits, every_axis = ([0] * 5, [0] * 5, [1, *conv.strides, 1]), 0b11111
        result = splice.op(
            "StridedSlice",
            result,
            *limits,
            T=dtype,
            Index=INT32,
            begin_mask=every_axis,
            end_mask=every_axis,
        )
    if conv.dilations[1] != conv.dilations[2]:
        # Conv3D's shape function swaps these two rates, so the graph records wrong sizes from here
        # on. The loader would refuse it if it could infer the right ones.
        result = splice.without_static_shape(result)
    return splice.finish(result)


def _spread(conv: Convolution) -> list[Site]:
    """Interleaves the filter with filters of zeros."""
    splice = Splice(conv.site)
    sizes, weights, data = splice.inputs
    constant, dtype = splice.constant, splice.dtype
    spread_shape = (*_spans(conv), *conv.filter[-2:])

    weights = splice.op("Reshape", weights, [1, *conv.filter], T=dtype)
    zero_filters = [0, math.prod(conv.dilations) - 1, *[0, 0] * conv.rank]
    weights = splice.op("Pad", weights, constant(zero_filters, conv.rank + 1, 2), T=dtype)
    crops = constant([end for rate in conv.dilations for end in (0, rate - 1)], conv.rank - 2, 2)
    weights = splice.op("BatchToSpaceND", weights, conv.dilations, crops, T=dtype)
    weights = splice.op("Reshape", weights, spread_shape, T=dtype, recorded=spread_shape)
    result = splice.successor(
        sizes, weights, data, without=[PIN], recorded=conv.result, dilations=[1] * conv.rank
    )
    return splice.finish(result)


def _pick(conv: Convolution) -> list[Site]:
    """Takes the gradient of a filter that fills the whole span."""
    splice = Splice(conv.site)
    image, _, gradient = splice.inputs
    whole = (*_spans(conv), *conv.filter[-2:])
    sizes = splice.constant(whole)
    result = splice.successor(
        image, sizes, gradient, without=[PIN], recorded=whole, dilations=[1] * conv.rank
    )
    limits = [0] * conv.rank, sizes, [*conv.dilations, 1, 1]
    return splice.finish(splice.op("StridedSlice", result, *limits, T=splice.dtype, Index=INT32))
