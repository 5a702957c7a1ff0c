"""Runs the model as it is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfxla.commands.explain import hlo, recompilation
from tfxla.commands.explain.experiments import patience
from tfxla.commands.explain.report import Probe, Timing
from tfxla.commands.explain.settings import Explanation
from tfxla.commands.explain.trial import Subject, trial
from tfxla.errors import TfxlaError
from tfxla.graph.signatures import TensorSpec
from tfxla.jvm.process import ChildError
from tfxla.running.results import Trace
from tfxla.samples.generated import remedy_for
from tfxla.samples.given import Sample

_CALLS_TO_CLUSTER = 3


@dataclass(frozen=True)
class Baseline:
    subject: Subject
    timing: Timing
    devices: Sequence[str]
    program: Sequence[hlo.Instruction]
    trace: Trace
    probes: Sequence[Probe]


def run_baseline(
    guesses: Iterable[Subject],
    specs: Sequence[TensorSpec],
    others: Sequence[Sample],
    settings: Explanation,
    scratch: Path,
) -> Baseline:
    """On the first guess that the model takes. `others` are the user's further calls."""
    failures = []
    for subject in guesses:
        with trial("the model as it is", settings, scratch, settings.time_limit) as it:
            try:
                timing = it.measure(subject)
            except ChildError as error:
                failures.append(error)
                if error.kind == "TFInvalidArgumentException":  # perhaps a larger guess suits it
                    continue
                break
            program = [each for file in hlo.programs(it.dump) for each in hlo.instructions(file)]
            trace = Trace((), {}) if it.stopped else it.model.trace()
            it.java.timeout = patience(timing, settings)
            calls = _CALLS_TO_CLUSTER if any(p.kind == "cluster" for p in trace.parts) else 1
            inputs = subject.inputs
            probes = recompilation.probe(it, specs, inputs, others, calls) if trace.parts else []
            return Baseline(subject, timing, it.devices, program, trace, probes)
    raise TfxlaError(
        "The model does not run, so there is nothing to time.",
        remedy_for(" ".join(map(str, failures))),
        [failures[0].cause, *failures[0].details]
        if failures
        else ["Its inputs are too large to guess."],
    )
