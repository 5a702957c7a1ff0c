"""Rewrites of one signature that `tfxla tune` tries for speed. Only narrow ones change answers."""

from tfxla.graph.index import Graph
from tfxla.passes.speed import empty_results, folding, lookups, merging, tidying
from tfxla.passes.speed.flow import Flow
from tfxla.passes.speed.freezing import SignatureRunner, freeze
from tfxla.passes.speed.reading import read_flow
from tfxla.runtimes.tables import Tables


def folded(
    spare: Graph, signature: str, tables: Tables, run: SignatureRunner, *, for_gpu: bool
) -> Flow:
    """The signature with all work on its weights done. It edits `spare`. Raises NotFlat."""
    flow = read_flow(spare, signature, tables, for_gpu=for_gpu)
    freeze(flow, spare, tables, run)
    for rule in (
        empty_results.take_out,
        tidying.idle_transpose,
        tidying.idle_factor,
        tidying.padding_of_a_window,
        tidying.batch_of_a_reshape,
        tidying.rows_of_a_product,
        tidying.repeated_work(),
        folding.into_weights,
        lookups.side_by_side,
    ):
        flow.sweep(rule)
    merging.merge_siblings(flow)
    return flow
