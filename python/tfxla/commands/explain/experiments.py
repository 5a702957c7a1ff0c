"""Runs variations of the model, each to be compared with the model as it is."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tfxla.analysis.kernels import compiled_for
from tfxla.commands.explain import hlo
from tfxla.commands.explain.report import Cause, Timing
from tfxla.commands.explain.settings import Explanation
from tfxla.commands.explain.trial import Subject, trial
from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph, Site
from tfxla.graph.reach import Reach
from tfxla.model.copying import write_preview
from tfxla.model.folder import Change, ModelFolder
from tfxla.model.graph_file import serialise
from tfxla.model.schema import new_saved_model
from tfxla.passes.cures import cure
from tfxla.passes.edit import Outcome
from tfxla.running.evaluator import JavaEvaluator

_SPARE_SECONDS = 10
_NOTICEABLY_SLOWER = 1.2


@dataclass(frozen=True)
class Attempt:
    """One experiment. It may fail where the original does not, and then has no timing."""

    name: str
    timing: Timing | None = None
    failure: str | None = None
    compilations: Sequence[tuple[str, float]] = ()
    programs: Sequence[Path] = ()
    cured_seconds: float = 0
    """How much of the start its cures took away."""

    @property
    def finished(self) -> Timing | None:
        return self.timing if self.timing and not self.timing.stopped else None


Evidence = Attempt | Cause
"""What the search for one kind of cause yields: each experiment, and what it concludes."""


def patience(baseline: Timing, settings: Explanation) -> float:
    """Seconds for one step. What is much slower than the original is not worth waiting for."""
    return min(settings.time_limit, 2 * baseline.start + _SPARE_SECONDS)


@dataclass(frozen=True)
class ExperimentRunner:
    folder: ModelFolder
    graph: Graph
    """As it runs, so with the marks that the mode adds."""
    subject: Subject
    baseline: Timing
    settings: Explanation
    scratch: Path

    def reached_sites(self, graph: Graph | None = None) -> Sequence[Site]:
        return Reach.of_signature(graph or self.graph, self.subject.signature).sites

    def compiled_sites(self, graph: Graph | None = None) -> list[Site]:
        """What this signature sends to XLA."""
        return compiled_for(graph or self.graph, self.subject.signature)

    def run(self, name: str, subject: Subject | None = None, flags: str = "") -> Attempt:
        seconds = patience(self.baseline, self.settings)
        try:
            with trial(name, self.settings, self.scratch, seconds, flags) as it:
                timing = it.measure(subject or self.subject)
                return Attempt(name, timing, None, it.compilations(), hlo.programs(it.dump))
        except TfxlaError as error:
            return Attempt(name, failure=f"Running {name} failed. {error.cause[:300]}")

    def price_of(self, remedy: Timing) -> str:
        """A sentence to append, if a remedy makes the steady calls slower."""
        before, after = self.baseline.steady_call, remedy.steady_call
        if not before or not after or after < _NOTICEABLY_SLOWER * before:
            return ""
        return f" A call then takes {after * 1000:.1f} ms, not {before * 1000:.1f}."

    def with_cures(self, name: str, *cures: str) -> Attempt:
        with JavaEvaluator(self.settings.runtime) as evaluate:
            subject = self.edited(lambda graph: cure(graph, cures, evaluate))
        attempt = self.run(name, subject) if subject else Attempt(name)
        start = (attempt.finished or self.baseline).start
        return replace(attempt, cured_seconds=max(self.baseline.start - start, 0))

    def edited(self, edit: Callable[[Graph], Outcome]) -> Subject | None:
        """A changed copy of the model, unless the edit changes nothing."""
        saved = new_saved_model()
        saved.meta_graphs.append(self.graph.meta)
        outcome = edit(Graph(saved.meta_graphs[0]))
        if not outcome.edits:
            return None
        copy = Path(tempfile.mkdtemp(dir=self.scratch))
        write_preview(self.folder, copy, Change(serialise(saved, self.folder), outcome.assets))
        return replace(self.subject, folder=copy)
