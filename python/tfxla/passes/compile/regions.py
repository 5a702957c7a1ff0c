"""Divides nodes into few regions that can each be compiled, around those that are kept out.

A region waits only for earlier ones, and for the kept nodes after those.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from tfxla.analysis.kernels import is_compiled_call
from tfxla.graph.index import Body, node_name
from tfxla.graph.reach import closure
from tfxla.passes.compile.operations import Operation, results_of
from tfxla.passes.compile.policy import Policy
from tfxla.runtimes.facts import fact

Region = list[Operation]


def is_constant(operation: Operation) -> bool:
    """A constant belongs to no region. Each region that uses it gets a copy."""
    return operation.node.op == "Const" and not operation.node.input


def dead_nodes(body: Body) -> set[str]:
    """The nodes of a function that TensorFlow prunes, since no result or stateful op needs them."""
    if not body.function:
        return set()
    needed = body.ends()
    for node in body.nodes.values():
        with suppress(KeyError):  # an op without a definition counts as stateful
            if not body.graph.definition(node.op).is_stateful:
                continue
        needed.append(node.name)
    return body.nodes.keys() - {site.node.name for site in body.needed_for(needed)}


class Regions:
    def __init__(self, body: Body, policy: Policy, is_kept: Callable[[Operation], bool]) -> None:
        self._body, self._policy = body, policy
        dead = dead_nodes(body)  # which a part would run, and perhaps fail on
        self._operations = {
            n: it for n, it in policy.flow.operations[body].items() if n not in dead
        }
        # A loop of Switch and Merge ops is a cycle, which ends at a node that is kept out.
        self._needs: dict[str, list[str]] = {
            name: [each for each in map(node_name, it.node.input) if each in self._operations]
            for name, it in self._operations.items()
        } | {name: [] for name, it in self._operations.items() if it.node.op == "NextIteration"}
        try:
            self._ordered = list(TopologicalSorter(self._needs).static_order())
        except CycleError:
            self._ordered = []
        self._kept = {name for name, it in self._operations.items() if is_kept(it)}
        self._region_of = self._assign()
        while stranded := self._what_cannot_cross():
            self._kept |= stranded
            self._region_of = self._assign()

    def all(self) -> list[Region]:
        """Each that has work for XLA, with its nodes in order."""
        regions = defaultdict(list)
        for name in (name for name in self._ordered if name in self._region_of):
            regions[self._region_of[name]].append(self._operations[name])
        return [it for _, it in sorted(regions.items()) if any(map(self._policy.is_work, it))]

    def _assign(self) -> dict[str, int]:
        levels: dict[str, int] = {}
        users = defaultdict(list)
        for name in self._ordered:
            sources = self._needs[name]
            levels[name] = max((levels[s] + self._delays(s) for s in sources), default=0)
            for source in sources:
                users[source].append(name)
        # Each node then moves to its first user, so that weights are read where they are needed.
        region_of: dict[str, int] = {}
        for name in (name for name in reversed(self._ordered) if name not in self._kept):
            it = self._operations[name]
            levels[name] = min((levels[user] for user in users[name]), default=levels[name])
            is_idle = it.node.op in fact("plumbing") or is_compiled_call(it.site)
            if not is_constant(it) and (not is_idle or any(u in region_of for u in users[name])):
                region_of[name] = levels[name]
        return region_of

    def _delays(self, name: str) -> bool:
        """Whether its users must be in a later region than its inputs."""
        return name in self._kept and bool(self._needs[name])

    def _what_cannot_cross(self) -> set[str]:
        """Compiled code takes no string or list, and gives none of those nor a resource."""
        neighbours, type_of = defaultdict(list), self._policy.flow.type_of
        opaque = ("string", "variant")
        results = (it for it in results_of(self._body) if type_of(it) in (*opaque, "resource"))
        pending = [node_name(tensor.reference) for tensor in results]
        for name in self._ordered:
            for tensor in self._operations[name].inputs:
                source, dtype = node_name(tensor.reference), type_of(tensor)
                if source in self._operations and is_constant(self._operations[source]):
                    continue
                if dtype in opaque:
                    neighbours[source].append(name)
                    neighbours[name].append(source)
                if self._region_of.get(source) != self._region_of.get(name) and (
                    dtype in opaque or (dtype == "resource" and source in self._region_of)
                ):
                    pending.append(source)
        return self._region_of.keys() & closure(pending, lambda name: neighbours[name])
