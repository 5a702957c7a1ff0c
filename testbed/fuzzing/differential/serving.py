"""Loads a model and makes a recipe's calls. These functions run inside a `JavaProcess`."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from testbed.fuzzing.differential.outcomes import Failure, Served
from testbed.fuzzing.differential.recipes import CROWD, Call, Recipe
from tfxla.jvm.driver import builder, java, java_path, tensors, to_array, type_name
from tfxla.running.comparison import Output, Outputs

STOCK, ENABLED, AS_WRITTEN = "stock", "enabled", "as written"
_ROWS, _LENGTH = 4, 8
_THREADS, _CALLS_EACH = 4, 150


def as_bundle(folder: Path, recipe: Recipe, mode: str) -> Served:
    """With no fallback that could hide a fault.

    `mode` is an XlaMode's name, or STOCK for TensorFlow Java's own loader. ENABLED is STOCK for the
    first call, and then has `enable`. AS_WRITTEN is STOCK without Grappler's algebra.
    """
    with _serving() as served, _load(folder, mode) as bundle:
        model, calls = _Bundle(bundle), recipe.calls()
        for call in calls:
            served.answers.append(_outcome(model, call, recipe))
            if mode == ENABLED and call is calls[0]:
                java("dev.tfxla.XlaOptions").enable(bundle.session())
        served.compiled = _uses_xla(model, calls[0], recipe)
    return served


def as_model(folder: Path, recipe: Recipe) -> Served:
    """Through an XlaModel that compiles."""
    return _through(builder("COMPILE"), folder, recipe)


def with_buckets(folder: Path, recipe: Recipe, trimmed: list[str]) -> Served:
    """`trimmed` are the outputs whose second axis is taken for the input's."""
    options = builder(recipe.bucket_mode)
    if 0 in recipe.free_axes:
        options = options.batchBuckets(_ROWS)
    if 1 in recipe.free_axes:
        axis = java("dev.tfxla.XlaAxis").buckets(_LENGTH).input("x", 1, 0)
        for name in trimmed:
            axis = axis.output(name, 1)
        options = options.axisBuckets(axis)
    return _through(options, folder, recipe)


def _through(options: Any, folder: Path, recipe: Recipe) -> Served:
    with _serving() as served, options.build().load(java_path(folder)) as loaded:
        model, calls = _Model(loaded), recipe.calls()
        served.answers = [_outcome(model, call, recipe) for call in calls]
        served.compiled = _uses_xla(model, calls[0], recipe)
        served.padded = loaded.stats().paddingWaste() > 0
    return served


def _load(folder: Path, mode: str) -> Any:
    if mode == AS_WRITTEN:
        config = java("org.tensorflow.proto.ConfigProto").newBuilder().setAllowSoftPlacement(True)
        off = java("org.tensorflow.proto.RewriterConfig$Toggle").OFF
        rewrites = config.getGraphOptionsBuilder().getRewriteOptionsBuilder()
        rewrites.setArithmeticOptimization(off).setConstantFolding(off)
        loader = java("org.tensorflow.SavedModelBundle").loader(str(folder))
        return loader.withConfigProto(config.build()).load()
    if mode in (STOCK, ENABLED):
        return java("org.tensorflow.SavedModelBundle").load(str(folder), "serve")
    return builder(mode).build().loadBundle(java_path(folder))


class _Bundle:
    def __init__(self, bundle: Any) -> None:
        self._session = bundle.session()
        self._run = java("dev.tfxla.internal.natives.RunResult").of
        self._signatures = {
            name: (
                signature.getInputsOrThrow("x").getName(),
                {key: info.getName() for key, info in signature.getOutputsMap().items()},
            )
            for name, signature in bundle.metaGraphDef().getSignatureDefMap().items()
            if signature.containsInputs("x")
        }

    def answer(self, signature: str, fed: Any) -> Outputs:
        outputs, result = self._signatures[signature][1], self._run(self._runner(signature, fed))
        try:
            fetched = dict(zip(dict.fromkeys(outputs.values()), result.outputs, strict=True))
            return {name: _output(fetched[tensor]) for name, tensor in outputs.items()}
        finally:
            result.closeOutputs()

    def repeatable(self, signature: str, fed: Any) -> Callable[[], None]:
        """It spends little time in Python, or the threads would seldom overlap."""
        runner = self._runner(signature, fed)
        return lambda: self._run(runner).closeOutputs()

    def trace(self, signature: str, fed: Any) -> Any:
        return java("dev.tfxla.XlaTrace").of(self._runner(signature, fed))

    def _runner(self, signature: str, fed: Any) -> Any:
        x, outputs = self._signatures[signature]
        runner = self._session.runner().feed(x, fed["x"])
        for tensor in dict.fromkeys(outputs.values()):
            runner.fetch(tensor)
        return runner


class _Model:
    def __init__(self, model: Any) -> None:
        self._model = model

    def answer(self, signature: str, fed: Any) -> Outputs:
        with self._model.call(signature, fed) as result:
            return {name: _output(result.get(name)) for name in result.names()}

    def repeatable(self, signature: str, fed: Any) -> Callable[[], None]:
        return lambda: self._model.call(signature, fed).close()

    def trace(self, signature: str, fed: Any) -> Any:
        return self._model.trace(signature, fed)


def _outcome(model: _Bundle | _Model, call: Call, recipe: Recipe) -> Outputs | Failure:
    try:
        with tensors({"x": call.x}, {"x": recipe.dtype}) as fed:
            if call.kind != CROWD:
                return model.answer(call.signature, fed)
            _crowd(partial(model.repeatable, call.signature, fed))
            return {}
    except java("java.lang.RuntimeException") as error:
        return _failure(error)


def _crowd(repeatable: Callable[[], Callable[[], None]]) -> None:
    def repeat(call: Callable[[], None]) -> None:
        try:
            for _ in range(_CALLS_EACH):
                call()
        finally:
            java("java.lang.Thread").detach()

    with ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(repeat, [repeatable() for _ in range(_THREADS)]))


def _uses_xla(model: _Bundle | _Model, call: Call, recipe: Recipe) -> bool:
    feeding = tensors({"x": call.x}, {"x": recipe.dtype})
    with suppress(java("java.lang.RuntimeException")), feeding as fed:
        return bool(model.trace(call.signature, fed).usedXla())
    return False


@contextmanager
def _serving() -> Iterator[Served]:
    """Notes a failure to load, or to switch."""
    served = Served()
    try:
        yield served
    except java("java.lang.RuntimeException") as error:
        served.not_loaded = _failure(error)


def _failure(error: Any) -> Failure:
    message = " ".join(str(error).split())
    is_ours = isinstance(error, java("dev.tfxla.XlaException"))
    return Failure(message, is_ours and "TensorFlow could not load" not in message)


def _output(tensor: Any) -> Output:
    return Output(type_name(tensor), to_array(tensor))
