"""Turns a partition into marked calls and clusters, with their checks and guards."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from tfxla.analysis.kernels import is_compiled_call
from tfxla.graph import attrs
from tfxla.graph.index import Site
from tfxla.graph.marks import CLUSTER, MUST_COMPILE, NO_INLINE
from tfxla.graph.reach import Reach, with_callees
from tfxla.passes.compile.fences import put_fences
from tfxla.passes.compile.guards import Guards
from tfxla.passes.compile.operations import Operation
from tfxla.passes.compile.partition import Partition
from tfxla.passes.compile.policy import Policy
from tfxla.passes.compile.shape_checks import add_shape_check
from tfxla.passes.compile.splitting import split
from tfxla.passes.control_flow import keep_whole, take_apart
from tfxla.passes.edit import Edit, Outcome
from tfxla.passes.lowering import is_pinned
from tfxla.passes.lowering.layer_norm import interrupt
from tfxla.passes.lowering.xla_only import without_shortcut
from tfxla.runtimes.facts import fact


def build(partition: Partition, cure: Callable[[], Outcome] = Outcome) -> Outcome:
    """`cure` runs on what is marked, before that gets its guards."""
    outcome = Outcome(_check(partition))
    partition = partition.afresh() if outcome.edits else partition
    if marks := _mark_clusters(partition):
        outcome.edits += marks
        partition = partition.afresh() if partition.policy.has_greedy_clusters else partition
    parts = []
    for body, regions in partition.regions.items():
        if regions and partition.policy.can_guard(body):
            parts += split(body, regions, partition.policy.flow)
            change = f"moved what can compile into {len(regions)} function(s)"
            reason = "some of its ops stay outside XLA, or need a guard"
            outcome.edits.append(Edit("divided", body.place, change, reason))
    outcome.edits += _mark([*(call.site for call in partition.whole), *parts])
    outcome.extend(cured := cure())
    if cured.edits and partition.clustered():
        outcome.edits += _mark_clusters(partition.afresh())
    if parts:
        outcome.edits += _guard(parts, partition.afresh().policy)
    return outcome


def _check(partition: Partition) -> list[Edit]:
    edits, policy = [], partition.policy
    for it in partition.members():
        op, rule = it.node.op, policy.verdict(it).check
        if add_shape_check(it, policy):
            reason = "XLA takes sizes that do not fit, where TensorFlow fails"
            change = f"added a check of the {op}'s sizes"
            edits.append(Edit("checked", it.site.place, change, reason))
        elif rule and rule.test == "unfused" and _must_stay_apart(it, policy):
            interrupt(it.site)
            reason = "XLA cannot compile what Grappler would fuse it into"
            change = f"put an Identity before the {op}"
            edits.append(Edit("kept_apart", it.site.place, change, reason))
    return edits


def _must_stay_apart(it: Operation, policy: Policy) -> bool:
    """A cluster can leave a fused norm out, but not a bias of the wrong size."""
    before = it.inputs[0].producer
    is_apart = before is not None and before.op == "Identity" and is_pinned(Site(it.body, before))
    return not is_apart and (it.node.op.startswith(("Add", "Sub")) or policy.can_guard(it.body))


def _mark_clusters(partition: Partition) -> list[Edit]:
    """On some releases a cluster takes in its unmarked neighbours, so those opt out."""
    members, edits = {it.site.place for it in partition.clustered()}, []
    spared = defaultdict(list)
    outside = Reach("", partition.roots, enters=lambda site: not is_compiled_call(site))
    for site in outside.sites if members else ():
        if not (site.is_call or site.node.op in fact("plumbing") or CLUSTER in site.node.attr):
            asks = site.place in members
            attrs.assign(site.node.attr, **{CLUSTER: asks})
            if not asks and partition.policy.has_greedy_clusters:
                spared[site.body].append(partition.policy.flow.of(site))
            change = f"set {CLUSTER}{'' if asks else ' to false'} on the node"
            reason = "the signature has no function to compile" if asks else "it is in no cluster"
            edits.append(Edit("mark_added", site.place, change, reason))
    for body, operations in spared.items():
        put_fences(operations, body, partition.policy.flow)
    return edits


def _mark(calls: Iterable[Site]) -> list[Edit]:
    edits, calls = [], list(calls)
    for call in calls:
        if not attrs.is_true(call.node.attr, MUST_COMPILE):
            attrs.assign(call.node.attr, **{MUST_COMPILE: True})
            change = f"set {MUST_COMPILE} on the call"
            edits.append(Edit("mark_added", call.place, change, "a Session compiles marked calls"))
    callees = list(dict.fromkeys(callee for call in calls for callee in call.callees()))
    for body in callees:
        if not attrs.is_true(body.definition.attr, MUST_COMPILE):
            attrs.assign(body.definition.attr, **{MUST_COMPILE: True, NO_INLINE: True})
            change = f"set {MUST_COMPILE} and {NO_INLINE} on the function"
            edits.append(Edit("mark_added", body.place, change, "Python compiles marked functions"))
    return edits + keep_whole(site for body in with_callees(callees) for site in body.sites())


def _guard(parts: Sequence[Site], policy: Policy) -> list[Edit]:
    # A function is not reached any more if its only call was dead, and so was removed.
    reached = (policy.flow.of(it) for it in parts if it.body in policy.flow.operations)
    calls = [it for it in reached if policy.holds_guard(it.entered[0])]
    guards, functions = Guards(policy), dict.fromkeys(call.entered[0] for call in calls)
    inside = (site for body in functions for site in body.sites())
    behind = Reach("", inside, enters=lambda site: not is_compiled_call(site)).sites
    copied = [site for site in behind if policy.holds_guard(site.body)]
    _mark([guards.put_around(call) for call in calls])
    # What the parts were is now their fallback, which needs no XLA.
    for settings in (*(it.node.attr for it in calls), *(it.definition.attr for it in functions)):
        attrs.discard(settings, MUST_COMPILE)
    # Grappler fuses a loop's Relu, and so drops NaN, only if the loop's function is inlined.
    for body in functions:
        looped = (it for it in Reach.of_function(body).sites if it.body in policy.flow.in_loops)
        if any(it.node.op in fact("fused_activations") for it in looped):
            attrs.discard(body.definition.attr, NO_INLINE)
    take_apart(copied)
    for lowering in filter(None, map(without_shortcut, copied)):
        lowering.apply()
    reason = "XLA answers otherwise for a bad index, a zero divisor, NaN or a value out of range"
    return [Edit("guarded", it.site.place, "put a guard around the part", reason) for it in calls]
