"""The report as lines of text."""

from collections import defaultdict
from collections.abc import Iterator

from tfxla.commands.rewrite.report import RewriteReport
from tfxla.commands.text import abridged
from tfxla.commands.verify import render as verification

_MOST_WARNINGS = 10


def render(report: RewriteReport, *, verbose: bool = False) -> Iterator[str]:
    checked = report.verification
    if checked and not checked.passed:
        yield f"Nothing was written, and {report.model} is as it was."
        yield from verification.render(checked, verbose=verbose)
        return
    yield _verdict(report)
    if report.action != "undo":
        yield from _edits(report, verbose)
    if checked:
        yield from (
            verification.render(checked, verbose=True)
            if verbose
            else [verification.verdict(checked)]
        )
    yield from abridged([f"Warning: {text}" for text in report.warnings], _MOST_WARNINGS, "")
    if report.dry_run:
        yield "Dry run: nothing was written."
    elif report.output is not None:
        yield f"Wrote {report.output}. The source is untouched."
    elif report.undo:
        yield f"To undo: {report.undo}"


def _verdict(report: RewriteReport) -> str:
    if report.action == "undo":
        if not report.changed:
            return f"Nothing to undo: {report.model} has no rewrite on record."
        verb = "Would restore" if report.dry_run else "Restored"
        return f"{verb} {' and '.join(report.restored)} in {report.model}."
    stripping = report.action == "strip"
    if not report.changed:
        state = "asks for no XLA" if stripping else "is marked to compile already"
        return f"Nothing to change: {report.model} {state}."
    verb = "Would rewrite" if report.dry_run else "Rewrote"
    where = f" on TensorFlow Java {report.target}" if report.target else ""
    return f"{verb} {report.model} to run {'without' if stripping else 'with'} XLA{where}."


def _edits(report: RewriteReport, verbose: bool) -> Iterator[str]:
    several_graphs = len({edit.place.tags for edit in report.edits}) > 1
    groups = defaultdict(list)
    for edit in report.edits:
        tags = f" [{','.join(edit.place.tags)}]" if several_graphs else ""
        change = f"{edit.change}, because {edit.reason}" if verbose else edit.change
        groups[change].append(f"      {edit.place}{tags}")
    for change, places in groups.items():
        yield f"  {len(places)} x {change}"
        yield from places if verbose else ()
    if report.oldest_release:
        yield f"The oldest TensorFlow Java that loads the result is {report.oldest_release}."
    else:
        yield "No TensorFlow Java release loads the result on its own. tfxla inspect says why."
