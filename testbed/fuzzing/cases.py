"""Runs numbered cases. A reader's name and a number say all about one."""

import tempfile
import traceback
from collections.abc import Iterable
from pathlib import Path
from random import Random

from testbed.fuzzing import java_readers, python_readers
from tfxla import TfxlaError

READERS = {
    "graph": python_readers.graph,
    "files": python_readers.files,
    "manifest": python_readers.manifest,
    "inputs": python_readers.inputs,
    "requests": python_readers.requests,
    "plan": java_readers.plan,
    "java_graph": java_readers.java_graph,
}
READ, REFUSED = "read", "refused"


def run_cases(reader: str, numbers: Iterable[int]) -> dict[int, str]:
    """Each case's outcome: READ, REFUSED, or the traceback of a fault. It needs a JVM."""
    outcomes = {}
    for number in numbers:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                READERS[reader](Random(number), Path(scratch, "case"))
                outcomes[number] = READ
            except TfxlaError:
                outcomes[number] = REFUSED
            except Exception:
                outcomes[number] = traceback.format_exc()
    return outcomes
