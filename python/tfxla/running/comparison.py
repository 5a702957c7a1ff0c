"""Compares the outputs of two models."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.graph.index import Site
from tfxla.model.schema import dtype_constant, dtype_number
from tfxla.running.results import Comparison
from tfxla.runtimes.facts import fact


def _stated(name: str) -> tuple[float, float]:
    relative, absolute = fact(name)
    return float(relative), float(absolute)


_DEFAULTS = {
    name: _stated(dtype_constant(name)) for name in ("float16", "bfloat16", "float32", "float64")
}
_FLOAT32_ON_GPU = _stated("DT_FLOAT_ON_GPU")


@dataclass(frozen=True)
class Tolerances:
    """By type name. The key `float` stands for all floating-point types."""

    rtol: Mapping[str, float] = field(default_factory=dict)
    atol: Mapping[str, float] = field(default_factory=dict)
    gpu: bool = False
    max_error: float | None = None
    """For `differences`: a bound on `relative_error`, in place of the others."""
    tf32: bool = False
    """Whether a GPU may have rounded the factors of the model's products to TF32."""

    def of(self, dtype: str) -> tuple[float, float]:
        rtol, atol = _DEFAULTS.get(dtype, (0.0, 0.0))
        if self.gpu and dtype == "float32":
            rtol, atol = _FLOAT32_ON_GPU
        if dtype in _DEFAULTS:
            rtol, atol = self.rtol.get("float", rtol), self.atol.get("float", atol)
        return self.rtol.get(dtype, rtol), self.atol.get(dtype, atol)


@dataclass(frozen=True)
class Output:
    dtype: str
    values: NDArray[Any]

    @property
    def informative(self) -> int:
        """How many values say something about the model, which NaNs do not."""
        values = self.values
        return int(np.count_nonzero(~np.isnan(values)) if values.dtype.kind == "f" else values.size)

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.values.shape)}"


Outputs = dict[str, Output]


def compare(
    name: str, expected: Output | None, actual: Output | None, tolerances: Tolerances
) -> Comparison:
    found = _compare_values(name, expected, actual, tolerances)
    may_be_noise = found.problem and tolerances.tf32
    if may_be_noise and expected and actual and _is_tf32_noise(expected, actual):
        return Comparison(name, found.dtype, found.shape, None)
    return found


def multiplies_floats(sites: Iterable[Site]) -> bool:
    products = (site.node for site in sites if site.node.op in fact("tf32_ops"))
    return any(
        "T" not in it.attr or it.attr["T"].type == dtype_number("float32") for it in products
    )


def _is_tf32_noise(expected: Output, actual: Output) -> bool:
    """facts.txt explains these bounds."""
    worst, overall = _stated("tf32_noise")
    wanted = expected.values
    if str(expected) != str(actual):
        return False
    if wanted.dtype.kind != "f":
        return np.count_nonzero(wanted != actual.values) <= max(overall * wanted.size, 1)
    if _compare_values(
        "", expected, actual, Tolerances({"float": worst}, {"float": overall})
    ).problem:
        return False
    wanted, got = (it[np.isfinite(wanted)].astype(np.float64) for it in (wanted, actual.values))
    return bool(np.linalg.norm(wanted - got) <= overall * max(float(np.linalg.norm(wanted)), 1))


def _compare_values(
    name: str, expected: Output | None, actual: Output | None, tolerances: Tolerances
) -> Comparison:
    present = expected or actual
    assert present

    def outcome(problem: str | None, *figures: float) -> Comparison:
        return Comparison(name, present.dtype, present.values.shape, problem, *figures)

    if not expected or not actual:
        return outcome(f"is missing from the {'other' if expected else 'original'} model")
    if str(expected) != str(actual):
        return outcome(f"became {actual}")
    wanted, got = expected.values.ravel(), actual.values.ravel()
    rtol, atol = tolerances.of(expected.dtype)
    if wanted.dtype.kind not in "iuf":
        return outcome(_count(wanted != got, "differ"))
    if wanted.dtype.kind == "f":
        ordinary = np.isfinite(wanted) & np.isfinite(got)
        alike = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
        if problem := _count(~ordinary & ~alike, "differ in being NaN or infinite"):
            return outcome(problem)
        wanted, got = wanted[ordinary].astype(np.float64), got[ordinary].astype(np.float64)
        errors = np.abs(wanted - got)
    else:  # as floats, large integers would look alike
        gaps = np.maximum(wanted, got).astype(np.uint64) - np.minimum(wanted, got).astype(np.uint64)
        errors = gaps.astype(np.float64)
    if not wanted.size:
        return outcome(None)
    allowed = atol + rtol * _magnitudes(wanted)
    worst = np.argmax(errors / np.where(allowed > 0, allowed, 1e-30))
    problem = _count(errors > allowed, "are past the tolerance")
    return outcome(problem, float(errors[worst]), float(allowed[worst]))


def differences(wanted: Outputs, got: Outputs, tolerances: Tolerances) -> Iterator[str]:
    for name, output in wanted.items():
        if tolerances.max_error is None or name not in got:
            if problem := compare(name, output, got.get(name), tolerances).problem:
                yield f"{name}: {problem}"
        elif (error := relative_error(output, got[name])) > tolerances.max_error:
            yield f"{name}: its error is {error:.3g}, which is past {tolerances.max_error:g}"


def relative_error(expected: Output, actual: Output) -> float:
    """By the L2 norm. For labels and other exact values, it is the share that differ."""
    wanted, got = expected.values, actual.values
    if str(expected) != str(actual):
        return math.inf
    if wanted.dtype.kind != "f":
        return np.count_nonzero(wanted != got) / max(wanted.size, 1)
    ordinary = np.isfinite(wanted) & np.isfinite(got)
    if not np.array_equal(wanted[~ordinary], got[~ordinary], equal_nan=True):
        return math.inf
    wanted = wanted[ordinary].astype(np.float64)
    gap, size = (float(np.linalg.norm(it)) for it in (wanted - got[ordinary], wanted))
    return gap / size if size else math.inf if gap else 0


def _magnitudes(values: NDArray[Any]) -> NDArray[Any]:
    """A value near zero is a difference of ordinary ones, and inherits their rounding."""
    sizes = np.abs(values.astype(np.float64))
    return np.maximum(sizes, np.median(sizes[sizes > 0])) if sizes.any() else sizes


def _count(wrong: NDArray[Any], what: str) -> str | None:
    return f"{np.count_nonzero(wrong)} of {wrong.size} values {what}" if wrong.any() else None
