"""Parses a large graph once in a child whose memory is capped, before this process dares to.

Two bytes of a file can stand for a message of a hundred, so its size says little.
"""

import subprocess
import sys
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.model import limits
from tfxla.model.schema import new_saved_model

_ALWAYS_FITS = limits.PARSING_BYTES // 128
_OUT_OF_MEMORY = 3
_BOOTSTRAP = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main()"


def require_room_for(graph: Path) -> None:
    # Only Linux enforces the cap.
    if sys.platform == "linux" and _ALWAYS_FITS < graph.stat().st_size <= limits.GRAPH_BYTES:
        command = [sys.executable, "-c", _BOOTSTRAP, str(graph), *filter(None, sys.path)]
        if subprocess.run(command, stderr=subprocess.DEVNULL).returncode == _OUT_OF_MEMORY:
            raise TfxlaError(
                f"{graph} takes over {limits.PARSING_BYTES >> 30} GB to parse, which is the limit.",
                limits.DOUBT_IT,
            )


def main() -> None:
    import resource

    data = Path(sys.argv[1]).read_bytes()
    cap = limits.PARSING_BYTES + 2 * len(data)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    model = new_saved_model()
    try:
        model.ParseFromString(data)
    except Exception:  # protobuf reports a failed allocation as it does a damaged file
        del model
        peak = Path("/proc/self/status").read_text().partition("VmPeak:")[2].split()[0]
        sys.exit(_OUT_OF_MEMORY if int(peak) * 1024 > 0.75 * cap else 0)
