"""Reads a model, and refuses calls that no later step could follow to their end."""

from graphlib import CycleError, TopologicalSorter

from tfxla.errors import TfxlaError
from tfxla.graph.index import Body, Graph
from tfxla.model import limits
from tfxla.model.folder import ModelFolder
from tfxla.model.graph_file import parse_model
from tfxla.model.schema import SavedModel


def read_model(folder: ModelFolder) -> SavedModel:
    """Parses the graph and checks that the weights are all there, without reading them."""
    saved = parse_model(folder)
    for meta in saved.meta_graphs:
        _check_calls(Graph(meta))
    return saved


def _check_calls(graph: Graph) -> None:
    calls = {body: [c for site in body.sites() for c in site.callees()] for body in graph.bodies()}
    try:
        callees_first = list(TopologicalSorter(calls).static_order())
    except CycleError as error:
        raise TfxlaError(
            "The model's functions are recursive, which can crash TensorFlow.",
            "Export it again with tf.while_loop in place of the recursion.",
            [body.name for body in error.args[1][1:]],
        ) from error
    depths: dict[Body, int] = {}
    inlined: dict[Body, int] = {}
    for body in callees_first:
        depths[body] = max((depths[callee] + 1 for callee in calls[body]), default=0)
        inlined[body] = len(body.nodes) + sum(inlined[callee] for callee in calls[body])
        if depths[body] > limits.CALL_DEPTH:
            raise TfxlaError(
                f"Calls in {body.place} nest past the limit of {limits.CALL_DEPTH}.",
                "Export it again with fewer tf.functions inside each other.",
            )
        if inlined[body] > limits.NODES:
            raise TfxlaError(
                f"With calls inlined, {body.place} is past the limit of {limits.NODES:,} nodes.",
                "Export it again with tf.while_loop in place of repeated calls.",
            )
