"""Assertions for tests of served models. `tfxla.testing.plugin` has the fixtures."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

# Pytest imports this in every run, so the rest is imported only when it is used.
if TYPE_CHECKING:
    from tfxla.jvm.compilations import Compilation
    from tfxla.running.results import Trace

__all__ = ["assert_no_xla", "assert_nothing_compiles", "assert_outputs_match", "assert_used_xla"]
__tracebackhide__ = True


class _Compiling(Protocol):
    def compilations(self) -> "list[Compilation]": ...


def assert_outputs_match(
    actual: Mapping[str, Any],
    expected: Mapping[str, Any],
    *,
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Each expected output has its shape and values, within the tolerance of `tfxla verify`."""
    import numpy as np

    from tfxla.running.comparison import Output, Tolerances
    from tfxla.running.expectations import compare_with_expected, where_they_differ

    for given in (actual, expected):
        if not isinstance(given, Mapping):
            raise TypeError(f"Give outputs by name, in a dict, and not a {type(given).__name__}.")
    arrays = {name: np.asarray(value) for name, value in actual.items()}
    outputs = {
        name: Output("string" if it.dtype.kind in "OSU" else it.dtype.name, it)
        for name, it in arrays.items()
    }
    relative, absolute = ({} if it is None else {"float": it} for it in (rtol, atol))
    tolerances = Tolerances(relative, absolute)
    problems = [
        f"{it.name}: {it.problem}{where_they_differ(outputs.get(it.name), expected[it.name], it)}"
        for it in compare_with_expected(outputs, expected, tolerances)
        if it.problem
    ]
    if problems:
        raise AssertionError("\n  ".join(["The outputs do not match.", *problems]))
    if not any(outputs[name].informative for name in expected):
        raise AssertionError("Nothing was compared: the expected outputs are empty or all NaN.")


def assert_used_xla(trace: "Trace") -> None:
    """Some part of the traced call ran as compiled code."""
    if not trace.used_xla:
        raise AssertionError(
            f"{trace} Serve it with mode='COMPILE', and see model.stats().fallbacks."
        )


def assert_no_xla(trace: "Trace") -> None:
    """All of the traced call ran on TensorFlow's own kernels."""
    if trace.used_xla:
        raise AssertionError(f"{trace} tfxla inspect shows what asks for it.")


@contextmanager
def assert_nothing_compiles(where: _Compiling) -> Iterator[None]:
    """By XLA's own log, it finishes no compilation in the JVM of this model or `tfxla_jvm`."""
    before = len(where.compilations())
    yield
    if new := where.compilations()[before:]:
        lines = [f"{it.name}, in {it.seconds:.2f} s" for it in new[:10]]
        heading = f"XLA compiled {len(new)} time(s). It does for each new shape without a bucket."
        raise AssertionError("\n  ".join([heading, *lines]))
