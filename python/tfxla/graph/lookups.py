"""Follows an integer input to the tables that it indexes, such as a vocabulary."""

from dataclasses import dataclass
from functools import cache

from tfxla.graph.index import Body, Graph, Site, node_name
from tfxla.graph.shapes import from_proto, recorded_shape

_KEEPS_VALUES = frozenset(
    {"Identity", "Cast", "Reshape", "ExpandDims", "Squeeze", "StridedSlice", "Slice"}
    | {"Transpose", "EnsureShape", "PlaceholderWithDefault"}
)
_GATHERS = frozenset({"Gather", "GatherV2", "ResourceGather"})


@dataclass(frozen=True)
class _Frame:
    body: Body
    call: Site | None = None
    caller: "_Frame | None" = None


def smallest_table(graph: Graph, tensor: str) -> int | None:
    """The rows of the smallest table that this tensor of the main graph indexes, if any."""
    users = cache(Body.users)
    rows = []
    pending = [(_Frame(graph.main), node_name(tensor))]
    seen = set()
    while pending:
        frame, name = pending.pop()
        if (frame.body, name) in seen:
            continue
        seen.add((frame.body, name))
        for site, position in users(frame.body).get(name, ()):
            if site.node.op in _KEEPS_VALUES and position == 0:
                pending.append((frame, site.node.name))
            elif site.node.op in _GATHERS and position == 1:
                rows.append(_rows(frame, site.node.input[0]))
            elif site.is_call:
                for callee in site.callees():
                    arguments = callee.arguments()[position : position + 1]
                    pending += [(_Frame(callee, site, frame), it) for it in arguments]
    return min((count for count in rows if count > 0), default=None)


def _rows(frame: _Frame, table: str) -> int:
    """A variable reaches a function as a handle, and only its definition has its shape."""
    while frame.call and frame.caller and table in frame.body.arguments():
        table = frame.call.node.input[frame.body.arguments().index(table)]
        frame = frame.caller
    node = frame.body.nodes.get(node_name(table))
    if node and node.op == "VarHandleOp" and "shape" in node.attr:
        shape = from_proto(node.attr["shape"].shape)
    else:
        shape = recorded_shape(frame.body, table)
    return shape[0] if shape else 0
