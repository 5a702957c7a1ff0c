"""The report as lines of text, and as one HTML page that needs no other file."""

from collections.abc import Iterator
from html import escape

from tfxla.commands.text import printable
from tfxla.commands.tune.chart import Bar, bar_chart
from tfxla.commands.tune.report import Accuracy, CandidateReport, TuneReport
from tfxla.commands.tune.settings import PRECISIONS

_COLUMNS = ("Speed-up", "Call, ms", "Load, s", "Memory, MB")
_COLUMNS_FOR_CALLERS = ("Speed-up", "Calls a second", "p99, ms", "Load, s", "Memory, MB")
_STYLE = """
body { font: 15px/1.5 sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
h1, p, td { overflow-wrap: anywhere } h1 { font-size: 1.3em } svg { max-width: 100% }
table { border-collapse: collapse; width: 100% }
th, td { padding: .3em .6em; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child, td[colspan] { text-align: left } td[colspan] { color: #555 }
"""


def render(report: TuneReport, *, verbose: bool = False) -> Iterator[str]:
    yield from _summary(report)
    yield ""
    if verbose or report.guessed_shapes:
        yield f"Timed the signature {report.signature} on {report.runtime}, with:"
        for call in report.calls:
            yield f"  {', '.join(map(str, call))}{' (guessed)' if report.guessed_shapes else ''}"
    columns = _columns(report)
    yield f"{'  '.join(columns)}  Candidate"
    for it in (each for each in report.candidates if each.status == "timed"):
        row = (cell.rjust(len(title)) for title, cell in zip(columns, _cells(it), strict=True))
        yield f"{'  '.join(row)}  {_named(it)}"
    for it in report.candidates:
        # A precision that the user asked for must not go missing in silence.
        if it.status != "timed" and (verbose or it.status != "skipped" or it.name in PRECISIONS):
            yield f"{it.status.capitalize()}: {it.name}: {it.problem}"


def _named(it: CandidateReport) -> str:
    return it.name if it.error is None else f"{it.name} (error {it.error:.2g})"


def _accuracy(it: Accuracy) -> str:
    words = f"On inputs that did not choose the layers, {it.output} has an error of {it.error:.2g}."
    if it.smallest_cosine is None or it.top_class_agreement is None:
        return words
    return (
        f"{words} Its smallest cosine is {it.smallest_cosine:.4f}, and its top class agrees in "
        f"{it.top_class_agreement:.1%} of rows."
    )


def _columns(report: TuneReport) -> tuple[str, ...]:
    return _COLUMNS_FOR_CALLERS if report.plan.callers > 1 else _COLUMNS


def _cells(it: CandidateReport) -> tuple[str, ...]:
    call = it.call or 0
    times = [f"{1 / call:.0f}", _milliseconds(it.p99)] if it.p99 else [_milliseconds(call)]
    return (f"{it.speed_up:.2f}", *times, f"{it.load:.1f}", f"{it.resident_mb:.0f}")


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{2 if seconds < 0.01 else 1}f}"


def _summary(report: TuneReport) -> Iterator[str]:
    timed = sum(each.status == "timed" for each in report.candidates) - 1
    if not timed and all(each.status == "skipped" for each in report.candidates[1:]):
        yield f"No other candidate was timed, so the model stays {report.winner}."
    elif not timed:
        yield f"Every other candidate was dropped or skipped, so the model stays {report.winner}."
    elif report.winner == report.candidates[0].name:
        yield (
            f"Of {timed} other candidate(s) that were timed, none has a confirmed gain, "
            f"so the model stays {report.winner}."
        )
    else:
        low, high = report.speed_up_range
        yield f"Winner: {report.winner}."
        yield f"A fresh run was {report.speed_up:.2f} times as fast ({low:.2f} to {high:.2f})."
    yield from map(_accuracy, report.accuracy)
    if report.plan.callers > 1:
        merged = "" if report.plan.max_wait_us is None else ", whose calls are merged"
        yield f"The plan is for {report.plan.callers} callers{merged}."
    if report.plan.batch_buckets:
        yield f"Batch buckets: {', '.join(map(str, report.plan.batch_buckets))}"
    for axis in report.plan.axis_buckets:
        uses = ", ".join(f"{each.name} axis {each.axis}" for each in axis.inputs)
        yield f"Buckets for {uses}: {', '.join(map(str, axis.buckets))}"
    yield from (f"Warning: {text}" for text in report.warnings)
    if report.output is None:
        yield "Nothing was written. To keep the result, run again with -o."
    else:
        yield f"Wrote {report.output}."
        flags = "" if report.plan.callers > 1 else "XlaFlags.fromPlan(path).apply(), and then "
        yield f"Serve it with {flags}XlaModel.load(path)."


def page(report: TuneReport) -> str:
    columns = _columns(report)

    def text(value: object) -> str:
        return escape(printable(str(value)))

    def row(it: CandidateReport) -> str:
        rest = (
            "".join(f"<td>{cell}</td>" for cell in _cells(it))
            if it.status == "timed"
            else f'<td colspan="{len(columns)}">{it.status}: {text(it.problem)}</td>'
        )
        return f"<tr><td>{text(_named(it))}</td>{rest}</tr>"

    bars = [
        Bar(it.name, it.speed_up, it.name == report.winner)
        for it in report.candidates
        if it.speed_up
    ]
    machine = report.plan.measured_on
    calls = "; ".join(", ".join(map(str, call)) for call in report.calls)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>tfxla tune: {text(report.model)}</title><style>{_STYLE}</style>",
            f"<h1>tfxla tune: {text(report.model)}</h1>",
            f"<p>Signature {text(report.signature)} with {text(calls)}. Measured on "
            f"{text(report.runtime)}, {text(machine.cpu)}, {machine.cores} cores, "
            f"on the {text(machine.gpu or machine.device)}.</p>",
            f"<p>{'<br>'.join(map(text, _summary(report)))}</p>",
            bar_chart(f"Speed, where {report.candidates[0].name} is 1", bars),
            f"<table><tr><th>Candidate</th>{''.join(f'<th>{c}</th>' for c in columns)}</tr>",
            *map(row, report.candidates),
            "</table></html>\n",
        ]
    )
