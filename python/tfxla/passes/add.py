"""Makes signatures or functions compile with XLA."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from tfxla.analysis.answers import differing
from tfxla.analysis.compatibility import oldest_release
from tfxla.analysis.finding import Evidence
from tfxla.analysis.kernels import compiled_calls, is_compiled_call
from tfxla.errors import TfxlaError
from tfxla.graph.index import Body, Graph, Site
from tfxla.graph.reach import Reach, with_callees
from tfxla.graph.shapes import UNKNOWN, count, from_proto
from tfxla.passes.compile.building import build
from tfxla.passes.compile.partition import Partition, Scope
from tfxla.passes.edit import Outcome
from tfxla.runtimes.releases import RELEASES, Release

_RECOMPILES = "XLA compiles again for each new shape, and keeps every result"


@dataclass(frozen=True)
class Choice:
    """Something that the user asked to compile."""

    origin: str
    roots: Callable[[], list[Site]]
    """A function, so that it also finds the nodes that passes add."""
    free_dimensions: str | None


def signature_choice(graph: Graph, name: str) -> Choice:
    inputs = graph.meta.signature_def[name].inputs
    free = [k for k in sorted(inputs) if count(from_proto(inputs[k].tensor_shape)) is None]
    said = f"The signature {name} has free dimensions in {', '.join(free)}." if free else None
    return Choice(f"signature {name}", lambda: graph.signature_sites(name), said)


def function_choice(graph: Graph, name: str) -> Choice | None:
    """The function of this name, or every trace of the Python function of this name."""
    traced = re.compile(rf"__inference_{re.escape(name)}_\d+")
    bodies = [it for known, it in graph.functions.items() if traced.fullmatch(known)]
    if not (bodies := [graph.functions[name]] if name in graph.functions else bodies):
        return None
    marked = filter(is_compiled_call, graph.sites())
    compiled = set(with_callees(callee for call in marked for callee in call.callees()))
    calls = [s for s in graph.sites() if s.is_call and any(c in bodies for c in s.callees())]
    if not calls:
        raise TfxlaError(
            f"Nothing calls {bodies[0].name} directly, and only a call can be compiled.",
            "For the body of a loop or branch, name the function around it.",
        )
    free = next(filter(_has_free_dimensions, bodies), None)
    said = f"The function {free.name} has free dimensions." if free else None
    roots = [call for call in calls if call.body not in compiled] or calls
    return Choice(f"function {bodies[0].name}", lambda: roots, said)


def releases_for(graph: Graph, target: Release | None = None) -> Sequence[Release]:
    """The releases that may serve the result: the oldest that can, and each later one."""
    oldest = [it for it in (oldest_release([graph]), target) if it] or RELEASES
    return RELEASES[min(map(RELEASES.index, oldest)) :]


def partition_of(choices: Sequence[Choice], releases: Collection[Release]) -> Partition:
    def roots() -> list[Site]:
        return list({site.place: site for it in choices for site in it.roots()}.values())

    return Partition(Scope(roots, releases))


def what_stays_out(partition: Partition, reach: Reach) -> list[Evidence]:
    reached = {site.place for site in reach.sites}
    kept = (it for it in partition.kept() if it.site.place in reached)
    reasons = ((it.site, partition.policy.verdict(it).why_out) for it in kept)
    return [Evidence.at(site, f"stays outside XLA, since {why}", reach) for site, why in reasons]


def has_work_for_xla(partition: Partition, reach: Reach) -> bool:
    compiled = {it.site.place for it in (*partition.members(), *partition.compiled_already)}
    return any(site.place in compiled for site in reach.sites)


def add_xla(
    choices: Sequence[Choice], releases: Collection[Release], cure: Callable[[], Outcome] = Outcome
) -> Outcome:
    """For choices from one graph. `cure` runs on what is marked, before that gets its guards."""
    partition = partition_of(choices, releases)
    reaches = [Reach(it.origin, it.roots()) for it in choices]
    if reaches and not any(has_work_for_xla(partition, it) for it in reaches):
        origin = reaches[0].origin
        raise TfxlaError(
            f"The {origin} has nothing that XLA can compile, so the model was not changed.",
            "Choose what it can compile with --signature or --function, or serve it without XLA.",
            map(str, what_stays_out(partition, reaches[0])),
        )
    outcome = Outcome()
    for choice, reach in zip(choices, reaches, strict=True):
        outcome.warnings += _warnings(partition, reach)
        if choice.free_dimensions and has_work_for_xla(partition, reach):
            outcome.warnings.append(f"{choice.free_dimensions} {_RECOMPILES}.")
    outcome.extend(build(partition, cure))
    return outcome


def _has_free_dimensions(body: Body) -> bool:
    recorded = body.function and body.function.attr.get("_input_shapes")
    return any(UNKNOWN in (from_proto(s) or ()) for s in (recorded.list.shape if recorded else ()))


def _warnings(partition: Partition, reach: Reach) -> list[str]:
    origin = reach.origin
    by_op = defaultdict(list)
    for it in what_stays_out(partition, reach):
        by_op[it.op, it.reason].append(it.place)
    warnings = [
        f"{len(places)} x {op} in the {origin} {reason}. The first is {places[0]}."
        for (op, reason), places in by_op.items()
    ]
    if ops := differing(Reach(origin, compiled_calls(reach)).sites):
        warnings.append(
            f"The {origin} was marked before, around ops that XLA answers otherwise: {ops}."
        )
    if partition.clustered():
        warnings.append(
            f"The {origin} is not one function call, so TensorFlow chooses which of its ops "
            "compile together."
        )
    if not has_work_for_xla(partition, reach):
        warnings.append(f"That leaves nothing to compile in the {origin}.")
    return warnings
