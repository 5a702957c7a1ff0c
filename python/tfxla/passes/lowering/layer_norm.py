"""Keeps oneDNN from fusing a layer norm that XLA no longer compiles.

With a constant gamma, the fused form answers wrongly. That fusion ignores pins on its own nodes,
but an Identity that Grappler must keep breaks its pattern.
"""

from functools import partial

from tfxla.graph.index import Site, data_inputs, node_name
from tfxla.graph.splice import Splice
from tfxla.model.schema import NodeDef
from tfxla.passes.lowering.pinning import PIN
from tfxla.passes.lowering.rule import Lowering


def keep_unfused(site: Site) -> Lowering | None:
    def producers(node: NodeDef) -> list[NodeDef]:
        names, nodes = map(node_name, data_inputs(node)), site.body.nodes
        return [nodes[name] for name in names if name in nodes]

    if site.node.op != "Rsqrt" or not any(
        term.op == "Mean" for total in producers(site.node) for term in producers(total)
    ):
        return None
    return Lowering(
        "kept_apart",
        "put an Identity into the layer norm",
        "oneDNN's fused form of it can answer wrongly",
        partial(interrupt, site),
    )


def interrupt(site: Site) -> list[Site]:
    splice = Splice(site)
    site.node.input[0] = splice.op(
        "Identity", splice.inputs[0], recorded=None, T=splice.dtype, **{PIN: True}
    )
    return []
