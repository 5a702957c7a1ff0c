"""Compares a model's outputs with those that a user got elsewhere, as from Keras or JAX."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tfxla.running.comparison import Output, Outputs, Tolerances, compare
from tfxla.running.results import Comparison
from tfxla.samples.values import as_array


def compare_with_expected(
    actual: Outputs, expected: Mapping[str, Any], tolerances: Tolerances
) -> list[Comparison]:
    """For each expected output, in the type of the model's. Lists and NumPy have wider ones."""
    return [_compare(name, actual, value, tolerances) for name, value in expected.items()]


def _compare(name: str, actual: Outputs, value: Any, tolerances: Tolerances) -> Comparison:
    if name not in actual:
        return Comparison(name, "", (), f"is not among the outputs, which are {', '.join(actual)}")
    dtype = actual[name].dtype
    got = Output(dtype, as_array(actual[name].values, dtype))
    found = Comparison(name, dtype, got.values.shape, None)
    try:
        wanted = Output(dtype, as_array(value, dtype))
    except ValueError as error:
        return replace(found, problem=f"is {got}, but what is expected {error}")
    if wanted.values.shape != got.values.shape:
        return replace(found, problem=f"is {got}, but {wanted} is expected")
    return compare(name, wanted, got, tolerances)


def where_they_differ(actual: Output | None, value: Any, found: Comparison) -> str:
    """The furthest value, as the end of a sentence. Empty unless the two have one form."""
    if actual is None or not found.problem or not found.problem[0].isdigit():
        return ""
    got, wanted = as_array(actual.values, actual.dtype), as_array(value, actual.dtype)
    gaps = (got != wanted).astype(float)
    if got.dtype.kind in "iuf":
        with np.errstate(all="ignore"):
            distances = np.nan_to_num(np.abs(got.astype(float) - wanted), nan=np.inf)
        gaps = np.where((got == wanted) | (np.isnan(got) & np.isnan(wanted)), 0, distances)
    at = np.unravel_index(np.argmax(gaps), got.shape)
    allowed = "" if found.tolerance is None else f" The tolerance is about {found.tolerance:.2g}."
    return f". At {list(map(int, at))} it is {got[at]!s}, and {wanted[at]!s} is expected.{allowed}"
