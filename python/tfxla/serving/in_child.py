"""The child's side of a `Model`. These functions run inside a `JavaProcess`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import jpype

from tfxla.graph.signatures import TensorSpec
from tfxla.jvm.driver import Arrays, java, java_path, to_array
from tfxla.jvm.library_model import LibraryModel
from tfxla.model.schema import dtype_name
from tfxla.running.served import Loaded
from tfxla.serving.options import build
from tfxla.serving.results import JavaError, Stats

Specs = Mapping[str, TensorSpec]


@contextmanager
def _java_errors() -> Iterator[None]:
    try:
        yield
    except jpype.JException as caught:
        error: Any = caught
        if isinstance(error, java("java.util.concurrent.ExecutionException")):
            error = error.getCause()
        name = str(error.getClass().getSimpleName())
        kind = error.kind().name() if isinstance(error, java("dev.tfxla.XlaException")) else name
        raise JavaError(name, str(kind), error.getMessage() or "", error.stacktrace()) from None


def load(folder: Path, options: Mapping[str, Any], follows_plan: bool) -> LibraryModel:
    with _java_errors():
        kind = java("dev.tfxla.XlaOptions")
        start = kind.fromPlan(java_path(folder)) if follows_plan else kind.builder()
        return LibraryModel(folder, build(start, options))


def guarded(it: Loaded, function: Callable[..., Any], *arguments: Any) -> Any:
    with _java_errors():
        return function(it, *arguments)


def signatures(it: Loaded) -> dict[str, tuple[Specs, Specs]]:
    """Their inputs and outputs. From now on, arrays are fed in the types of those inputs."""

    def spec(name: str, given: Any) -> TensorSpec:
        shape = None if given.shape().isUnknown() else tuple(map(int, given.shape().asArray()))
        return TensorSpec(name, dtype_name(given.dataType().getNumber()), shape)

    def specs(by_name: Any) -> Specs:
        return {name: spec(name, each) for name, each in by_name.items()}

    found = {
        name: (specs(each.inputs()), specs(each.outputs()))
        for name, each in it.model.xla_model.signatures().items()
    }
    it.types = {name: {k: v.dtype for k, v in each[0].items()} for name, each in found.items()}
    return found


def answer(it: Loaded, signature: str, inputs: Arrays) -> Arrays:
    return {name: output.values for name, output in it.answer(inputs, signature).items()}


def answer_together(it: Loaded, signature: str, calls: Sequence[Arrays]) -> list[Arrays]:
    with ExitStack() as stack:
        fed = [stack.enter_context(it.tensors(call, signature)) for call in calls]
        futures = [it.model.xla_model.callAsync(signature, each) for each in fed]
        for future in futures:  # so that one failure leaves no other result open
            stack.callback(_discard, future)
        results = [future.get() for future in futures]
        return [{name: to_array(each.get(name)) for name in each.names()} for each in results]


def _discard(future: Any) -> None:
    if not future.cancel(False) and not future.isCompletedExceptionally():
        future.get().close()


def trace(it: Loaded, signature: str, inputs: Arrays) -> Any:
    with it.tensors(inputs, signature) as fed:
        return it.trace_of(fed, signature)


def await_warm_up(it: Loaded) -> None:
    it.model.xla_model.warmedUp().get()


def stats(it: Loaded) -> Stats:
    snapshot = it.model.xla_model.stats()

    def plain(value: Any) -> Any:
        if isinstance(value, java("java.time.Duration")):
            return value.toNanos() / 1e9
        if isinstance(value, java("java.util.Map")):
            return {plain(key): plain(each) for key, each in value.items()}
        return next(kind(value) for kind in (str, float, int) if isinstance(value, kind))

    getters = (re.sub("_(.)", lambda it: it[1].upper(), field.name) for field in fields(Stats))
    return Stats(*(plain(getattr(snapshot, getter)()) for getter in getters))
