"""Replaces a model's graph in place, and puts the original back.

Everything is prepared in the scratch folder and then renamed into place, in an order that leaves
a loadable model and usable undo data after every step. Callers hold the folder's lock.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.model import files, hadoop_sums
from tfxla.model.folder import Change, ModelFolder
from tfxla.model.manifest import MANIFEST_FILE, Manifest, SavedFile, State, read_manifest

_ORIGINALS = "original"


def replace_graph(folder: ModelFolder, change: Change) -> list[str]:
    """Installs the change and keeps what `restore` needs. Returns notes for the user."""
    _require_writable(folder, "Write a rewritten copy with -o, or make the model writable.")
    manifest = read_manifest(folder)
    before = State.of(folder)
    notes = []
    if manifest and before.graph == manifest.original.graph:
        _remove_added(folder, manifest)  # an interrupted run left them, and nothing uses them
    with _scratch(folder) as scratch:
        staged = scratch / folder.graph_name
        folder.write_graph(staged, change.graph)
        files.copy_access(folder.graph, staged)
        after = replace(before, graph=files.digest(staged))
        added = _stage_assets(folder, change)

        # A folder that is its original again, fingerprint and all, starts a new history.
        if manifest and manifest.covers(before) and not _is_pristine(folder, manifest, before):
            longer = replace(
                manifest, rewrites=(*manifest.rewrites, after), added=(*manifest.added, *added)
            )
            files.write(scratch / MANIFEST_FILE, longer.to_bytes())
            files.move(scratch / MANIFEST_FILE, folder.history / MANIFEST_FILE)
        else:
            history = _stage_history(folder, before, after, added)
            if manifest:
                notes = _retire_history(folder, manifest, before)
            files.move(history, folder.history)

        for name in added:
            files.move(scratch / Path(name).name, folder.path / name)
        # It describes the old graph, so it goes first. Both loaders do without it.
        files.remove(folder.fingerprint)
        files.sync_folder(folder.path)
        hadoop_sums.replace(staged, folder.graph)
    return notes


def restore(folder: ModelFolder, *, dry_run: bool) -> list[str]:
    """Brings back the files from before the first rewrite. Returns their names."""
    manifest = read_manifest(folder)
    if manifest is None:
        if not dry_run:
            sweep(folder)
        return []
    _require_restorable(folder, manifest)
    if not dry_run:
        _require_writable(folder, "Make the model writable, then undo.")
        pristine = _is_pristine(folder, manifest, State.of(folder))
        with _scratch(folder) as scratch:
            # The graph comes first, so the fingerprint never stands beside another graph.
            for saved in () if pristine else manifest.files:
                hadoop_sums.replace(_stage_original(folder, saved), folder.path / saved.name)
            _remove_added(folder, manifest)
            files.move(folder.history, scratch / "spent")
    return [saved.name for saved in manifest.files]


def sweep(folder: ModelFolder) -> None:
    """Removes what a killed run left."""
    if os.path.lexists(folder.scratch) and _is_writable(folder):
        files.remove(folder.scratch)


@contextmanager
def _scratch(folder: ModelFolder) -> Iterator[Path]:
    sweep(folder)
    folder.scratch.mkdir(mode=0o700)  # what is staged here gets its permissions only later
    try:
        yield folder.scratch
    finally:
        files.remove(folder.scratch)


def _is_pristine(folder: ModelFolder, manifest: Manifest, state: State) -> bool:
    return state == manifest.original and folder.fingerprint.exists()


def _stage_assets(folder: ModelFolder, change: Change) -> tuple[str, ...]:
    """Returns what the folder is to gain. An asset's name comes from its contents."""
    missing = [name for name in change.assets if not (folder.assets / name).exists()]
    if missing and folder.assets.is_symlink():
        raise TfxlaError(
            f"This rewrite adds assets, and {folder.assets} is a link to another folder.",
            "Write a rewritten copy with -o, or add --skip-cure variables.",
        )
    for name in missing:
        files.write(folder.scratch / name, change.assets[name])
        files.copy_access(folder.graph, folder.scratch / name)
    added = tuple(f"assets/{name}" for name in missing)
    if missing and not folder.assets.exists():
        (folder.scratch / "assets").mkdir()
        files.copy_access(folder.path, folder.scratch / "assets")
        return ("assets", *added)
    return added


def _remove_added(folder: ModelFolder, manifest: Manifest) -> None:
    for path in (folder.path / name for name in reversed(manifest.added)):
        if folder.assets.is_symlink():
            return
        if not path.is_dir():
            path.unlink(missing_ok=True)
        elif not any(path.iterdir()):
            path.rmdir()


def _stage_history(
    folder: ModelFolder, before: State, after: State, added: tuple[str, ...]
) -> Path:
    history = folder.scratch / "history"
    originals = history / _ORIGINALS
    originals.mkdir(parents=True)
    saved = []
    for path in filter(Path.is_file, (folder.graph, folder.fingerprint)):
        files.copy(path, originals / path.name)
        shutil.copystat(path, originals / path.name)
        files.copy_owner(path, originals / path.name)
        link = str(path.readlink()) if path.is_symlink() else None
        saved.append(SavedFile(path.name, files.digest(path), link))
    files.write(history / MANIFEST_FILE, Manifest(before, (after,), tuple(saved), added).to_bytes())
    for made in (originals, history):
        files.copy_access(folder.path, made)
        files.sync_folder(made)
    return history


def _retire_history(folder: ModelFolder, manifest: Manifest, state: State) -> list[str]:
    """Clears away undo data that does not lead from the present model."""
    if state.graph == manifest.original.graph:
        files.move(folder.history, folder.scratch / "spent")
        return []
    ours = any(state.graph == rewrite.graph for rewrite in manifest.rewrites)
    if not ours and state.checkpoint != manifest.original.checkpoint:
        files.move(folder.history, folder.scratch / "spent")
        return [
            "The model was exported again since the last rewrite, so its undo data starts anew."
        ]
    # Only half the model changed, so the saved original may be the last copy of a useful graph.
    number = 1
    while (aside := folder.history.with_name(f"{folder.history.name}.{number}")).exists():
        number += 1
    files.move(folder.history, aside)
    return [f"The model changed since the last rewrite. The earlier undo data is now in {aside}."]


def _require_restorable(folder: ModelFolder, manifest: Manifest) -> None:
    state = State.of(folder)
    originals = folder.history / _ORIGINALS
    if not manifest.covers(state):
        changed = "graph" if state.checkpoint == manifest.original.checkpoint else "variables"
        raise TfxlaError(
            f"The {changed} in {folder.path} changed after the last rewrite, so the saved graph "
            "may no longer belong to this model.",
            f"If it was exported again, delete {folder.history}. The earlier files are in "
            f"{originals}.",
        )
    for saved in manifest.files:
        if saved.sha256 is None or files.digest(originals / saved.name) != saved.sha256:
            raise TfxlaError(
                f"The saved original {originals / saved.name} is missing or damaged.",
                "The rewritten model is intact. To get the original, export or copy it again.",
            )


def _stage_original(folder: ModelFolder, saved: SavedFile) -> Path:
    staged = folder.scratch / saved.name
    if saved.link is not None and files.digest(folder.path / saved.link) == saved.sha256:
        with suppress(OSError):  # on Windows, few may make links
            staged.symlink_to(saved.link)
            return staged
    original = folder.history / _ORIGINALS / saved.name
    files.copy(original, staged)
    shutil.copystat(original, staged)
    files.copy_owner(original, staged)
    return staged


def _is_writable(folder: ModelFolder) -> bool:
    # Root may write anywhere, but missing write bits still say what the owner wants.
    return os.access(folder.path, os.W_OK) and all(
        status.st_mode & 0o222 for status in (folder.path.stat(), folder.graph.lstat())
    )


def _require_writable(folder: ModelFolder, remedy: str) -> None:
    if not _is_writable(folder):
        raise TfxlaError(f"{folder.path} is read-only.", remedy)
