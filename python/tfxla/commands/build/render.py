"""The report as lines of text."""

from collections.abc import Iterator

from tfxla.commands.build.report import BuildReport
from tfxla.commands.text import counted


def render(report: BuildReport, *, verbose: bool = False) -> Iterator[str]:
    yield (
        f"Built {report.output}. A call takes {report.call * 1e6:,.1f} microseconds, and "
        f"{report.source_call * 1e6:,.0f} on TensorFlow Java."
    )
    yield (
        f"It has {report.jar_bytes / 1e6:.2f} MB, of which {report.weight_bytes / 1e6:.2f} are "
        f"weights, and code for {' and '.join(report.cpus)}."
    )
    yield (
        f"On {' and '.join(report.checked_cpus)} it answered "
        f"{counted(report.checked_calls, 'call')} as the signature {report.signature} does."
    )
    yield from (f"  in   {it}" for it in report.inputs)
    yield from (f"  out  {it}" for it in report.outputs)
    yield from (f"Warning: {it}" for it in report.warnings)
