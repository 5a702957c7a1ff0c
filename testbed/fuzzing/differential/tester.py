"""Takes one recipe through its routes."""

import traceback
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from random import Random

from testbed.fuzzing.differential.judging import FAULT, UNCHANGED, Judge, Verdict
from testbed.fuzzing.differential.outcomes import Failure
from testbed.fuzzing.differential.python_child import PythonChild
from testbed.fuzzing.differential.recipes import Recipe, smallest
from testbed.fuzzing.differential.routes import NAMES, WITHOUT_XLA, Jvms, Route, Routes
from tfxla import Runtime, TfxlaError
from tfxla.commands.tune.variants import Unsuitable
from tfxla.jvm.process import JavaProcess
from tfxla.model.scratch import temporary_folder
from tfxla.runtimes.releases import DEFAULT_VERSION

SOURCE, ANSWERED, FAILS, COMPILED, PADDED = "source", "answered", "fails", "compiled", "padded"
_TWINS = 3
_MOST_SECONDS = 60
# These save time in small models. LLVM must still optimise, since it fuses and reorders arithmetic.
_ENV = {
    "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=4000:glibc.malloc.top_pad=67108864",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
}
_ONE_MODULE = {"XLA_FLAGS": "--xla_cpu_parallel_codegen_split_count=1"}  # older releases lack it


@dataclass(frozen=True)
class Result:
    route: str
    verdict: Verdict
    compiled: bool = False
    padded: bool = False


class Counts(defaultdict[str, Counter[str]]):
    """What became of each route."""

    def __init__(self) -> None:
        super().__init__(Counter)

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            counts = self[result.route]
            counts[result.verdict.kind] += 1
            counts[COMPILED] += result.compiled
            counts[PADDED] += result.padded


def faults_in(results: Iterable[Result]) -> dict[str, str]:
    """By route."""
    return {it.route: it.verdict.detail for it in results if it.verdict.kind == FAULT}


class Tester(ExitStack):
    """Use it as a context manager. `counts` holds what `faults` has seen."""

    __test__ = False

    def __init__(self, jvms: Jvms | None = None) -> None:
        super().__init__()
        self.counts = Counts()
        self._jvms = jvms or self._own_jvm
        self._children: dict[tuple[str, bool], JavaProcess] = {}
        self._python = PythonChild(_ENV | _ONE_MODULE)
        self.callback(self._python.close)
        self._builder = cache(self._new_builder)

    def faults(
        self, recipe: Recipe, only: Collection[str] = NAMES, most: int | None = None
    ) -> dict[str, str]:
        results = self.results(recipe, only, most)
        self.counts.add(results)
        return faults_in(results)

    def shrunk(self, number: int, route: str, most_tries: int = 1000) -> Recipe:
        """The simplest recipe that is found to show a fault on the route, as this case does."""
        tries = count()

        def fails(recipe: Recipe) -> bool:
            return next(tries) < most_tries and route in faults_in(self.results(recipe, [route]))

        return smallest(number, cache(fails))

    def export(self, recipe: Recipe, folder: Path) -> Path:
        return self._python.export(recipe, folder)

    def results(
        self, recipe: Recipe, only: Collection[str] = NAMES, most: int | None = None
    ) -> list[Result]:
        """With `most`, it stops after that many routes have run. The recipe seeds their order."""
        with temporary_folder() as scratch:
            routes = Routes(recipe, scratch, self._jvms, self._python, self._builder)
            source = routes.plainly(routes.source)
            if isinstance(first := source.not_loaded or source.answers[0], Failure):
                return [Result(SOURCE, Verdict(FAILS, first.message))]
            twins = cache(lambda: [routes.jittered(seed) for seed in range(_TWINS)])
            judge = Judge(recipe, routes.nodes(), routes.is_marked, source, twins)
            chosen = [(name, route) for name, route in routes.by_name().items() if name in only]
            if most is not None:
                Random(repr(recipe)).shuffle(chosen)
            tried = _up_to(most, (_try(name, route, judge) for name, route in chosen))
            return [Result(SOURCE, Verdict(ANSWERED), source.compiled), *tried]

    def _new_builder(self) -> object:
        # Only here, since this tester also runs on a release that has no such command.
        from testbed.fuzzing.differential.building import Builder

        return self.enter_context(Builder())

    def _own_jvm(self, release: str, *, onednn: bool) -> JavaProcess:
        child = self._children.get((release, onednn))
        if child is None or not child.is_alive:
            env = {**_ENV, "TF_ENABLE_ONEDNN_OPTS": str(int(onednn))}
            env |= _ONE_MODULE if release == DEFAULT_VERSION else {}
            child = self.enter_context(Runtime(release).start(_MOST_SECONDS, env))
            self._children[release, onednn] = child
        return child


def _up_to(most: int | None, results: Iterable[Result]) -> Iterator[Result]:
    ran = 0
    for result in results:
        yield result
        ran += result.verdict.kind != UNCHANGED
        if ran == most:
            return


def _try(name: str, route: Route, judge: Judge) -> Result:
    try:
        served = route.run()
    except Unsuitable as error:
        return Result(name, Verdict(UNCHANGED, str(error)))
    except TfxlaError as error:
        if error.cause.startswith("The Java process") or type(error) is not TfxlaError:
            log = (line for line in error.details if not line.startswith("#"))  # the JVM's advice
            return Result(name, Verdict(FAULT, " ".join([error.cause, *log])))
        return Result(name, judge.of_refusal(str(error), route.standard))
    except Exception:
        return Result(name, Verdict(FAULT, traceback.format_exc()))
    if served is None:
        return Result(name, Verdict(UNCHANGED))
    if name in WITHOUT_XLA and served.compiled:
        return Result(name, Verdict(FAULT, "XLA still ran."), compiled=True)
    reference = route.reference() if route.reference else judge.source
    verdict = judge.of(served, reference, route.standard)
    if verdict.kind == FAULT and route.second_reference:
        second = judge.of(served, route.second_reference(), route.standard)
        verdict = verdict if second.kind == FAULT else second
    if verdict.kind == FAULT and route.as_written and not served.not_loaded:
        verdict = judge.of_either(served, reference, route.as_written(), route.standard)
    return Result(name, verdict, served.compiled, served.padded)
