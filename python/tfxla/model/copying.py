"""Writes a rewritten model to a new folder."""

import glob
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.model import files, hadoop_sums
from tfxla.model.folder import WARM_UP_FILE, BareGraph, Change, ModelFolder
from tfxla.model.locking import locked
from tfxla.model.wrapping import write_wrapped


def check_destination(source: ModelFolder, output: Path) -> None:
    # Not by name, since macOS ignores case.
    resolved = output.resolve()
    if any(
        each.exists() and each.samefile(source.location) for each in (resolved, *resolved.parents)
    ):
        raise TfxlaError(
            f"The output {output} is the model's own folder, or inside it.",
            "Choose a folder elsewhere, or leave out -o to rewrite in place.",
        )
    is_empty_folder = output.is_dir() and source.location.is_dir() and not any(output.iterdir())
    if output.exists() and not is_empty_folder:
        raise TfxlaError(f"{output} already exists.", "Remove it, or choose another output.")


def write_copy(source: ModelFolder, output: Path, change: Change | None) -> None:
    """Copies the model, with the change if there is one. The output appears whole or not.

    It has the source's permissions. Until it is whole, only its owner can reach it.
    """
    output = output.resolve()
    staged = output.with_name(f".{output.name}.tfxla-scratch")
    left_out = {source.scratch, *source.path.glob(f"{glob.escape(source.history.name)}*")}
    if change is not None:
        outdated = {source.graph, source.fingerprint, source.plan}
        left_out |= {*outdated, *map(hadoop_sums.sums_of, outdated)}
        left_out |= set() if change.needs_checkpoint else {source.checkpoint_index.parent}
    staged.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(staged, exclusive=True, movable=True):
        try:
            staged.chmod(0o700)  # a killed run may have left it open
            for leftover in staged.iterdir():
                files.remove(leftover)
            if not source.location.is_dir():
                _write_file(source, staged / output.name, change)
                files.copy_access(source.graph, staged / output.name)
                hadoop_sums.replace(staged / output.name, output)
                files.remove(staged)
                return
            _copy_tree(source.path, staged, left_out, ancestors=frozenset({staged}))
            if change is not None:
                graph = staged / source.graph_name
                source.write_graph(graph, change.graph)
                hadoop_sums.write_like(source.graph, graph, hadoop_sums.sums_of(graph))
                _write_extras(ModelFolder(staged, source.graph_name), change)
                _grant_access(source, ModelFolder(staged, source.graph_name), change)
            files.copy_access(source.path, staged)
            files.sync_folder(staged)
            if output.exists():
                output.rmdir()  # Windows renames onto no folder, not even an empty one
            files.move(staged, output)
        except BaseException:
            files.remove(staged)
            raise


def write_preview(source: ModelFolder, scratch: Path, change: Change) -> ModelFolder:
    """The changed model in an empty folder, to be run before it is installed."""
    if isinstance(source, BareGraph):
        return write_wrapped(source, scratch, change.graph)
    preview = ModelFolder(scratch, source.graph_name)
    preview.assets.mkdir()
    kept = (source.path / "variables", source.path / WARM_UP_FILE, *source.assets.glob("*"))
    for shared in filter(Path.exists, kept):
        link = scratch / shared.relative_to(source.path)
        link.parent.mkdir(exist_ok=True)
        try:
            link.symlink_to(shared.absolute(), target_is_directory=shared.is_dir())
        except OSError:  # usual on Windows, which could not delete a copy that is read-only
            _copy(shared, link, set(), frozenset())
    files.write(preview.graph, change.graph)
    _write_extras(preview, change)
    return preview


def _write_file(source: ModelFolder, to: Path, change: Change | None) -> None:
    if change is None:
        files.copy(source.graph, to)
    else:
        source.write_graph(to, change.graph)


def _write_extras(folder: ModelFolder, change: Change) -> None:
    if change.plan is not None:
        folder.plan.parent.mkdir(exist_ok=True)
        files.write(folder.plan, change.plan)
        files.sync_folder(folder.plan.parent)
    for name, data in change.assets.items():
        folder.assets.mkdir(exist_ok=True)
        if not (folder.assets / name).exists():  # its name comes from its contents
            files.write(folder.assets / name, data)
            files.sync_folder(folder.assets)


def _grant_access(source: ModelFolder, copy: ModelFolder, change: Change) -> None:
    """For what is new in the copy. Tuning moves the weights into the graph and the assets."""
    variables, is_tuned = source.checkpoint_index.parent, change.plan is not None
    weights = [variables, *variables.glob("variables.*")] if is_tuned and variables.is_dir() else []
    for file in (copy.graph, *(copy.assets / name for name in change.assets)):
        own = source.path / file.relative_to(copy.path)
        files.copy_access(own if own.exists() else source.graph, file, *weights)
    if is_tuned:
        files.copy_access(source.graph, copy.plan)
    for folder in (copy.assets, copy.plan.parent):
        if folder.exists() and not (source.path / folder.name).exists():
            files.copy_access(source.path, folder)


def _copy_tree(source: Path, to: Path, left_out: set[Path], ancestors: frozenset[Path]) -> None:
    """Follows links, so that the copy stands alone."""
    if source.resolve() in ancestors:
        raise TfxlaError(f"The link {source} leads in a circle.", "Remove it, then run again.")
    for entry in set(source.iterdir()) - left_out:
        _copy(entry, to / entry.name, left_out, ancestors | {source.resolve()})


def _copy(source: Path, to: Path, left_out: set[Path], ancestors: frozenset[Path]) -> None:
    if source.is_dir():
        to.mkdir()
        _copy_tree(source, to, left_out, ancestors)
        files.sync_folder(to)
    else:
        files.copy(source, to)
    files.copy_access(source, to)
