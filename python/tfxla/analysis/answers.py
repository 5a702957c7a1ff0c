"""Ops whose answers depend on whether XLA runs them."""

from collections.abc import Iterable, Iterator, Sequence

from tfxla.analysis.finding import WARNING, Evidence, Finding, found
from tfxla.graph.index import Site
from tfxla.graph.reach import Reach
from tfxla.runtimes.facts import DIFFERS, NARROW, disagreement
from tfxla.runtimes.releases import Release

_MOST_NAMED = 3
# By the kind of disagreement, and whether the model compiles the op.
_FINDINGS = {
    (DIFFERS, True): (
        "xla_differs",
        "The model compiles ops that XLA answers otherwise than TensorFlow does.",
        "Leave XLA on if it was trained so. For TensorFlow's answers, strip it with "
        "tfxla-rewrite --accept-differences.",
    ),
    (DIFFERS, False): (
        "xla_differs",
        "XLA would answer some ops otherwise than TensorFlow does.",
        "Compile it with tfxla-rewrite --add, XlaMode.COMPILE or XlaMode.AUTO, which keep them out "
        "of XLA, and not with jit_compile or a ConfigProto of your own.",
    ),
    (NARROW, True): (
        "narrow_sums",
        "Without XLA, the CPU adds up some of the model's compiled ops in 16 bits.",
        "To run it without XLA, strip it with tfxla-rewrite, which widens them.",
    ),
    (NARROW, False): (
        "narrow_sums",
        "The CPU adds up some ops in 16 bits, so tfxla keeps them out of XLA, which does not.",
        "To have them compiled, and more exact, export these ops in float32.",
    ),
}


def differing(sites: Iterable[Site], kind: str = DIFFERS) -> str:
    """These sites' ops that are in the table, for a sentence. Empty if there are none."""
    rows = ((site, disagreement(site.node, kind)) for site in sites)
    return _abridged([f"{site.node.op} at {site.place} {row.what}" for site, row in rows if row])


def answer_findings(
    reaches: Sequence[Reach], compiled: Iterable[Site], release: Release
) -> Iterator[Finding]:
    marked = {site.place for site in compiled}
    for (kind, is_compiled), (name, message, remedy) in _FINDINGS.items():
        evidence = [
            Evidence.at(site, row.what, reach)
            for reach in reaches
            for site in reach.sites
            if (row := disagreement(site.node, kind, release))
            and (site.place in marked) == is_compiled
        ]
        yield from found(name, WARNING, message, remedy, evidence)


def _abridged(items: list[str]) -> str:
    more = len(items) - _MOST_NAMED
    return "; ".join(items[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")
