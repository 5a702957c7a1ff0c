"""A model that Python calls, and that `XlaModel` serves in a child process."""

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph
from tfxla.graph.reading import read_model
from tfxla.jvm.bundle import DEFAULT_SIGNATURE
from tfxla.jvm.compilations import Compilation, compilations_in
from tfxla.jvm.driver import FEEDABLE_TYPES, Arrays
from tfxla.jvm.process import JavaProcess
from tfxla.jvm.runtime import Runtime
from tfxla.jvm.shared import Jvms
from tfxla.model.folder import StrPath, locate
from tfxla.running.results import Trace
from tfxla.running.served import ServedModel, input_types
from tfxla.samples.values import as_array
from tfxla.serving import in_child
from tfxla.serving.options import portable
from tfxla.serving.results import Stats

Inputs = Mapping[str, Any]


def serve(
    folder: StrPath,
    *,
    plan: bool | None = None,
    runtime: Runtime | None = None,
    timeout: float | None = None,
    **options: Any,
) -> "Model":
    """Loads a SavedModel with the Java library, in a child process. Close it when you are done.

    `options` are those of `XlaOptions.Builder`, in snake case. Without any, the model follows its
    plan, as with `XlaModel.load`. `plan=True` puts options on top of the plan, and `plan=False`
    ignores it. `timeout` is the seconds that the load, and each call, may take.
    """
    with ExitStack() as on_failure:
        jvms = on_failure.enter_context(Jvms())
        model = Model(jvms, runtime or Runtime(), folder, plan=plan, timeout=timeout, **options)
        model.callback(on_failure.pop_all().close)
    return model


@dataclass(frozen=True)
class Signature:
    """Inputs are arrays or lists, by keyword or in one mapping. Strings come back as bytes."""

    name: str
    inputs: in_child.Specs
    outputs: in_child.Specs
    _model: "Model" = field(repr=False)

    def __call__(self, inputs: Inputs | None = None, /, **named: Any) -> Arrays:
        outputs: Arrays = self._model.apply(in_child.answer, self.name, self._fed(inputs, named))
        return outputs

    def call_together(self, calls: Iterable[Inputs]) -> list[Arrays]:
        """Starts all the calls before it waits for any, as many callers would."""
        fed = [self._fed(call, {}) for call in calls]
        return list(self._model.apply(in_child.answer_together, self.name, fed))

    def trace(self, inputs: Inputs | None = None, /, **named: Any) -> Trace:
        """Runs the call, and tells what XLA did in it."""
        trace: Trace = self._model.apply(in_child.trace, self.name, self._fed(inputs, named))
        return trace

    def _fed(self, inputs: Inputs | None, named: Inputs) -> Arrays:
        if inputs is not None and not isinstance(inputs, Mapping):
            raise TypeError(f"Give the inputs by name: {', '.join(self.inputs)}.")
        types = {name: spec.dtype for name, spec in self.inputs.items()}
        return _typed({**(inputs or {}), **named}, types)


class Model(ExitStack):
    """Calling it calls `serving_default`, or its only signature. Threads take turns.

    A crash of the JVM fails one call. The next loads the model again, with its saved state.
    """

    def __init__(
        self,
        jvms: Jvms,
        runtime: Runtime,
        folder: StrPath,
        *,
        plan: bool | None = None,
        timeout: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        path, plain = Path(folder).absolute(), portable(options)
        follows_plan = not options if plan is None else plan
        if "warm_up" in plain:
            plain["warm_up"] = [_warm_up_sample(path, it) for it in plain["warm_up"]]
        self._start = partial(jvms.get, runtime, planned=path if follows_plan else None)
        self._load = partial(in_child.load, path, plain, follows_plan)
        self._timeout, self._lock, self._is_closed = timeout, threading.RLock(), False
        self._served, described = self._loaded()
        self.signatures = {name: Signature(name, *it, self) for name, it in described.items()}

    def __call__(self, inputs: Inputs | None = None, /, **named: Any) -> Arrays:
        return self._default(inputs, **named)

    def call_together(self, calls: Iterable[Inputs]) -> list[Arrays]:
        """Starts all the calls before it waits for any, as many callers would."""
        return self._default.call_together(calls)

    def trace(self, inputs: Inputs | None = None, /, **named: Any) -> Trace:
        """Runs the call, and tells what XLA did in it."""
        return self._default.trace(inputs, **named)

    def stats(self) -> Stats:
        found: Stats = self.apply(in_child.stats)
        return found

    def await_warm_up(self) -> None:
        """For `compile_in_background`, with which loading returns early."""
        self.apply(in_child.await_warm_up)

    def compilations(self) -> list[Compilation]:
        """All that XLA has compiled in this model's JVM, by XLA's own log."""
        return compilations_in(self._served.java.log())

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Runs a function of `in_child`."""
        with self._lock:
            if self._is_closed:
                raise TfxlaError("The model is closed.", "Serve it again.")
            if not self._served.java.is_alive:
                self._served, _ = self._loaded()
            with self._served.java.limited_to(self._timeout):
                return self._served.apply(in_child.guarded, function, *arguments)

    def __exit__(self, *details: Any) -> None:
        with self._lock:
            was_open, self._is_closed = not self._is_closed, True
            try:
                if was_open and self._served.java.is_alive:
                    self._served.unload()
            finally:
                super().__exit__(*details)

    def _loaded(self) -> tuple[ServedModel, dict[str, tuple[in_child.Specs, in_child.Specs]]]:
        java: JavaProcess = self._start()
        with java.limited_to(self._timeout):
            served = ServedModel(java, self._load)
        return served, served.apply(in_child.signatures)

    @property
    def _default(self) -> Signature:
        known = self.signatures
        name = next(iter(known)) if len(known) == 1 else DEFAULT_SIGNATURE
        if name not in known:
            raise TfxlaError(
                f"The model has no signature {name}.", "Call one of model.signatures.", known
            )
        return known[name]


def _typed(inputs: Inputs, types: Mapping[str, str]) -> Arrays:
    """Java checks the names and the shapes, so that its errors are those that a service gets."""
    arrays = {}
    for name, value in inputs.items():
        try:
            is_known = types.get(name) in FEEDABLE_TYPES
            arrays[name] = as_array(value, types[name]) if is_known else np.zeros(0, np.float32)
        except ValueError as error:
            raise TfxlaError(
                f"The input {name} {error}, but the signature takes {types[name]}.",
                "Give an array or a list of that type.",
            ) from None
    return arrays


def _warm_up_sample(folder: Path, sample: Inputs) -> tuple[Arrays, Mapping[str, str]]:
    """Its types are needed before Java has loaded the model."""
    graphs = map(Graph, read_model(locate(folder)).meta_graphs)
    offered = [types for graph in graphs for types in input_types(graph).values()]
    for types in (each for each in offered if each.keys() == sample.keys()):
        return _typed(sample, types), types
    raise TfxlaError(
        f"A warm-up sample holds {', '.join(sample)}, which fits no signature.",
        "Name its values after the inputs of one of those.",
        dict.fromkeys(", ".join(types) for types in offered),
    )
