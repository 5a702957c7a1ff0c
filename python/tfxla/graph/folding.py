"""What can be computed ahead, and is small enough to keep, whatever the form of the graph."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from tfxla.runtimes.tables import Tables

_Node = TypeVar("_Node")
_MOST_GROWTH = 2


def constant_nodes(
    inputs: Mapping[_Node, Iterable[_Node]], can_fold: Callable[[_Node], bool]
) -> set[_Node]:
    """The nodes that can fold along with all that they need. It asks about inputs first."""
    sorter, found = TopologicalSorter(inputs), set()
    with suppress(CycleError):  # the nodes of a TF1 loop never become ready
        sorter.prepare()
    while ready := [node for node in sorter.get_ready() if node in inputs and can_fold(node)]:
        found.update(ready)
        sorter.done(*ready)
    return found


def is_stateless(op: str, tables: Tables) -> bool:
    return op in tables.ops and not tables.ops[op].is_stateful


def is_small_enough(values: int, given: int, free: int) -> bool:
    """Whether a result may be stored in place of the `given` values that it is computed from."""
    return values <= _MOST_GROWTH * given + free
