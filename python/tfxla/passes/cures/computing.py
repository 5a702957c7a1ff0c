"""Computes constant tensors of compiled code, to the values that it would give them."""

from tfxla.analysis.constants import Constants
from tfxla.graph import attrs
from tfxla.graph.index import Body, Graph, node_name
from tfxla.graph.marks import CLUSTER
from tfxla.graph.nodes import copy_attrs, make_const
from tfxla.graph.reach import with_callees
from tfxla.model.schema import MetaGraphDef, TensorProto
from tfxla.passes.cures.cure import CannotEvaluate, Evaluator
from tfxla.passes.lowering import lower
from tfxla.runtimes.facts import EDGE, NARROW, disagreement


def compute(
    constants: Constants, body: Body, tensors: list[str], evaluate: Evaluator
) -> list[TensorProto]:
    """Raises CannotEvaluate."""
    graph = _recipe(constants, body, tensors)
    fetches = []
    for tensor in tensors:  # as serialised TensorProtos, since Java has no tensors of some types
        fetch = graph.main.add("tfxla/fetch", "SerializeTensor", _flat(body, tensor))
        attrs.assign(fetch.attr, T=attrs.DType(body.type_of(tensor)))
        fetches.append(fetch.name)
    if warnings := lower(graph.sites(), attributes_only=False).warnings:
        raise CannotEvaluate(warnings[0])
    for site in graph.sites():
        if disagreement(site.node, NARROW) or disagreement(site.node, EDGE):
            attrs.assign(site.node.attr, **{CLUSTER: True})  # XLA runs this op alone
    return evaluate(graph.meta.graph_def, fetches)


def _recipe(constants: Constants, body: Body, tensors: list[str]) -> Graph:
    """A graph of its own that computes these constant tensors."""
    source, sites = body.graph.meta, body.needed_for(tensors)
    meta = MetaGraphDef(meta_info_def=source.meta_info_def)
    meta.graph_def.versions.CopyFrom(source.graph_def.versions)
    callees = with_callees(callee for site in sites for callee in site.callees())
    meta.graph_def.library.function.extend(callee.definition for callee in callees)
    graph = Graph(meta)
    for node in (site.node for site in sites):
        copy = graph.main.add(node.name, node.op, *(_flat(body, name) for name in node.input))
        private = {key for key in node.attr if key.startswith("_")}
        copy_attrs(copy, node, without=private - {"_output_shapes"})  # lowering goes by shapes
    for name in {node_name(i) for site in sites for i in site.node.input} - body.nodes.keys():
        captured = constants.source(body, name)
        assert captured
        make_const(graph.main.add(name), captured.node.attr["value"].tensor)
    return graph


def _flat(body: Body, reference: str) -> str:
    """As a main graph would refer to it."""
    return f"{node_name(reference)}:{body.position(reference)}" if ":" in reference else reference
