"""The report as lines of text."""

from collections import defaultdict
from collections.abc import Iterator

from tfxla.commands.explain.report import ExplainReport, Timing
from tfxla.commands.text import abridged, counted

_MOST_LISTED = 8


def render(report: ExplainReport, *, verbose: bool = False) -> Iterator[str]:
    yield _verdict(report)
    for rank, cause in enumerate(report.causes, 1):
        cost = f"{_seconds(cause.seconds)} for each {cause.per}"
        yield f"{rank}. {cause.kind}: {cost}, at {cause.where}"
        yield f"   {cause.detail}"
        yield f"   {cause.remedy}"
    yield from (f"Warning: {text}" for text in report.warnings)
    yield ""
    yield f"Signature {report.signature}, {report.mode} on {report.runtime}"
    for spec in report.inputs:
        yield f"  in  {spec}{' (shape guessed)' if spec.name in report.guessed_shapes else ''}"
    yield f"  {_timing(report.timing)}"
    if verbose:
        yield from _placement(report)
        for probe in report.probes:
            again = f"compiles again, {_seconds(probe.seconds)}"
            yield f"With {probe.detail}: {again if probe.recompiles else 'no compilation'}"
        for experiment in report.experiments:
            yield f"Ran {experiment.name}: {_timing(experiment.timing)}"


def _verdict(report: ExplainReport) -> str:
    if report.causes:
        return f"{report.model} is slow under XLA, for {counted(len(report.causes), 'reason')}:"
    if not report.compiled:
        hint = " To see how it would go, add --mode COMPILE." if report.mode == "AS_SAVED" else ""
        return f"XLA compiles nothing in {report.model}.{hint}"
    if seconds := [probe.seconds for probe in report.probes if probe.recompiles]:
        return (
            f"Nothing makes XLA slow on {report.model} at one shape. Each new shape compiles "
            f"for about {_seconds(max(seconds))}, so use buckets if yours vary."
        )
    return f"Healthy: nothing was found that makes XLA slow on {report.model}."


def _placement(report: ExplainReport) -> Iterator[str]:
    if report.timing.stopped:
        return
    yield f"Compiled parts: {len(report.compiled)}"
    parts = [f"{part.kind} {part.name} on {part.device}" for part in report.compiled]
    yield from abridged(parts, _MOST_LISTED, "  ")
    groups = defaultdict(list)
    for op in report.uncompiled:
        groups[op.device, op.fell_back_to_cpu, op.reason].append(f"{op.steps} x {op.op}")
    for (device, fell_back, reason), ops in groups.items():
        more = f" and {len(ops) - _MOST_LISTED} more" if len(ops) > _MOST_LISTED else ""
        yield f"Not compiled, {'fell back to' if fell_back else 'on'} {device} ({reason}):"
        yield f"  {', '.join(ops[:_MOST_LISTED])}{more}"


def _timing(timing: Timing) -> str:
    phases = {
        "load": timing.load,
        "first call": timing.first_call,
        "of which compilation": timing.compilation,
        "steady call": timing.steady_call,
    }
    text = ", ".join(f"{name} {_seconds(s)}" for name, s in phases.items() if s is not None)
    return text + (f", then stopped at the {timing.stopped} limit" if timing.stopped else "")


def _seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"
