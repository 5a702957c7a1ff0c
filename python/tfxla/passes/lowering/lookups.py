"""Reads a table of embeddings as XLA does: the variable first, and then its rows.

After one ResourceGather, TensorFlow copies the whole variable at every other read of it. A decoder
that shares its embeddings with its last layer would do so for each token. That op also cannot reach
a variable on a device that has no kernel for it.
"""

from collections.abc import Collection, Iterable

from tfxla.graph import attrs
from tfxla.graph.index import Place, Site
from tfxla.graph.splice import INT32, Splice
from tfxla.passes.edit import Edit

_BY_ROWS = ("ResourceGather", "ResourceScatter", "ResourceSparse")


def read_then_gather(reached: Iterable[Site], was_compiled: Collection[Place]) -> list[Edit]:
    sites = {site.place: site for site in reached if site.node.op.startswith(_BY_ROWS)}
    if not all(at in was_compiled and _is_lookup(it) for at, it in sites.items()):
        return []  # if any such op stayed, each new read would copy the variable
    for site in sites.values():
        splice = Splice(site, "dtype")
        (handle, indices), index = splice.inputs, attrs.dtype(site.node, "Tindices")
        others = [key for key in site.node.attr if key != "dtype"]
        table = splice.successor(handle, op="ReadVariableOp", without=others)
        rows = splice.op(
            "GatherV2", table, indices, 0, Tparams=splice.dtype, Tindices=index, Taxis=INT32
        )
        splice.finish(rows)
    change = "split the ResourceGather into a read and a gather"
    reason = "it makes TensorFlow copy the variable at every other read"
    return [Edit("plain_ops", place, change, reason) for place in sites]


def _is_lookup(site: Site) -> bool:
    return site.node.op == "ResourceGather" and not attrs.integer(site.node, "batch_dims")
