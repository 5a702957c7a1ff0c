"""Decides which signatures to call, on which inputs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tfxla.commands.verify.settings import Verification
from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph
from tfxla.graph.signatures import TensorSpec, specs_of
from tfxla.jvm.driver import FEEDABLE_TYPES, Arrays
from tfxla.running.generated_inputs import candidates
from tfxla.running.input_files import fitted, read_inputs


@dataclass(frozen=True)
class Request:
    signature: str
    specs: tuple[TensorSpec, ...]
    candidates: Sequence[Arrays]
    """Tried in turn, until the model answers one with something to compare."""
    file: str | None = None
    odd: Collection[str] | None = None
    """The odd inputs to try after it, by name. None stands for all."""


def plans_for(graphs: list[Graph], settings: Verification) -> Iterator[list[Request]]:
    known = sorted({name for graph in graphs for name in graph.signature_names()})
    for name in settings.signatures:
        if name not in known:
            raise TfxlaError(f"The model has no signature {name}.", "Choose one of those.", known)
    files = {Path(path): read_inputs(Path(path)) for path in settings.inputs}
    unused = dict(files)
    offered = []
    for graph in graphs:
        plan = []
        for name in graph.signature_names():
            if settings.signatures and name not in settings.signatures:
                continue
            specs = specs_of(graph.meta.signature_def[name].inputs)
            offered.append(f"{name} takes {', '.join(map(str, specs)) or 'nothing'}")
            own = {p: a for p, a in files.items() if a.keys() == {spec.name for spec in specs}}
            unused = {path: arrays for path, arrays in unused.items() if path not in own}
            if any(spec.dtype not in FEEDABLE_TYPES for spec in specs):
                plan.append(Request(name, specs, []))
            elif own:
                given = [Request(name, specs, [fitted(own[p], specs, p)], str(p)) for p in own]
                plan += [given[0], *(replace(request, odd=()) for request in given[1:])]
            else:
                plan.append(Request(name, specs, list(candidates(graph, name, settings.seed))))
        yield plan
    for path, arrays in unused.items():
        raise TfxlaError(
            f"{path} holds {', '.join(arrays) or 'nothing'}, which fits no signature.",
            "Name its arrays after the inputs of one of those.",
            dict.fromkeys(offered),
        )
