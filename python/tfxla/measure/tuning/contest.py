"""Has each candidate challenge the best so far, and confirms the winner in a fresh run."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from tfxla.errors import TfxlaError
from tfxla.measure.tuning.arena import Arena, Contestant, Dropped, dropped
from tfxla.measure.tuning.baseline import Baseline
from tfxla.measure.tuning.candidates import Candidate, openers, variations
from tfxla.measure.tuning.duel import Duel, duel
from tfxla.measure.tuning.forms import AS_SAVED
from tfxla.measure.tuning.progress import Budget
from tfxla.measure.tuning.reports import CandidateReport

# The chance of taking noise for a gain. A wrong step in the search costs little.
_SEARCH_RISK, FINAL_RISK = 0.1, 0.025
_DUEL_SHARE = 1 / 40
_CALLS_PER_DUEL, _SHORTEST_DUEL = 60, 4


@dataclass
class Contest:
    arena: Arena
    baseline: Baseline
    budget: Budget
    reports: dict[Candidate, CandidateReport] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _leaders: list[Candidate] = field(default_factory=list)
    _start_seconds: float = 0
    _call_seconds: float = 0

    def run(self) -> None:
        leader = self._start_baseline()
        self._leaders.append(leader.candidate)
        self._call_seconds = statistics.median(leader.burst() for _ in range(3))
        self._note(leader, 1)
        for candidate in self._challengers():
            if candidate in self.reports:
                continue
            try:
                leader = self._challenge(leader, candidate)
            except Dropped as error:
                self.reports[candidate] = CandidateReport(str(candidate), error.status, str(error))
        leader.java.close()

    def confirm(self) -> tuple[Candidate, Duel | None]:
        """The last leader that is right with oneDNN on and off, if it beats the baseline again."""
        for candidate in reversed(self._leaders[1:]):
            self.budget.show(f"confirming {candidate}")
            try:
                if candidate.form.kind != AS_SAVED:
                    # Another machine may differ in oneDNN, whose fusions are sometimes wrong.
                    other = candidate.with_other_one_dnn(self.baseline.one_dnn)
                    self.arena.start(other, self._patience).java.close()
                first, last = (
                    self.arena.start(c, self._patience) for c in (self._leaders[0], candidate)
                )
                final = duel(first.burst, last.burst, 2 * self._duel_seconds, hurry=False)
            except (Dropped, TfxlaError) as error:
                failure = dropped(error)
                problem = f"on confirming it, with oneDNN on and off: {failure}"
                self.reports[candidate] = CandidateReport(str(candidate), failure.status, problem)
                continue
            if final.is_won(FINAL_RISK):
                return candidate, final
            self.warnings.append(f"In a fresh run, the gain of {candidate} was within the noise.")
            break
        return self._leaders[0], None

    def _start_baseline(self) -> Contestant:
        if self.baseline.candidate.form.kind != AS_SAVED:
            self.warnings.append("The model fails as it was saved, so it is compared as stripped.")
        start = time.monotonic()
        try:
            leader = self.arena.start(self.baseline.candidate, self.budget.left)
        except Dropped as error:
            self.warnings.append(f"The plan has no warm-up or buckets, since they fail: {error}")
            self.arena.warms_up, self.arena.buckets = False, ((), ())
            try:
                leader = self.arena.start(self.baseline.candidate, self.budget.left)
            except Dropped as again:
                raise TfxlaError(
                    f"The model ran, and then {again.status}: {again}", "Run again with --verbose."
                ) from again
        self._start_seconds = time.monotonic() - start
        return leader

    def _challengers(self) -> Iterator[Candidate]:
        yield from openers(self.arena.hardware)
        for vary in variations(self.arena.hardware, self.baseline.one_dnn):
            yield vary(self._leaders[-1])

    @property
    def _duel_seconds(self) -> float:
        wanted = max(_CALLS_PER_DUEL * self._call_seconds, _SHORTEST_DUEL)
        return min(wanted, _DUEL_SHARE * self.budget.total)

    @property
    def _reserve(self) -> float:
        """What confirming will take."""
        return 3 * self._start_seconds + 2 * self._duel_seconds

    @property
    def _patience(self) -> float:
        return min(self.budget.total / 4, self.budget.left - self._reserve)

    def _challenge(self, leader: Contestant, candidate: Candidate) -> Contestant:
        if candidate.form.compiles and (axes := self.baseline.unpaddable):
            raise Dropped(
                "skipped", f"padding {axes[0]} changes the answers, so each size would compile"
            )
        if self.budget.left < self._reserve + self._start_seconds + self._duel_seconds:
            raise Dropped("skipped", "the time budget is spent")
        self.budget.show(f"trying {candidate}")
        start = time.monotonic()
        challenger = self.arena.start(candidate, self._patience)
        seconds = time.monotonic() - start
        try:
            result = duel(leader.burst, challenger.burst, self._duel_seconds, hurry=True)
        except TfxlaError as error:
            challenger.java.close()
            if not leader.java.is_alive:
                raise
            raise dropped(error) from error
        self._note(
            challenger,
            result.ratio * (self.reports[leader.candidate].speed_up or 1),
        )
        if not result.is_won(_SEARCH_RISK):
            challenger.java.close()
            return leader
        leader.java.close()
        self._leaders.append(candidate)
        self._start_seconds = max(self._start_seconds, seconds)
        return challenger

    def _note(self, it: Contestant, speed_up: float) -> None:
        call = self._call_seconds / speed_up  # its own time would show the machine's drift
        resident = it.java.resident_bytes() / 1e6
        report = CandidateReport(
            str(it.candidate), "timed", None, it.load, call, speed_up, resident
        )
        self.reports[it.candidate] = report
