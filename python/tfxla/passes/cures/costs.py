"""What it takes to compute constant tensors, for all of a function's at once."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter

from tfxla.analysis.constants import Constants, elements, stored_bytes
from tfxla.graph.index import LOOP_OPS, Body, Site, data_inputs, node_name

_Part = str | Body | tuple[Body, str]
"""A node or argument by its name, a function that is called, or a Const wherever it is."""


@dataclass(frozen=True)
class Cost:
    read: float = 0
    """How many values the ops read. Infinite with a loop, whose steps are not known."""
    given: int = 0
    """How many values the constants store. One that fills its shape counts once."""
    stored_bytes: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.read + other.read, self.given + other.given, self.stored_bytes + other.stored_bytes
        )


def costs(constants: Constants, body: Body, tensors: Iterable[str]) -> dict[_Part, Cost]:
    """By node name, for these tensors and those behind them. What is needed twice counts once."""
    own: dict[_Part, Cost] = {}
    needs: dict[_Part, list[_Part]] = {}
    pending: list[_Part] = [*map(node_name, tensors)]
    while pending:
        if (part := pending.pop()) not in own:
            own[part], needs[part] = _examine(constants, body, part)
            pending += needs[part]
    return _totals(own, needs)


def _examine(constants: Constants, body: Body, part: _Part) -> tuple[Cost, list[_Part]]:
    """Its own cost, and what it needs directly."""
    if isinstance(part, tuple):
        size = stored_bytes(Site(part[0], part[0].nodes[part[1]]))
        return Cost(0, min(elements(*part) or 0, size), size), []
    needs: list[_Part] = []
    if isinstance(part, Body):
        sites = part.sites()
    else:
        sites = [Site(body, body.nodes[part])] if part in body.nodes else []
        needs += (node_name(name) for site in sites for name in site.node.input)
        if all(site.node.op == "Const" for site in sites) and (it := constants.source(body, part)):
            needs.append((it.body, it.node.name))
    needs += (callee for site in sites for callee in site.callees())
    sizes = (elements(site.body, name) or 0 for site in sites for name in data_inputs(site.node))
    return Cost(math.inf if any(s.node.op in LOOP_OPS for s in sites) else sum(sizes)), needs


def _totals(own: dict[_Part, Cost], needs: dict[_Part, list[_Part]]) -> dict[_Part, Cost]:
    """Each part starts from the total of its deepest input, and adds only what that one lacks."""
    depths: dict[_Part | None, int] = {None: 0}
    heirs = defaultdict(list)
    for part in TopologicalSorter(needs).static_order():
        deepest = max(needs[part], key=depths.__getitem__, default=None)
        depths[part] = depths[deepest] + 1
        heirs[deepest].append(part)
    totals = {}
    counted: dict[_Part, None] = {}  # a stack, which is cut back to what the deepest input needs
    pending = [(part, Cost(), 0) for part in heirs[None]]
    while pending:
        part, total, height = pending.pop()
        while len(counted) > height:
            counted.popitem()
        new = [part]
        while new:
            if (each := new.pop()) not in counted:
                counted[each], total = None, total + own[each]
                new += needs[each]
        totals[part] = total
        pending += [(heir, total, len(counted)) for heir in heirs[part]]
    return totals
