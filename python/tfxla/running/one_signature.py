"""For commands that study one signature: which, and the user's inputs for it."""

from collections.abc import Sequence
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph
from tfxla.jvm.bundle import DEFAULT_SIGNATURE
from tfxla.jvm.driver import FEEDABLE_TYPES
from tfxla.model.folder import StrPath
from tfxla.model.schema import SavedModel
from tfxla.samples.given import Given, given_samples
from tfxla.samples.intake import Intake, intakes


def choose_signature(saved: SavedModel, folder: Path, wanted: str | None) -> Intake:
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
    return intakes(graph, folder)[name]


def samples_for(intake: Intake, files: Sequence[StrPath], folder: Path) -> Given:
    """A table says nothing of batches, so each of its rows is a call."""
    if strange := [str(spec) for spec in intake.specs if spec.dtype not in FEEDABLE_TYPES]:
        raise TfxlaError("Java cannot make these inputs.", "Choose another --signature.", strange)
    return given_samples(files, folder, [intake], rows_per_call=1)
