"""Runs a model as it is, and then has each kind of cause looked into."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tfxla.analysis.blockers import is_compilable
from tfxla.analysis.defects import naming_defects
from tfxla.commands.explain import constants, indexing, recompilation, slow_compilation
from tfxla.commands.explain.baseline import Baseline, run_baseline
from tfxla.commands.explain.bug_report import write_bundle
from tfxla.commands.explain.experiments import Attempt, ExperimentRunner
from tfxla.commands.explain.report import Cause, Experiment, ExplainReport, UncompiledOp
from tfxla.commands.explain.settings import Explanation
from tfxla.commands.explain.trial import Subject
from tfxla.errors import TfxlaError
from tfxla.graph.index import Site
from tfxla.graph.reading import read_model
from tfxla.jvm.classpath import release_in
from tfxla.model.folder import ModelFolder, StrPath, opened
from tfxla.model.scratch import temporary_folder
from tfxla.passes.add import add_xla, signature_choice
from tfxla.running.one_signature import choose_signature, samples_for
from tfxla.running.served import input_types
from tfxla.runtimes.tables import Tables, tables_of
from tfxla.samples.generated import as_fed, candidates, guessed_shapes


def explain(model: StrPath, settings: Explanation | None = None) -> ExplainReport:
    """Runs a SavedModel on TensorFlow Java, and ranks what makes XLA slow. Raises TfxlaError."""
    settings = settings or Explanation()
    bundle = None if settings.bundle is None else Path(settings.bundle)
    if bundle and (bundle.exists() or not bundle.parent.is_dir()):
        raise TfxlaError(
            f"{bundle} exists already, or its folder does not.", "Choose another file for --bundle."
        )
    with (
        opened(model, exclusive=False) as folder,
        naming_defects(folder),
        temporary_folder() as scratch,
    ):
        return _explain(folder, settings, bundle, scratch)


def _explain(
    folder: ModelFolder, settings: Explanation, bundle: Path | None, scratch: Path
) -> ExplainReport:
    intake = choose_signature(read_model(folder), folder.path, settings.signature)
    graph, name, specs = intake.graph, intake.signature, intake.specs
    given = samples_for(intake, settings.inputs, folder.path)
    samples = given.samples.get(intake, [])
    tried = [it.inputs for it in samples[:1]]
    tried += [] if settings.inputs else candidates(intake, seed=0)
    tables = tables_of(release_in(settings.runtime.jars()))
    if settings.mode == "COMPILE":
        add_xla([signature_choice(graph, name)], [tables.release])
    guesses = (
        Subject(folder.path.absolute(), settings.mode, graph.tags, name, inputs, input_types(graph))
        for inputs in tried
    )
    baseline = run_baseline(guesses, specs, samples[1:], settings, scratch)
    is_given = bool(samples) and baseline.subject.inputs is samples[0].inputs
    runner = ExperimentRunner(folder, graph, baseline.subject, baseline.timing, settings, scratch)
    attempts, causes = _investigate(runner, baseline)
    causes += recompilation.causes(baseline.probes, shapes_are_known=bool(settings.inputs))
    report = ExplainReport(
        model=str(folder.path),
        signature=name,
        mode=settings.mode,
        runtime=str(settings.runtime),
        inputs=as_fed(specs, baseline.subject.inputs),
        guessed_shapes=() if is_given else guessed_shapes(specs, baseline.subject.inputs),
        timing=baseline.timing,
        compiled=baseline.trace.parts,
        uncompiled=tuple(_uncompiled(baseline, runner.reached_sites(), tables)),
        probes=tuple(baseline.probes),
        experiments=tuple(Experiment(it.name, it.timing) for it in attempts if it.timing),
        causes=tuple(sorted(causes or _unexplained(baseline), key=lambda cause: -cause.weight)),
        warnings=(*folder.notes, *given.warnings, *(it.failure for it in attempts if it.failure)),
    )
    if bundle is None:
        return report
    write_bundle(bundle, report, graph, scratch / "trials")
    warning = (
        f"Wrote {bundle}. It holds no checkpoint or inputs, but its HLO dumps may hold the model's "
        "constants, and any input that XLA took as one. Look before you share it."
    )
    return replace(report, warnings=(*report.warnings, warning))


def _investigate(runner: ExperimentRunner, baseline: Baseline) -> tuple[list[Attempt], list[Cause]]:
    found = list(constants.investigate(runner, baseline.program))
    found += indexing.investigate(runner, baseline.program)
    causes = [it for it in found if isinstance(it, Cause)]
    explained = sum(cause.seconds for cause in causes if cause.per == "start")
    cured = sum(it.cured_seconds for it in found if isinstance(it, Attempt))
    found += slow_compilation.investigate(runner, max(explained, cured) if causes else 0)
    attempts = [it for it in found if isinstance(it, Attempt)]
    return attempts, [it for it in found if isinstance(it, Cause)]


def _uncompiled(
    baseline: Baseline, sites: Sequence[Site], tables: Tables
) -> Iterator[UncompiledOp]:
    beyond_xla = {site.node.op for site in sites if not is_compilable(site, tables)}
    clusters = baseline.subject.mode == "AUTO"
    has_gpu = any(":GPU:" in device for device in baseline.devices)
    for device, ops in baseline.trace.steps.items():
        for op, count in sorted(ops.items(), key=lambda item: -item[1]):
            reason = "auto-clustering left it out" if clusters else "nothing marks it for XLA"
            reason = "XLA has no kernel for it" if op in beyond_xla else reason
            yield UncompiledOp(op, device, count, reason, has_gpu and device.startswith("CPU"))


def _unexplained(baseline: Baseline) -> Iterator[Cause]:
    """A model that hits a limit is never healthy."""
    if limit := baseline.timing.stopped:
        where = f"signature {baseline.subject.signature}"
        detail = f"it hit the {limit} limit, and no experiment shows why"
        remedy = "Run again with a higher --time-limit or --memory-limit."
        yield Cause("limit", where, detail, baseline.timing.start, "start", remedy)
