"""Gives a convolution's empty result its right shape, where oneDNN gives it that of the input."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache

from tfxla.analysis.blockers import entry_points
from tfxla.graph import attrs
from tfxla.graph.index import Body, Graph, Place, Site, data_inputs
from tfxla.graph.reach import Reach
from tfxla.graph.shapes import UNKNOWN
from tfxla.graph.splice import Splice
from tfxla.model.schema import NodeDef
from tfxla.passes.edit import Edit
from tfxla.passes.lowering.convolution import DEPTHWISE, Convolution, size_rule
from tfxla.passes.lowering.pinning import is_pinned

_FORWARD = ("Conv2D", "Conv3D", DEPTHWISE)


def shape_empty_results(
    graph: Graph, released: Collection[Place], before: Collection[Place]
) -> list[Edit]:
    """For the convolutions that were pinned, or that a lowering made. `before` has the old nodes.

    Any other is as in a model that was never marked, and would no longer fuse with its bias.
    """
    sites = {site.place: site for reach in entry_points(graph) for site in reach.sites}
    callers = defaultdict(list)
    for site in sites.values():
        for callee in site.callees():
            callers[callee].append(site)

    def spoils_the_shape(site: Site) -> bool:
        conv = Convolution.at(site, *_FORWARD)
        is_plain = site.place in before and site.place not in released
        return bool(conv and is_plain and conv.channels != conv.image[-1])

    def is_too_late(site: Site) -> bool:
        """Whether an earlier convolution spoils the shape, as it did in the source too."""
        earlier = Reach("", site.body.needed_for(data_inputs(site.node))).sites
        return any(map(spoils_the_shape, earlier)) or is_called_too_late(site.body)

    @cache
    def is_called_too_late(body: Body) -> bool:
        return bool(callers[body]) and all(map(is_too_late, callers[body]))

    edits = []
    for place, site in sites.items():
        conv = Convolution.at(site, *_FORWARD)
        is_chosen = place not in before or (place in released and is_pinned(site))
        if conv and is_chosen and _may_be_empty(conv) and not is_too_late(site):
            if place in before:  # a new one is part of a lowering that is reported
                change = f"reshaped the result of the {site.node.op}"
                reason = "oneDNN gives an empty result the shape of the input"
                edits.append(Edit("shaped", place, change, reason))
            _reshape(conv)
    return edits


def is_shaped(convolution: NodeDef) -> bool:
    return attrs.is_true(convolution.attr, "_tfxla_shaped")


def _may_be_empty(conv: Convolution) -> bool:
    node = conv.site.node
    is_channels_first = attrs.text(node, "data_format").startswith("NC")
    is_ready = not is_shaped(node) and UNKNOWN not in conv.filter
    return is_ready and not is_channels_first and min(conv.result) < 1


def _reshape(conv: Convolution) -> None:
    splice = Splice(conv.site)
    dtype = splice.dtype
    shape = splice.op("Shape", splice.inputs[0], T=dtype)
    for op, operand in size_rule(conv.site.node, conv.filter):
        shape = splice.int_op(op, shape, operand)
    result = splice.successor(*splice.inputs, recorded=conv.result, _tfxla_shaped=True)
    # An image that is smaller than the filter gives an empty result too, and oneDNN's is not empty.
    count = splice.int_op("Prod", shape, [0], keep_dims=True)
    result = splice.slice(splice.op("Reshape", result, [-1], T=dtype), [0], count, dtype)
    splice.finish(splice.op("Reshape", result, shape, recorded=conv.result, T=dtype))
