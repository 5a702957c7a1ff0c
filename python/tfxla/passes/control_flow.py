"""Whether TensorFlow takes a loop or branch apart into Switch and Merge ops before it runs it.

XLA needs it whole. Without XLA a whole one runs on one device, which may lack a kernel for it.
"""

from collections.abc import Iterable

from tfxla.graph import attrs
from tfxla.graph.index import Site
from tfxla.passes.edit import Edit
from tfxla.runtimes.facts import fact

(_TAKE_APART,) = fact("take_apart")


def keep_whole(sites: Iterable[Site]) -> list[Edit]:
    edits = []
    for site in (site for site in sites if attrs.is_true(site.node.attr, _TAKE_APART)):
        attrs.discard(site.node.attr, _TAKE_APART)
        attrs.assign(site.node.attr, **dict.fromkeys(fact("share_constants"), True))
        change = f"removed {_TAKE_APART} from the loop or branch"
        reason = "it would become Switch and Merge ops, which XLA cannot compile"
        edits.append(Edit("control_flow_kept", site.place, change, reason))
    return edits


def take_apart(sites: Iterable[Site]) -> list[Edit]:
    edits = []
    for site in sites:
        if site.node.op in fact("control_flow") and _TAKE_APART not in site.node.attr:
            attrs.assign(site.node.attr, **{_TAKE_APART: True})
            change = f"set {_TAKE_APART} on the loop or branch"
            reason = "on a GPU, each op in it would otherwise need a GPU kernel"
            edits.append(Edit("control_flow_lowered", site.place, change, reason))
    return edits
