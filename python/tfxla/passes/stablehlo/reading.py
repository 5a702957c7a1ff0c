"""The child process that holds jaxlib."""

import importlib.util
from typing import Any

from tfxla.model.helper import Helper, HelperStopped
from tfxla.passes.stablehlo.program import Module, Unsupported

INSTALL_JAX = "Install the extra with pip install 'tfxla[jax]', and run again."


class JaxlibMissing(Unsupported):
    pass


class Jaxlib(Helper):
    def __init__(self) -> None:
        super().__init__("tfxla.passes.stablehlo.mlir")

    def read(self, data: bytes) -> Module:
        module: Module = self._ask("read", data)
        return module

    def write(self, data: bytes, version: str) -> bytes:
        return bytes(self._ask("write", data, version))

    def _ask(self, name: str, *arguments: object) -> Any:
        if importlib.util.find_spec("jaxlib") is None:
            raise JaxlibMissing("can be read only with jaxlib, which is not installed")
        try:
            return self.ask(name, *arguments)
        except HelperStopped as error:
            raise Unsupported(f"cannot be read, since jaxlib stopped: {error}") from None
