"""Tunes one model: learns its baseline, searches, confirms, and writes the winner."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tfxla.analysis.defects import naming_defects
from tfxla.commands.tune import caveats
from tfxla.commands.tune.accuracy import split
from tfxla.commands.tune.baseline import learn_baseline, start_baseline, with_examples
from tfxla.commands.tune.budget import Budget
from tfxla.commands.tune.confirmation import RISK, confirm
from tfxla.commands.tune.report import TuneReport
from tfxla.commands.tune.runner import CandidateRunner, Workload
from tfxla.commands.tune.search import Search
from tfxla.commands.tune.settings import Tuning
from tfxla.commands.tune.traffic import check_ranges
from tfxla.commands.tune.variants import Variants
from tfxla.commands.tune.warm_up import check_keepable
from tfxla.graph.reading import read_model
from tfxla.model.copying import check_destination, write_copy
from tfxla.model.folder import ModelFolder, StrPath, opened
from tfxla.model.scratch import temporary_folder
from tfxla.running.one_signature import choose_signature, samples_for
from tfxla.samples.generated import as_fed, candidates, guessed_shapes


def tune(
    model: StrPath, settings: Tuning | None = None, *, output: StrPath | None = None
) -> TuneReport:
    """Finds the fastest way to serve a SavedModel, and writes it to `output`. Raises TfxlaError."""
    with opened(model, exclusive=False) as folder, naming_defects(folder):
        if output is not None:
            check_destination(folder, Path(output))
        return _tune(folder, settings or Tuning(), None if output is None else Path(output))


def _tune(folder: ModelFolder, settings: Tuning, output: Path | None) -> TuneReport:
    saved = read_model(folder)
    intake = choose_signature(saved, folder.path, settings.signature)
    graph, name, specs = intake.graph, intake.signature, intake.specs
    real = samples_for(intake, settings.inputs, folder.path)
    given = [sample.inputs for sample in real.samples.get(intake, ())]
    check_ranges(settings.ranges, specs)
    halves = split(given, specs) if settings.precision else None
    if settings.keep_inputs:
        check_keepable(given)
    needs_real = settings.inputs or settings.precision or settings.keep_inputs
    guesses = [] if needs_real else [[call] for call in candidates(intake, 0)]
    guesses.sort(key=lambda calls: any(len(a) > 1 for a in calls[0].values() if a.ndim))
    guesses = [given] * bool(given) + guesses
    hardware = settings.runtime.hardware()
    with temporary_folder() as scratch:
        budget = Budget(settings.budget)
        variants = Variants(folder, saved, graph.tags, name, settings.runtime, scratch)
        with ExitStack() as children:
            runner = CandidateRunner(
                variants,
                settings.runtime,
                hardware,
                intake,
                children,
                Workload(keeps_inputs=settings.keep_inputs),
            )
            budget.log("running the model as it is")
            baseline = learn_baseline(
                runner, guesses, settings.ranges, budget.first_patience, settings.callers
            )
            baseline, first = start_baseline(baseline, budget.first_patience)
            baseline = replace(baseline, max_memory=settings.max_memory or math.inf)
            if halves:
                baseline = with_examples(baseline, first, settings, halves)
            verdict = confirm(baseline, Search(baseline, first, budget).run(), budget)
        runner, winner = baseline.runner, verdict.winner or first
        plan, written = runner.plan(winner.candidate), variants.written(winner.candidate.variant)
        warnings = [
            *folder.notes,
            *real.warnings,
            *variants.warnings,
            *written.warnings,
            *baseline.warnings,
        ]
        if given and baseline.is_guessed:
            warnings.append("The model refuses its warm-up requests, so inputs were generated.")
        warnings += [*verdict.warnings, *caveats.of_search(verdict)]
        warnings += caveats.of_winner(runner, winner, plan, baseline.no_buckets)
        warnings += caveats.of_building(runner, verdict)
        if folder.plan.exists():
            warnings.append("The model's earlier plan was not read, and the new one replaces it.")
        if output is not None:
            budget.log("writing the result")
            write_copy(folder, output, written.change(plan.to_bytes()))
    return TuneReport(
        model=str(folder.path),
        output=None if output is None else str(output),
        signature=name,
        runtime=str(settings.runtime),
        calls=tuple(as_fed(specs, call) for call in runner.workload.calls),
        guessed_shapes=()
        if given and not baseline.is_guessed
        else guessed_shapes(specs, runner.workload.calls[0]),
        candidates=verdict.reports,
        winner=str(winner.candidate),
        speed_up=verdict.timing.ratio if verdict.timing else 1,
        speed_up_range=verdict.timing.bounds(RISK) if verdict.timing else (1, 1),
        plan=plan,
        warnings=tuple(dict.fromkeys(warnings)),
        accuracy=tuple(winner.accuracy),
    )
