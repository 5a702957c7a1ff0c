"""One model in one child process, with XLA's dump and its log of compilations switched on."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from tfxla.commands.explain.report import Timing
from tfxla.commands.explain.settings import Explanation
from tfxla.jvm import machine
from tfxla.jvm.bundle import Bundle
from tfxla.jvm.classpath import release_in
from tfxla.jvm.compilations import LOGGING_COMPILATIONS, Compilation, compilations_in
from tfxla.jvm.driver import Arrays
from tfxla.jvm.environment import with_flags
from tfxla.jvm.process import JavaProcess, LimitReached
from tfxla.running.served import InputTypes, ServedModel

_STEADY_SECONDS, _STEADY_CALLS = 0.5, 3
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Subject:
    """A model, how to load it, and what to call it with."""

    folder: Path
    mode: str
    tags: Sequence[str]
    signature: str
    inputs: Arrays
    types: InputTypes = field(default_factory=dict)
    config: bytes | None = None


class Trial:
    model: ServedModel
    """Once `measure` has loaded it."""

    def __init__(self, java: JavaProcess, dump: Path) -> None:
        self.java = java
        self.dump = dump
        java.call(machine.start_xla)
        self.devices = java.call(machine.devices)
        self._log_start = len(java.log())
        self.stopped: str | None = None

    def compilations(self) -> list[Compilation]:
        return compilations_in(self.java.log()[self._log_start :])

    def measure(self, subject: Subject) -> Timing:
        timing = Timing(load=self._limited(lambda: self._load(subject)))
        if not self.stopped:
            timing = replace(timing, first_call=self.call(subject.inputs))
        if not self.stopped:
            compiling = sum(seconds for _, seconds in self.compilations())
            steady = self._limited(lambda: steady_call(self.model))
            timing = replace(timing, compilation=compiling, steady_call=steady)
        return replace(timing, stopped=self.stopped)

    def call(self, inputs: Arrays) -> float:
        return self._limited(lambda: self.model.feed(inputs).time().item())

    def _load(self, it: Subject) -> float:
        load = partial(Bundle, it.folder, it.mode, it.tags, it.config)
        self.model = ServedModel(self.java, load, it.signature, it.types)
        return self.model.load_seconds

    def _limited(self, step: Callable[[], float]) -> float:
        """Its seconds, or those until a limit stopped it."""
        try:
            return step()
        except LimitReached as limit:
            self.stopped = limit.which
            return limit.seconds


def steady_call(model: ServedModel) -> float:
    seconds = model.time(_STEADY_SECONDS)
    while len(seconds) < _STEADY_CALLS and seconds.sum() < 4 * _STEADY_SECONDS:
        seconds = np.append(seconds, model.time())
    return float(np.median(seconds))


@contextmanager
def trial(
    name: str, settings: Explanation, scratch: Path, seconds: float, flags: str = ""
) -> Iterator[Trial]:
    """Leaves the dump and the log in a numbered folder of `scratch/trials`."""
    number = len(list(scratch.glob("trials/*"))) + 1
    _log.info("[%d] Running %s...", number, name)
    dump = scratch / "trials" / f"{number}-{re.sub('[^a-z]+', '-', name.lower())}" / "hlo"
    dump.mkdir(parents=True)
    env = dict(LOGGING_COMPILATIONS)
    if release_in(settings.runtime.jars()).is_0x:
        # With its dump on, their XLA can crash where two parts compile at once.
        env["TF_NUM_INTEROP_THREADS"] = "1"
    own = [*flags.split(), f"--xla_dump_to='{dump}'"]
    for variable, prefix in [("XLA_FLAGS", "--xla_"), ("TF_XLA_FLAGS", "--tf_")]:
        env[variable] = with_flags(variable, *(flag for flag in own if flag.startswith(prefix)))
    with settings.runtime.start(env=env) as java:
        settings.runtime.require_device(java)
        try:
            started = Trial(java, dump)
            java.timeout, java.memory_limit = seconds, settings.memory_bytes
            yield started
        finally:
            dump.with_name("log.txt").write_text(java.log(), "utf-8")
