"""Four ways to serve one model, each in a process of its own. Each keeps its default threads."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import jpype
import numpy as np
from numpy.typing import NDArray

from tfxla.jvm import driver
from tfxla.jvm.bundle import Bundle
from tfxla.jvm.classpath import classpath, resolve
from tfxla.jvm.process import JavaProcess, resident_bytes

STOCK, TUNED, PYTHON, ONNX = "stock", "tfxla tuned", "Python, jit_compile", "ONNX Runtime"
ONNX_RUNTIME = ("com.microsoft.onnxruntime", "onnxruntime", "1.23.2", "")
_calls: list[Callable[[bool], Any]] = []
_open = ExitStack()


class Server(ExitStack):
    load: float
    first_call: float
    output: NDArray[Any]

    def __init__(self, kind: str, model: Path, inputs: Path) -> None:
        super().__init__()
        self._java = None
        if kind == PYTHON:
            command = [sys.executable, "-m", "testbed.python_server", str(model), str(inputs)]
            pipes: dict[str, Any] = {"stdin": -1, "stdout": -1, "stderr": subprocess.DEVNULL}
            self._python = self.enter_context(subprocess.Popen(command, text=True, **pipes))
            self.load, self.first_call, output = self._ask("")
            self.output = np.array(output)
        else:
            jars = resolve(kind, ONNX_RUNTIME) if kind == ONNX else classpath()
            self._java = self.enter_context(JavaProcess(jars))
            self.load, self.first_call, self.output = self._java.call(_start, kind, model, inputs)

    def time(self, seconds: float) -> list[float]:
        """Each call's seconds, for that long."""
        times: list[float] = self._java.call(_time, seconds) if self._java else self._ask(seconds)
        return times

    def resident_megabytes(self) -> float:
        if self._java:
            return self._java.resident_bytes() / 1e6
        return resident_bytes(self._python.pid) / 1e6

    def _ask(self, question: object) -> Any:
        assert self._python.stdin
        assert self._python.stdout
        print(question, file=self._python.stdin, flush=True)
        return json.loads(self._python.stdout.readline())


def _start(kind: str, model: Path, file: Path) -> tuple[float, float, NDArray[Any]]:
    inputs = dict(np.load(file))
    start = time.perf_counter()
    _calls.append({STOCK: _stock, TUNED: _tuned, ONNX: _onnx}[kind](model, inputs))
    loaded = time.perf_counter()
    _calls[0](False)
    return loaded - start, time.perf_counter() - loaded, _calls[0](True)


def _time(seconds: float) -> list[float]:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        _calls[0](False)
        times.append(time.perf_counter() - start)
    return times


def _stock(folder: Path, inputs: driver.Arrays) -> Callable[[bool], Any]:
    bundle, fed = Bundle(folder), _open.enter_context(driver.tensors(inputs))
    return lambda keep: next(iter(bundle.call(fed).values())) if keep else bundle.time(fed)


def _tuned(folder: Path, inputs: driver.Arrays) -> Callable[[bool], Any]:
    path = driver.java_path(folder)
    driver.java("dev.tfxla.XlaFlags").fromPlan(path).apply()
    model = driver.java("dev.tfxla.XlaModel").load(path)
    fed = _open.enter_context(driver.tensors(inputs))

    def call(keep: bool) -> Any:
        return next(iter(driver.call(model, inputs).values())) if keep else model.call(fed).close()

    return call


def _onnx(file: Path, inputs: driver.Arrays) -> Callable[[bool], Any]:
    environment = driver.java("ai.onnxruntime.OrtEnvironment").getEnvironment()
    options = driver.java("ai.onnxruntime.OrtSession$SessionOptions")()
    options.setIntraOpNumThreads(
        driver.java("java.lang.Runtime").getRuntime().availableProcessors()
    )
    session = environment.createSession(str(file), options)
    fed, tensor = driver.java("java.util.HashMap")(), driver.java("ai.onnxruntime.OnnxTensor")
    for name, array in inputs.items():
        fed.put(name, tensor.createTensor(environment, jpype.JArray.of(array)))

    def call(keep: bool) -> Any:
        with session.run(fed) as result:
            return np.array(result.get(0).getValue()) if keep else None

    return call
