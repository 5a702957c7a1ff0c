"""Moves large constants out of the graph, into variables that are filled from assets at load.

A Session copies its graph again and again, and XLA copies each constant into every program.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from tfxla.analysis.constants import Constants, megabytes, stored_bytes
from tfxla.graph import attrs
from tfxla.graph.index import Graph, Site
from tfxla.passes.cures.capturing import Capturing
from tfxla.passes.cures.cure import Evaluator, Opportunity
from tfxla.passes.cures.python_objects import PythonObjects
from tfxla.passes.cures.stored import Store
from tfxla.passes.edit import Edit, Outcome

NAME = "variables"
_LEAST_BYTES = 1 << 18


def find(graph: Graph, region: Sequence[Site]) -> list[Opportunity]:
    return [
        Opportunity(NAME, site.place, f"this constant takes {megabytes(stored_bytes(site))}")
        for site in _movable(graph, region, Capturing(graph))
    ]


def apply(graph: Graph, region: Sequence[Site], _: Evaluator) -> Outcome:
    return move_out(graph, region)


def move_out(graph: Graph, region: Sequence[Site]) -> Outcome:
    capturing, store, objects = Capturing(graph), Store(graph), PythonObjects(graph)
    edits = []
    for site in _movable(graph, region, capturing):
        reason = "a large constant slows loading and every compilation"
        edits.append(Edit("made_variable", site.place, "made the constant a variable", reason))
        variable = store.variable_for(site.node.attr["value"].tensor)
        if site.body.function:
            handle = capturing.handle_in(site.body, variable, objects.resource_for(variable))
        else:
            handle = variable.handle
            objects.replace_constant(site.node.name, variable)
        read = variable.read(site.body, f"{site.node.name}/read", handle, *site.node.input)
        # The node stays, as an Identity, so that its users and its name are as they were.
        attrs.discard(site.node.attr, "value", "dtype")
        attrs.assign(site.node.attr, T=variable.dtype)
        site.node.op, site.node.input[:] = "Identity", [read]
    objects.finish()
    return Outcome(edits, assets=store.finish())


def _movable(graph: Graph, region: Sequence[Site], capturing: Capturing) -> list[Site]:
    large = list(filter(_is_large, graph.sites()))
    if not large or not region:
        return []
    staying = {site.place for site in (*_shaping(graph, region), *graph.loading_sites())}
    compiled = {site.place for site in region}
    values = {_value(site) for site in large if site.place in compiled}
    constants, can_capture = Constants(graph), cache(capturing.is_possible)

    def is_movable(site: Site) -> bool:
        if site.body.function:  # other traces of the same layer hold copies
            return _value(site) in values and can_capture(site.body)
        # In the main graph it is costly whatever uses it, but a signature may feed it.
        return bool(constants.source(site.body, site.node.name))

    return [site for site in large if site.place not in staying and is_movable(site)]


def _is_large(site: Site) -> bool:
    return (
        site.node.op == "Const"
        and "float" in attrs.dtype(site.node, "dtype").name
        and stored_bytes(site) >= _LEAST_BYTES
    )


def _value(site: Site) -> int:
    return hash(site.node.attr["value"].SerializeToString())


def _shaping(graph: Graph, region: Sequence[Site]) -> Iterator[Site]:
    """The constants behind any result that is not a float. XLA may need those as it compiles."""
    constants, sizes = Constants(graph), defaultdict(list)
    for site in region:
        if site.node.op != "Const" and constants.holds(site.body, site.node.name):
            types = graph.output_types(site.node).values()
            if not all("float" in dtype for dtype in types):
                sizes[site.body].append(site.node.name)
    for body, names in sizes.items():
        inputs = (name for site in body.needed_for(names) for name in site.node.input)
        yield from filter(None, (constants.source(body, name) for name in inputs))
