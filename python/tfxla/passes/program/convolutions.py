"""Computes a convolution from shifted slices of its image.

XLA's own would call Eigen, which is slow to compile, and would do so for each depthwise channel.
"""

import itertools

from tfxla.graph import attrs
from tfxla.graph.index import Body, Site
from tfxla.graph.shapes import UNKNOWN, shape_of
from tfxla.graph.splice import INT32, Splice
from tfxla.passes.lowering.convolution import DEPTHWISE

_MOST_TAPS = 512


def as_products(body: Body) -> None:
    for site in (it for it in body.sites() if it.node.op in ("Conv2D", DEPTHWISE)):
        image, weights = (shape_of(body, it, 4) for it in site.node.input[:2])
        is_plain = (
            attrs.text(site.node, "data_format", "NHWC") == "NHWC"
            and attrs.text(site.node, "padding") != "EXPLICIT"
            and attrs.dtype(site.node).name == "float32"
            and image[3] == weights[2]
        )
        if is_plain and min(weights) > 0 and weights[0] * weights[1] <= _MOST_TAPS:
            _replace(site, weights)


def _replace(site: Site, filter_shape: tuple[int, ...]) -> None:
    s, (height, width, depth, outputs) = Splice(site), filter_shape
    weights, dtype = s.inputs[1], s.dtype
    taps = _taps(s, site, height, width)
    if site.node.op == DEPTHWISE:
        flat = s.op("Reshape", weights, [height * width, depth, outputs], T=dtype)
        terms = []
        for n, tap in enumerate(taps):
            own = s.slice(flat, [n, 0, 0], [1, depth, outputs], dtype)
            terms.append(s.op("Mul", s.op("ExpandDims", tap, 4, T=dtype), own, T=dtype))
        result, outputs = s.op("AddN", *terms, T=dtype, N=len(terms)), depth * outputs
    else:
        windows = s.op("ConcatV2", *taps, 3, T=dtype, N=len(taps)) if taps[1:] else taps[0]
        rows = s.op("Reshape", windows, [UNKNOWN, len(taps) * depth], T=dtype)
        matrix = s.op("Reshape", weights, [len(taps) * depth, outputs], T=dtype)
        result = s.op("MatMul", rows, matrix, T=dtype)
    leading = s.slice(s.op("Shape", taps[0], T=dtype), [0], [3])
    s.finish(s.op("Reshape", result, s.join(leading, [outputs]), T=dtype))


def _taps(s: Splice, site: Site, height: int, width: int) -> list[str]:
    """For each weight of the window, the pixels that it multiplies."""
    image, strides = s.inputs[0], attrs.integers(site.node, "strides")
    _, down, across, _ = attrs.integers(site.node, "dilations", [1] * 4)
    reach = [0, (height - 1) * down, (width - 1) * across, 0]
    if attrs.text(site.node, "padding") == "SAME":
        last = s.int_op("Sub", s.op("Shape", image, T=s.dtype), 1)
        total = s.int_op("Maximum", s.int_op("Sub", reach, s.int_op("FloorMod", last, strides)), 0)
        before = s.int_op("FloorDiv", total, 2)
        edges = s.int_op("Pack", before, s.int_op("Sub", total, before), N=2, axis=1)
        image = s.op("Pad", image, edges, T=s.dtype)
    taps = []
    for row, column in itertools.product(range(height), range(width)):
        begin = [0, row * down, column * across, 0]
        end = [at - most for at, most in zip(begin, reach, strict=True)]
        to_end = sum(1 << axis for axis, it in enumerate(end) if it == 0)
        limits = begin, end, strides
        taps.append(s.op("StridedSlice", image, *limits, T=s.dtype, Index=INT32, end_mask=to_end))
    return taps
