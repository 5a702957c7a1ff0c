"""A new release is one row and its generated data."""

import json
import os
import shutil
from pathlib import Path

import pytest

import tfxla
from support.commands import run
from tfxla.runtimes.releases import NEWEST, RELEASES, find_release


def test_a_row_with_its_data_is_a_release(models, tmp_path):
    copy = tmp_path / "source" / "tfxla"
    shutil.copytree(Path(tfxla.__file__).parent, copy, ignore=shutil.ignore_patterns("jars"))
    table, row = copy / "runtimes/releases.py", 'Release("9.9.0", "9.9", "9.9.9", jax_convention=9)'
    table.write_text(table.read_text().replace(")\nNEWEST", f"    {row},\n)\nNEWEST"))
    for file in copy.glob(f"runtimes/data/{NEWEST.version}.*"):
        shutil.copy(file, file.with_name(file.name.replace(NEWEST.version, "9.9.0")))
    env = {**os.environ, "PYTHONPATH": str(copy.parent)}

    def report(*command):
        return json.loads(run(*command, "--json", env=env).stdout)

    inspected = report("tfxla", "inspect", models("jax_module").folder, "--target", "9.9.0")
    assert inspected["target"] == "9.9.0"
    kinds = {finding["kind"] for finding in inspected["graphs"][0]["findings"]}
    assert kinds == {"xla_marks", "jax_platform"}, "and no jax_version"
    rewritten = report("tfxla-rewrite", models("speech").folder, "--target", "9.9.1")
    assert (rewritten["changed"], rewritten["target"]) == (True, "9.9.1")


@pytest.mark.parametrize(
    ("version", "expected"),
    [("0.4.2", RELEASES[0]), ("0.4.0-SNAPSHOT", RELEASES[0]), ("0.40.0", None), ("unknown", None)],
)
def test_a_reported_version_is_known_by_its_line(version, expected):
    assert find_release(version) == expected
