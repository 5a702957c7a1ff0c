"""Decides whether a route kept the outcome of each call."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbed.fuzzing.differential.outcomes import Failure, Served
from testbed.fuzzing.differential.recipes import COUNTS, EXACT, Call, Recipe
from tfxla.model.schema import dtype_number
from tfxla.running.comparison import Output, Outputs, Tolerances, compare

SAME, ROUNDING, REFUSED, FAULT = "same", "rounding", "refused", "fault"
UNCHANGED = "unchanged"
_WORST_FIRST = (FAULT, REFUSED, ROUNDING, SAME)
_MOST_JITTERS = 4
"""How many times further than jitter moves an output a route may move it."""
_FLOAT32 = dtype_number("float32")
_LARGE = 16
_ROUNDING_OF_LARGE = 2.0**-18
"""A sum that holds a large value is off by this share of it, however small its result."""
_MOST_CHARACTERS = 600
_NOTHING_TO_COMPILE = re.compile(r"(?i)\bnothing\b[^.]*\bcompile")
_OF_PADDING = re.compile("[Pp]adding|fit no signature|cannot take effect")
_NO_PROGRAM = re.compile("cannot be built into a program|takes and gives only")
_NO_FALLBACK = re.compile("there is a NaN or an infinity|does not fit its integer type")
_CANNOT_COMPILE = re.compile("XLA|tf2xla|compile-time constant|xla/")
_TENSORFLOWS_FAULT = "does not have value"
"""Grappler loses a result of some nested branches. That is no kernel's verdict on the input."""


@dataclass(frozen=True)
class Verdict:
    kind: str
    detail: str = ""


@dataclass(frozen=True)
class Standard:
    """What a route is held to, beyond having the outcomes of its reference."""

    odd_inputs: bool = True
    """Whether those count too."""
    may_refuse_an_op: bool = False
    pads: bool = False
    builds: bool = False


@dataclass
class Judge:
    recipe: Recipe
    nodes: list[Any]
    is_marked: bool
    source: Served
    jittered: Callable[[], list[Served]]
    """The source with rounding errors put in. It is asked for only where answers differ."""

    def of_refusal(self, message: str, standard: Standard) -> Verdict:
        is_allowed = (
            _NOTHING_TO_COMPILE.search(message)
            or (standard.may_refuse_an_op and _names(message, self.nodes))
            or (standard.pads and _OF_PADDING.search(message))
            or (standard.builds and _NO_PROGRAM.search(message))
        )
        if is_allowed:
            return Verdict(REFUSED, message)
        return Verdict(FAULT, f"It is refused for no cause that this route may have: {message}")

    def of(self, served: Served, reference: Served, standard: Standard) -> Verdict:
        if failure := served.not_loaded:
            if failure.is_ours:
                return self.of_refusal(failure.message, standard)
            if reference.not_loaded:
                return Verdict(SAME)
            return Verdict(FAULT, f"It does not load: {failure.message[:_MOST_CHARACTERS]}")
        if reference.not_loaded:
            return Verdict(FAULT, f"It loads, unlike the source: {reference.not_loaded.message}")
        return _worst(self._of_calls(served, reference, standard))

    def of_either(self, served: Served, one: Served, other: Served, standard: Standard) -> Verdict:
        if one.not_loaded or len(other.answers) != len(one.answers):
            return self.of(served, one, standard)
        pairs = zip(*(self._of_calls(served, it, standard) for it in (one, other)), strict=False)
        return _worst(
            first if first.kind != FAULT or second.kind == FAULT else second
            for first, second in pairs
        )

    def _of_calls(self, served: Served, reference: Served, standard: Standard) -> Iterator[Verdict]:
        is_state_known = True
        outcomes = zip(self.recipe.calls(), reference.answers, served.answers, strict=False)
        for number, (call, wanted, got) in enumerate(outcomes):
            made = f"{call.signature} on {call.kind} {list(call.x.shape)}"
            is_judged = standard.odd_inputs or not call.is_odd
            has_failed = isinstance(wanted, Failure) or isinstance(got, Failure)
            if is_judged and (has_failed or is_state_known):
                verdict = (
                    self._of_failure(wanted, got, standard)
                    if has_failed
                    else _worst(self._of_outputs(number, call, wanted, got))
                )
                yield Verdict(verdict.kind, f"Call {number}, of {made}, {verdict.detail}")
            else:
                yield Verdict(SAME)
            if self.recipe.keeps_state and (has_failed or not is_judged):
                is_state_known = False  # a call that fails may or may not have changed it
            elif call.signature == COUNTS:
                is_state_known = True

    def _of_failure(
        self, wanted: Outputs | Failure, got: Outputs | Failure, standard: Standard
    ) -> Verdict:
        if not isinstance(wanted, Failure):
            assert isinstance(got, Failure)
            if got.is_ours and standard.pads and _OF_PADDING.search(got.message):
                return Verdict(REFUSED, got.message)
            if standard.builds and _NO_FALLBACK.search(got.message):
                return Verdict(REFUSED, got.message)
            return Verdict(FAULT, f"fails: {got.message[:_MOST_CHARACTERS]}")
        is_cured = self.is_marked and _CANNOT_COMPILE.search(wanted.message)
        if isinstance(got, Failure) or is_cured or _TENSORFLOWS_FAULT in wanted.message:
            return Verdict(SAME)
        return Verdict(FAULT, f"answers, but must fail: {wanted.message[:_MOST_CHARACTERS]}")

    def _of_outputs(self, number: int, call: Call, wanted: Any, got: Any) -> Iterator[Verdict]:
        for name in sorted({*wanted, *got}):
            one, other = wanted.get(name), got.get(name)
            if _are_equal(one, other):
                continue
            error = _distance(one, other)
            if str(one) != str(other):
                yield Verdict(FAULT, f"gives {name} as {other}, for {one}.")
            elif name.startswith(EXACT):
                yield Verdict(FAULT, f"changes {name}: {_first_difference(one, other)}.")
            elif problem := compare(name, one, other, self._tolerances()).problem:
                is_rounding = error <= self._rounding_of_large(call) or (
                    np.isfinite(error) and error <= _MOST_JITTERS * self._noise(number, name)
                )
                detail = f"changes {name}: {problem}, by {error:.3g}."
                yield Verdict(ROUNDING if is_rounding else FAULT, detail)

    def _tolerances(self) -> Tolerances:
        """A float64 output has the rounding of any float32 step before it."""
        if not any("T" in it.attr and it.attr["T"].type == _FLOAT32 for it in self.nodes):
            return Tolerances()
        relative, absolute = Tolerances().of("float32")
        return Tolerances({"float64": relative}, {"float64": absolute})

    def _rounding_of_large(self, call: Call) -> float:
        largest = np.abs(call.x[np.isfinite(call.x)]).max(initial=0)
        if largest < _LARGE:
            return 0
        # XLA holds 16-bit values in float32 between ops, so they neither round nor overflow alike.
        is_narrow = "16" in self.recipe.dtype or "cast" in self.recipe.kinds()
        return np.inf if is_narrow else largest * _ROUNDING_OF_LARGE

    def _noise(self, number: int, name: str) -> float:
        answers = (it.answers[number] for it in (self.source, *self.jittered()) if it.answers)
        plain, *moved = [a[name] for a in answers if not isinstance(a, Failure)] or [None]
        return max(filter(np.isfinite, (_distance(plain, each) for each in moved)), default=0)


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    worst = Verdict(SAME)
    for verdict in verdicts:
        if verdict.kind == FAULT:  # which spares the jittered twins
            return verdict
        worst = min(worst, verdict, key=lambda it: _WORST_FIRST.index(it.kind))
    return worst


def _apart(one: Output, other: Output) -> Any:
    a, b = one.values, other.values
    return (a != b) & ((a == a) | (b == b))


def _are_equal(one: Output | None, other: Output | None) -> bool:
    return bool(one and other and str(one) == str(other) and not _apart(one, other).any())


def _first_difference(one: Output, other: Output) -> str:
    apart = _apart(one, other)
    count = f"{np.count_nonzero(apart)} of {apart.size} values differ"
    return f"{count}, such as {other.values[apart][0]} for {one.values[apart][0]}"


def _distance(one: Output | None, other: Output | None) -> float:
    if not one or not other or str(one) != str(other):
        return np.inf
    a, b = (it.values[_apart(one, other)].astype(np.float64) for it in (one, other))
    return float(np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf).max(initial=0))


def _names(text: str, nodes: Iterable[Any]) -> bool:
    return not {node.op for node in nodes}.isdisjoint(re.findall(r"\w+", text))
