"""Decides which signatures to call, on which inputs."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tfxla.commands.verify.settings import Verification
from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph
from tfxla.graph.signatures import TensorSpec
from tfxla.jvm.driver import Arrays
from tfxla.samples.generated import across_tables, candidates
from tfxla.samples.given import Given, given_samples
from tfxla.samples.intake import Intake, intakes

ROWS_PER_CALL = 32


@dataclass(frozen=True)
class Request:
    signature: str
    specs: tuple[TensorSpec, ...]
    candidates: Sequence[Arrays]
    """Tried in turn, until the model answers one with something to compare."""
    file: str | None = None
    odd: Collection[str] | None = None
    """The odd inputs to try after it, by name. None stands for all."""


def plans_for(
    graphs: list[Graph], folder: Path, settings: Verification
) -> tuple[list[list[Request]], list[str]]:
    """The requests for each graph, and the warnings about the files."""
    known = sorted({name for graph in graphs for name in graph.signature_names()})
    for name in settings.signatures:
        if name not in known:
            raise TfxlaError(f"The model has no signature {name}.", "Choose one of those.", known)
    chosen = [
        [
            it
            for name, it in intakes(graph, folder).items()
            if name in (settings.signatures or known)
        ]
        for graph in graphs
    ]
    given = given_samples(settings.inputs, folder, [*itertools.chain(*chosen)], ROWS_PER_CALL)
    plans = [
        [it for intake in each for it in _requests(intake, given, settings.seed)] for each in chosen
    ]
    return plans, given.warnings


def _requests(intake: Intake, given: Given, seed: int) -> Iterator[Request]:
    """Only the first of the user's, or of the generated ones, is followed by odd inputs."""
    request = Request(intake.signature, intake.specs, [])
    if not intake.is_feedable:
        yield request
        return
    samples = given.samples.get(intake, [])
    for n, (file, inputs) in enumerate(samples):
        yield replace(request, candidates=[inputs], file=file, odd=() if n else None)
    if given.is_default or not samples:
        yield replace(request, candidates=list(candidates(intake, seed)))
        yield from (replace(request, candidates=[it], odd=()) for it in across_tables(intake, seed))
