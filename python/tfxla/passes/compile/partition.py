"""The one partitioner: which calls XLA compiles whole, and the regions of the other functions."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from tfxla.analysis.kernels import is_compiled_call
from tfxla.graph.index import Body, Site
from tfxla.graph.marks import is_ours
from tfxla.graph.reach import with_callees
from tfxla.passes.compile.operations import Operation
from tfxla.passes.compile.policy import HOLDS_ONE, Policy
from tfxla.passes.compile.regions import Region, Regions
from tfxla.runtimes.facts import fact
from tfxla.runtimes.releases import Release


@dataclass(frozen=True)
class Scope:
    """What to compile, and for which releases."""

    roots: Callable[[], list[Site]]
    """Calls, and the ops beside them, as a TF1 graph has. Passes may add more."""
    releases: Collection[Release]
    divides_main_graph: bool = False
    """Otherwise its ops ask to be clustered, so that each can still be fed and fetched by name."""
    also_kept: Callable[[Operation], bool] = lambda _: False
    is_worthwhile: Callable[[Region], bool] = bool


class Partition:
    def __init__(self, scope: Scope) -> None:
        self._scope, self.roots = scope, scope.roots()
        self.policy = Policy(
            self.roots, scope.releases, lambda it: scope.divides_main_graph or bool(it.function)
        )
        self.whole: list[Operation] = []
        self.regions: dict[Body, list[Region]] = {}
        flow = self.policy.flow
        everything = [it for each in flow.operations.values() for it in each.values()]
        self.compiled_already = [it for it in everything if _is_compiled(it)]
        self._frozen = set(with_callees(b for it in self.compiled_already for b in it.callees))
        starts = list(map(flow.of, self.roots))
        calls = dict.fromkeys(it for it in starts if it.site.is_call)
        self._outside: list[Operation] = []
        for call in calls:
            (self.whole if self._can_be_whole(call) else self._outside).append(call)
        for body in dict.fromkeys(it.body for it in starts if it not in calls):
            self._divide(body, calls)
        for it in self._outside:  # which grows
            for body in (each for each in self._divisible(it) if each not in self.regions):
                self._divide(body, ())

    def afresh(self) -> "Partition":
        """Any edit of the graph leaves this one out of date."""
        return Partition(self._scope)

    @property
    def compiles_more(self) -> bool:
        return bool(self.whole) or any(self.regions.values())

    def members(self) -> list[Operation]:
        """All that is to be compiled, with what it runs. It leaves out the author's own parts."""
        found = [*self.whole, *(it for each in self.regions.values() for r in each for it in r)]
        return self._behind(found)

    def clustered(self) -> list[Operation]:
        loose = (each for body, each in self.regions.items() if not self.policy.can_guard(body))
        return [it for regions in loose for region in regions for it in region]

    def kept(self) -> list[Operation]:
        """The ops that stay outside XLA for a reason of their own."""
        return [
            it
            for it in self._behind(self._outside)
            if self.policy.verdict(it).why_out not in (None, HOLDS_ONE)
            and not (it.site.is_call or it.node.op in fact("plumbing"))
            and it.node.input
        ]

    def _is_kept(self, it: Operation) -> bool:
        return self.policy.is_kept_out(it) or self._scope.also_kept(it)

    def _can_be_whole(self, call: Operation) -> bool:
        """Not if it needs a guard, which must go inside: Python calls the function directly."""
        has_list = "variant" in map(self.policy.flow.type_of, [*call.inputs, *call.outputs])
        is_settled = _is_compiled(call) or self._is_kept(call)
        return not (has_list or is_settled or self.policy.needs_guard(call))

    def _divide(self, body: Body, apart: Collection[Operation]) -> None:
        regions = Regions(body, self.policy, lambda it: it in apart or self._is_kept(it)).all()
        self.regions[body] = list(filter(self._scope.is_worthwhile, regions))
        settled = {*apart, *(it for region in self.regions[body] for it in region)}
        operations = self.policy.flow.operations[body].values()
        self._outside += (it for it in operations if it not in settled)

    def _divisible(self, it: Operation) -> list[Body]:
        """The functions behind it to divide. Not a loop's, whose parts would launch each step."""
        stays = it.is_loop or self._scope.also_kept(it)
        return [] if stays else [body for body in it.entered if body not in self._frozen]

    def _behind(self, operations: list[Operation]) -> list[Operation]:
        found, seen = dict.fromkeys(operations), set[Body]()
        pending = list(found)
        for it in pending:  # which grows
            for body in () if _is_compiled(it) else (b for b in it.entered if b not in seen):
                seen.add(body)
                inner = [op for op in self.policy.flow.operations[body].values() if op not in found]
                found.update(dict.fromkeys(inner))
                pending += inner
        return pending


def _is_compiled(it: Operation) -> bool:
    return is_compiled_call(it.site) or is_ours(it.site)
