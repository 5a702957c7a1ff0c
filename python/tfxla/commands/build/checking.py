"""Holds the finished jar to the source's answers and errors."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.commands.build.interface import Interface, has_rows, shape_for
from tfxla.commands.build.source import Source
from tfxla.errors import TfxlaError
from tfxla.jvm import program
from tfxla.jvm.driver import Arrays
from tfxla.jvm.process import JavaProcess
from tfxla.passes.program.policy import UNORDERED
from tfxla.running.comparison import Output, Outputs, Tolerances, differences
from tfxla.samples.generated import of_shapes
from tfxla.samples.intake import Intake
from tfxla.samples.odd import odd_inputs

_MOST_SAMPLES = 64
_Answer = dict[str, NDArray[Any]] | str


def calls_for(interface: Interface, intake: Intake, samples: Sequence[Arrays]) -> dict[str, Arrays]:
    """By what each is, so that every batch's code meets ordinary and odd inputs."""
    calls = {f"request {n + 1}": it for n, it in enumerate(samples[:_MOST_SAMPLES])}
    is_free = any(map(has_rows, interface.inputs))
    for rows in (1, interface.batches[0] + 2) if is_free else (1,):
        usual = sample_of(interface, intake, samples, rows)
        odd = odd_inputs(intake.graph, intake.signature, usual, 0)
        calls |= {f"{kind} in {rows} row(s)": it for kind, it in {"values": usual, **odd}.items()}
    return calls


def sample_of(interface: Interface, intake: Intake, samples: Sequence[Arrays], rows: int) -> Arrays:
    shapes = {it.name: shape_for(it, rows) for it in interface.inputs}
    if not samples:
        return of_shapes(intake, shapes)
    stacked = {
        it.name: [call[it.name] for call in samples] for it in interface.inputs if has_rows(it)
    }
    return {
        **samples[0],
        **{name: np.resize(np.concatenate(each), shapes[name]) for name, each in stacked.items()},
    }


def check(
    jar: Path, cpus: Sequence[str], calls: dict[str, Arrays], source: Source, java: JavaProcess
) -> list[str]:
    """Raises TfxlaError if they differ. Returns the warnings."""
    warnings, usual = [], next(iter(calls.values()))
    # Odd inputs would show where the author's XLA differs, of which the strip has warned.
    as_saved = source.answer_as_saved(usual)
    for cpu in cpus:
        answers = java.call(program.answers, jar, cpu, list(calls.values()))
        for (kind, inputs), got in zip(calls.items(), answers, strict=True):
            problem = _problem(source.outcomes(inputs), got)
            if as_saved and inputs is usual:
                problem = problem or _problem([as_saved], got)
            if problem and isinstance(got, str) and UNORDERED in got and inputs is not usual:
                warnings.append(f"For NaN or infinity it throws, where the source answers. {got}")
            elif problem:
                raise TfxlaError(
                    "The program answers otherwise than its source, so nothing was written.",
                    "Serve the model with tfxla tune and XlaModel, which can fall back from XLA.",
                    [f"On {cpu}, for {kind}: {problem}"],
                )
    return warnings


def _problem(outcomes: Iterable[Outputs | str], got: _Answer) -> str | None:
    """None if it matches one of them."""
    problem = None
    for wanted in outcomes:
        if (problem := next(_differences(wanted, got), None)) is None:
            break
    return problem


def _differences(wanted: Outputs | str, got: _Answer) -> Iterator[str]:
    if isinstance(wanted, str):
        if not isinstance(got, str):
            yield f"it answers, where the source fails with {wanted[:300]}"
    elif isinstance(got, str):
        yield f"it fails. {got}"
    else:
        outputs = {name: Output(it.dtype.name, it) for name, it in got.items()}
        yield from differences(wanted, outputs, Tolerances())
