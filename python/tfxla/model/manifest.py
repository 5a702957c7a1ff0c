"""The undo manifest. docs/formats.md is its specification."""

import json
import re
from dataclasses import asdict, dataclass
from operator import itemgetter
from typing import Any

from tfxla.errors import TfxlaError
from tfxla.model import files, limits
from tfxla.model.folder import FINGERPRINT_FILE, GRAPH_FILES, ModelFolder

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
_ADDED = re.compile(r"assets(/tfxla-[0-9a-f]+\.tensor)?")


@dataclass(frozen=True)
class State:
    """A graph and the checkpoint that it belongs with, as SHA-256 digests."""

    graph: str | None
    checkpoint: str | None

    @staticmethod
    def of(folder: ModelFolder) -> "State":
        # The index holds every variable's name, shape and checksum, so it stands for the weights.
        return State(files.digest(folder.graph), files.digest(folder.checkpoint_index))


@dataclass(frozen=True)
class SavedFile:
    name: str
    sha256: str | None
    link: str | None


@dataclass(frozen=True)
class Manifest:
    original: State
    rewrites: tuple[State, ...]
    files: tuple[SavedFile, ...]
    added: tuple[str, ...] = ()
    """What rewrites added to the folder, each entry after the folder that it is in."""

    def covers(self, state: State) -> bool:
        return state == self.original or state in self.rewrites

    def to_bytes(self) -> bytes:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)}, indent=2).encode() + b"\n"


def read_manifest(folder: ModelFolder) -> Manifest | None:
    """The manifest in the model's undo folder, or None where there is no such folder."""
    history, graphs = folder.history, (folder.graph_name,) if folder.is_bare else GRAPH_FILES
    if not history.exists() and not history.is_symlink():
        return None
    try:
        if history.is_symlink():
            raise ValueError("it is a link")
        fields = json.loads(limits.read_at_most(history / MANIFEST_FILE, limits.MANIFEST_BYTES))
        if fields["format"] > FORMAT_VERSION:
            raise TfxlaError(
                f"{history} has undo format {fields['format']}, from a newer tfxla.",
                f"Upgrade tfxla; this one reads format {FORMAT_VERSION}.",
            )
        return _parse(fields, graphs)
    except (
        FileNotFoundError,
        NotADirectoryError,
        ValueError,
        KeyError,
        TypeError,
        RecursionError,
    ) as error:
        raise TfxlaError(
            f"The undo data in {history} is damaged ({type(error).__name__}: {error}).",
            "Move that folder away to go on without it; any original files are in its "
            "original folder.",
        ) from error


def _parse(fields: dict[str, Any], graphs: tuple[str, ...]) -> Manifest:
    original, rewrites, saved, added = itemgetter("original", "rewrites", "files", "added")(fields)
    manifest = Manifest(
        State(original["graph"], original["checkpoint"]),
        tuple(State(state["graph"], state["checkpoint"]) for state in rewrites),
        tuple(SavedFile(file["name"], file["sha256"], file["link"]) for file in saved),
        tuple(added),
    )
    # The manifest travels with the model, so it must not be able to name other files.
    names = [file.name for file in manifest.files]
    if not names or names[0] not in graphs or names[1:] not in ([], [FINGERPRINT_FILE]):
        raise ValueError(f"unexpected files {names}")
    if not all(map(_ADDED.fullmatch, manifest.added)):
        raise ValueError(f"unexpected additions {added}")
    if not all(isinstance(file.link, str | None) for file in manifest.files):
        raise ValueError("a link is not text")
    return manifest
