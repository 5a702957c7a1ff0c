"""Child JVMs that several models or tests share, since one takes seconds to start."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.jvm.compilations import LOGGING_COMPILATIONS
from tfxla.jvm.process import ChildError, JavaProcess
from tfxla.jvm.runtime import Runtime
from tfxla.model.folder import locate


class Jvms(ExitStack):
    """Each logs its compilations. One that has died is replaced."""

    def __init__(self, env: Mapping[str, str] | None = None, timeout: float | None = None) -> None:
        super().__init__()
        self._env, self._timeout = {**LOGGING_COMPILATIONS, **(env or {})}, timeout
        self._running: dict[str, JavaProcess] = {}

    def get(
        self, runtime: Runtime, env: Mapping[str, str] | None = None, planned: Path | None = None
    ) -> JavaProcess:
        """`planned` is a model whose plan's flags the process must have."""
        flags = _flags_of(planned) if planned else None
        key = repr((runtime, env, flags))
        if key not in self._running or not self._running[key].is_alive:
            env = {**self._env, **(env or {})}
            try:
                started = runtime.start(self._timeout, env, planned=planned if flags else None)
            except ChildError:
                if not flags:
                    raise
                return self.get(runtime)  # in which loading the model names what its plan lacks
            self._running[key] = self.enter_context(started)
        return self._running[key]


def _flags_of(model: Path) -> object:
    """Nothing for a folder or a plan that cannot be read. Java will say why."""
    with suppress(TfxlaError, OSError, ValueError, TypeError, KeyError, RecursionError):
        return json.loads(locate(model).plan.read_text("utf-8-sig"))["process"]
    return None
