"""Forms of an op that only XLA takes, in the form that the CPU's kernels take too."""

from functools import partial

from tfxla.graph import attrs
from tfxla.graph.index import Site, data_inputs
from tfxla.graph.shapes import recorded_shape
from tfxla.graph.splice import INT32, Input, Splice
from tfxla.passes.lowering.rule import Lowering

# With the number of segments given, sorted ids are a special case of unsorted ones.
_UNSORTED = {f"Segment{how}V2": f"UnsortedSegment{how}" for how in ("Sum", "Prod", "Min", "Max")}
# The newer op takes a tensor, at this position, where the older one takes its shape.
_SHAPE_TAKERS = {"Conv2DBackpropInputV2": 0, "Conv2DBackpropFilterV2": 1}
_SCATTERS = ("TensorScatterUpdate", "TensorScatterAdd")  # XLA refuses a scalar in the others


def older_name(op: str) -> str | None:
    return op.removesuffix("V2") if op in _SHAPE_TAKERS else _UNSORTED.get(op)


def to_older_op(site: Site) -> Lowering | None:
    op = site.node.op
    if not (older := older_name(op)):
        return None
    return Lowering(
        "older_op",
        f"turned {op} into {older}",
        "the CPU has no kernel for the newer op",
        partial(_pass_shape if op in _SHAPE_TAKERS else _rename, site, older),
    )


def broadcast_update(site: Site) -> Lowering | None:
    inputs = data_inputs(site.node) if site.node.op in _SCATTERS else []
    if len(inputs) != 3 or recorded_shape(site.body, inputs[2]) != ():
        return None
    return Lowering(
        "broadcast",
        f"repeated the scalar update of the {site.node.op} for each index",
        "the CPU's kernel takes no scalar",
        partial(_broadcast, site),
    )


def _rename(site: Site, older: str) -> list[Site]:
    site.node.op = older
    return [site]


def _pass_shape(site: Site, older: str) -> list[Site]:
    splice, position = Splice(site), _SHAPE_TAKERS[site.node.op]
    inputs = list(splice.inputs)
    inputs[position] = splice.op("Shape", inputs[position], T=splice.dtype)
    recorded = recorded_shape(site.body, site.node.name)
    return splice.finish(splice.successor(*inputs, op=older, recorded=recorded))


def _broadcast(site: Site) -> list[Site]:
    """The node stays, and gets other inputs."""
    splice = Splice(site)
    target, indices, update = splice.inputs
    index_type = attrs.dtype(site.node, "Tindices")

    def sizes(shape: str, start: Input, end: int | None = None) -> str:
        limits = start, [end or 0], [1]
        return splice.int_op("StridedSlice", shape, *limits, Index=INT32, end_mask=int(end is None))

    whole = splice.op("Shape", target, T=splice.dtype)
    # As rows, since the CPU's kernel would read one index of rank 1 as several.
    depth = sizes(splice.op("Shape", indices, T=index_type), [-1])
    rows = splice.op("Reshape", indices, splice.join([-1], depth), T=index_type)
    count = sizes(splice.op("Shape", rows, T=index_type), [0], 1)
    shape = splice.join(count, sizes(whole, depth))
    updates = splice.op("BroadcastTo", update, shape, T=splice.dtype)
    site.node.input[1:3] = [rows, updates]
    return []
