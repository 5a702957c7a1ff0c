"""The project as a new user gets it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from testbed.models import ROOT

pytestmark = pytest.mark.slow


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a repository of its own, so that uncommitted work is tested too."""
    copy = tmp_path / "repository"
    for name in output("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        output("git", *arguments, cwd=copy)
    return copy


def test_pip_install_from_git_gives_working_commands(repository, models, tmp_path):
    output(sys.executable, "-m", "venv", tmp_path / "venv")
    bin_ = tmp_path / "venv/bin"
    output(bin_ / "pip", "install", "--no-compile", f"git+{repository.as_uri()}", cwd=tmp_path)
    shutil.rmtree(repository)

    model = models("speech").folder
    assert "To undo" in output(bin_ / "tfxla-rewrite", model, cwd=tmp_path, env={"PATH": ""})
    for release in ("0.4.0", "1.1.0"):
        line = output(bin_ / "tfxla", "classpath", "--tf-java", release, cwd=tmp_path)
        jar = Path(line.split(os.pathsep)[0])
        assert jar.is_relative_to(tmp_path / "venv")
        assert "dev/tfxla/XlaOptions.class" in zipfile.ZipFile(jar).namelist()


def test_wheel_builds_without_a_jdk(repository):
    output(
        sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=repository, env={"PATH": ""}
    )
    names = zipfile.ZipFile(next(repository.glob("dist/*.whl"))).namelist()
    assert "tfxla/model/schema.binpb" in names
    assert not [name for name in names if name.endswith(".jar")]


def test_demo_shows_the_main_job():
    shown = output(sys.executable, "-m", "examples", cwd=ROOT)
    for expected in ("registered compiler", "with 0 compiled parts", "After:  XLA ran CLUSTER"):
        assert expected in shown
