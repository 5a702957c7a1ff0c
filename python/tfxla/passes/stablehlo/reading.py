"""The child process that holds jaxlib."""

import importlib.util
import pickle
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from typing import IO, Any

from tfxla.passes.stablehlo.program import Module, Unsupported

INSTALL_JAX = "Install the extra with pip install 'tfxla[jax]', and run again."
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[1:]; from tfxla.passes.stablehlo.mlir import serve; serve()"
)


class JaxlibMissing(Unsupported):
    pass


class Jaxlib(ExitStack):
    """Use it as a context manager. The child starts when it is first needed."""

    _child: "subprocess.Popen[bytes] | None" = None
    _log: IO[bytes]

    def read(self, data: bytes) -> Module:
        module: Module = self._ask("read", data)
        return module

    def write(self, data: bytes, version: str) -> bytes:
        return bytes(self._ask("write", data, version))

    def _ask(self, name: str, *arguments: object) -> Any:
        if importlib.util.find_spec("jaxlib") is None:
            raise JaxlibMissing("can be read only with jaxlib, which is not installed")
        child = self._child = self._child or self._start()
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
            raise Unsupported(f"cannot be read, since jaxlib stopped: {said[:300]}") from None
        if isinstance(reply, Unsupported):
            raise reply
        return reply

    def _start(self) -> "subprocess.Popen[bytes]":
        self._log = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        command = [sys.executable, "-c", _BOOTSTRAP, *filter(None, sys.path)]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.enter_context(suppress(BrokenPipeError))  # of a child that died with input unread
        child = self.enter_context(subprocess.Popen(command, stderr=self._log, **pipes))
        self.callback(child.kill)
        return child
