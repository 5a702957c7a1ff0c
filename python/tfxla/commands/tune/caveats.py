"""What a user must know before serving the winner."""

import math
from collections.abc import Iterator

from tfxla.commands.tune.confirmation import Verdict
from tfxla.commands.tune.runner import CandidateRunner, RunningCandidate
from tfxla.commands.tune.search import SPENT
from tfxla.graph.aliases import aliases
from tfxla.graph.shapes import UNKNOWN
from tfxla.graph.signatures import specs_of
from tfxla.model.plan import Plan

_LONGER_TAIL = 1.25
_SHORT_CALL_SECONDS = 300e-6


def of_search(verdict: Verdict) -> Iterator[str]:
    if untried := sum(report.problem == SPENT for report in verdict.reports):
        yield (
            f"The budget ran out with {untried} candidate(s) not timed. Each takes about "
            f"{verdict.estimates.per_candidate:.0f} s here, so raise --budget."
        )
    before, after = verdict.reports[0].p99, verdict.winner and verdict.winner.p99
    if before and after and after > _LONGER_TAIL * before:
        yield f"The winner answers more calls, but its p99 is {after / before:.1f} times as long."
    if verdict.estimates.is_busy:
        yield (
            f"The machine was busy: other work took {1 - verdict.estimates.free_share:.0%} of its "
            "cores. The timings may not hold, so tune again while it is idle."
        )


def of_winner(
    runner: CandidateRunner, winner: RunningCandidate, plan: Plan, no_buckets: str | None
) -> Iterator[str]:
    if no_buckets:
        yield f"The plan has no buckets. The reason: {no_buckets}"
    if winner.uses_xla and (free := _without_buckets(runner, runner.signature, plan)):
        remedy = "" if no_buckets else " If those vary, tune with several --inputs or with --range."
        yield f"The winner compiles again for each other size of {free}.{remedy}"
    variant = winner.candidate.variant
    repeats = aliases(runner.graph, runner.signature)
    for name in (name for name in runner.graph.signature_names() if name not in repeats):
        compiled = runner.variants.compiled(variant, name)
        if compiled and name != runner.signature and (free := _without_buckets(runner, name, plan)):
            yield f"The signature {name} compiles for each new size of {free}."
    if plan.needs:
        yield (
            f"The winner needs a machine and a TensorFlow with {' and '.join(plan.needs)}. "
            "Elsewhere XlaModel refuses it, so keep the source model."
        )
    if runner.workload.narrow and not plan.precision:
        yield f"No {runner.workload.narrow.precision} candidate won, so nothing was narrowed."


def of_building(runner: CandidateRunner, verdict: Verdict) -> Iterator[str]:
    """A short call is mostly the Session's fixed cost, which a program does not have."""
    shortest = min((it.call for it in verdict.reports if it.call), default=math.inf)
    calls, is_on_cpu = runner.workload.calls, runner.hardware.device == "CPU"
    shapes = {tuple(it.shape[1:] for it in call.values()) for call in calls}
    if (
        is_on_cpu
        and shortest < _SHORT_CALL_SECONDS
        and len(shapes) == 1
        and runner.variants.suits_a_program()
    ):
        yield (
            "This model is so small that a program would probably be several times as fast. "
            "tfxla build makes one, and times it."
        )


def _without_buckets(runner: CandidateRunner, signature: str, plan: Plan) -> str:
    specs = specs_of(runner.graph.meta.signature_def[signature].inputs)
    padded = set[tuple[str, int]]()
    if signature in (plan.signature, *plan.other_signatures):
        padded |= {(use.name, use.axis) for axis in plan.axis_buckets for use in axis.inputs}
        padded |= {(spec.name, 0) for spec in specs if plan.batch_buckets}
    return ", ".join(
        f"{spec.name} axis {axis}"
        for spec in specs
        for axis, size in enumerate(spec.shape or ())
        if size == UNKNOWN and (spec.name, axis) not in padded
    )
