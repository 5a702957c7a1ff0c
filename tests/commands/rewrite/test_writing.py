"""In place, to a copy, and back."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from support.models import editing, read, snapshot
from tfxla import TfxlaError, rewrite, undo
from tfxla.model.copying import write_copy
from tfxla.model.folder import Change, locate


@pytest.fixture
def folder(models):
    return models("speech").folder


def test_undo_restores_the_folder_exactly_after_several_rewrites(folder):
    (folder / "saved_model.pb").chmod(0o640)
    before, mode = snapshot(folder), (folder / "saved_model.pb").stat().st_mode
    for options in ({"lower": False}, {"add": True}, {"target": "0.4.0"}):
        assert rewrite(folder, **options).changed
    assert (folder / "saved_model.pb").stat().st_mode == mode

    assert undo(folder).restored == ("saved_model.pb", "fingerprint.pb")
    assert snapshot(folder) == before
    assert not undo(folder).changed


def test_dry_runs_write_nothing(folder, tmp_path):
    before = snapshot(tmp_path)
    assert rewrite(folder, dry_run=True).changed
    assert rewrite(folder, dry_run=True, output=tmp_path / "out").changed
    assert snapshot(tmp_path) == before
    rewrite(folder)
    before = snapshot(tmp_path)
    assert undo(folder, dry_run=True).changed
    assert snapshot(tmp_path) == before


def test_undo_follows_a_moved_model(folder):
    before = snapshot(folder)
    rewrite(folder)
    moved = shutil.copytree(folder, folder.with_name("moved"))
    undo(moved)
    assert snapshot(moved) == before


def test_format_1_as_documented_is_read(folder):
    """Written from docs/formats.md, not by the code under test. It must open in every release."""

    def sha256(name):
        return hashlib.sha256((folder / name).read_bytes()).hexdigest()

    def state():
        return {
            "graph": sha256("saved_model.pb"),
            "checkpoint": sha256("variables/variables.index"),
        }

    before, original = snapshot(folder), state()
    names = ["saved_model.pb", "fingerprint.pb"]
    saved = [{"name": name, "sha256": sha256(name), "link": None} for name in names]
    (folder / "tfxla-undo/original").mkdir(parents=True)
    for name in names:
        shutil.copy2(folder / name, folder / "tfxla-undo/original")
    (folder / "fingerprint.pb").unlink()
    with editing(folder) as model:
        model.meta_graphs[0].graph_def.node.add(name="added", op="NoOp")
    manifest = {"format": 1, "original": original, "rewrites": [state()], "files": saved}
    (folder / "tfxla-undo/manifest.json").write_text(json.dumps({**manifest, "added": []}))

    undo(folder)
    assert snapshot(folder) == before


def test_undo_refuses_a_model_that_was_exported_again(folder, models):
    rewrite(folder)
    shutil.copytree(models("depthwise").folder, folder, dirs_exist_ok=True)
    before = snapshot(folder)
    with pytest.raises(TfxlaError, match="changed after the last rewrite"):
        undo(folder)
    assert snapshot(folder) == before

    assert "exported again" in rewrite(folder).warnings[0]
    undo(folder)
    assert snapshot(folder) == snapshot(models("depthwise").folder)


def test_undo_is_tied_to_the_checkpoint_and_the_original_is_kept(folder, models):
    original = (folder / "saved_model.pb").read_bytes()
    rewrite(folder)
    shutil.copytree(models("plain").folder / "variables", folder / "variables", dirs_exist_ok=True)
    with pytest.raises(TfxlaError, match=r"The variables in .* changed"):
        undo(folder)
    assert any("tfxla-undo.1" in warning for warning in rewrite(folder, add=True).warnings)
    assert (folder / "tfxla-undo.1/original/saved_model.pb").read_bytes() == original


@pytest.mark.parametrize(
    ("file", "damage", "expected"),
    [
        ("manifest.json", lambda data: data[:40], "damaged"),
        ("manifest.json", lambda data: b"[]", "damaged"),
        ("manifest.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "newer tfxla"),
        ("manifest.json", lambda data: data.replace(b"fingerprint.pb", b"../outside"), "damaged"),
        ("original/saved_model.pb", lambda data: data[:-1], "missing or damaged"),
    ],
)
def test_bad_undo_data_is_refused(folder, tmp_path, file, damage, expected):
    rewrite(folder)
    path = folder / "tfxla-undo" / file
    path.write_bytes(damage(path.read_bytes()))
    before = snapshot(tmp_path)
    with pytest.raises(TfxlaError, match=expected):
        undo(folder)
    assert snapshot(tmp_path) == before


def test_links_of_a_model_cache_are_never_written_through(folder, tmp_path):
    linked = tmp_path / "snapshot"
    linked.mkdir()
    for entry in folder.iterdir():
        (linked / entry.name).symlink_to(os.path.relpath(entry, linked))
    blobs, links = snapshot(folder), snapshot(linked)

    rewrite(linked, output=tmp_path / "copy")
    rewrite(linked)
    assert snapshot(folder) == blobs
    assert read(linked) == read(tmp_path / "copy") != read(folder)
    assert not any(path.is_symlink() for path in (tmp_path / "copy").rglob("*"))
    undo(linked)
    assert snapshot(linked) == links


def test_output_is_a_whole_model_and_the_source_is_untouched(models, tmp_path):
    source = models("stateful").folder
    before = snapshot(source)
    assert not rewrite(source, output=tmp_path / "new" / "same").changed
    assert snapshot(tmp_path / "new" / "same") == before == snapshot(source)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["same"]


needs_modes = pytest.mark.skipif(sys.platform == "win32", reason="it has no such permissions")


def modes(folder):
    return {(path.is_dir(), path.stat().st_mode & 0o777) for path in [folder, *folder.rglob("*")]}


@needs_modes
@pytest.mark.parametrize(("for_files", "for_folders"), [(0o600, 0o700), (0o660, 0o770)])
def test_output_keeps_the_permissions(models, tmp_path, monkeypatch, for_files, for_folders):
    source = models("large_constants").folder
    shutil.rmtree(source / "assets")
    for path in [source, *source.rglob("*")]:
        path.chmod(for_folders if path.is_dir() else for_files)
    staged, sync, seen = tmp_path / ".out.tfxla-scratch", os.fsync, set()

    def watching(descriptor):
        if staged.exists() and modes(staged) != modes(source):
            seen.add(staged.stat().st_mode & 0o777)
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", watching)
    rewrite(source, add=True, cures=["variables"], output=tmp_path / "out", verify=False)
    assert list((tmp_path / "out").glob("assets/tfxla-*"))
    assert modes(tmp_path / "out") == modes(source)
    assert seen == {0o700}


@needs_modes
def test_what_tuning_makes_of_private_weights_is_private(folder, tmp_path):
    (folder / "saved_model.pb").chmod(0o644)
    (folder / "variables/variables.data-00000-of-00001").chmod(0o600)
    change = Change(b"graph", {"tfxla-0.tensor": b"weights"}, b"plan", needs_checkpoint=False)
    write_copy(locate(folder), tmp_path / "out", change)
    for name in ("saved_model.pb", "assets/tfxla-0.tensor"):
        assert modes(tmp_path / "out" / name) == {(False, 0o600)}


@needs_modes
def test_a_bare_graphs_copy_keeps_its_permissions(models, tmp_path):
    (source := models("frozen_graph").folder / "frozen.pb").chmod(0o640)
    assert rewrite(source, output=tmp_path / "out.pb").changed
    assert modes(tmp_path / "out.pb") == {(False, 0o640)}


@pytest.mark.parametrize(
    ("output", "expected"), [(".", "own folder"), ("inner", "inside"), ("..", "already exists")]
)
def test_unsafe_output_is_refused(folder, tmp_path, output, expected):
    before = snapshot(tmp_path)
    with pytest.raises(TfxlaError, match=expected):
        rewrite(folder, output=folder / output)
    assert snapshot(tmp_path) == before


def test_the_models_folder_is_known_under_another_name(folder, tmp_path, monkeypatch):
    """As on macOS, where a name in another case is the same folder, and resolves to itself."""
    (alias := tmp_path / "alias").symlink_to(folder)
    monkeypatch.setattr(Path, "resolve", Path.absolute)
    with pytest.raises(TfxlaError, match="inside it"):
        rewrite(folder, output=alias / "inner")
