"""Rewrites what XLA runs and the CPU's own kernels do not.

Each rule looks at one node. The nodes that it makes go through the rules again, so a
channels-first, dilated, grouped convolution is taken apart one property at a time. What is left
in 16 bits is widened next, so that the strips of a wide filter are added up in float32.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

from tfxla.graph.index import Site
from tfxla.passes.edit import Edit, Outcome
from tfxla.passes.lowering import (
    channels_last,
    depthwise,
    dilation,
    general_conv,
    groups,
    layer_norm,
    wide_filters,
    xla_forms,
    xla_only,
)
from tfxla.passes.lowering.pinning import is_pinned, keep_apart, pin
from tfxla.passes.lowering.rule import Lowering, NotLowered
from tfxla.passes.lowering.widening import Widening

__all__ = ["is_pinned", "lower"]

_Rule = Callable[[Site], Lowering | None]
_RULES: tuple[_Rule, ...] = (
    xla_only.without_shortcut,
    xla_only.to_plain_ops,
    general_conv.specialise,
    xla_forms.to_older_op,
    xla_forms.broadcast_update,
    channels_last.transpose,
    depthwise.to_native,
    depthwise.to_grouped,
    dilation.undilate,
    groups.split,
    layer_norm.keep_unfused,
    keep_apart,
)


def lower(sites: Iterable[Site], *, attributes_only: bool) -> Outcome:
    given = list(sites)
    sizes = {site.body: len(site.body.nodes) for site in given}
    outcome = _follow(_RULES, given, attributes_only)

    def with_new_nodes() -> list[Site]:
        return [*given, *(site for body, size in sizes.items() for site in body.sites()[size:])]

    widening = Widening()
    outcome.extend(_follow([widening], with_new_nodes(), attributes_only))
    widening.reconnect()
    outcome.extend(_follow([wide_filters.in_strips], with_new_nodes(), attributes_only))
    return outcome


def _follow(rules: Sequence[_Rule], sites: list[Site], attributes_only: bool) -> Outcome:
    outcome = Outcome()
    pending = deque(sites)
    while pending:
        site = pending.popleft()
        try:
            lowering = next(filter(None, (rule(site) for rule in rules)), None)
        except NotLowered as reason:
            outcome.warnings.append(
                f"{site.node.op} at {site.place} was left as it is, since {reason}"
            )
            continue
        if lowering is None:
            continue
        if attributes_only:
            if lowering.required:
                outcome.warnings.append(
                    f"{site.node.op} at {site.place} may fail or be wrong on the CPU: "
                    f"{lowering.reason}. Run again without --no-lower."
                )
            lowering = pin(site, "it was not lowered, and a fused form of it could fail")
        if lowering:
            outcome.edits.append(Edit(lowering.kind, site.place, lowering.change, lowering.reason))
            pending.extend(lowering.apply())
    return outcome
