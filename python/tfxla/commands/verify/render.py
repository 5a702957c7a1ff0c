"""The report as lines of text."""

from collections import defaultdict
from collections.abc import Iterator

from tfxla.commands.verify.report import DIFFERENT, SAME, SKIPPED, Case, VerifyReport


def render(report: VerifyReport, *, verbose: bool = False) -> Iterator[str]:
    yield verdict(report)
    if verbose or report.model_runtime != report.other_runtime:
        yield f"The original ran on {report.model_runtime}, the other on {report.other_runtime}."
    several_graphs = len({case.tags for case in report.cases}) > 1
    # Signatures with the same outcome, as Keras 3's two have, share their lines.
    names = defaultdict[tuple[str, tuple[str, ...]], dict[str, None]](dict)
    for case in report.cases:
        tags = f" [{','.join(case.tags)}]" if several_graphs else ""
        source = case.inputs_file or f"inputs from seed {report.seed}"
        details = tuple(_details(case)) if verbose or case.status != SAME else ()
        names[f"{tags}, on {source}: {case.status}", details][case.signature] = None
    for (outcome, details), signatures in names.items():
        yield from (f"Signature {' and '.join(signatures)}{outcome}", *details)
    yield from (f"Warning: {text}" for text in report.warnings)


def verdict(report: VerifyReport) -> str:
    statuses = [case.status for case in report.cases]
    if report.passed:
        skipped = statuses.count(SKIPPED)
        return "The answers are the same" + (f", but {skipped} skipped." if skipped else ".")
    if DIFFERENT in statuses:
        return "The answers differ. If by rounding alone, --rtol and --atol set the tolerance."
    if any(case.outputs for case in report.cases):
        return "Not every answer could be compared."
    return "Nothing could be compared."


def differences(report: VerifyReport) -> Iterator[str]:
    """Only what differs, with a line for each."""
    for case in (case for case in report.cases if case.status == DIFFERENT):
        found = [f"{out.name}: {out.problem}" for out in case.outputs if out.problem]
        found += filter(None, [case.problem])
        found += [f"on {it.values}: {it.problem}" for it in case.odd if it.status == DIFFERENT]
        yield from (f"In {case.signature}, {text}" for text in found)


def _details(case: Case) -> Iterator[str]:
    for spec in case.inputs:
        yield f"  in   {spec}{' (shape guessed)' if spec.name in case.guessed_shapes else ''}"
    for out in case.outputs:
        notes = [out.problem] if out.problem else []
        if out.error is not None:
            notes.append(f"error {out.error:.2g}, tolerance {out.tolerance:.2g}")
        yield f"  out  {out.name}: {out.dtype}{list(out.shape)}  {'; '.join(notes) or 'equal'}"
    if case.problem:
        yield f"  {case.problem}"
    for status, words in [(SAME, "the same on"), (SKIPPED, "not compared on")]:
        if kinds := [odd.values for odd in case.odd if odd.status == status]:
            yield f"  odd  {words} {', '.join(kinds)}"
    for odd in case.odd:
        if odd.status == DIFFERENT:
            yield f"  odd  different on {odd.values}: {odd.problem}"
