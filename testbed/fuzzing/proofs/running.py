"""Exports numbered programs, and has a JVM try to break their proofs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from testbed.fuzzing.proofs.breaking import HELD, NEVER_RAN, UNPROVEN, verdicts
from testbed.models import run_tensorflow
from tfxla import Runtime

_PROGRAMS_TO_AN_EXPORT = 500


def export(numbers: Sequence[int], folder: Path) -> Path:
    run_tensorflow("-m", "testbed.fuzzing.proofs.programs", str(folder), *map(str, numbers))
    return folder


def broken(found: dict[tuple[int, str], str]) -> dict[tuple[int, str], str]:
    return {case: it for case, it in found.items() if it not in (HELD, NEVER_RAN, UNPROVEN)}


def run(numbers: Iterator[int]) -> int:
    """How many proofs broke."""
    counts, faults = Counter[tuple[str, str]](), 0
    while some := list(islice(numbers, _PROGRAMS_TO_AN_EXPORT)):
        with TemporaryDirectory() as scratch, Runtime().start() as java:
            found = java.call(verdicts, export(some, Path(scratch)))
        for (number, axis), fault in broken(found).items():
            print(f"proofs, case {number}, {axis}: {fault}", flush=True)
            found[number, axis], faults = "broken", faults + 1
        counts.update((axis, verdict) for (_, axis), verdict in found.items())
    print("proofs:", ", ".join(f"{axis} {it} {n}" for (axis, it), n in sorted(counts.items())))
    return faults
