"""Tests numbered cases in several processes, and prints each fault as it is found."""

import multiprocessing
import time
import traceback
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count, islice
from multiprocessing.util import Finalize
from pathlib import Path
from pprint import pformat

from testbed.fuzzing.differential.judging import FAULT, Verdict
from testbed.fuzzing.differential.recipes import numbered
from testbed.fuzzing.differential.tester import (
    ANSWERED,
    SOURCE,
    Counts,
    Result,
    Tester,
    faults_in,
)

_PROGRESS_SECONDS = 60
_MOST_MODELS_TO_A_CHILD = 2500
_tested = count(1)


@dataclass(frozen=True)
class Settings:
    routes: Collection[str]
    most_routes: int | None
    jobs: int
    shrink: bool
    keep: Path | None


def run(numbers: Iterator[int], settings: Settings) -> int:
    """How many models show a fault. It prints the counts after Ctrl-C too."""
    counts, failing = Counts(), list[int]()
    start = shown = time.monotonic()

    def progress() -> str:
        compared, minutes = counts[SOURCE][ANSWERED], (time.monotonic() - start) / 60
        return f"{compared} models compared in {minutes:.1f} min, {len(failing)} show a fault"

    with suppress(KeyboardInterrupt):
        for number, results in _outcomes(numbers, settings):
            counts.add(results)
            if faults_in(results):
                failing.append(number)
            if time.monotonic() > shown + _PROGRESS_SECONDS:
                shown = time.monotonic()
                print(f"answers, at case {number}: {progress()}", flush=True)
    print(f"answers: {progress()}", *sorted(failing))
    for route, outcomes in sorted(counts.items()):
        print(f"  {route}: {dict(sorted((+outcomes).items()))}", flush=True)
    return len(failing)


def _outcomes(numbers: Iterator[int], settings: Settings) -> Iterator[tuple[int, list[Result]]]:
    with ProcessPoolExecutor(settings.jobs, multiprocessing.get_context("spawn")) as pool:
        running = set()
        while True:
            due = islice(numbers, settings.jobs - len(running))
            running |= {pool.submit(_test, number, settings) for number in due}
            if not running:
                return
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (each.result() for each in done)


@cache
def _tester() -> Tester:
    tester = Tester()
    # A pool's process runs no `atexit` handler. This must come before its queues are closed.
    Finalize(None, tester.close, exitpriority=100)
    return tester


def _test(number: int, settings: Settings) -> tuple[int, list[Result]]:
    if next(_tested) % _MOST_MODELS_TO_A_CHILD == 0:  # TensorFlow keeps a little of each
        _tester().close()
        _tester.cache_clear()
    tester, recipe = _tester(), numbered(number)
    try:
        results = tester.results(recipe, settings.routes, settings.most_routes)
    except Exception:  # the tester's own, which should not end a long run
        results = [Result(SOURCE, Verdict(FAULT, traceback.format_exc()))]
    faults, kinds = faults_in(results), ", ".join(sorted(recipe.kinds()))
    for route, fault in faults.items():
        print(f"answers, case {number}, {route} ({recipe.dtype}: {kinds}): {fault}", flush=True)
    if faults and SOURCE not in faults:
        if settings.shrink:
            recipe = tester.shrunk(number, next(iter(faults)))
            print(pformat(recipe, width=100), flush=True)
        if settings.keep:
            tester.export(recipe, settings.keep / str(number))
    return number, results
