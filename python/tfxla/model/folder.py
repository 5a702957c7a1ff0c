"""Where a model's files are."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from tfxla.errors import TfxlaError
from tfxla.model import archives, files, limits, lookalikes
from tfxla.model.locking import locked
from tfxla.model.plan import PLAN_FILE

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
StrPath = str | os.PathLike[str]

# In the order that TensorFlow's loaders try them.
GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")
FINGERPRINT_FILE = "fingerprint.pb"


@dataclass(frozen=True)
class Change:
    """What a rewrite writes: the graph file, and new files for the assets folder by name."""

    graph: bytes
    assets: Mapping[str, bytes]
    plan: bytes | None = None
    needs_checkpoint: bool = True


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    graph_name: str
    notes: tuple[str, ...] = ()

    is_bare: ClassVar[bool] = False

    @property
    def location(self) -> Path:
        """What names the model, to a user or a command."""
        return self.path

    @property
    def graph(self) -> Path:
        return self.path / self.graph_name

    @property
    def fingerprint(self) -> Path:
        return self.path / FINGERPRINT_FILE

    @property
    def checkpoint_index(self) -> Path:
        return self.path / "variables" / "variables.index"

    @property
    def assets(self) -> Path:
        return self.path / "assets"

    @property
    def plan(self) -> Path:
        return self.path / "assets.extra" / PLAN_FILE

    @property
    def history(self) -> Path:
        return self.path / "tfxla-undo"

    @property
    def scratch(self) -> Path:
        """Holds files on their way in or out. Whatever is left here is garbage."""
        return self.path / ".tfxla-scratch"

    def read_graph(self) -> bytes:
        most = limits.TEXT_GRAPH_BYTES if self.is_text else limits.GRAPH_BYTES
        return limits.read_at_most(self.graph, most)

    def write_graph(self, to: Path, graph: bytes) -> None:
        """Writes the file that is to take the place of `self.graph`."""
        files.write(to, graph)

    @property
    def is_text(self) -> bool:
        return self.graph.suffix == ".pbtxt"


@dataclass(frozen=True)
class BareGraph(ModelFolder):
    """A GraphDef's file. Its folder may hold other things, which are no part of it."""

    is_bare: ClassVar[bool] = True

    @property
    def location(self) -> Path:
        return self.graph

    @property
    def history(self) -> Path:
        return self.path / f"{self.graph_name}.tfxla-undo"

    @property
    def _absent(self) -> Path:
        return self.history / "absent"

    fingerprint = checkpoint_index = assets = plan = _absent

    @property
    def is_text(self) -> bool:
        return lookalikes.is_text_graph_def(lookalikes.head_of(self.graph))

    def copy_checkpoint(self, to: Path) -> None:
        """As Spark NLP keeps it, under the prefix `variables`."""
        for file in self.path.iterdir():
            if archives.CHECKPOINT_FILE.fullmatch(file.name):
                files.copy(file, to / file.name)


@dataclass(frozen=True)
class PackedGraph(BareGraph):
    """A GraphDef in a zip file, with its checkpoint, as a saved Spark NLP annotator has."""

    is_annotator: bool = False

    @property
    def location(self) -> Path:
        return self.path if self.is_annotator else self.graph

    @property
    def is_text(self) -> bool:
        return False

    def read_graph(self) -> bytes:
        return archives.read_graph(self.graph)

    def write_graph(self, to: Path, graph: bytes) -> None:
        archives.write_with_graph(self.graph, to, graph)

    def copy_checkpoint(self, to: Path) -> None:
        archives.unpack_checkpoint(self.graph, to)


def locate(path: Path) -> ModelFolder:
    """The model at `path`: its folder, its graph file, or a folder of numbered versions."""
    if bare := _bare_graph(path):
        return bare
    if path.name in GRAPH_FILES and path.is_file():
        folder = locate(path.parent)
        if folder.graph_name != path.name:
            raise TfxlaError(
                f"Loaders ignore {path}, since {folder.graph_name} stands beside it.",
                "Give the folder, or remove the file that is out of date.",
            )
        return folder
    if not path.exists():
        raise TfxlaError(f"{path} does not exist.", "Give the folder that holds saved_model.pb.")
    if name := _graph_name(path):
        return ModelFolder(path, name)
    numbered = [p for p in path.glob("[0-9]*") if p.name.isdecimal()]
    if not any(map(_graph_name, numbered)):
        raise lookalikes.explain(path, GRAPH_FILES)
    newest = locate(max(numbered, key=lambda version: int(version.name)))
    note = f"{path} holds {len(numbered)} versions. This is about the newest, {newest.path.name}."
    return replace(newest, notes=(note,)) if len(numbered) > 1 else newest


@contextmanager
def opened(model: StrPath, *, exclusive: bool, or_bare: bool = False) -> Iterator[ModelFolder]:
    """Locates and locks a model, and turns a failing file operation into advice."""
    try:
        folder = locate(Path(model))
        if folder.is_bare and not or_bare:
            raise TfxlaError(
                f"{folder.location} is a bare GraphDef, and this needs a SavedModel's signatures.",
                "Import it in Python, and save it with tf.compat.v1.saved_model.simple_save. "
                "inspect, verify, a strip and --target take it as it is.",
            )
        with locked(folder.path, exclusive=exclusive):
            yield folder
    except OSError as error:
        raise TfxlaError(
            f"{error.strerror or error}: {error.filename or os.fspath(model)}",
            "The model is whole. Check permissions and free space, then run again.",
        ) from error


def _bare_graph(path: Path) -> BareGraph | None:
    name = _graph_name(path)
    if path.is_dir() and not name and lookalikes.is_spark_nlp(path):
        packed = [file for file in sorted(path.iterdir()) if archives.holds_graph(file)]
        if len(packed) > 1:
            raise TfxlaError(f"{path} holds several graphs.", "Give one of them.", map(str, packed))
        return PackedGraph(path, packed[0].name, is_annotator=True) if packed else None
    file = path / name if name else path
    if archives.holds_graph(file):
        return PackedGraph(file.parent, file.name)
    is_graph = file.is_file() and lookalikes.is_graph_def(lookalikes.head_of(file))
    return BareGraph(file.parent, file.name) if is_graph else None


def _graph_name(path: Path) -> str | None:
    return next((name for name in GRAPH_FILES if (path / name).is_file()), None)
