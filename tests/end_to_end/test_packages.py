"""The project as users get it: built from a clean copy, and used outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from support.commands import output, shell
from support.jvms import skipping_where_unavailable
from support.manual import examples
from support.models import snapshot
from testbed import speech
from testbed.cache import ROOT, cached
from testbed.models import exported
from tfxla.jvm.classpath import classpath, resolve
from tfxla.jvm.maven import executable
from tfxla.runtimes.releases import DEFAULT_VERSION, RELEASES

pytestmark = pytest.mark.slow

NOBODY = 65534
RELEASES_IN_USE = (RELEASES[0].version, DEFAULT_VERSION)  # one for each of the two jars
USERS_MAVEN_REPOSITORY = Path.home() / ".m2/repository"


def borrow_downloads(folder):
    """Maven never edits a jar that it has fetched, so those are linked and not copied."""

    def copy(source, target):
        (os.symlink if source.endswith(".jar") else shutil.copy2)(source, target)

    for release in RELEASES_IN_USE:
        classpath(release)  # which the other tests need too
    if USERS_MAVEN_REPOSITORY.is_dir():
        ignore = shutil.ignore_patterns("tfxla*", "*.part", "*.lock", "*.tmp")
        shutil.copytree(
            USERS_MAVEN_REPOSITORY, folder, ignore=ignore, copy_function=copy, dirs_exist_ok=True
        )


def installed_by_the_user():
    return {
        file: file.stat().st_mtime_ns for file in USERS_MAVEN_REPOSITORY.glob("dev/tfxla/*/*/*")
    }


@pytest.fixture(scope="module", autouse=True)
def maven_repository():
    """A repository of the tests' own, so that they install nothing into the user's."""
    folder, before = cached("maven", borrow_downloads), installed_by_the_user()
    shutil.rmtree(folder / "dev/tfxla", ignore_errors=True)
    with pytest.MonkeyPatch.context() as patch:
        # These runs fetch little, so they are quicker without the second JIT.
        options = f"-XX:TieredStopAtLevel=1 -Dmaven.repo.local={folder}"
        patch.setenv("MAVEN_OPTS", f"{os.getenv('MAVEN_OPTS', '')} {options}")
        yield folder
    assert installed_by_the_user() == before


@pytest.fixture(scope="module")
def outside():
    """A folder that other users can enter, unlike pytest's."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def repository(outside):
    """The working tree as a repository of its own, so that uncommitted work is tested too."""
    copy = outside / "repository"
    for name in output("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        output("git", *arguments, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def dist(repository):
    """This also installs the jars into `maven_repository`."""
    env = {**os.environ, "PYTHONPATH": str(repository / "python")}
    output(sys.executable, "-m", "scripts.package", "install", cwd=repository, env=env)
    return repository / "dist"


def install(folder, requirement, python=sys.executable, **variables):
    """Returns the folder of the commands."""
    output(python, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install"]
    output(*pip, "--no-compile", requirement, cwd=folder, env={**os.environ, **variables})
    return folder / "bin"


@pytest.fixture(scope="module")
def from_wheel(dist, outside):
    # Root's own Python may be in its home, which no other user can enter.
    is_public = all(up.stat().st_mode & 1 for up in Path(sys.executable).resolve().parents)
    python = sys.executable if is_public or os.geteuid() else "/usr/bin/python3"
    return install(outside / "wheel", next(dist.glob("*.whl")), python)


def test_jars_come_with_sources_and_javadoc_and_without_natives(dist):
    for artifact, name in [
        ("tfxla", "XlaOptions"),
        ("tfxla-tf0", "XlaOptions"),
        ("tfxla-spark", "spark/XlaTransformer"),
    ]:
        for kind, suffix in [("", "class"), ("-sources", "java"), ("-javadoc", "html")]:
            (jar,) = dist.glob(f"{artifact}-[0-9]*[0-9]{kind}.jar")
            names = zipfile.ZipFile(jar).namelist()
            assert f"dev/tfxla/{name}.{suffix}" in names
            assert not [each for each in names if re.search(r"^org/|\.(so|dll|dylib)\b", each)]


@pytest.mark.usefixtures("dist")
@pytest.mark.parametrize(
    ("artifact", "brings"), [("tfxla", []), ("tfxla-tf0", []), ("tfxla-spark", ["tfxla", "jna"])]
)
def test_no_artifact_brings_tensorflow_or_spark(
    artifact, brings, maven_repository, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    jars = resolve(artifact, ("dev.tfxla", artifact, "0.1.0", ""))
    assert [jar.parents[1].name for jar in jars] == [artifact, *brings]
    assert jars[0].is_relative_to(maven_repository)


def test_the_readmes_commands_run_from_the_wheel(from_wheel, tmp_path):
    folder = shutil.copytree(exported("speech").folder, tmp_path / "demo-model")
    before = snapshot(folder)
    _, rewriting, serving = examples("README.md", "sh")
    shown = shell(rewriting, tmp_path, from_wheel)
    for expected in ("pos_conv_embed", "The answers are the same", "Rewrote", "Restored"):
        assert expected in shown
    assert snapshot(folder) == before

    (tmp_path / "Serve.java").write_text(examples("README.md", "java")[0])
    assert re.match(r"\d+ logits. XLA ran CALL", shell(serving, tmp_path, from_wheel))


def test_the_main_job_runs_from_a_git_url(repository, models, tmp_path):
    commands = install(tmp_path / "venv", f"git+{repository.as_uri()}")
    shown = output(commands / "tfxla-rewrite", models("speech").folder, "--verify", cwd=tmp_path)
    assert "The answers are the same" in shown
    for release in RELEASES_IN_USE:
        line = output(commands / "tfxla", "classpath", "--tf-java", release, cwd=tmp_path)
        jar = Path(line.split(os.pathsep)[0])
        assert jar.is_relative_to(tmp_path / "venv")
        assert "dev/tfxla/XlaOptions.class" in zipfile.ZipFile(jar).namelist()


@pytest.mark.long
def test_the_source_distribution_installs_without_a_jdk(dist, models, tmp_path):
    bare = {"PATH": "", "JAVA_HOME": ""}
    commands = install(tmp_path / "venv", next(dist.glob("*.tar.gz")), PIP_NO_CACHE_DIR="1", **bare)
    (package,) = commands.parent.glob("lib/*/site-packages/tfxla")
    assert (package / "model/schema.binpb").is_file()
    assert not list(package.rglob("*.jar"))
    folder = models("speech").folder
    assert "To undo" in output(commands / "tfxla-rewrite", folder, env=bare)
    assert "No findings" in output(commands / "tfxla", "inspect", folder, env=bare)
    for arguments in (
        ["verify", folder, folder],
        ["explain", folder],
        ["tune", folder],
        ["doctor"],
        ["classpath"],
    ):
        failed = subprocess.run(
            [commands / "tfxla", *arguments], env=bare, capture_output=True, text=True
        )
        assert (failed.returncode, "Install a JDK" in failed.stderr) == (1, True), failed.stderr


@pytest.mark.usefixtures("dist")
def test_the_example_project_transcribes_a_wav_file(tmp_path):
    with skipping_where_unavailable():
        clip, words = speech.wav_file("0880"), speech.clip("0880")[1]
    project = shutil.copytree(ROOT / "examples/transcribe", tmp_path / "project")
    command = examples("examples/transcribe/README.md", "sh")[1]
    variables = {"MODEL": str(exported("wav2vec2").folder), "CLIP": str(clip)}
    strict = f"{command.strip()} -Dmaven.compiler.failOnWarning=true"
    assert words.upper() in shell(strict, project, executable().parent, **variables)


# In namespaces of its own, where every folder that all may write to is read-only but for one.
CONFINED = f"""
mount --bind "$TFXLA_SCRATCH" "$TFXLA_SCRATCH"
for folder in /tmp /var/tmp /dev/shm; do
  mount --rbind $folder $folder && mount -o remount,bind,ro $folder
done
exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups bash -ec "$0"
"""


@pytest.mark.long
def test_a_user_without_a_home_needs_one_folder_and_one_prefetch(request, outside):
    if (
        sys.platform != "linux"
        or subprocess.run(["unshare", "--mount", "--net", "true"]).returncode
    ):
        pytest.skip("needs root on Linux, to confine another user")
    commands = request.getfixturevalue("from_wheel")
    (scratch := outside / "scratch").mkdir()
    os.chown(scratch, NOBODY, NOBODY)
    folder = shutil.copytree(exported("speech").folder, outside / "model")
    shutil.copy(ROOT / "tests/java_library/Smoke.java", outside)
    shutil.copytree(exported("plain").folder, outside / "plain")
    output("chmod", "-R", "a=rX", folder, outside / "plain")
    before = snapshot(folder)

    def as_nobody(script, *namespaces):
        env = {"PATH": f"{commands}:{os.environ['PATH']}", "HOME": "/nonexistent"}
        env["TFXLA_SCRATCH"] = str(scratch)
        command = ["unshare", "--mount", *namespaces, "bash", "-ec", CONFINED, script]
        return output(*command, cwd=outside, env=env)

    as_nobody(examples("docs/deployment.md", "sh")[1].splitlines()[-1])
    shown = as_nobody(
        """
        tfxla inspect model
        tfxla-rewrite model 2>&1 || true
        tfxla-rewrite model --verify -o scratch/stripped
        tfxla explain plain
        tfxla tune model --budget 1 -o scratch/tuned
        tfxla doctor
        java -Djava.io.tmpdir=scratch -cp "$(tfxla classpath)" Smoke.java plain
        """,
        "--net",
    )
    for expected in (
        "xla_marks",
        "model is read-only",
        "The answers are the same",
        "XLA compiles nothing",
        "Wrote scratch/tuned",
        "XLA works",
        "load true\nenable true",
    ):
        assert expected in shown
    assert snapshot(folder) == before
