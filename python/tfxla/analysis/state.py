"""Whether a signature keeps anything from one call to the next, or is random."""

from functools import cache

from tfxla.graph import attrs
from tfxla.graph.index import Graph, Site
from tfxla.graph.reach import Reach
from tfxla.runtimes.facts import fact, stateless_ops

STATE_OPS = frozenset({"VarHandleOp", "VariableV2", "HashTableV2", "MutableHashTableV2"})


def changes_state(graph: Graph, signature: str) -> str | None:
    """An op by which one call may affect the next. One that is not known counts."""
    sites = Reach.of_signature(graph, signature).sites
    return next((site.node.op for site in sites if leaves_state(site)), None)


def is_random(graph: Graph, signature: str) -> str | None:
    """An op by which two calls with the same inputs give different answers."""
    sites = Reach.of_signature(graph, signature).sites
    return next((site.node.op for site in sites if site.node.op in fact("random")), None)


def leaves_state(site: Site) -> bool:
    node = site.node
    if node.op in fact("random"):
        return any(attrs.integer(node, key) for key in ("seed", "seed2"))
    return not site.is_call and node.op not in _harmless_ops()


@cache
def _harmless_ops() -> frozenset[str]:
    lists = ("reads_state", "runs_functions", "leaves_no_state", "checks")
    return stateless_ops().union(*map(fact, lists))
