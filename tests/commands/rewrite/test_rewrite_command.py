import os
import shlex
import shutil
import sys

import pytest

from support.commands import BIN, report, run
from support.models import snapshot


def test_report_says_what_where_why_and_how_to_undo(models, tmp_path):
    folder = models("speech").folder.rename(tmp_path / "модель $(x) 'a'")
    before = snapshot(folder)
    text = run("tfxla-rewrite", folder, "--verbose").stdout
    assert "removed _XlaMustCompile from the call, because" in text
    assert "pos_conv_embed/PartitionedCall in __inference_" in text
    assert "Nothing to change" in run("tfxla-rewrite", folder).stdout

    run(*shlex.split(text.split("To undo: ")[1]))
    assert snapshot(folder) == before


def test_json_is_alone_on_standard_output(models):
    folder = models("depthwise").folder
    result = report("tfxla-rewrite", folder)
    edits = result.pop("edits")
    assert result.pop("verification")["passed"]
    assert result == {
        "action": "strip",
        "model": str(folder),
        "output": None,
        "dry_run": False,
        "changed": True,
        "restored": [],
        "warnings": [],
        "undo": f"tfxla-rewrite --undo {folder}",
        "target": None,
        "oldest_release": "0.5.0",
    }
    assert {edit["kind"] for edit in edits} == {"mark_removed", "depthwise"}
    assert edits[0].keys() == {"kind", "place", "change", "reason"}
    assert edits[0]["place"].keys() == {"tags", "function", "node"}
    assert report("tfxla-rewrite", folder, "--undo")["restored"][0] == "saved_model.pb"


def truncate(path, size):
    os.truncate(path, size if size >= 0 else path.stat().st_size // 2)


def empty(folder):
    shutil.rmtree(folder)
    folder.mkdir()


SHARD = "variables/variables.data-00000-of-00001"
BAD_MODELS = {
    "missing": (shutil.rmtree, "does not exist"),
    "empty folder": (empty, "no saved_model.pb"),
    "empty graph": (lambda f: truncate(f / "saved_model.pb", 0), "is empty"),
    "cut after a field": (lambda f: truncate(f / "saved_model.pb", 2), "truncated"),
    "cut in half": (lambda f: truncate(f / "saved_model.pb", -1), "truncated"),
    "cut index": (lambda f: truncate(f / "variables/variables.index", -1), "truncated"),
    "cut weights": (lambda f: truncate(f / SHARD, -1), "truncated"),
    "no weights": (lambda f: (f / SHARD).unlink(), "is missing"),
    "no variables": (lambda f: shutil.rmtree(f / "variables"), "is missing"),
    "read-only folder": (lambda f: f.chmod(0o555), "read-only"),
    "read-only graph": (lambda f: (f / "saved_model.pb").chmod(0o444), "read-only"),
}


@pytest.mark.parametrize(("spoil", "expected"), BAD_MODELS.values(), ids=BAD_MODELS)
def test_bad_model_gets_one_message_and_is_untouched(models, tmp_path, spoil, expected):
    folder = models("speech").folder
    spoil(folder)
    before = snapshot(tmp_path)
    result = run("tfxla-rewrite", folder, status=1)
    cause, remedy = result.stderr.splitlines()
    assert expected in cause
    assert remedy
    assert result.stdout == ""
    assert snapshot(tmp_path) == before


def test_failure_is_json_too(tmp_path):
    error = report("tfxla-rewrite", tmp_path / "absent", status=1)["error"]
    assert error.keys() == {"cause", "details", "remedy"}


def test_read_only_model_can_be_copied(models, tmp_path):
    folder = models("speech").folder
    for path in [*folder.rglob("*"), folder]:
        path.chmod(0o555)
    run("tfxla-rewrite", folder, "-o", tmp_path / "out")
    assert report("tfxla-rewrite", tmp_path / "out", "--add")["changed"]


@pytest.mark.parametrize(
    "arguments",
    ["--add --strip", "--undo -o x", "--signature s", "--add --no-lower", "--undo --target 0.4.0"],
)
def test_wrong_usage_exits_2(tmp_path, arguments):
    assert "usage:" in run("tfxla-rewrite", tmp_path, *arguments.split(), status=2).stderr


def test_names_from_the_model_stay_text(models):
    folder = models("hostile_name").folder
    shown = run("tfxla-rewrite", folder, "--add", "--dry-run").stdout
    shown += run("tfxla-rewrite", folder, "--add", "--signature", "x", status=1).stderr
    assert shown.count(r"\x1b[2Jwiped\nline") == 2
    assert "\x1b" not in shown


def test_strip_needs_neither_java_nor_tensorflow(models):
    arguments = ["-X", "importtime", BIN / "tfxla-rewrite", models("speech").folder]
    log = run(sys.executable, *arguments, env={"PATH": ""}).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "tfxla.commands.rewrite.command" in imported
    assert not imported & {"tensorflow", "jpype", "numpy"}
