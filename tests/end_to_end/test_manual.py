"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest

from support.commands import joined, output, shell
from support.manual import examples
from testbed.cache import ROOT
from testbed.models import exported
from tfxla.jvm.classpath import classpath
from tfxla.jvm.jdk import require_java

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize(
    ("page", "number", "model"),
    [
        *(("docs/rewrite.md", number, "speech") for number in range(3)),
        ("docs/troubleshooting.md", 0, "keras3_saved"),
    ],
)
def test_the_output_shown_is_what_the_command_prints(page, number, model, models, tmp_path):
    def lines(text):  # TensorFlow numbers its functions anew in each export
        return {line.strip() for line in re.sub(r"_\d+", "", text).splitlines()}

    models(model).folder.rename(tmp_path / ("demo-model" if model == "speech" else model))
    command, shown = examples(page, "console")[number].removeprefix("$ ").split("\n", 1)
    printed = shell(command, tmp_path).replace(str(tmp_path), "/path/to")
    assert lines(shown) - lines(printed) <= {"..."}


@pytest.mark.slow
def test_the_walk_throughs_service_gives_the_scores_shown(tmp_path):
    """On the export as it is. test_cross_encoder.py tunes the same model."""
    page, export = "docs/walkthrough.md", exported("cross_encoder")
    (source := tmp_path / "Reranker.java").write_text(examples(page, "java")[0])
    shown = re.findall(r"-d '(.*)' \S+/score\n(.*)", examples(page, "console")[-1])
    assert len(shown) == 2
    longest = " ".join(map(str, export.inputs()["input_ids"][-1]))
    expected = [*shown, (longest, export.outputs()["logits"][-1, 0])]

    def score(port, ids):
        with closing(HTTPConnection("localhost", port, timeout=300)) as connection:
            connection.request("POST", "/score", ids)
            response = connection.getresponse()
            return float(response.read()) if response.status == 200 else response.reason

    command = [require_java(), "-cp", joined(classpath()), source, export.folder, "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            port = int(service.stdout.readline().removeprefix("Listening on port "))
            for ids, value in expected:
                assert score(port, ids) == pytest.approx(float(value), abs=1e-3)
            assert score(port, "101 30522 102") == "Bad Request"
        finally:
            service.kill()


@pytest.mark.slow
@pytest.mark.long
def test_bert_set_up_runs(tmp_path):
    (tmp_path / "Bert.java").write_text(examples("docs/serving.md", "java")[0])
    jars = joined(classpath())
    command = [require_java(), "-cp", jars, "Bert.java", exported("minilm").folder, "cache"]
    shown = output(*command, cwd=tmp_path)
    assert "[1, 3, 384]" in shown
    assert "1 calls, 3 compilations" in shown
    assert list((tmp_path / "cache").glob("v1-*/*"))


@pytest.mark.slow
def test_demo_shows_the_main_job(tmp_path):
    shown = output(
        sys.executable, "-m", "examples", cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(ROOT)}
    )
    for expected in ("registered compiler", "with 0 compiled parts", "After:  XLA ran CLUSTER"):
        assert expected in shown
    assert (tmp_path / "demo-model" / "saved_model.pb").is_file()
