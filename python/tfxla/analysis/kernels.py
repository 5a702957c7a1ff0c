"""Which nodes XLA compiles, and which need an ordinary kernel."""

from collections.abc import Iterable

from tfxla.graph import attrs
from tfxla.graph.index import Graph, Site
from tfxla.graph.marks import MUST_COMPILE, Mark, find_marks
from tfxla.graph.reach import Reach, with_callees
from tfxla.runtimes.tables import Tables


def uncompiled_sites(graph: Graph) -> list[Site]:
    """What the signatures run outside compiled calls."""
    starts = {
        site.node.name: site
        for name in graph.meta.signature_def
        for site in graph.signature_sites(name)
    }
    everything = () if graph.signature_names() else graph.main.sites()
    reach = Reach(
        "signatures", everything or starts.values(), enters=lambda site: not is_compiled_call(site)
    )
    return [site for site in reach.sites if not site.is_call]


def is_compiled_call(site: Site) -> bool:
    return site.is_call and attrs.is_true(site.node.attr, MUST_COMPILE)


def compiled_sites(graph: Graph, marks: list[Mark] | None = None) -> list[Site]:
    """Every node that a mark sends to XLA, whether a signature reaches it or not."""
    marks = [mark for mark in (find_marks(graph) if marks is None else marks) if mark.compiles]
    bodies = dict.fromkeys(with_callees(body for mark in marks for body in mark.functions))
    loose = {mark.place: mark.site for mark in marks if mark.site and mark.site.body not in bodies}
    return [*(site for body in bodies for site in body.sites()), *loose.values()]


def compiled_for(graph: Graph, signature: str) -> list[Site]:
    """What XLA may compile when this signature is called."""
    reached = {site.place for site in Reach.of_signature(graph, signature).sites}
    return [site for site in compiled_sites(graph) if site.place in reached]


def compiled_calls(reach: Reach) -> list[Site]:
    return [site for site in reach.sites if is_compiled_call(site)]


def without_kernel(sites: Iterable[Site], tables: Tables, device: str) -> list[Site]:
    """An op that the release does not know at all is a gap, not a missing kernel."""
    return [s for s in sites if s.node.op in tables.ops and not tables.has_kernel(s.node, device)]
