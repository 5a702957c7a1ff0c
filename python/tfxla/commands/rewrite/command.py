"""`tfxla-rewrite` as functions."""

import os
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tfxla.analysis.compatibility import oldest_release
from tfxla.analysis.defects import naming_defects
from tfxla.analysis.jax_modules import CALL_MODULE
from tfxla.commands.rewrite import comparing
from tfxla.commands.rewrite.report import RewriteReport
from tfxla.commands.verify.settings import Verification
from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph
from tfxla.graph.reading import read_model
from tfxla.jvm.runtime import Runtime
from tfxla.model import in_place
from tfxla.model.copying import check_destination, write_copy
from tfxla.model.folder import Change, ModelFolder, StrPath, opened
from tfxla.model.graph_file import serialise
from tfxla.passes.add import Choice, add_xla, function_choice, releases_for, signature_choice
from tfxla.passes.cures import CURES, cure
from tfxla.passes.edit import Outcome
from tfxla.passes.strip import strip
from tfxla.passes.target import retarget
from tfxla.running.evaluator import JavaEvaluator
from tfxla.runtimes.releases import DEFAULT_VERSION, release_of
from tfxla.runtimes.tables import Tables, tables_of


def rewrite(
    model: StrPath,
    *,
    add: bool = False,
    output: StrPath | None = None,
    signatures: Sequence[str] = (),
    functions: Sequence[str] = (),
    cures: Collection[str] = CURES,
    runtime: Runtime | None = None,
    lower: bool = True,
    target: str | None = None,
    verify: Verification | bool | None = None,
    dry_run: bool = False,
    accept_differences: bool = False,
) -> RewriteReport:
    """Strips XLA from a SavedModel or, with `add`, makes it compile. Raises TfxlaError.

    `cures` run on what `add` compiles, and compute on `runtime` if they have to.
    If more than attributes change, the answers are compared there too, unless `verify` is False.
    A change of answers is an error, unless `accept_differences`. Where `verify` is given and does
    not pass, nothing is written, and the report's `verification` says why.
    """
    if (signatures or functions) and not add:
        raise ValueError("signatures and functions choose what add=True compiles")
    if unknown := set(cures) - set(CURES):
        raise ValueError(f"{', '.join(unknown)} is not among the cures: {', '.join(CURES)}")
    tables = tables_of(release_of(target or DEFAULT_VERSION))
    runtime, in_its_place = runtime or Runtime(), output is None and not dry_run
    verify = Verification(runtime) if verify is True else verify
    with opened(model, exclusive=in_its_place, or_bare=not add) as folder, naming_defects(folder):
        if output is not None:
            check_destination(folder, Path(output))
        saved = read_model(folder)
        graphs = [Graph(meta) for meta in saved.meta_graphs]
        if add:
            outcome = _add(_choose(graphs, signatures, functions), target, cures, runtime)
            if target:
                outcome.extend(_merge(_refit(graph, tables) for graph in graphs))
        else:
            outcome = _merge(
                strip(it, lowering=lower, accepted=accept_differences) for it in graphs
            )
        if target:
            has_library = bool(runtime.op_libraries or (verify and verify.runtime.op_libraries))
            outcome.extend(_merge(retarget(g, tables, has_op_library=has_library) for g in graphs))
        change = Change(serialise(saved, folder), outcome.assets) if outcome.edits else None
        oldest = oldest_release(graphs)
        report = RewriteReport(
            action="add" if add else "strip",
            model=str(folder.location),
            output=None if output is None else os.fspath(output),
            dry_run=dry_run,
            changed=change is not None,
            edits=tuple(outcome.edits),
            warnings=tuple(dict.fromkeys([*folder.notes, *outcome.warnings])),
            target=target,
            oldest_release=oldest.version if oldest else None,
        )
        if verify:
            settings = replace(verify, target=verify.target or target)
            report = replace(report, verification=comparing.compare(folder, change, settings))
        elif verify is None and change and comparing.needs_comparing(outcome.edits):
            checked, unchecked = comparing.compare_by_default(
                folder, change, runtime, target, accepted=accept_differences
            )
            report = replace(report, verification=checked, warnings=(*report.warnings, *unchecked))
        return _write(folder, change, report)


def _write(folder: ModelFolder, change: Change | None, report: RewriteReport) -> RewriteReport:
    if report.verification and not report.verification.passed:
        return replace(report, changed=False)
    warnings, undo_command = list(report.warnings), None
    if change and folder.plan.exists():
        until = "" if report.output else f" Until then, XlaModel.load refuses {folder.plan}."
        warnings.append(f"The model's plan is for its old graph. Run tfxla tune again.{until}")
    if report.dry_run:
        pass
    elif report.output is not None:
        write_copy(folder, Path(report.output), change)
    elif change is not None:
        warnings += in_place.replace_graph(folder, change)
        undo_command = shlex.join(["tfxla-rewrite", "--undo", str(folder.location.absolute())])
    else:
        in_place.sweep(folder)
    return replace(report, warnings=tuple(warnings), undo=undo_command)


def undo(model: StrPath, *, dry_run: bool = False) -> RewriteReport:
    """Restores a model to what it was before its first rewrite in place. Raises TfxlaError."""
    with opened(model, exclusive=not dry_run, or_bare=True) as folder:
        restored = in_place.restore(folder, dry_run=dry_run)
    return RewriteReport(
        "undo",
        str(folder.location),
        None,
        dry_run,
        changed=bool(restored),
        restored=tuple(restored),
        warnings=folder.notes,
    )


def _merge(outcomes: Iterable[Outcome]) -> Outcome:
    merged = Outcome()
    for outcome in outcomes:
        merged.extend(outcome)
    return merged


def _add(
    choices: dict[Graph, list[Choice]], target: str | None, cures: Collection[str], runtime: Runtime
) -> Outcome:
    release = release_of(target) if target else None
    with JavaEvaluator(runtime) as evaluate:
        return _merge(
            add_xla(chosen, releases_for(graph, release), partial(cure, graph, cures, evaluate))
            for graph, chosen in choices.items()
        )


def _refit(graph: Graph, tables: Tables) -> Outcome:
    if all(site.node.op != CALL_MODULE for site in graph.sites()):
        return Outcome()
    from tfxla.passes.stablehlo.refitting import refit_modules  # slow to import

    return refit_modules(graph, tables)


def _choose(
    graphs: list[Graph], signatures: Sequence[str], functions: Sequence[str]
) -> dict[Graph, list[Choice]]:
    known = sorted({name for graph in graphs for name in graph.signature_names()})
    if not known and (signatures or not functions):
        raise TfxlaError("The model has no signatures.", "Name what to compile with --function.")
    choices: dict[Graph, list[Choice]] = {graph: [] for graph in graphs}
    for name in signatures or ([] if functions else known):
        if name not in known:
            raise TfxlaError(f"The model has no signature {name}.", "Choose one of those.", known)
        for graph in (graph for graph in graphs if name in graph.signature_names()):
            choices[graph].append(signature_choice(graph, name))
    for name in functions:
        matches = [(graph, found) for graph in graphs if (found := function_choice(graph, name))]
        if not matches:
            names = sorted({known for graph in graphs for known in graph.functions})
            raise TfxlaError(f"The model has no function {name}.", "Choose one of those.", names)
        for graph, found in matches:
            choices[graph].append(found)
    return choices
