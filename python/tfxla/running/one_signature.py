"""For commands that study one signature: which, and the user's inputs for it."""

from collections.abc import Sequence
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph
from tfxla.graph.signatures import TensorSpec, specs_of
from tfxla.jvm.bundle import DEFAULT_SIGNATURE
from tfxla.jvm.driver import FEEDABLE_TYPES, Arrays
from tfxla.model.folder import StrPath
from tfxla.model.schema import SavedModel
from tfxla.running.input_files import fitted, read_inputs


def choose_signature(
    saved: SavedModel, wanted: str | None
) -> tuple[Graph, str, Sequence[TensorSpec]]:
    """With its inputs."""
    graphs = [Graph(meta) for meta in saved.meta_graphs]
    graph = next((graph for graph in graphs if graph.tags == ("serve",)), graphs[0])
    known = graph.signature_names()
    name = wanted or (known[0] if len(known) == 1 else DEFAULT_SIGNATURE)
    if not known:
        raise TfxlaError(
            "The model has no signatures.",
            "Export it with tf.saved_model.save(model, folder, signatures=function).",
        )
    if name not in known:
        raise TfxlaError(
            f"The model has no signature {name}.", "Choose one with --signature.", known
        )
    return graph, name, specs_of(graph.meta.signature_def[name].inputs)


def given_inputs(specs: Sequence[TensorSpec], files: Sequence[StrPath]) -> dict[str, Arrays]:
    if strange := [str(spec) for spec in specs if spec.dtype not in FEEDABLE_TYPES]:
        raise TfxlaError("Java cannot make these inputs.", "Choose another --signature.", strange)
    given = {}
    for path in map(Path, files):
        arrays = read_inputs(path)
        if arrays.keys() != {spec.name for spec in specs}:
            raise TfxlaError(
                f"{path} holds {', '.join(arrays) or 'nothing'}, which does not fit the signature.",
                "Name its arrays after those inputs, or choose another --signature.",
                map(str, specs),
            )
        given[str(path)] = fitted(arrays, specs, path)
    return given
