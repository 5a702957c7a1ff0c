"""Times the best of the search again in a fresh run, since the best of many is partly luck."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfxla.commands.tune.baseline import Baseline
from tfxla.commands.tune.budget import Budget
from tfxla.commands.tune.candidates import Candidate
from tfxla.commands.tune.estimates import Estimates
from tfxla.commands.tune.report import CandidateReport
from tfxla.commands.tune.runner import Dropped, RunningCandidate, dropped
from tfxla.commands.tune.search import Standings
from tfxla.commands.tune.siblings import Siblings
from tfxla.commands.tune.variants import AS_SAVED
from tfxla.errors import TfxlaError
from tfxla.running.paired_timing import PairedTiming, time_pair

RISK = 0.025


@dataclass(frozen=True)
class Verdict:
    reports: tuple[CandidateReport, ...]
    estimates: Estimates
    warnings: Sequence[str] = ()
    winner: RunningCandidate | None = None
    """None where the baseline stays."""
    timing: PairedTiming | None = None


def confirm(baseline: Baseline, standings: Standings, budget: Budget) -> Verdict:
    """The best that is right with oneDNN on and off wins, if it beats the baseline again.

    It need not be the faster if it is clearly the smaller, or if the baseline is oversized.
    """
    reports, estimates = dict(standings.reports), standings.estimates
    is_oversized = standings.first.megabytes > baseline.max_memory
    for finalist in standings.finalists:
        candidate = finalist.candidate
        budget.log(f"confirming {candidate}")
        estimates = estimates.with_machine_checked()
        try:
            timing, warnings = _rerun(baseline, candidate, estimates)
        except (Dropped, TfxlaError) as error:
            problem = f"on confirming it, with oneDNN on and off: {dropped(error)}"
            reports[candidate] = CandidateReport(str(candidate), dropped(error).status, problem)
            continue
        is_smaller = finalist.is_clearly_smaller(standings.first) and not timing.is_lost(RISK)
        if timing.is_won(RISK) or is_smaller or is_oversized:
            return Verdict(tuple(reports.values()), estimates, warnings, finalist, timing)
        noise = f"In a fresh run, the gain of {candidate} was within the noise."
        return Verdict(tuple(reports.values()), estimates, [noise])
    if is_oversized:
        raise TfxlaError(
            f"No candidate runs within --max-memory {baseline.max_memory:g}, which counts the "
            "whole process, with Java and TensorFlow.",
            "Raise it, or try --precision int8 or a larger --budget.",
            [f"{it.name}: {it.problem}" for it in reports.values() if it.problem],
        )
    return Verdict(tuple(reports.values()), estimates)


def _rerun(
    baseline: Baseline, candidate: Candidate, estimates: Estimates
) -> tuple[PairedTiming, list[str]]:
    runner = baseline.runner
    if candidate.variant.kind != AS_SAVED:
        # Another machine may differ in oneDNN, whose fusions are sometimes wrong.
        runner.start(
            candidate.with_other_one_dnn(baseline.one_dnn), estimates.patience
        ).java.close()
    with (
        (first := runner.start(baseline.candidate, estimates.patience)).java,
        (last := runner.start(candidate, estimates.patience)).java,
    ):
        siblings = Siblings(runner.intake, runner.workload.calls[0])
        # Only the Session's mixed precision narrows the other signatures too.
        held_as = candidate if candidate.session.mixed_precision else baseline.candidate
        warnings = list(siblings.compare(first, last, runner.tolerances(held_as)))
        return time_pair(first.burst, last.burst, estimates.final_timing, hurry=False), warnings
