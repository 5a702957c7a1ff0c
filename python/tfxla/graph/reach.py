"""What runs when something is called, and by which way."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

from tfxla.graph.index import Body, Graph, Site

_T = TypeVar("_T")


class Reach:
    """The nodes that `starts` run, directly or through calls, loops and branches."""

    def __init__(
        self, origin: str, starts: Iterable[Site], enters: Callable[[Site], bool] = lambda _: True
    ) -> None:
        self.origin = origin
        self.sites: list[Site] = []
        self._callers: dict[Body, Site | None] = {}
        pending = deque(starts)
        self._callers.update((site.body, None) for site in pending)
        while pending:
            site = pending.popleft()
            self.sites.append(site)
            for callee in site.callees():
                if callee not in self._callers and enters(site):
                    self._callers[callee] = site
                    pending.extend(callee.live_sites())

    @staticmethod
    def of_signature(graph: Graph, name: str) -> "Reach":
        return Reach(f"signature {name}", graph.signature_sites(name))

    @staticmethod
    def of_function(body: Body) -> "Reach":
        return Reach(f"function {body.name}", body.live_sites())

    def caller_of(self, body: Body) -> Site | None:
        return self._callers.get(body)

    def path_to(self, site: Site) -> tuple[str, ...]:
        """The origin, each call on a shortest way down, and the node."""
        steps = []
        step: Site | None = site
        while step:
            steps.append(step.node.name)
            step = self._callers[step.body]
        return (self.origin, *reversed(steps))


def with_callees(bodies: Iterable[Body]) -> list[Body]:
    """These functions and all that they can call, used or not."""
    return closure(bodies, lambda body: (it for site in body.sites() for it in site.callees()))


def closure(starts: Iterable[_T], neighbours: Callable[[_T], Iterable[_T]]) -> list[_T]:
    """The starts and all that can be reached from them, each once."""
    found = dict.fromkeys(starts)
    pending = list(found)
    while pending:
        for each in neighbours(pending.pop()):
            if each not in found:
                found[each] = None
                pending.append(each)
    return list(found)
