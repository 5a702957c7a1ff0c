"""Turns the `Conv` op of TensorFlow 2.14 into the Conv2D or Conv3D that the other rules know."""

from functools import partial

from tfxla.graph import attrs
from tfxla.graph.index import Site
from tfxla.graph.shapes import shape_of
from tfxla.graph.splice import Splice
from tfxla.passes.lowering.pinning import PIN
from tfxla.passes.lowering.rule import Lowering


def specialise(site: Site) -> Lowering | None:
    node = site.node
    if node.op != "Conv" or attrs.integer(node, "batch_dims", 1) != 1:
        return None
    rank = len(attrs.integers(node, "strides"))
    if rank != 4 and (rank != 5 or attrs.text(node, "padding") == "EXPLICIT"):
        return None
    return Lowering(
        "older_op",
        f"turned the Conv into a Conv{rank - 2}D",
        "more kernels and releases support that op",
        partial(_apply, site, rank),
    )


def _apply(site: Site, rank: int) -> list[Site]:
    splice, node = Splice(site), site.node
    spatial = "DHW"[5 - rank :]
    first = attrs.text(node, "data_format") == "CHANNELS_FIRST"
    result = splice.successor(
        *splice.inputs,
        op=f"Conv{rank - 2}D",
        without=["batch_dims", "groups", PIN, *(["explicit_paddings"] if rank == 5 else [])],
        recorded=shape_of(site.body, node.name, rank),
        data_format=f"NC{spatial}" if first else f"N{spatial}C",
        dilations=attrs.integers(node, "dilations", [1] * rank),
    )
    return splice.finish(result)
