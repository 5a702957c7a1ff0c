"""Builds a recipe's model into a program, and makes the calls that have its shape."""

from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from testbed.fuzzing.differential.outcomes import Failure, Served
from testbed.fuzzing.differential.recipes import DEFAULT, Recipe
from tfxla import Building, Runtime, build
from tfxla.commands.build import checking, command
from tfxla.commands.build.compiler import Compiler
from tfxla.commands.build.source import Source
from tfxla.jvm import program
from tfxla.jvm.classpath import program_jar
from tfxla.jvm.process import JavaProcess
from tfxla.running.comparison import Output


class Builder(ExitStack):
    """Its builds share one compiler and one JVM, which take longer to start than to use."""

    source_seconds = 1.0
    """Its builds time nothing. They take this for the source, and a microsecond for the program."""

    def __init__(self) -> None:
        super().__init__()
        self._compiler = self.enter_context(Compiler())
        self._java: JavaProcess | None = None

    @property
    def java(self) -> JavaProcess:
        """It has no TensorFlow."""
        if self._java is None or not self._java.is_alive:
            self._java = self.enter_context(JavaProcess([program_jar()], timeout=120))
        return self._java

    def build(self, folder: Path, output: Path, **settings: Any) -> Any:
        with (
            mock.patch.object(command, "Compiler", return_value=nullcontext(self._compiler)),
            mock.patch.object(command, "JavaProcess", return_value=nullcontext(self.java)),
            mock.patch.object(program, "time_call", _one_microsecond),
            mock.patch.object(Source, "seconds", return_value=self.source_seconds),
        ):
            return build(folder, Building(**settings), output=output)

    def served(
        self, folder: Path, recipe: Recipe, scratch: Path, runtime: Runtime, source: Served
    ) -> Served:
        """A call that a program cannot take keeps the source's outcome."""
        scratch.mkdir()
        calls, jar = recipe.calls(), scratch / "model.jar"
        np.savez(scratch / "inputs.npz", x=calls[0].x)
        # Its own check would hide its faults.
        with mock.patch.object(checking, "check", return_value=[]):
            report = self.build(
                folder, jar, runtime=runtime, inputs=[scratch / "inputs.npz"], signature=DEFAULT
            )
        ((_, dtype, shape),) = ((it.name, it.dtype, it.shape) for it in report.inputs)
        cpu = report.checked_cpus[recipe.onednn - 1]
        served = Served(list(source.answers), compiled=True)
        for number, call in enumerate(calls):
            rows = int(shape[0] < 0)
            if call.signature == DEFAULT and call.x.shape[rows:] == shape[rows:]:
                with np.errstate(all="ignore"):
                    (got,) = self.java.call(
                        program.answers, jar, cpu, [{"x": call.x.astype(dtype)}]
                    )
                served.answers[number] = (
                    Failure(got, is_ours=True)
                    if isinstance(got, str)
                    else {name: Output(it.dtype.name, it) for name, it in got.items()}
                )
        return served


def _one_microsecond(*_: object) -> float:
    return 1e-6
