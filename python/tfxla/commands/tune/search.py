"""Times each candidate against the best so far, for as long as the budget lasts."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tfxla.commands.tune.baseline import Baseline
from tfxla.commands.tune.budget import Budget
from tfxla.commands.tune.by_layer import with_algorithms_chosen
from tfxla.commands.tune.candidates import (
    Candidate,
    first_candidates,
    for_callers,
    variations,
    variations_for_callers,
)
from tfxla.commands.tune.estimates import Estimates
from tfxla.commands.tune.narrowing import candidates_within_bound
from tfxla.commands.tune.report import CandidateReport
from tfxla.commands.tune.runner import Dropped, RunningCandidate, dropped
from tfxla.commands.tune.variants import FOLDED, IN_PARTS, Unsuitable, Variant
from tfxla.errors import TfxlaError
from tfxla.model.plan import ProcessSettings
from tfxla.running.paired_timing import time_pair

# The chance of taking noise for a gain. A wrong step in the search costs little.
_RISK = 0.1
SPENT = "the time budget is spent"


@dataclass(frozen=True)
class Standings:
    reports: Mapping[Candidate, CandidateReport]
    finalists: Sequence[RunningCandidate]
    """Those that led after the baseline, the last first. Their children have ended."""
    estimates: Estimates
    first: RunningCandidate


class Search:
    def __init__(self, baseline: Baseline, first: RunningCandidate, budget: Budget) -> None:
        """`first` is the baseline, running."""
        self._baseline, self._runner, self._budget = baseline, baseline.runner, budget
        self._reports: dict[Candidate, CandidateReport] = {}
        self._leaders = [first]
        merging = self._runner.workload.merging
        batches, axes = merging.buckets if merging else self._runner.workload.buckets
        shapes = math.prod(len(axis.buckets) for axis in axes) * max(len(batches), 1)
        self._estimates = Estimates(
            budget.total,
            self._runner.hardware.cores,
            start=first.start,
            call=statistics.median(first.burst() for _ in range(3)),
            compiling=max(shapes, len(self._runner.workload.calls)) * baseline.compile_seconds,
            callers=self._runner.workload.callers,
        ).with_machine_checked()

    def run(self) -> Standings:
        self._note(self._leaders[0], 1)
        for candidate in self._candidates():
            try:
                if candidate not in self._reports:
                    self._time_against_leader(candidate)
            except Dropped as error:
                self._drop(candidate, error)
        self._leaders[-1].java.close()
        first, *later = self._leaders
        return Standings(self._reports, later[::-1], self._estimates, first)

    @property
    def _timed(self) -> list[Candidate]:
        return [it for it, report in self._reports.items() if report.status == "timed"]

    def _candidates(self) -> Iterator[Candidate]:
        hardware, workload = self._runner.hardware, self._runner.workload
        firsts = [*self._narrow(), *first_candidates(hardware)]
        changes = variations(hardware, self._baseline.one_dnn)
        if workload.callers == 1:
            yield from firsts
            yield from self._by_layer()
            yield from (vary(self._leaders[-1].candidate) for vary in changes)
            return
        yield from (for_callers(it, hardware, workload.callers, workload.merging) for it in firsts)
        for vary in (*variations_for_callers(workload.merging), *changes):
            # Loading the plan is to be enough, and it cannot apply these.
            yield replace(vary(self._leaders[-1].candidate), process=ProcessSettings())

    def _narrow(self) -> Sequence[Candidate]:
        narrow = self._runner.workload.narrow
        if not narrow:
            return ()
        return self._study(
            narrow.precision,
            lambda: candidates_within_bound(self._runner, self._estimates.patience),
        )

    def _by_layer(self) -> Sequence[Candidate]:
        """On the fastest version whose layers run on TensorFlow's kernels."""
        suited = [it for it in self._timed if it.variant.kind in (FOLDED, IN_PARTS)]
        if not suited or self._runner.hardware.device != "CPU":
            return ()
        leader, estimates = self._leaders[-1].candidate, self._estimates
        best = max(suited, key=lambda it: (it == leader, self._reports[it].speed_up))
        return self._study(
            "an algorithm for each layer",
            lambda: [
                with_algorithms_chosen(best, self._runner, 2 * estimates.timing, estimates.patience)
            ],
        )

    def _study(self, name: str, find: Callable[[], Sequence[Candidate]]) -> Sequence[Candidate]:
        """Runs what leads to candidates. If that fails, the report has a line of this name."""
        try:
            self._require_time()
            self._budget.log(f"studying {name}")
            return find()
        except (Dropped, Unsuitable, TfxlaError) as error:
            self._drop(Candidate(Variant(name)), dropped(error))
            return ()

    def _time_against_leader(self, candidate: Candidate) -> None:
        if candidate.variant.compiles and self._baseline.no_buckets:
            raise Dropped("skipped", "without buckets, each size would compile")
        leader = self._leaders[-1]
        challenger = self._start(candidate)
        try:
            result = time_pair(leader.burst, challenger.burst, self._estimates.timing, hurry=True)
        except TfxlaError as error:
            is_leaders_fault = not leader.java.is_alive
            challenger.java.close()
            if not is_leaders_fault:
                raise dropped(error) from error
            if len(self._leaders) == 1:
                raise
            self._drop(self._leaders.pop().candidate, dropped(error))
            former = self._leaders.pop().candidate
            self._leaders.append(self._runner.restart(former, self._estimates.patience))
            self._time_against_leader(candidate)
            return
        self._note(challenger, result.ratio * (self._reports[leader.candidate].speed_up or 1))
        is_smaller = challenger.is_clearly_smaller(leader) and not result.is_lost(_RISK)
        if result.is_won(_RISK) or is_smaller or self._is_oversized(leader):
            self._leaders.append(challenger)
            leader.java.close()
        else:
            challenger.java.close()

    def _is_oversized(self, it: RunningCandidate) -> bool:
        return it.megabytes > self._baseline.max_memory

    def _require_time(self) -> float:
        """The seconds to spare. Some are kept back only once there is something to confirm."""
        spare = self._budget.left
        first, best = self._leaders[0], self._leaders[-1]
        if best is not first:
            spare -= first.start + 2 * best.start + self._estimates.final_timing
        if spare <= (self._estimates.per_candidate / 2 if len(self._timed) > 1 else 0):
            raise Dropped("skipped", SPENT)
        return spare

    def _start(self, candidate: Candidate) -> RunningCandidate:
        spare = self._require_time()
        self._budget.log(f"trying {candidate}")
        self._estimates = self._estimates.with_machine_checked()
        patience = self._estimates.patience
        allowed = min(patience, spare + self._estimates.per_candidate)
        try:
            challenger = self._runner.start(candidate, allowed)
        except Dropped as error:
            if error.status == "hung" and allowed < patience:  # it may only have been slow
                raise Dropped("skipped", SPENT) from error
            raise
        if self._is_oversized(challenger):
            challenger.java.close()
            raise Dropped("oversized", f"it takes {challenger.megabytes:.0f} MB")
        challenger.java.timeout = patience
        self._estimates = replace(
            self._estimates, start=max(self._estimates.start, challenger.start)
        )
        return challenger

    def _drop(self, candidate: Candidate, error: Dropped) -> None:
        self._reports[candidate] = CandidateReport(str(candidate), error.status, str(error))

    def _note(self, it: RunningCandidate, speed_up: float) -> None:
        call = self._estimates.call / speed_up  # its own time would show the machine's drift
        self._reports[it.candidate] = CandidateReport(
            str(it.candidate),
            "timed",
            load=it.model.load_seconds,
            call=call,
            speed_up=speed_up,
            resident_mb=it.megabytes,
            p99=it.p99,
            error=max((each.error for each in it.accuracy), default=None),
        )
