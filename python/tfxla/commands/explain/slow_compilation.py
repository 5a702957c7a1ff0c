"""Narrows a slow compilation down, by trying remedies and by compiling the graph in parts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tfxla.commands.explain import hlo
from tfxla.commands.explain.constants import NO_FOLDING, NO_FOLDING_OPTION
from tfxla.commands.explain.experiments import Attempt, Evidence, ExperimentRunner
from tfxla.commands.explain.report import Cause
from tfxla.graph import attrs
from tfxla.graph.index import Graph, Place, Site
from tfxla.graph.marks import CLUSTER, UNGUARDED, find_marks
from tfxla.graph.reach import with_callees
from tfxla.model.schema import ConfigProto
from tfxla.passes.edit import Edit, Outcome

CHEAP_CODE = "--xla_llvm_disable_expensive_passes=true --xla_backend_optimization_level=1"
_SLOW_SECONDS, _SLOW_FOR_A_LOOP = 5, 1
_MANY_REPEATS = 50
_MOST_PARTS = 16
_REPEATED = "the repeated ops"
_NO_WORK = ("Const", "Identity", "NoOp", "ReadVariableOp")


def investigate(runner: ExperimentRunner, explained: float) -> Iterator[Evidence]:
    """`explained` is the seconds of the start that other causes account for."""
    before = runner.baseline
    compiling = before.first_call if before.compilation is None else before.compilation
    if not compiling or explained >= compiling / 2:
        return
    sites = runner.compiled_sites()
    repeated, times = _repetition(sites)
    slow = compiling >= _SLOW_SECONDS or before.stopped is not None
    if repeated and (slow or compiling >= _SLOW_FOR_A_LOOP):
        labels = {site.place: "the rest" for site in sites} | {s.place: _REPEATED for s in repeated}
        yield (attempt := _in_parts(runner, labels))
        if (alone := _seconds_by_label(attempt, labels).get(_REPEATED, 0)) >= compiling / 2:
            detail = (
                f"{len(repeated)} ops repeat {times} times, and take this long to compile alone"
            )
            remedy = "Export the Python loop as one loop op: over tf.range, or with tf.while_loop."
            yield Cause("unrolled", str(repeated[0].place), detail, alone, "start", remedy)
            return
    if slow:
        yield from _by_remedies(runner, sites, compiling)


def _by_remedies(
    runner: ExperimentRunner, sites: Sequence[Site], compiling: float
) -> Iterator[Evidence]:
    parts = {}
    if labels := _by_layer(sites):
        yield (attempt := _in_parts(runner, labels))
        parts = _seconds_by_label(attempt, labels)
    where, note = f"signature {runner.subject.signature}", ""
    if parts:
        slowest = max(parts, key=parts.__getitem__)
        note = f"; in {len(parts)} parts it takes {sum(parts.values()):.1f} s, the slowest being"
        note += f" {slowest} with {parts[slowest]:.1f} s"
        where = slowest if parts[slowest] >= compiling / 4 else where
    stopped = runner.baseline.stopped
    least_gain = compiling / (4 if stopped else 2)  # a stopped run would have gone on
    for kind, name, flags, option in [
        (
            "codegen",
            "with cheaper LLVM passes",
            CHEAP_CODE,
            "XlaFlags.builder().cheapCodeGeneration()",
        ),
        ("constant", "without constant folding", NO_FOLDING, NO_FOLDING_OPTION),
    ]:
        yield (attempt := runner.run(name, flags=flags))
        timing = attempt.finished
        if timing and (gain := compiling - (timing.compilation or 0)) >= least_gain:
            detail = f"{name}, the first call takes {timing.first_call:.1f} s{note}"
            remedy = (
                f"Apply {option} at start-up, or set XLA_FLAGS='{flags}'.{runner.price_of(timing)}"
            )
            yield Cause(kind, where, detail, gain, "start", remedy)
            return
    remedy = (
        "No remedy that was tried helps. Warm up ahead with XlaModel and its disk cache, "
        "compile less with tfxla-rewrite --add --function, or report it with --bundle."
    )
    detail = f"it takes this long{' or more' if stopped else ''}{note}"
    yield Cause("compilation", where, detail, compiling, "start", remedy)


def _repetition(sites: Sequence[Site]) -> tuple[list[Site], int]:
    """A Python loop leaves ops whose names differ in their numbers alone."""
    working = [site for site in sites if site.node.op not in _NO_WORK]
    alike = defaultdict(list)
    for site in working:
        shapes = site.node.attr.get("_output_shapes")
        alike[site.body, re.sub(r"_\d+", "", site.node.name), str(shapes)].append(site)
    groups = [group for group in alike.values() if len(group) >= _MANY_REPEATS]
    repeated = [site for group in groups for site in group]
    called = with_callees(callee for site in repeated for callee in site.callees())
    repeated += [site for site in working if site.body in called]
    return (repeated, max(map(len, groups))) if len(repeated) > len(working) / 2 else ([], 0)


def _by_layer(sites: Sequence[Site]) -> dict[Place, str]:
    """Name scopes, with the largest divided for as long as that leaves few enough."""
    scopes = {site.place: site.node.name.split("/")[:-1] for site in sites}
    depths = dict.fromkeys(scopes, 0)

    def labels(of: Mapping[Place, int]) -> dict[Place, str]:
        return {
            p: "/".join(scopes[p][:depth]) or p.function or "the graph" for p, depth in of.items()
        }

    while True:
        now = labels(depths)
        divisible = Counter(now[p] for p in depths if depths[p] < len(scopes[p]))
        largest = max(divisible, key=divisible.__getitem__, default=None)
        deeper = {p: depth + (now[p] == largest) for p, depth in depths.items()}
        if largest is None or len(set(labels(deeper).values())) > _MOST_PARTS:
            return now
        depths = deeper


def _in_parts(runner: ExperimentRunner, labels: Mapping[Place, str]) -> Attempt:
    """Compiles each label's nodes apart from the others."""

    def divide(graph: Graph) -> Outcome:
        sites = runner.compiled_sites(graph)
        for mark in (mark for mark in find_marks(graph) if mark.attribute != UNGUARDED):
            mark.remove()
        for site in (site for site in sites if not site.is_call):
            attrs.assign(site.node.attr, _XlaScope=labels[site.place], **{CLUSTER: True})
        return Outcome([Edit("divided", graph.main.place, "", "")])

    # One part at a time, so that none is timed while another compiles.
    config = ConfigProto(allow_soft_placement=True, inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.remapping = 2  # type: ignore[assignment]  # off: XLA lacks the fused ops
    subject = runner.edited(divide)
    assert subject
    subject = replace(subject, mode="AS_SAVED", config=config.SerializeToString())
    return runner.run("in parts", subject, "--tf_xla_enable_lazy_compilation=false")


def _seconds_by_label(attempt: Attempt, labels: Mapping[Place, str]) -> dict[str, float]:
    if (timing := attempt.timing) is None:
        return {}
    finished = {name.partition("[")[0]: seconds for name, seconds in attempt.compilations}
    unfinished = max((timing.first_call or 0) - sum(finished.values()), 0) if timing.stopped else 0
    by_node = {place.node: label for place, label in labels.items()}
    seconds: dict[str, float] = defaultdict(float)
    for program in attempt.programs:
        own = (hlo.own_name(each.node, by_node) for each in hlo.instructions(program))
        votes = Counter(by_node[name] for name in own if name)
        if votes and (cluster := re.search(r"cluster_\d+", program.name)):
            seconds[votes.most_common(1)[0][0]] += finished.get(cluster[0], unfinished)
    return seconds
