"""Calls a built program through `XlaProgram`. Runs inside a `JavaProcess`, with no TensorFlow."""

from pathlib import Path
from time import perf_counter
from typing import Any

import jpype
import numpy as np
from numpy.typing import NDArray

from tfxla.jvm.driver import Arrays, java, java_path

_CPU_PROPERTY = "tfxla.program.cpu"
_ELEMENTS = {"float32": "float", "float64": "double", "int32": "int", "int64": "long"}
_ELEMENTS |= {"uint8": "byte", "bool": "boolean"}
_WARM_UP_SECONDS, _ROUND_SECONDS, _ROUNDS = 0.2, 0.02, 9


def load(jar: Path, cpu: str = "") -> Any:
    java("java.lang.System").setProperty(_CPU_PROPERTY, cpu)
    return java("dev.tfxla.program.XlaProgram").load(java_path(jar))


def runs_here(jar: Path, cpu: str) -> bool:
    try:
        load(jar, cpu).close()
    except java("dev.tfxla.program.ProgramException") as error:
        if error.kind().name() != "UNSUPPORTED_MACHINE":
            raise
        return False
    return True


def flat(inputs: Arrays) -> Any:
    """As the map that `call` takes."""
    arrays = java("java.util.HashMap")()
    for name, array in inputs.items():
        values = np.ravel(array.view(np.int8) if array.dtype == np.uint8 else array)
        element = getattr(jpype, f"J{_ELEMENTS[array.dtype.name].capitalize()}")
        arrays.put(name, jpype.JArray(element)(values))
    return arrays


def answers(jar: Path, cpu: str, calls: list[Arrays]) -> list[dict[str, NDArray[Any]] | str]:
    """For each call, its outputs or else why it failed."""
    with load(jar, cpu) as program:
        return [_answer(program, call) for call in calls]


def _answer(program: Any, inputs: Arrays) -> dict[str, NDArray[Any]] | str:
    try:
        result = program.call(flat(inputs))
    except java("dev.tfxla.program.ProgramException") as error:
        return str(error.getMessage())
    outputs = {}
    for it in program.outputs():
        values = getattr(result, f"{_ELEMENTS[it.type()]}s")(it.name())
        outputs[it.name()] = np.array(values).astype(it.type()).reshape(result.shape(it.name()))
    return outputs


def time_call(jar: Path, inputs: Arrays) -> float:
    """The seconds of one. The loop runs in Java, since a call through JPype takes longer."""
    handles, types = java("java.lang.invoke.MethodHandles"), java("java.lang.invoke.MethodType")
    with load(jar) as program:
        method = program.getClass().getMethod("call", java("java.util.Map"))
        call = handles.insertArguments(
            handles.publicLookup().unreflect(method), 0, program, flat(inputs)
        )
        count = java("java.lang.Integer").TYPE
        step = handles.dropArguments(
            call.asType(types.methodType(java("java.lang.Void").TYPE)), 0, count
        )
        loop = handles.countedLoop(handles.identity(count), None, step)

        def seconds(calls: int) -> float:
            start = perf_counter()
            loop.invokeWithArguments(java("java.lang.Integer")(calls))
            return perf_counter() - start

        calls = 1
        while (taken := seconds(calls)) < _WARM_UP_SECONDS:
            calls *= 2
        calls = max(round(calls * _ROUND_SECONDS / taken), 1)
        return float(np.median([seconds(calls) / calls for _ in range(_ROUNDS)]))
