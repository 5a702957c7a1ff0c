"""What XLA has compiled in a child, by its own log."""

import re
from typing import NamedTuple

# The module that logs compilations has one name up to TensorFlow 2.10, and another after.
LOGGING_COMPILATIONS = {
    "TF_CPP_VMODULE": "xla_compilation_cache=1,device_compilation_profiler=1",
    "TF_CPP_MIN_LOG_LEVEL": "0",
}
_COMPILED = re.compile(r"[Cc]ompiled (\S+) \d+ times?, compile time: (\d+) us")


class Compilation(NamedTuple):
    name: str
    seconds: float


def compilations_in(log: str) -> list[Compilation]:
    """Those that have finished, less the library's own probe of XLA."""
    found = (Compilation(name, int(micros) / 1e6) for name, micros in _COMPILED.findall(log))
    return [it for it in found if "tfxla_probe" not in it.name]
