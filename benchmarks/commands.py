"""Times whole command processes, and reads their peak memory."""

import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tfxla import undo

# A process's peak memory starts at its parent's, so a small parent starts and measures it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_bytes / 1e6:.0f} MB"


def measure_command(folder: Path, program: str, *arguments: str, runs: int) -> Cost:
    """Runs the command on a model several times, undoing any rewrite in between."""
    command = [sys.executable, "-c", _MEASURE, str(Path(sys.executable).with_name(program))]
    seconds, peaks = [], []
    for _ in range(runs):
        elapsed, peak = subprocess.check_output([*command, *arguments, folder]).split()
        seconds.append(float(elapsed))
        peaks.append(int(peak) * (1 if sys.platform == "darwin" else 1024))
        undo(folder)
    return Cost(statistics.median(seconds), max(peaks))
