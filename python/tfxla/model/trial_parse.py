"""Parses a large graph first in a child with capped memory, to protect this process.

Two bytes of a file can stand for a message of a hundred, so its size says little.
"""

import subprocess
import sys
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.model import limits
from tfxla.model.schema import GraphDef, new_saved_model

_ALWAYS_FITS = limits.PARSING_BYTES // 128
_OUT_OF_MEMORY = 3
_BOOTSTRAP = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main()"


def require_room_for(graph: Path, data: bytes, *, is_bare: bool) -> None:
    # Only Linux enforces the cap.
    if sys.platform == "linux" and len(data) > _ALWAYS_FITS:
        command = [sys.executable, "-c", _BOOTSTRAP, str(is_bare), *filter(None, sys.path)]
        trial = subprocess.run(command, input=data, stderr=subprocess.DEVNULL)
        if trial.returncode == _OUT_OF_MEMORY:
            raise TfxlaError(
                f"{graph} takes over {limits.PARSING_BYTES >> 30} GB to parse, which is the limit.",
                limits.DOUBT_IT,
            )


def main() -> None:
    import resource

    data = sys.stdin.buffer.read()
    cap = limits.PARSING_BYTES + 2 * len(data)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    model = GraphDef() if sys.argv[1] == "True" else new_saved_model()
    try:
        model.ParseFromString(data)
    except Exception:  # protobuf reports a failed allocation as it does a damaged file
        del model
        peak = Path("/proc/self/status").read_text().partition("VmPeak:")[2].split()[0]
        sys.exit(_OUT_OF_MEMORY if int(peak) * 1024 > 0.75 * cap else 0)
