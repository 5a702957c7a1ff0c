"""Splits the grouped convolutions whose CPU kernels take one group only."""

from functools import partial

from tfxla.errors import TfxlaError
from tfxla.graph import attrs
from tfxla.graph.index import Site
from tfxla.graph.shapes import UNKNOWN, shape_of
from tfxla.graph.splice import INT32, Splice
from tfxla.model import limits
from tfxla.passes.lowering.convolution import TRANSPOSED, Convolution
from tfxla.passes.lowering.pinning import PIN
from tfxla.passes.lowering.rule import Lowering, UnknownShape


def split(site: Site) -> Lowering | None:
    conv = Convolution.at(site, "Conv3D", *TRANSPOSED)
    if conv and conv.groups == UNKNOWN:
        raise UnknownShape("its number of channels")
    if not conv or conv.groups < 2:
        return None
    if conv.groups > limits.SPLIT_GROUPS:
        raise TfxlaError(
            f"{site.place} has {conv.groups:,} groups, past the limit of {limits.SPLIT_GROUPS:,}.",
            limits.DOUBT_IT,
        )
    return Lowering(
        "split",
        f"split the grouped {site.node.op} into one for each group",
        "the CPU's kernel does not support groups",
        partial(_apply, conv),
    )


def _apply(conv: Convolution) -> list[Site]:
    splice = Splice(conv.site)
    node, groups = conv.site.node, conv.groups
    if node.op in TRANSPOSED:
        sizes, weights, data = splice.inputs
        size_type = attrs.dtype(node, "Tshape", INT32.name)
        divisors = splice.constant([*[1] * (conv.rank - 1), groups], dtype=size_type)
        group_sizes = splice.op("FloorDiv", sizes, divisors, T=size_type)
    else:
        data, weights = splice.inputs
    filters = splice.split(weights, conv.filter, groups)
    images = splice.split(data, shape_of(conv.site.body, data, conv.rank), groups)
    results = [
        splice.successor(
            *((group_sizes, part, image) if node.op in TRANSPOSED else (image, part)), without=[PIN]
        )
        for image, part in zip(images, filters, strict=True)
    ]
    splice.finish(splice.op("ConcatV2", *results, conv.rank - 1, T=splice.dtype, N=groups))
    return []  # the earlier rules have been applied before the split
