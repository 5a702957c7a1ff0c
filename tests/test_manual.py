"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess

import pytest

from testbed.models import ROOT, exported
from tfxla.jvm.classpath import classpath
from tfxla.jvm.jdk import require_java

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.slow
def test_bert_set_up_runs(tmp_path):
    source = re.search(r"```java\n(.*?)```", (ROOT / "docs/java/serving.md").read_text(), re.S)[1]
    (tmp_path / "Bert.java").write_text(source)
    jars = os.pathsep.join(map(str, classpath()))
    command = [require_java(), "-cp", jars, "Bert.java", exported("minilm").folder, "cache"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    assert "[1, 3, 384]" in result.stdout
    assert "1 calls, 3 compilations" in result.stdout
    assert list((tmp_path / "cache").glob("v1-*/*"))
