"""What a generated model is made of. A recipe is plain data, so Hypothesis can shrink it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random
from typing import Any
from unittest import SkipTest

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase
from numpy.typing import NDArray

# Each is a function of steps.py, with how often it is drawn. Shrinking prefers the first.
_PLAIN = {
    **{"activation": 4, "affine": 6, "combine": 3, "dense": 5, "siblings": 2, "attention": 1},
    **{"batch_norm": 2, "layer_norm": 1, "convolution": 7, "transposed_convolution": 1},
    **{"pool": 2, "reduce": 3, "long_sum": 2, "segments": 1, "cast": 2},
    **{"transpose": 2, "reshape": 2, "cut": 1, "gather": 3, "scatter": 3, "windows": 1},
    **{"embed": 1, "constant_work": 2, "large_constant": 1, "resize": 1, "seeded_noise": 1},
    **{"masked": 1, "assertion": 2, "check_numerics": 1, "counter": 2},
}
# These are functions of risky_steps.py.
_RISKY = {
    **{"bands": 2, "bins": 4, "rescaled": 1, "extremes": 4, "ranks": 2, "narrowed": 2},
    **{"lookup": 3, "tally": 2, "quotient": 2, "mismatched": 1, "recurrent": 1, "walk": 1},
    **{"masked_softmax": 1, "three_loops": 1},
}
_VALUE_SIZED = {
    **{"kept": 4, "distinct": 1, "hits": 1, "boxes": 1, "top_few": 1, "counted": 1},
    **{"growing": 1, "uneven": 1, "invalid_branch": 1},
}
_RANDOM = {"shuffled": 1, "seeded_draws": 1}
_SIMPLE = _PLAIN | _RISKY | _VALUE_SIZED | _RANDOM
_NESTING = {"call": 5, "branch": 5, "loop": 4, "collect": 2}
_TYPES = {"float32": 7, "float16": 3, "bfloat16": 2, "float64": 2, "int32": 1, "int64": 1}
_DEEPEST = 2
# XLA's x // d is one too low for some multiples of all but the first.
_DIVISORS = (10, 41, 47, 55, 61, 82, 83, 94, 97)
BAD_VALUE = 100
"""An input that holds it fails the model's own checks, and is too large an index."""
LOWEST, HIGHEST = -6, 5
"""No ordinary input is outside these."""
CONSTANT = 7
DEFAULT, COUNTS = "serving_default", "counts"
"""The signature `counts` gives the model's counters, and sets them to zero."""
EXACT = "exact"
"""Starts the name of each output that no rounding may change."""
ORDINARY, CROWD = "ordinary values", "many threads"


@dataclass(frozen=True)
class Step:
    kind: str
    seed: int = 0
    """Chooses its attributes and weights."""
    back: int = 0
    """How many later values it passes over, to read an earlier one."""
    marked: bool = False
    inner: tuple["Step", ...] = ()

    @property
    def may_mark(self) -> bool:
        """Under an author's mark these crash or vary, which leaves no answer to compare with."""
        return not any(step.kind in _VALUE_SIZED | _RANDOM for step in _flattened((self,)))

    def unmarked(self) -> "Step":
        return replace(self, marked=False, inner=tuple(step.unmarked() for step in self.inner))


@dataclass(frozen=True)
class Call:
    signature: str
    x: NDArray[Any]
    kind: str = ORDINARY
    """What it is made with. For a CROWD, several threads make it many times at once."""

    @property
    def is_odd(self) -> bool:
        return self.kind not in (ORDINARY, CROWD)


@dataclass(frozen=True)
class Recipe:
    steps: tuple[Step, ...]
    dtype: str = "float32"
    shape: tuple[int, ...] = (3, 4)
    free_axes: tuple[int, ...] = ()
    other_size: int | None = None
    """Further calls have this size on the last free axis."""
    sibling: str | None = None
    """A second signature: `shares` the first steps, or `updates` the variables."""
    is_tf1: bool = False
    onednn: bool = False
    target: str = "0.4.0"
    bucket_mode: str = "AS_SAVED"
    divisor: int = 41
    """The steps divide by it, and one input holds its multiples."""

    def kinds(self) -> set[str]:
        return {step.kind for step in _flattened(self.steps)}

    @property
    def keeps_state(self) -> bool:
        """Whether a call of the default signature changes later answers."""
        return not self.kinds().isdisjoint({"counter", "seeded_draws"})

    def unmarked(self) -> "Recipe":
        """It keeps the marks on ops that only XLA can run."""
        return replace(self, steps=tuple(step.unmarked() for step in self.steps))

    def calls(self) -> list[Call]:
        """In order, on one loaded model, so that state shows."""
        random = np.random.default_rng([*self.shape, *(step.seed for step in self.steps)])

        def sample(shape: Sequence[int] = self.shape) -> NDArray[Any]:
            # Every type holds these exactly, so a branch on them goes the same way everywhere.
            whole = random.integers(8 * LOWEST, 8 * (HIGHEST + 1), shape)
            return whole // 8 if "int" in self.dtype else whole / 32

        names = [DEFAULT, *(["sibling"] if self.sibling else []), DEFAULT, DEFAULT]
        calls = [Call(name, sample()) for name in names]
        # Auto-clustering compiles a new shape only when it sees it for the second time.
        if self.free_axes and self.other_size is not None:
            shape = list(self.shape)
            shape[self.free_axes[-1]] = self.other_size
            calls += [Call(DEFAULT, sample(shape)) for _ in range(2)]
        times = 1 if self.kinds().isdisjoint({*_VALUE_SIZED, "masked"}) else 2
        for kind, x in self._odd_inputs(random, sample):
            calls += [Call(DEFAULT, x, kind)] * times
        if "counter" in self.kinds():
            x = calls[0].x
            calls += [Call(COUNTS, x), Call(DEFAULT, x, CROWD), Call(COUNTS, x)]
        return calls

    def _odd_inputs(
        self, random: np.random.Generator, sample: Callable[[], NDArray[Any]]
    ) -> Iterator[tuple[str, NDArray[Any]]]:
        """Those that most often fail come last, since a failure leaves the state unknown."""

        def holding(*values: float) -> NDArray[Any]:
            x = sample()
            x.flat[random.permutation(x.size)[: len(values)]] = values[: x.size]
            return x

        def whole(lowest: int = LOWEST) -> NDArray[Any]:
            return random.integers(lowest, HIGHEST + 1, self.shape)

        is_float = "float" in self.dtype
        yield "zeros", np.zeros(self.shape)
        if is_float:
            yield "whole numbers", whole()
            yield "fractions of the divisor", random.integers(0, 16, self.shape) / self.divisor
        yield "a constant", np.full(self.shape, CONSTANT)
        yield "multiples of the divisor", whole(-2) * self.divisor
        if is_float:
            yield "NaN", holding(np.nan, np.nan)
            yield "infinities", holding(np.inf, -np.inf)
        yield "a negative index or a zero divisor", holding(LOWEST - 1)
        yield "a bad value", holding(BAD_VALUE)
        yield "large values", holding(256.5, -300)
        if self.dtype != "float16":
            huge = 3e9 if is_float else 2e9
            yield "huge values", holding(huge, -huge)


def _flattened(steps: tuple[Step, ...]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from _flattened(step.inner)


def _weighted(weights: dict[Any, int]) -> st.SearchStrategy[Any]:
    return st.sampled_from([value for value, weight in weights.items() for _ in range(weight)])


@st.composite
def _steps(draw: st.DrawFn, depth: int, marks: bool) -> tuple[Step, ...]:
    steps = []
    for _ in range(draw(_weighted({1: 2, 2: 1} if depth else {1: 7, 2: 8, 3: 3, 6: 1}))):
        # A gap lets shrinking drop any one step.
        if draw(_weighted({False: 1, True: 5})) or (not steps and not depth):
            kind = draw(_weighted(_SIMPLE | _NESTING if depth < _DEEPEST else _SIMPLE))
            seed, back = draw(st.integers(0, 4095)), draw(_weighted({0: 6, 1: 1, 2: 1}))
            marked = marks and draw(st.booleans())
            inner = draw(_steps(depth + 1, marks)) if kind in _NESTING else ()
            step = Step(kind, seed, back, inner=inner)
            steps.append(replace(step, marked=marked and step.may_mark))
    return tuple(steps)


@st.composite
def recipes(draw: st.DrawFn) -> Recipe:
    middle = [draw(_weighted({4: 2, 1: 1, 2: 1, 5: 2, 6: 2})) for _ in range(3)]
    middle = middle[: draw(_weighted({0: 2, 1: 3, 2: 4, 3: 1}))]
    rows, channels = draw(_weighted({3: 4, 1: 1, 2: 1})), draw(st.sampled_from([4, 1, 2, 3, 6]))
    free = draw(_weighted({(): 2, (0,): 4, (0, 1): 1, (1,): 1}))
    return Recipe(
        steps=draw(_steps(0, marks=draw(_weighted({False: 3, True: 1})))),
        dtype=draw(_weighted(_TYPES)),
        shape=(rows, *middle, channels),
        free_axes=tuple(axis for axis in free if axis <= len(middle)),
        other_size=draw(_weighted({None: 12, 0: 2, 1: 1, 9: 1})),
        sibling=draw(_weighted({None: 6, "shares": 1, "updates": 1})),
        is_tf1=draw(_weighted({False: 7, True: 1})),
        onednn=draw(_weighted({False: 3, True: 1})),
        target=draw(_weighted({"0.4.0": 2, "0.5.0": 1, "1.0.0": 1})),
        bucket_mode=draw(_weighted({"AS_SAVED": 4, "COMPILE": 2, "OFF": 1, "AUTO": 1})),
        divisor=draw(st.sampled_from(_DIVISORS)),
    )


def numbered(number: int) -> Recipe:
    found: list[Recipe] = []
    _property(found.append).hypothesis.fuzz_one_input(_choices(number))
    return found[0]


def smallest(number: int, fails: Callable[[Recipe], bool]) -> Recipe:
    """The simplest recipe that Hypothesis can reach from this one, and that still fails."""
    failing = [numbered(number)]

    def holds(recipe: Recipe) -> None:
        if fails(recipe):
            failing.append(recipe)
            raise _Fails

    database = InMemoryExampleDatabase()
    test = _property(holds, database)
    with suppress(_Fails):
        test.hypothesis.fuzz_one_input(_choices(number))
    # Under its first key, Hypothesis takes an example for one that it has shrunk already.
    for key in [key for key in database.data if not key.endswith(b".secondary")]:
        for example in list(database.fetch(key)):
            database.move(key, key + b".secondary", example)
    with suppress(_Fails, SkipTest):  # which pytest would take for a skip, were nothing shrunk
        test()
    return failing[-1]


class _Fails(Exception):
    pass


def _choices(number: int) -> bytes:
    """Unlike a seed of Hypothesis's, these give the same recipe whatever code is imported."""
    return Random(number).randbytes(4096)


def _property(check: Callable[[Recipe], None], database: Any = None) -> Any:
    @settings(
        database=database,
        derandomize=False,
        deadline=None,
        phases=[Phase.reuse, Phase.shrink],
        suppress_health_check=list(HealthCheck),
    )
    @given(recipes())
    def test(recipe: Recipe) -> None:
        check(recipe)

    return test
