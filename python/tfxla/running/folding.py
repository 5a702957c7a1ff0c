"""Folds a signature, with its weights as TensorFlow Java loads them."""

from functools import partial
from typing import Any

from numpy.typing import NDArray

from tfxla.graph.index import Graph
from tfxla.jvm.bundle import Bundle
from tfxla.jvm.runtime import Runtime
from tfxla.model.copying import write_preview
from tfxla.model.folder import Change, ModelFolder
from tfxla.model.graph_file import serialise
from tfxla.model.schema import SavedModel, new_saved_model
from tfxla.model.scratch import temporary_folder
from tfxla.passes.speed import folded
from tfxla.passes.speed.flow import Flow
from tfxla.running.evaluator import plain_config
from tfxla.running.served import ServedModel
from tfxla.runtimes.tables import Tables

_MOST_SECONDS = 600


def copy_of(saved: SavedModel) -> SavedModel:
    copy = new_saved_model()
    copy.CopyFrom(saved)
    return copy


def graph_in(saved: SavedModel, tags: tuple[str, ...]) -> Graph:
    return next(graph for graph in map(Graph, saved.meta_graphs) if graph.tags == tags)


def fold(
    source: ModelFolder,
    stripped: SavedModel,
    tags: tuple[str, ...],
    signature: str,
    runtime: Runtime,
    tables: Tables,
) -> Flow:
    """Raises NotFlat or TfxlaError."""
    spare = copy_of(stripped)

    def read_weights(name: str) -> dict[str, NDArray[Any]]:
        with temporary_folder() as scratch, runtime.start(_MOST_SECONDS) as java:
            folder = write_preview(source, scratch, Change(serialise(spare, source), {}, b""))
            load = partial(Bundle, folder.path, tags=tags, config=plain_config())
            model = ServedModel(java, load, name)
            weights = {key: it.values for key, it in model.answer({}).items()}
            model.unload()
        return weights

    for_gpu = runtime.gpu or runtime.plugin is not None
    return folded(graph_in(spare, tags), signature, tables, read_weights, for_gpu=for_gpu)
