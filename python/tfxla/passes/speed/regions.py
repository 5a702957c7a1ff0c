"""Chooses what a tuned model compiles: all that is safe, or the chains between the heavy ops."""

from tfxla.graph.index import Graph, Site
from tfxla.passes.add import releases_for
from tfxla.passes.compile.building import build
from tfxla.passes.compile.operations import Operation, Tensor
from tfxla.passes.compile.partition import Partition, Scope
from tfxla.passes.compile.regions import Region
from tfxla.passes.speed.linear import RESHAPES
from tfxla.passes.speed.writing import TUNED

_FEWEST_OPS = 3
_HEAVY = frozenset(
    {"MatMul", "Einsum", "Conv2D", "Conv3D", "DepthwiseConv2dNative", "Conv2DBackpropInput"}
    | {"MaxPool", "AvgPool"}
)


def compile_regions(graph: Graph, signature: str, *, whole: bool) -> bool:
    """For a flow that is written, with its shapes. Returns whether it compiled anything."""

    def is_slower_compiled(it: Operation) -> bool:
        is_given = not it.body.function and not it.node.name.startswith(TUNED)
        looks_up = it.node.op == "ReadVariableOp" or (it.node.op == "GatherV2" and _is_weight(it))
        is_left = not whole and (bool(it.entered) or _is_heavy(it.site))
        return is_given or (looks_up and not it.body.function) or is_left

    scope = Scope(
        lambda: graph.signature_sites(signature),
        releases_for(graph),
        divides_main_graph=True,
        also_kept=is_slower_compiled,
        is_worthwhile=_is_worthwhile,
    )
    partition = Partition(scope)
    build(partition)
    return partition.compiles_more


def _is_weight(gather: Operation) -> bool:
    table = gather.inputs[0].producer
    return table is not None and table.op == "ReadVariableOp"


def _is_heavy(site: Site) -> bool:
    """Whether TensorFlow's own kernel is the faster, alone or fused with the one before."""
    kind = site.node.op
    if kind in ("Add", "AddV2"):  # a residual: one pass over memory either way
        biased = (it for it in _sources(site) if it.node.op == "BiasAdd")
        return any(each.node.op == "Conv2D" for it in biased for each in _sources(it)[:1])
    if kind in ("BiasAdd", "Relu", "Relu6"):
        before = (it for it in _sources(site)[:1] if it.node.op not in (kind, "Relu", "Relu6"))
        return any(map(_is_heavy, before))
    return kind in _HEAVY


def _sources(site: Site) -> list[Site]:
    nodes = (Tensor.at(site.body, reference).producer for reference in site.node.input)
    return [Site(site.body, node) for node in nodes if node is not None]


def _is_worthwhile(region: Region) -> bool:
    working = (it for it in region if it.node.op not in RESHAPES and it.output_types)
    has_function = any(it.entered for it in region)
    return has_function or sum("float" in it.output_types[0] for it in working) >= _FEWEST_OPS
