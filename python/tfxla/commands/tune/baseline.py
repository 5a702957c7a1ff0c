"""Runs the model as it is, to learn its answers, its speed and where it can be padded."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tfxla.analysis.state import changes_state
from tfxla.commands.tune import buckets, in_child, variants
from tfxla.commands.tune.accuracy import Example
from tfxla.commands.tune.candidates import Candidate
from tfxla.commands.tune.merging import merging_for
from tfxla.commands.tune.runner import CandidateRunner, Dropped, Narrow, RunningCandidate
from tfxla.commands.tune.settings import SizeRange, Tuning
from tfxla.commands.tune.siblings import Siblings
from tfxla.commands.tune.traffic import Traffic, traffic_of
from tfxla.errors import TfxlaError
from tfxla.graph.signatures import specs_of
from tfxla.jvm.driver import Arrays
from tfxla.jvm.process import ChildError, reason
from tfxla.samples.generated import remedy_for

# Compiling takes about as long as the first call's graph optimisation, and a little more.
_COMPILE_PER_FIRST_CALL = 2
_NEEDS_REAL_INPUTS = (
    "the model refuses generated inputs, and a plan holds no real ones "
    "unless you add --keep-inputs."
)


@dataclass(frozen=True)
class Baseline:
    candidate: Candidate
    runner: CandidateRunner
    """With the workload that was learnt."""
    one_dnn: bool
    compile_seconds: float
    """An estimate, for one shape."""
    no_buckets: str | None = None
    """Why there are none, although shapes vary."""
    warnings: Sequence[str] = ()
    max_memory: float = math.inf
    """In MB."""
    is_guessed: bool = False
    """Whether the model refused the first set of calls."""


def learn_baseline(
    runner: CandidateRunner,
    guesses: Sequence[Sequence[Arrays]],
    ranges: Sequence[SizeRange],
    patience: float,
    callers: int = 1,
) -> Baseline:
    """Each guess is a set of calls."""
    problems = list[str]()
    # As saved, it may need an XLA that is missing.
    for kind in (variants.AS_SAVED, variants.STRIPPED):
        notes = [f"The model is compared as stripped, since it fails {why}" for why in problems[:1]]
        candidate = Candidate(variants.Variant(kind))
        try:
            running = runner.start(candidate, patience, {"TF_CPP_MIN_LOG_LEVEL": "0"})
        except Dropped as error:
            problems.append(f"{kind}: {error}")
            continue
        with running.java:
            for given in guesses:
                traffic = traffic_of(given, ranges, callers)
                try:
                    learnt, first_call = _with_answers(runner, running, traffic)
                except Dropped as error:
                    problems.append(f"{kind}: {error}")
                    if running.java.is_alive:
                        continue
                    break
                compiling = _COMPILE_PER_FIRST_CALL * first_call
                learnt, no_buckets = _with_buckets(learnt, running, traffic, compiling)
                if callers > 1:
                    learnt, no_merging = _with_callers(learnt, running, traffic, callers)
                    notes += [f"Calls are not merged. The reason: {no_merging}"] * bool(no_merging)
                return Baseline(
                    candidate,
                    learnt,
                    _has_one_dnn(running),
                    compiling,
                    no_buckets,
                    notes,
                    is_guessed=given is not guesses[0],
                )
    raise TfxlaError(
        "The model does not run, so there is nothing to tune.",
        f"{remedy_for(' '.join(problems))} If it was only slow, raise --budget.",
        problems[:1] + problems[1:][-1:] or ["Its inputs are too large to guess."],
    )


def start_baseline(baseline: Baseline, patience: float) -> tuple[Baseline, RunningCandidate]:
    """By its plan, or else without warm-up and buckets, which the new baseline then lacks too."""
    workload = baseline.runner.workload
    try:
        return baseline, baseline.runner.start(baseline.candidate, patience)
    except Dropped as error:
        if error.status == "different" and not workload.warms_up:
            raise _unsteady(str(error)) from error
        why = f"the model fails with them: {error}"
        if not workload.keeps_inputs and "Warm-up failed" in why:
            why = _NEEDS_REAL_INPUTS
    runner = baseline.runner.with_workload(warms_up=False, buckets=((), ()), alike=(), merging=None)
    no_buckets = why if any(workload.buckets) else baseline.no_buckets
    warnings = (*baseline.warnings, f"The plan has no warm-up, since {why}")
    plain = replace(baseline, runner=runner, no_buckets=no_buckets, warnings=warnings)
    return plain, runner.restart(baseline.candidate, patience)


def with_examples(
    baseline: Baseline,
    first: RunningCandidate,
    settings: Tuning,
    halves: tuple[Sequence[Arrays], Sequence[Arrays]],
) -> Baseline:
    """With the original's answers to the calls that narrow layers are chosen and confirmed on."""
    assert settings.precision
    workload = baseline.runner.workload
    choosing, confirming = ([Example(it, first.answer(it)) for it in half] for half in halves)
    if settings.ranges:  # the bound must hold at those sizes too
        choosing += map(Example, workload.calls, workload.expected)
    narrow = Narrow(settings.precision, settings.max_error, choosing, confirming)
    return replace(baseline, runner=baseline.runner.with_workload(narrow=narrow))


def _with_answers(
    runner: CandidateRunner, running: RunningCandidate, traffic: Traffic
) -> tuple[CandidateRunner, float]:
    """Also returns the seconds of the first call. Raises Dropped if these calls do not suit."""
    is_stateful = bool(changes_state(runner.graph, runner.signature))
    # A second round shows what the first did to the state.
    first, *others = traffic.calls * (2 if is_stateful else 1)
    try:
        start = time.perf_counter()
        expected = [running.answer(first)]
        first_call = time.perf_counter() - start
        expected += map(running.answer, others)
    except TfxlaError as error:
        raise Dropped("failed", reason(error)) from error
    if not any(output.informative for outputs in expected for output in outputs.values()):
        raise Dropped("failed", "its outputs are empty or NaN")
    runner = runner.with_workload(calls=traffic.calls, expected=expected, warms_up=not is_stateful)
    if not is_stateful and (problem := next(runner.differences(running), None)):
        raise _unsteady(problem)
    return runner, first_call


def _unsteady(problem: str) -> TfxlaError:
    return TfxlaError(
        f"The model answers differently from call to call ({problem}).",
        "Candidates cannot be checked then. Tune a signature that is not random.",
    )


def _with_buckets(
    runner: CandidateRunner, running: RunningCandidate, traffic: Traffic, compile_seconds: float
) -> tuple[CandidateRunner, str | None]:
    """Or as it was, with the reason that there can be none. The Java library judges padding."""
    graph, name, samples = runner.graph, runner.signature, runner.workload.samples
    if not traffic.axes:
        return runner, None
    if op := changes_state(graph, name):
        why = f"the signature changes state, by {op}, and padding would leave its traces there"
        return runner, why
    if not samples:
        return runner, "every call has an empty input"
    try:
        paddings = _paddings(runner, running, traffic)
        running.prepare(traffic.calls)
        chosen = buckets.choose(paddings, running.burst(), compile_seconds)
        padded = runner.with_workload(buckets=chosen)
        alike = _padding_alike(padded, running, Siblings(runner.intake, samples[0]).alike())
    except TfxlaError as error:
        return runner, reason(error)
    return padded.with_workload(alike=alike), None


def _with_callers(
    runner: CandidateRunner, running: RunningCandidate, traffic: Traffic, callers: int
) -> tuple[CandidateRunner, str | None]:
    """With the reason, if their calls cannot be merged. The Java library judges that too."""
    runner = runner.with_workload(callers=callers, concurrent_calls=traffic.concurrent_calls)
    workload = runner.workload
    if op := changes_state(runner.graph, runner.signature):
        return runner, f"the signature changes state, by {op}"
    rows = max((len(a) for call in workload.samples for a in call.values() if a.ndim), default=1)
    merging = merging_for(callers, rows, workload.buckets[1], traffic.axes)
    folder = runner.planned(replace(_provable(runner, running), merging=merging), [])
    try:
        running.model.apply(in_child.check_padding, folder, workload.samples, [])
    except TfxlaError as error:
        return runner, reason(error)
    return runner.with_workload(merging=merging), None


def _provable(runner: CandidateRunner, running: RunningCandidate) -> Candidate:
    """No proof looks into a jax2tf module, so its ordinary ops decide what the others may do."""
    stripped = variants.Variant(variants.STRIPPED)
    with suppress(variants.Unsuitable):
        if runner.variants.has_modules and runner.variants.written(stripped):
            return replace(running.candidate, variant=stripped)
    return running.candidate


def _paddings(
    runner: CandidateRunner, running: RunningCandidate, traffic: Traffic
) -> list[buckets.Padding]:
    specs = specs_of(runner.graph.meta.signature_def[runner.signature].inputs)
    sample = runner.workload.samples[0]

    def seen_by(it: RunningCandidate) -> list[buckets.Padding]:
        return [buckets.padding_of(axis, sample, specs, it.shapes) for axis in traffic.axes]

    try:
        return seen_by(running)
    except TfxlaError:
        # Where a convolution's output is empty, oneDNN gives it the shape of its input.
        if running.java.is_alive and _has_one_dnn(running):
            without = running.candidate.with_other_one_dnn(True)
            patience = running.java.timeout or math.inf
            with suppress(Dropped), (other := runner.start(without, patience)).java:
                return seen_by(other)
        raise


def _has_one_dnn(running: RunningCandidate) -> bool:
    return "oneDNN custom operations are on" in running.java.log()


def _padding_alike(
    runner: CandidateRunner, running: RunningCandidate, siblings: list[str]
) -> list[str]:
    """Those whose answers the buckets keep. Raises TfxlaError if the tuned signature's change."""

    def check(names: list[str]) -> None:
        folder = runner.planned(_provable(runner, running), names)
        running.model.apply(in_child.check_padding, folder, runner.workload.samples, names)

    check([])
    alike = []
    for name in siblings:
        with suppress(ChildError):
            check([name])
            alike.append(name)
    return alike
