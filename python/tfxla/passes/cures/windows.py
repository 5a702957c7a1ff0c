"""Turns a gather or scatter at a start plus a constant range into one slice for each start.

The graph only has to suggest such windows. The cured op checks its indices at run time, and runs
the original op unless they are windows that lie wholly inside.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence

from tfxla.analysis.constants import Constants
from tfxla.graph import attrs
from tfxla.graph.index import Body, Graph, Site, data_inputs, node_name
from tfxla.graph.shapes import UNKNOWN, recorded_shape
from tfxla.passes.cures.cure import Evaluator, Opportunity
from tfxla.passes.cures.window_loops import GATHERS, INDICES_AT, TYPES, Windows, rewrite
from tfxla.passes.edit import Edit, Outcome

NAME = "windows"

# A step of a loop costs as much as scattering a few values, or gathering hundreds.
_NARROWEST_SCATTER, _NARROWEST_GATHER = 8, 1024
_MOST_STEPS = 200
_KEEPS_RUNS = frozenset(
    {"Identity", "Cast", "Squeeze", "Add", "AddV2", "Minimum", "Maximum", "FloorMod"}
    | {"Select", "SelectV2"}
)
_RESHAPES = ("Identity", "Cast", "Reshape", "ExpandDims", "StridedSlice")
_JOINS_PARTS = frozenset({"Pack", "ConcatV2"})


def find(graph: Graph, region: Sequence[Site]) -> list[Opportunity]:
    return [
        Opportunity(
            NAME, it.site.place, f"this {it.site.node.op} has windows of {it.width} indices"
        )
        for it in _candidates(graph, region)
    ]


def apply(graph: Graph, region: Sequence[Site], _: Evaluator) -> Outcome:
    outcome = Outcome()
    for it in list(_candidates(graph, region)):
        change = f"turned {it.site.node.op} into a slice for each window"
        reason = "its indices are a start plus a range, and XLA takes them one by one"
        outcome.edits.append(Edit("sliced", it.site.place, change, reason))
        rewrite(it)
    return outcome


def _candidates(graph: Graph, region: Sequence[Site]) -> Iterator[Windows]:
    constants = Constants(graph)
    for site in (site for site in region if site.node.op in INDICES_AT and site.body.function):
        node, body, inputs = site.node, site.body, data_inputs(site.node)
        indices, gathers = inputs[INDICES_AT[node.op]], node.op in GATHERS
        dtype = attrs.dtype(node, "Tparams" if gathers else "T").name
        is_nd = node.op not in ("GatherV2", "UnsortedSegmentSum")
        width = dtype in TYPES and _width(constants, body, indices, is_nd)
        if not width or constants.holds(body, indices):
            continue
        layout, table = recorded_shape(body, indices), recorded_shape(body, inputs[0])
        axis, batch, depth = 0, 0, 1
        if node.op == "GatherV2":
            given = constants.integers(body, inputs[2])
            batch = attrs.integer(node, "batch_dims")
            if not table or not given or batch < 0:
                continue
            axis = given[0] % len(table)
        if is_nd:
            layout, depth = (layout[:-1], layout[-1]) if layout else (None, 0)
        if (is_nd or batch) and (depth < 1 or _known(layout and layout[batch:]) % width):
            continue
        if node.op == "TensorScatterAdd" and not recorded_shape(body, inputs[2]):
            continue  # it may be one value for all indices
        values = width * _known(table and table[axis + depth :]) if gathers else width
        if values >= (_NARROWEST_GATHER if gathers else _NARROWEST_SCATTER):
            is_certain = depth == 1 and _is_plain_sum(constants, body, indices, width)
            yield Windows(site, width, axis, batch, depth, is_nd, is_certain)


def _known(sizes: Sequence[int] | None) -> int:
    return math.prod(size for size in sizes or () if size != UNKNOWN)


def _width(constants: Constants, body: Body, indices: str, is_nd: bool) -> int | None:
    """The length of the nearest constant range that is added along the last axis."""
    pending, seen = deque([indices]), set[str]()
    while pending and len(seen) < _MOST_STEPS:
        node = body.nodes.get(node_name(pending.popleft()))
        if node is None or node.name in seen:
            continue
        seen.add(node.name)
        inputs = data_inputs(node)
        for steps, starts in (inputs, inputs[::-1]) if node.op in ("Add", "AddV2") else ():
            shape = recorded_shape(body, starts)
            if shape is not None and shape[-1:] in ((), (1,)) and not constants.holds(body, starts):
                width = _length_of_range(constants, body, steps)
                if width > 1:
                    return width
        if node.op in ("Reshape", "ExpandDims", "BroadcastTo", "Tile", "Sub") or (
            is_nd and node.op == "StridedSlice"
        ):
            pending.append(inputs[0])
        elif node.op in _KEEPS_RUNS or (is_nd and node.op in _JOINS_PARTS):
            pending.extend(inputs)
    return None


def _is_plain_sum(constants: Constants, body: Body, indices: str, width: int) -> bool:
    """Whether these are starts plus one vector of steps, and at most reshaped."""
    while (node := body.nodes.get(node_name(indices))) and node.op in ("Identity", "Reshape"):
        indices = node.input[0]
    inputs = data_inputs(node) if node and node.op in ("Add", "AddV2") else []
    return any(
        recorded_shape(body, steps) == (width,)
        and (recorded_shape(body, starts) or ())[-1:] == (1,)
        and _counts_up(constants, body, steps, width)
        for steps, starts in ((inputs, inputs[::-1]) if inputs else ())
    )


def _counts_up(constants: Constants, body: Body, tensor: str, width: int) -> bool:
    node = body.nodes.get(node_name(tensor))
    if node and node.op == "Range":
        return constants.integers(body, node.input[2]) == [1]
    row = constants.integers(body, tensor)[:width]
    return bool(row) and row == list(range(row[0], row[0] + width))


def _length_of_range(constants: Constants, body: Body, tensor: str) -> int:
    """The length of its last axis, if it is constant and counts up along that. Otherwise 0."""
    shape = recorded_shape(body, tensor)
    if not shape or not constants.holds(body, tensor):
        return 0
    while (node := body.nodes.get(node_name(tensor))) and node.op in _RESHAPES:
        tensor = node.input[0]
    return shape[-1] if _counts_up(constants, body, tensor, shape[-1]) else 0
