"""The model that a program is built from, running on TensorFlow Java."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path

import numpy as np

from tfxla.jvm.bundle import Bundle
from tfxla.jvm.driver import Arrays, bridge, java_path
from tfxla.jvm.process import ChildError, reason
from tfxla.jvm.runtime import Runtime
from tfxla.running.comparison import Outputs
from tfxla.running.evaluator import plain_config
from tfxla.running.served import ServedModel
from tfxla.samples.intake import Intake

_MOST_SECONDS = 600
# oneDNN's fused layers turn NaN into 0, on some CPUs only. A jar must answer alike on all.
_OWN_KERNELS = {"TF_ENABLE_ONEDNN_OPTS": "0"}


class Source(ExitStack):
    """Use it as a context manager."""

    def __init__(self, saved: Path, stripped: Path, intake: Intake, runtime: Runtime) -> None:
        super().__init__()
        self._intake, self._saved, self._stripped = intake, saved, stripped
        self._java = self.enter_context(runtime.start(_MOST_SECONDS, _OWN_KERNELS))
        self._loaded = cache(self._load)

    def _load(self, folder: Path, config: bytes | None = None) -> ServedModel:
        load = partial(Bundle, folder, tags=self._intake.graph.tags, config=config)
        model = ServedModel(self._java, load, self._intake.signature)
        self.callback(lambda: model.unload() if self._java.is_alive else None)
        return model

    def answer(self, inputs: Arrays) -> Outputs | str:
        """Without XLA, or else why it failed."""
        return _answer(self._loaded(self._stripped), inputs)

    def outcomes(self, inputs: Arrays) -> Iterator[Outputs | str]:
        """Either is right: with Grappler, or without, since that rearranges arithmetic."""
        yield self.answer(inputs)
        yield _answer(self._loaded(self._stripped, plain_config()), inputs)

    def answer_as_saved(self, inputs: Arrays) -> Outputs | None:
        """With the XLA that it asks for. None if it asks for none, or cannot run so here."""
        with suppress(ChildError):
            return (
                None if self._saved == self._stripped else self._loaded(self._saved).answer(inputs)
            )
        return None

    def seconds(self, inputs: Arrays) -> float:
        return float(np.median(self._loaded(self._stripped).feed(inputs).time(0.2, 3)))

    def obstacle_to_rows(self) -> str | None:
        """What may let one row affect another, by the Java library's proof."""
        tags = list(self._intake.graph.tags)
        return self._java.call(_obstacle_to_rows, self._stripped, tags, self._intake.signature)


def _answer(model: ServedModel, inputs: Arrays) -> Outputs | str:
    try:
        return model.answer(inputs)
    except ChildError as error:
        return reason(error)


def _obstacle_to_rows(folder: Path, tags: list[str], signature: str) -> str | None:
    found = bridge().obstacleToRows(java_path(folder), signature, *tags)
    return str(found.get()) if found.isPresent() else None
