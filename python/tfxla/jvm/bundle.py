"""Runs a model as any loader would, with no buckets or fallback. Runs inside a `JavaProcess`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

import jpype

from tfxla.errors import TfxlaError
from tfxla.jvm.driver import bridge, builder, java, java_path, proto, tensors

DEFAULT_SIGNATURE = "serving_default"


class Bundle(ExitStack):
    """A SavedModelBundle. Use it as a context manager. `fed` is what `tensors` gives."""

    tensors = staticmethod(tensors)

    def __init__(
        self,
        folder: Path,
        mode: str = "AS_SAVED",
        tags: Sequence[str] | None = None,
        config: bytes | None = None,
    ) -> None:
        super().__init__()
        options = builder(mode)
        if tags is not None:
            options = options.tags(jpype.JArray(jpype.JString)(list(tags)))
        if config is not None:
            options = options.config(jpype.JArray(jpype.JByte)(config))
        self._bundle = self.enter_context(options.build().loadBundle(java_path(folder)))
        self._signatures = {
            name: tuple(
                {key: info.getName() for key, info in infos.items()}
                for infos in (definition.getInputsMap(), definition.getOutputsMap())
            )
            for name, definition in bridge().signaturesOf(self._bundle).items()
        }

    def runner(self, fed: Any, signature: str = DEFAULT_SIGNATURE) -> Any:
        """A Session.Runner, ready to run."""
        if signature not in self._signatures:
            raise TfxlaError(f"The model has no signature {signature}.", "Choose another.")
        inputs, outputs = self._signatures[signature]
        if set(inputs) != set(fed.keySet()):
            raise TfxlaError(
                f"The signature {signature} takes {', '.join(inputs)}.",
                "Choose another.",
            )
        runner = self._bundle.session().runner()
        for name, tensor in inputs.items():
            runner.feed(tensor, fed[name])
        for tensor in dict.fromkeys(outputs.values()):
            runner.fetch(tensor)
        return runner

    @contextmanager
    def results(self, fed: Any, signature: str = DEFAULT_SIGNATURE) -> Iterator[dict[str, Any]]:
        """The output tensors by name, which are closed on leaving."""
        run = bridge().run(self.runner(fed, signature), False)
        outputs = self._signatures[signature][1]
        with ExitStack() as stack:
            stack.callback(run.closeOutputs)
            fetched = dict(zip(dict.fromkeys(outputs.values()), run.outputs, strict=True))
            yield {name: fetched[tensor] for name, tensor in outputs.items()}

    def time(self, fed: Any, signature: str = DEFAULT_SIGNATURE) -> float:
        """The seconds that Session.Runner.run takes, with closing its outputs."""
        runner, run = self.runner(fed, signature), bridge().run
        start = perf_counter()
        run(runner, False).closeOutputs()
        return perf_counter() - start

    def trace(self, fed: Any, signature: str = DEFAULT_SIGNATURE) -> Any:
        """An XlaTrace."""
        return java("dev.tfxla.XlaTrace").of(self.runner(fed, signature))

    def steps(self, fed: Any, signature: str = DEFAULT_SIGNATURE) -> list[Any]:
        """The NodeExecStats of one call."""
        tracing = proto("RunOptions").newBuilder().setTraceLevelValue(1).build()
        runner = self.runner(fed, signature).setOptions(tracing)
        run = bridge().run(runner, True)
        run.closeOutputs()
        devices = run.metadata.getStepStats().getDevStatsList()
        return [step for device in devices for step in device.getNodeStatsList()]
