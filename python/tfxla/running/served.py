"""The one handle for a model that is loaded in a child process, to be called, timed and traced."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from time import perf_counter
from typing import Any, Concatenate, ParamSpec, TypeVar
from uuid import UUID, uuid4

import numpy as np
from numpy.typing import NDArray

from tfxla.graph.index import Graph
from tfxla.graph.signatures import specs_of
from tfxla.jvm.bundle import DEFAULT_SIGNATURE
from tfxla.jvm.driver import Arrays, to_array, type_name
from tfxla.jvm.process import JavaProcess
from tfxla.running.comparison import Output, Outputs
from tfxla.running.results import CompiledPart, Trace

P = ParamSpec("P")
T = TypeVar("T")
InputTypes = Mapping[str, Mapping[str, str]]
"""By signature and input. An array that is not listed is fed in its own type."""


def input_types(graph: Graph) -> InputTypes:
    return {
        name: {spec.name: spec.dtype for spec in specs_of(graph.meta.signature_def[name].inputs)}
        for name in graph.signature_names()
    }


class ServedModel:
    """The model lives as long as its child, or until `unload`. Each method is one call of the
    child, and so has that call's limits."""

    def __init__(
        self,
        java: JavaProcess,
        load: Callable[[], Any],
        signature: str = DEFAULT_SIGNATURE,
        types: InputTypes | None = None,
    ) -> None:
        """`load` runs in the child, and gives a `Bundle`, a `LibraryModel` or their like."""
        self.java, self._key = java, uuid4()
        self.load_seconds = java.call(_load, self._key, load, signature, types or {})

    def answer(self, inputs: Arrays, signature: str | None = None) -> Outputs:
        return self.apply(Loaded.answer, inputs, signature)

    def feed(self, *calls: Arrays) -> "ServedModel":
        """Makes the tensors that `time` and `trace` use from now on."""
        self.apply(Loaded.feed, calls)
        return self

    def time(self, seconds: float = 0, passes: int = 1) -> NDArray[np.float64]:
        """Each call's seconds, with a row for each pass over them. Both arguments are minimums."""
        return self.apply(Loaded.time, seconds, passes)

    def trace(self) -> Trace:
        """Of the last call that was fed."""
        return self.apply(Loaded.trace)

    def apply(
        self, function: Callable[Concatenate["Loaded", P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs a module-level function in the child, on the model."""
        result: T = self.java.call(_apply, self._key, function, *args, **kwargs)
        return result

    def unload(self) -> None:
        self.java.call(_unload, self._key)


class Loaded:
    """The child's side of a `ServedModel`."""

    def __init__(self, model: Any, signature: str, types: InputTypes) -> None:
        self.model, self.signature, self.types = model, signature, types
        self.fed: list[Any] = []
        self._open_tensors = ExitStack()

    def tensors(self, inputs: Arrays, signature: str | None = None) -> Any:
        return self.model.tensors(inputs, self.types.get(signature or self.signature))

    def answer(self, inputs: Arrays, signature: str | None = None) -> Outputs:
        with (
            self.tensors(inputs, signature) as fed,
            self.model.results(fed, signature or self.signature) as results,
        ):
            return {name: Output(type_name(it), to_array(it)) for name, it in results.items()}

    def feed(self, calls: Sequence[Arrays]) -> None:
        self._open_tensors.close()
        self.fed = [self._open_tensors.enter_context(self.tensors(call)) for call in calls]

    def time(self, seconds: float, passes: int) -> NDArray[np.float64]:
        rows = list[list[float]]()
        while len(rows) < passes or seconds > 0:
            rows.append([self.model.time(fed, self.signature) for fed in self.fed])
            seconds -= sum(rows[-1])
        return np.array(rows)

    def trace(self) -> Trace:
        return self.trace_of(self.fed[-1], self.signature)

    def trace_of(self, fed: Any, signature: str) -> Trace:
        trace = self.model.trace(fed, signature)
        parts = (CompiledPart(p.kind().name().lower(), p.name(), p.device()) for p in trace.parts())
        steps = {
            device: {op: int(count) for op, count in ops.items()}
            for device, ops in trace.opsOutsideXlaByDevice().items()
        }
        return Trace(tuple(parts), steps)

    def close(self) -> None:
        self._open_tensors.close()
        self.model.close()


# What a handle refers to in the child, since a Java object cannot leave its process.
_loaded: dict[UUID, Loaded] = {}


def _load(key: UUID, load: Callable[[], Any], signature: str, types: InputTypes) -> float:
    start = perf_counter()
    _loaded[key] = Loaded(load(), signature, types)
    return perf_counter() - start


def _apply(key: UUID, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(_loaded[key], *args, **kwargs)


def _unload(key: UUID) -> None:
    _loaded.pop(key).close()
