"""Finds compiled ops whose output has a size that depends on values."""

from collections.abc import Iterator, Sequence

from tfxla.analysis.finding import ERROR, WARNING, Evidence, Finding, found
from tfxla.analysis.kernels import compiled_calls
from tfxla.graph.index import Body, Site, data_inputs
from tfxla.graph.reach import Reach
from tfxla.graph.shapes import UNKNOWN, recorded_shape
from tfxla.model.schema import dtype_name
from tfxla.runtimes.facts import fact
from tfxla.runtimes.facts.compile_rules import usual_rule

_STARTS = {("Slice", 1), ("StridedSlice", 1), ("StridedSlice", 2)}
_REMEDY = (
    "Export it with a fixed size there, such as maxlen for tf.sequence_mask. Or strip it with "
    "tfxla-rewrite, or load it with XlaMode.OFF."
)


def value_sizes(reaches: Sequence[Reach]) -> Iterator[Finding]:
    random, given = list[Evidence](), list[Evidence]()
    for reach in reaches:
        sites = Reach(reach.origin, compiled_calls(reach)).sites
        bodies = dict.fromkeys(callee for site in sites for callee in site.callees())
        for body in bodies:
            drawn = (name for name, node in body.nodes.items() if node.op in fact("random"))
            for evidence, sources, what in [
                (random, set(drawn), "random values"),
                (given, _data_arguments(body), "the values of an input"),
            ]:
                sized = _sized_by(body, sources)
                evidence += [Evidence.at(s, f"takes a size from {what}", reach) for s in sized]
    opening = "In a marked function, a size depends on values"
    yield from found("value_sized", ERROR, f"{opening}, so XLA refuses it.", _REMEDY, random)
    message = f"{opening}, so XLA compiles again for each new value, or refuses it."
    yield from found("value_sized", WARNING, message, _REMEDY, [] if random else given)


def _data_arguments(body: Body) -> set[str]:
    """Leaves out what looks like a counter or a shape, since that is often a constant."""
    return {
        it.name
        for it in body.definition.signature.input_arg
        if (shape := recorded_shape(body, it.name))
        and ("float" in dtype_name(it.type) or len(shape) > 1 or UNKNOWN in shape)
    }


def _sized_by(body: Body, sources: set[str]) -> Iterator[Site]:
    users = body.users() if sources else {}
    pending, seen = sorted(sources), set(sources)
    while pending:
        for site, position in users.get(pending.pop(), ()):
            node, rule = site.node, usual_rule(site.node)
            sizes = rule.positions("sizes", len(data_inputs(node))) if rule else ()
            # XLA can take the start of a slice from a value.
            if position in sizes and (node.op, position) not in _STARTS:
                yield site
            # A function may hand a shape on beside the values.
            stops = node.op == "IdentityN" or site.callees() or (rule and rule.has("reads_size"))
            if not (stops or position in sizes or node.name in seen):
                seen.add(site.node.name)
                pending.append(site.node.name)
