"""Decides whether two answers to one input are the same."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tfxla.analysis.blockers import main_type
from tfxla.commands.verify.calling import Answer
from tfxla.commands.verify.report import DIFFERENT, SAME, SKIPPED
from tfxla.commands.verify.settings import Verification
from tfxla.graph.index import Graph
from tfxla.graph.reach import Reach
from tfxla.running.comparison import Output, Outputs, Tolerances, compare, multiplies_floats
from tfxla.running.results import Comparison


@dataclass(frozen=True)
class Verdict:
    status: str
    problem: str | None = None
    outputs: tuple[Comparison, ...] = ()

    @property
    def why(self) -> str | None:
        wrong = (f"{it.name}: {it.problem}" for it in self.outputs if it.problem)
        return self.problem or "; ".join(wrong) or None


def judge(expected: Answer, actual: Answer, tolerances: Tolerances, *, shuffles: bool) -> Verdict:
    """An error is an outcome too. Where the model `shuffles`, the order of values is free."""
    if expected.error and actual.error:
        return Verdict(SAME, f"both reject it: {expected.error}")
    if expected.error:
        return Verdict(DIFFERENT, f"it is answered, and the original rejects it: {expected.error}")
    if actual.error:
        return Verdict(DIFFERENT, actual.error)
    wanted, got = (_sorted(it.outputs) if shuffles else it.outputs for it in (expected, actual))
    outputs = tuple(
        compare(name, wanted.get(name), got.get(name), tolerances)
        for name in sorted({*wanted, *got})
    )
    if any(output.problem for output in outputs):
        return Verdict(DIFFERENT, None, outputs)
    if not any(output.informative for output in wanted.values()):
        return Verdict(SKIPPED, "its outputs are empty or all NaN")
    return Verdict(SAME, None, outputs)


def _sorted(outputs: Outputs) -> dict[str, Output]:
    return {
        name: replace(it, values=np.sort(it.values, axis=None).reshape(it.values.shape))
        for name, it in outputs.items()
    }


def tolerances_for(
    graph: Graph, signature: str, settings: Verification, answers: Iterable[Answer]
) -> Tolerances:
    """An output carries the rounding of the narrowest type that the original computes in."""
    rtol, atol = dict(settings.rtol), dict(settings.atol)
    sites = Reach.of_signature(graph, signature).sites
    types = {main_type(site) for site in sites}
    if narrow := next((name for name in ("bfloat16", "float16") if name in types), None):
        for given, value in zip((rtol, atol), Tolerances().of(narrow), strict=True):
            given.setdefault("float", value)
    on_gpu = any(answer.on_gpu for answer in answers)
    is_chosen = bool(settings.rtol or settings.atol)
    return Tolerances(
        rtol, atol, on_gpu, tf32=on_gpu and not is_chosen and multiplies_floats(sites)
    )
