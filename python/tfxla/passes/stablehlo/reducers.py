"""Tells what the function of a reduction or a scatter does."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfxla.passes.stablehlo.arithmetic import Ops, extremes, is_float
from tfxla.passes.stablehlo.probing import LOGIC, evaluated
from tfxla.passes.stablehlo.step import Region
from tfxla.passes.stablehlo.values import Function, Value

_SYMMETRIC = ("AddV2", "Mul", "Maximum", "Minimum", "LogicalAnd", "LogicalOr")


def _traced(ops: Ops, region: Region, dtypes: Sequence[str]) -> Function:
    """On stand-ins of types that need no cast for any kernel."""
    kinds = ["float32" if is_float(it) else "int32" if "int" in it else it for it in dtypes]
    return ops.function([ops.constant(0, it) for it in kinds], region)


def kernel_of(ops: Ops, region: Region, dtype: str) -> str | None:
    """The one op that it applies to its two arguments, or Identity if it gives the second."""
    function = _traced(ops, region, [dtype] * 2)
    (result,), arguments = function.results, list(function.arguments)
    if result == arguments[1]:
        return "Identity"
    inputs = list(result.node.inputs)
    is_plain = inputs == arguments or (inputs == arguments[::-1] and result.node.op in _SYMMETRIC)
    return result.node.op if is_plain else None


def is_identity(kernel: str | None, start: Value) -> bool:
    """Whether starting from this value changes nothing."""
    if kernel in ("Maximum", "Minimum"):
        return bool(start.scalar == extremes(start.dtype)[kernel == "Minimum"])
    neutral = {"AddV2": 0, "LogicalOr": 0, "Mul": 1, "LogicalAnd": 1}
    return kernel in neutral and bool(start.scalar == neutral[kernel])


def extreme_sought(ops: Ops, region: Region, dtypes: Sequence[str]) -> str | None:
    """Maximum or Minimum, if it keeps that of two pairs of a value and its index.

    It may only compare and choose, so trying each way in which two pairs can be ordered is proof.
    """
    if len(dtypes) != 2 or "int" not in dtypes[1] or "complex" in dtypes[0]:
        return None
    function = _traced(ops, region, [*dtypes, *dtypes])
    values = [0, 1, math.nan] if is_float(dtypes[0]) else [0, 1]
    cases = [
        it
        for it in itertools.product(values, [0, 1], repeat=2)
        if it[1] < it[3] or it[0] + it[2] >= 0
    ]
    a, i, b, j = np.array(cases).T
    logic: Any = {**LOGIC, "Cast": np.asarray} if dtypes[0] == "bool" else LOGIC
    if any(
        node.op == "Const"
        for it in function.scope.nodes.values()
        for node in (each.node for each in it.inputs)
    ):
        return None
    given = dict(zip(function.arguments, (a, i, b, j), strict=True))
    got = [evaluated(it, given, logic) for it in function.results]
    for kernel, wins in [("Maximum", a > b), ("Minimum", a < b)]:
        keeps = wins | np.isnan(a) | ((a == b) & (i < j))
        wanted = np.where(keeps, a, b), np.where(keeps, i, j)
        pairs = zip(got, wanted, strict=True)
        if all(it is not None and np.array_equal(it, right, equal_nan=True) for it, right in pairs):
            return kernel
    return None
