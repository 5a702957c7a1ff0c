"""What a program may hold. It has no kernels beside it, so any other op is refused."""

from collections.abc import Collection, Iterable
from typing import NoReturn

from tfxla.errors import TfxlaError
from tfxla.graph.index import Body
from tfxla.graph.reach import with_callees
from tfxla.passes.compile.operations import Operation
from tfxla.passes.compile.policy import HOLDS_ONE, Policy
from tfxla.passes.speed.writing import TUNED
from tfxla.runtimes.releases import release_of

COMPILER = release_of("1.1.0")
"""The release that holds the same TensorFlow as the compiler's wheel."""
UNORDERED = "there is a NaN or an infinity"
_FAILURES = {
    **dict.fromkeys(
        ("index", "index_nd", "segment", "picks_either_end"), "an index is out of range"
    ),
    "nonzero": "an integer is divided by zero",
    "true": "an assertion of the model fails",
    "in_range": "a value does not fit its integer type",
    **dict.fromkeys(("not_nan", "finite", "gives_no_nan"), UNORDERED),
}


def refuse(reasons: Iterable[str]) -> NoReturn:
    raise TfxlaError(
        "This model cannot be built into a program.",
        "Export a signature that takes numbers and leaves these steps to the caller, "
        "or serve the model with tfxla tune and XlaModel.",
        list(dict.fromkeys(reasons)),
    )


class ProgramPolicy(Policy):
    def __init__(self, function: Body) -> None:
        super().__init__(function.sites(), [COMPILER], lambda _: True)

    @property
    def operations(self) -> list[Operation]:
        return [it for each in self.flow.operations.values() for it in each.values()]

    def require_all_compiled(self) -> None:
        verdicts = ((it, self.verdict(it).why_out) for it in self.operations)
        if kept := [f"{_named(it)}: {why}" for it, why in verdicts if why not in (None, HOLDS_ONE)]:
            refuse(kept)

    def failure(self, it: Operation) -> str:
        """What it means if the guards of this op do not hold."""
        inner = (self.flow.operations[body].values() for body in with_callees(it.entered))
        guards = ((op, self.verdict(op).guard) for each in ([it], *inner) for op in each)
        found = [f"{_FAILURES[rule.test]} at {_named(op)}" for op, rule in guards if rule]
        # A layer's own counter is never out of range, so its lists come last.
        found.sort(key=lambda text: "(TensorList" in text)
        return ", or ".join(found[:3])

    # All sizes are fixed, so the compiler itself refuses a loop or branch whose shapes differ.

    def fitted_variables(self, loop: Operation) -> list[int]:
        return []

    def _keeps_its_ranks(self, loop: Operation) -> bool:
        return True

    def _has_even_branches(self, branch: Operation) -> bool:
        return "variant" not in branch.output_types

    def _values_of(self, it: Operation, key: str) -> Collection[str]:
        if key == "place":
            return ["program", *["loop"] * (it.body in self.flow.in_loops)]
        return super()._values_of(it, key)


def _named(it: Operation) -> str:
    return f"{it.node.name.removeprefix(TUNED)} ({it.node.op})"
