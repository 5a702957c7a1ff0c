"""Ops that stand in the way of running without XLA, or with it."""

from collections.abc import Iterable, Sequence
from typing import Any

from tfxla.analysis.finding import Evidence
from tfxla.graph import attrs
from tfxla.graph.index import Graph, Site
from tfxla.graph.reach import Reach
from tfxla.model.schema import dtype_name
from tfxla.runtimes.facts import fact
from tfxla.runtimes.releases import NEWEST, RELEASES
from tfxla.runtimes.tables import XLA_CPU, Tables, tables_of

_NOT_TENSORS_TO_XLA = frozenset({"string", "variant"})


def needs_xla(site: Site) -> bool:
    """Whether the op's only kernels compile it, so that no rewrite can free it from XLA."""
    op = site.node.op
    by_name = op.startswith(fact("xla_only_prefixes")) and op not in fact("cluster_output")
    return by_name and not site.is_call


def has_plain_form(site: Site) -> bool:
    return needs_xla(site) and site.node.op in fact("has_plain_form")


def strip_blockers(reach: Reach, *, lowering: bool = True) -> list[Evidence]:
    return [
        Evidence.at(site, "runs only on XLA", reach)
        for site in reach.sites
        if needs_xla(site) and not (lowering and has_plain_form(site))
    ]


def strip_remedy(blockers: Iterable[Evidence]) -> str:
    ops = {blocker.op for blocker in blockers}
    if ops <= set(fact("has_plain_form")):
        return "Run again without --no-lower, so that ordinary ops replace these."
    return "Serve the model where XLA works, or export it again without these ops."


def compile_blockers(
    calls: Sequence[Site], reach: Reach, tables: Tables, device: str = XLA_CPU
) -> list[Evidence]:
    """What keeps XLA from compiling these calls. `reach` leads to them, and gives the paths."""
    blockers = []
    for call in calls:
        for callee in call.callees():
            signature = callee.definition.signature
            for argument in (*signature.input_arg, *signature.output_arg):
                if (name := dtype_name(argument.type)) in _NOT_TENSORS_TO_XLA:
                    blockers.append(Evidence.at(call, f"passes a {name} ({argument.name})", reach))
    for site in Reach(reach.origin, calls).sites:
        if not is_compilable(site, tables, device):
            blockers.append(Evidence.at(site, f"has no XLA kernel{types_of(site)}", reach))
    return list(dict.fromkeys(blockers))


def is_compilable(site: Site, tables: Tables, device: str = XLA_CPU) -> bool:
    # Constants include the text of assertions, which XLA drops. An op that is too new for this
    # release fails at load, with or without XLA.
    node = site.node
    too_new = node.op not in tables.ops and not is_custom(site)
    return site.is_call or node.op == "Const" or too_new or tables.has_kernel(node, device)


def is_custom(site: Site) -> bool:
    """Whether no release has the op."""
    op = site.node.op
    return not site.is_call and not any(op in tables_of(it).ops for it in reversed(RELEASES))


def custom_definitions(graphs: Iterable[Graph]) -> list[Any]:
    """The OpDefs that the exporter gave for the ops that the newest release lacks."""
    exported = (op for graph in graphs for op in graph.meta.meta_info_def.stripped_op_list.op)
    return [op for op in exported if op.name not in tables_of(NEWEST).ops]


def main_type(site: Site) -> str | None:
    keys = [key for key in ("T", "dtype") if key in site.node.attr]
    return attrs.dtype(site.node, keys[0]).name if keys else None


def types_of(site: Site) -> str:
    return f" for {name}" if (name := main_type(site)) else ""


def entry_points(graph: Graph) -> list[Reach]:
    """What users can run: the signatures, or, where there are none, everything."""
    if graph.signature_names():
        return [Reach.of_signature(graph, name) for name in sorted(graph.meta.signature_def)]
    return [Reach("graph", graph.main.sites()), *map(Reach.of_function, graph.functions.values())]
