"""Starts candidates in child processes, and admits those whose answers are the original's."""

import itertools
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tfxla.commands.tune.accuracy import Example, accuracy_on
from tfxla.commands.tune.candidates import Candidate
from tfxla.commands.tune.in_child import output_shapes, require_no_fallback, time_callers
from tfxla.commands.tune.lengths import Shapes
from tfxla.commands.tune.merging import MAX_WAIT_US, Merging
from tfxla.commands.tune.report import Accuracy
from tfxla.commands.tune.variants import AS_SAVED, Unsuitable, Variant, Variants, Written
from tfxla.commands.tune.warm_up import planned_call
from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph
from tfxla.graph.reach import Reach
from tfxla.jvm.bundle import Bundle
from tfxla.jvm.driver import Arrays
from tfxla.jvm.library_model import LibraryModel
from tfxla.jvm.process import JavaProcess, LimitReached, most_memory, reason
from tfxla.jvm.runtime import Runtime
from tfxla.model.plan import AxisBuckets, Hardware, Plan, Precision, WarmUpInput
from tfxla.model.schema import ConfigProto
from tfxla.passes.speed import algorithms
from tfxla.running.comparison import Outputs, Tolerances, differences, multiplies_floats
from tfxla.running.served import ServedModel, input_types
from tfxla.samples.intake import Intake

_BURST_SECONDS = 0.06
_CALLS_TO_CLUSTER = 3
_CALLS_PER_CALLER, _LOAD_TEST_SECONDS = 4, (0.15, 1)
# The JIT needs pauses in which the callers leave it a core.
_JIT_ROUNDS, _JIT_PAUSE = 12, 0.15
_JAVA_MATTERS_BELOW = 0.002
# Less than this may be the JVM's own heap.
_SMALLER, _SMALLER_BY_MB = 0.9, 75


class Dropped(Exception):
    def __init__(self, status: str, problem: str) -> None:
        super().__init__(problem)
        self.status = status


@dataclass(frozen=True)
class Narrow:
    """What `--precision` asks for."""

    precision: str
    bound: float
    choosing: Sequence[Example]
    confirming: Sequence[Example]


@dataclass(frozen=True)
class Workload:
    """What every candidate is called with, must answer, and is padded to."""

    calls: Sequence[Arrays] = ()
    expected: Sequence[Outputs] = ()
    """The answers after loading, to one round of the calls or more."""
    warms_up: bool = False
    keeps_inputs: bool = False
    """Whether the plan may hold one of the calls."""
    buckets: tuple[tuple[int, ...], tuple[AxisBuckets, ...]] = ((), ())
    alike: Sequence[str] = ()
    """The other signatures that these buckets suit."""
    callers: int = 1
    concurrent_calls: Sequence[Arrays] = ()
    """What they call with, if there are several."""
    merging: Merging | None = None
    """What to try first, if their calls can be merged."""
    narrow: Narrow | None = None

    @property
    def samples(self) -> list[Arrays]:
        """The calls that can be cut or repeated to a bucket."""
        return [call for call in self.calls if all(array.size for array in call.values())]


@dataclass(frozen=True)
class RunningCandidate:
    candidate: Candidate
    model: ServedModel
    start: float = 0
    """The seconds from starting its process until it could be timed."""
    uses_xla: bool = False
    callers: int = 1
    megabytes: float = 0
    """Resident, once it could be timed."""
    accuracy: Sequence[Accuracy] = ()
    """If it is narrow."""
    _load_tests: list[tuple[float, float]] = field(default_factory=list)
    """What `time_callers` gave for each burst."""

    @property
    def java(self) -> JavaProcess:
        return self.model.java

    def answer(self, inputs: Arrays, signature: str | None = None) -> Outputs:
        outputs = self.model.answer(inputs, signature)
        self.model.apply(require_no_fallback)
        return outputs

    def shapes(self, inputs: Arrays) -> Shapes:
        return self.model.apply(output_shapes, inputs)

    def prepare(self, calls: Sequence[Arrays]) -> bool:
        """Readies `burst`, and calls until auto-clustering has settled. Says whether XLA runs."""
        self.model.feed(*calls).time(passes=_CALLS_TO_CLUSTER)
        uses_xla = bool(calls and self.model.trace().parts)
        self.model.apply(require_no_fallback)
        return uses_xla

    def prepare_load_test(self, calls: Sequence[Arrays]) -> None:
        """Readies `burst` for several callers."""
        self.model.feed(*calls).time()
        for _ in range(_JIT_ROUNDS):
            if self.burst() > _JAVA_MATTERS_BELOW:
                break
            time.sleep(_JIT_PAUSE)
        del self._load_tests[:-1]
        self.model.apply(require_no_fallback)

    def burst(self) -> float:
        """A mean call's seconds, or with several callers, those from one answer to the next.

        It is short, so that a rival's burst meets the machine as it is now.
        """
        if self.callers == 1:
            return float(np.median(self.model.time(_BURST_SECONDS).mean(1)))
        wanted = (
            _CALLS_PER_CALLER * self.callers * self._load_tests[-1][0] if self._load_tests else 0
        )
        seconds = float(np.clip(wanted, *_LOAD_TEST_SECONDS))
        self._load_tests.append(self.model.apply(time_callers, self.callers, seconds))
        return self._load_tests[-1][0]

    def is_clearly_smaller(self, other: "RunningCandidate") -> bool:
        return self.megabytes < min(_SMALLER * other.megabytes, other.megabytes - _SMALLER_BY_MB)

    @property
    def p99(self) -> float | None:
        """Of a call's seconds, if there are several callers."""
        return statistics.median(p99 for _, p99 in self._load_tests) if self._load_tests else None


@dataclass(frozen=True)
class CandidateRunner:
    variants: Variants
    runtime: Runtime
    hardware: Hardware
    intake: Intake
    children: ExitStack
    """Closing it stops every child."""
    workload: Workload = Workload()

    @property
    def graph(self) -> Graph:
        return self.intake.graph

    @property
    def signature(self) -> str:
        return self.intake.signature

    def with_workload(self, **values: Any) -> "CandidateRunner":
        return replace(self, workload=replace(self.workload, **values))

    def tolerances(self, candidate: Candidate) -> Tolerances:
        narrow = self.workload.narrow if candidate.variant.precision else None
        gpu = self.hardware.device == "GPU"
        tf32 = gpu and multiplies_floats(Reach.of_signature(self.graph, self.signature).sites)
        return Tolerances(gpu=gpu, max_error=narrow.bound if narrow else None, tf32=tf32)

    def plan(self, candidate: Candidate, siblings: Sequence[str] | None = None) -> Plan:
        """By default it pads those siblings that the candidate compiles. Warm-up costs time."""
        if siblings is None:
            alike = self.workload.alike if any(self.workload.buckets) else ()
            siblings = [name for name in alike if self.variants.compiled(candidate.variant, name)]
        merging, narrow = candidate.merging, candidate.variant.precision and self.workload.narrow
        batches, axes = merging.buckets if merging else self.workload.buckets
        return Plan(
            graph=self.variants.written(candidate.variant).digest,
            measured_on=self.hardware,
            tags=self.graph.tags,
            mode="AS_SAVED",
            session=candidate.session,
            process=candidate.process,
            batch_buckets=batches,
            axis_buckets=axes,
            warm_up=self._warm_up(self.signature),
            signature=self.signature,
            other_signatures={name: self._warm_up(name) for name in siblings},
            callers=self.workload.callers,
            max_wait_us=MAX_WAIT_US if merging else None,
            precision=Precision(narrow.precision, round(narrow.bound * 1e6)) if narrow else None,
            needs=algorithms.needs_of(candidate.variant.all_algorithms),
        )

    def _warm_up(self, signature: str) -> tuple[dict[str, WarmUpInput], ...]:
        types = input_types(self.graph)[signature]
        return tuple(
            planned_call(call, types, self.intake, keep=self.workload.keeps_inputs)
            for call in self.workload.samples[:1]  # buckets cover the others
            if self.workload.warms_up
        )

    def planned(self, candidate: Candidate, siblings: Sequence[str] | None = None) -> Path:
        """Its folder, with its plan."""
        try:
            plan = self.plan(candidate, siblings)
        except Unsuitable as error:
            raise dropped(error) from error
        folder = self.variants.written(candidate.variant).folder
        folder.plan.write_bytes(plan.to_bytes())
        return folder.path

    def start(
        self, candidate: Candidate, patience: float, env: Mapping[str, str] | None = None
    ) -> RunningCandidate:
        """Loads it, checks it and readies it for timing. `patience` is for each step."""
        folder, begun = self.planned(candidate), time.monotonic()
        try:
            with ExitStack() as on_failure:
                java = on_failure.enter_context(self.runtime.start(env=env, planned=folder))
                java.timeout, java.memory_limit = patience, most_memory() / 2
                load = partial(LibraryModel, folder)
                model = ServedModel(java, load, self.signature, input_types(self.graph))
                it = RunningCandidate(candidate, model)
                if problem := next(self.differences(it), None):
                    raise Dropped("different", problem)
                uses_xla = it.prepare(self.workload.calls)
                if candidate.variant.compiles and not uses_xla:
                    raise Dropped("skipped", "a traced call ran nothing that XLA compiled")
                if self.workload.concurrent_calls:
                    it = replace(it, callers=self.workload.callers)
                    it.prepare_load_test(self.workload.concurrent_calls)
                it = replace(it, megabytes=java.resident_bytes() / 1e6, accuracy=self._accuracy(it))
                self.children.push(on_failure.pop_all())
        except TfxlaError as error:
            raise dropped(error) from error
        return replace(it, start=time.monotonic() - begun, uses_xla=uses_xla)

    def child_for(self, candidate: Candidate, patience: float) -> JavaProcess:
        """With its flags, and no model yet."""
        java = self.runtime.start(
            patience, planned=self.planned(replace(candidate, variant=Variant(AS_SAVED)))
        )
        java.memory_limit = most_memory() / 2
        return java

    def bundle(self, java: JavaProcess, written: Written, like: Candidate) -> ServedModel:
        """It runs one op at a time, so that no op's time in a trace includes another's."""
        config = ConfigProto(
            allow_soft_placement=True,
            inter_op_parallelism_threads=-1,
            intra_op_parallelism_threads=like.session.intra_op_threads,
        )
        load = partial(
            Bundle, written.folder.path, "AS_SAVED", self.graph.tags, config.SerializeToString()
        )
        return ServedModel(java, load, self.signature, input_types(self.graph))

    def _accuracy(self, running: RunningCandidate) -> Sequence[Accuracy]:
        narrow = self.workload.narrow
        if not narrow or not running.candidate.variant.precision:
            return ()
        found = accuracy_on(narrow.confirming, running.answer)
        for it in (it for it in found if it.error > narrow.bound):
            problem = f"{it.output}: its error is {it.error:.3g}, which is past {narrow.bound:g}"
            raise Dropped("different", problem)
        return found

    def restart(self, candidate: Candidate, patience: float) -> RunningCandidate:
        """For one that has run before, and that the search cannot do without."""
        try:
            return self.start(candidate, patience)
        except Dropped as error:
            raise TfxlaError(
                f"The model ran {candidate}, and then it was dropped as {error.status}: {error}",
                "Run again with --verbose.",
            ) from error

    def differences(self, running: RunningCandidate) -> Iterator[str]:
        tolerances = self.tolerances(running.candidate)
        for call, wanted in zip(itertools.cycle(self.workload.calls), self.workload.expected):
            yield from differences(wanted, running.answer(call), tolerances)


def dropped(error: TfxlaError | Dropped | Unsuitable) -> Dropped:
    if isinstance(error, Unsuitable):
        return Dropped("skipped", str(error))
    if isinstance(error, Dropped):
        return error
    is_late = isinstance(error, LimitReached) and error.which == "time"
    return Dropped("hung" if is_late else "failed", reason(error))
