"""A child process for a library that is slow to import, or that could crash this one."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import IO, Any


class HelperStopped(Exception):
    """With the last line that it printed."""


class Helper(ExitStack):
    """Use it as a context manager. The child runs the module's `main`, which calls `serve`."""

    def __init__(self, module: str, env: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self._module, self._env = module, {**os.environ, **(env or {})}
        self._child: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes]

    def start(self) -> "subprocess.Popen[bytes]":
        """`ask` does this too, but then waits for the imports."""
        if self._child is None:
            self._log = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            code = (
                f"import sys; sys.path[:] = sys.argv[1:]; from {self._module} import main; main()"
            )
            command = [sys.executable, "-c", code, *filter(None, sys.path)]
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.enter_context(suppress(BrokenPipeError))  # of a child that died with input unread
            child = subprocess.Popen(command, stderr=self._log, env=self._env, **pipes)
            self._child = self.enter_context(child)
            self.callback(child.kill)
        return self._child

    def ask(self, name: str, *arguments: object) -> Any:
        child = self.start()
        assert child.stdin
        assert child.stdout
        try:
            pickle.dump((name, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
            child.stdin.flush()
            reply = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._child = None
            child.wait()
            self._log.seek(0)
            said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise HelperStopped(said[:300]) from None
        if isinstance(reply, Exception):
            raise reply
        return reply


def serve(functions: Mapping[str, Callable[..., object]], refusal: type[Exception]) -> None:
    """Answers each request with its result, or with its refusal."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # native code prints
    with suppress(EOFError):
        while True:
            name, arguments = pickle.load(sys.stdin.buffer)
            try:
                reply = functions[name](*arguments)
            except refusal as error:
                reply = refusal(*error.args)
            pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
