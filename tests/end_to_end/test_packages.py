"""The project as users get it: built from a clean copy, and used outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from support.commands import joined, output, shell
from support.jvms import javac, skipping_where_unavailable
from support.manual import examples
from support.models import snapshot
from testbed import speech
from testbed.cache import ROOT, cached
from testbed.driving import run_model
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
    env = {**os.environ, "PYTHONPATH": str(repository / "python")}
    output(sys.executable, "-m", "scripts.package", cwd=repository, env=env)
    return repository / "dist"


def install(folder, requirement, python=sys.executable, *others, **variables):
    """Returns the folder of the commands."""
    output(python, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install"]
    output(*pip, "--no-compile", requirement, *others, cwd=folder, env={**os.environ, **variables})
    return folder / "bin"


@pytest.fixture(scope="module")
def from_wheel(dist, outside):
    # Root's own Python may be in its home, which no other user can enter.
    is_public = all(up.stat().st_mode & 1 for up in Path(sys.executable).resolve().parents)
    python = sys.executable if is_public or os.geteuid() else "/usr/bin/python3"
    return install(outside / "wheel", f"{next(dist.glob('*.whl'))}[pytest]", python, "pytest-xdist")


@pytest.fixture(scope="module")
def installed_jars(from_wheel, outside):
    """In `maven_repository`, as a user without a clone puts them there."""
    assert "dev.tfxla:tfxla-spark:" in output(from_wheel / "tfxla", "install-jars", cwd=outside)


def test_jars_come_with_sources_and_javadoc_and_without_natives(dist):
    for artifact, name in [
        ("tfxla", "XlaOptions"),
        ("tfxla-tf0", "XlaOptions"),
        ("tfxla-spark", "spark/XlaTransformer"),
        ("tfxla-program", "program/XlaProgram"),
    ]:
        for kind, suffix in [("", "class"), ("-sources", "java"), ("-javadoc", "html")]:
            (jar,) = dist.glob(f"{artifact}-[0-9]*[0-9]{kind}.jar")
            names = zipfile.ZipFile(jar).namelist()
            assert f"dev/tfxla/{name}.{suffix}" in names
            assert not [each for each in names if re.search(r"^org/|\.(so|dll|dylib)\b", each)]


@pytest.mark.usefixtures("installed_jars")
@pytest.mark.parametrize(
    ("artifact", "brings"),
    [("tfxla", []), ("tfxla-tf0", []), ("tfxla-program", []), ("tfxla-spark", ["tfxla", "jna"])],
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
    _, rewriting, serving, _ = examples("README.md", "sh")
    shown = shell(rewriting, tmp_path, from_wheel)
    for expected in ("pos_conv_embed", "The answers are the same", "Rewrote", "Restored"):
        assert expected in shown
    assert snapshot(folder) == before

    (tmp_path / "Serve.java").write_text(examples("README.md", "java")[0])
    assert re.match(r"\d+ logits. XLA ran CALL", shell(serving, tmp_path, from_wheel))


RANKER = """
package example;
import dev.tfxla.*;
public class Ranker {
  private final XlaModel model;
  public Ranker(java.nio.file.Path folder) { model = XlaModel.load(folder); }
  public float[] rank(double[] x) {
    try (XlaResult result = model.call(XlaInputs.of("x", x, 1, 4))) { return result.floats("y"); }
  }
}
"""
OUTCOMES = """
import os
import pytest
import tensorflow

def test_an_assertion_shows_its_values(tfxla_jvm, tf_java):
    assert tfxla_jvm.java("java.lang.Math").max(1, 2) == 3

def test_a_skip_stays_one(tfxla_jvm):
    pytest.skip("in the child")

def test_a_crash_fails_one_test(tfxla_jvm):
    os.abort()

def test_the_next_has_a_new_jvm(tfxla_jvm, tmp_path):
    assert tfxla_jvm.java("java.io.File")(str(tmp_path)).isDirectory()

@pytest.mark.tfxla_fresh_jvm
def test_flags_need_a_fresh_one(tfxla_jvm):
    tfxla_jvm.java("dev.tfxla.XlaFlags").builder().oneDnn(False).build().apply()
"""


def test_the_manuals_tests_pass_from_the_wheel(from_wheel, models, jvms, tmp_path):
    models("speech").folder.rename(tmp_path / "demo-model")
    models("plain").folder.rename(tmp_path / "model")
    (tmp_path / "Ranker.java").write_text(RANKER)
    jvms.cpu().call(javac, "-cp", joined(classpath()), "-d", tmp_path, tmp_path / "Ranker.java")
    (tmp_path / "target").mkdir()
    with zipfile.ZipFile(tmp_path / "target/ranker.jar", "w") as jar:
        jar.write(tmp_path / "example/Ranker.class", "example/Ranker.class")
    (tmp_path / "pytest.ini").write_text(examples("docs/testing.md", "ini")[0])
    tests = [examples("README.md", "python")[0], *examples("docs/testing.md", "python")[1:]]
    (tmp_path / "test_mine.py").write_text("\n\n".join(tests))
    command = examples("docs/testing.md", "sh")[0].strip()
    assert " 6 passed" in shell(f"{command} -n 2", tmp_path, from_wheel)


def test_each_outcome_in_a_jvm_reaches_pytest(from_wheel, tmp_path):
    (tmp_path / "tensorflow.py").write_text("")  # which the child must never import
    (tmp_path / "test_mine.py").write_text(OUTCOMES)
    shown = shell("pytest -rs || true", tmp_path, from_wheel)
    for expected in (
        "2 failed, 2 passed, 1 skipped",
        "assert 2 == 3",
        "max(1, 2) == 3",
        "died",
        "in the child",
    ):
        assert expected in shown


UNUSED = """
import sys

def test_imports():
    assert {"numpy", "jpype", "google.protobuf", "psutil"}.isdisjoint(sys.modules)
    assert {name for name in sys.modules if name.startswith("tfxla.")} == {
        "tfxla.testing", "tfxla.testing.plugin"
    }
"""


def test_a_suite_that_does_not_use_the_plug_in_imports_next_to_nothing(from_wheel, tmp_path):
    (tmp_path / "test_mine.py").write_text(UNUSED)
    assert " 1 passed" in shell("pytest -p no:xdist", tmp_path, from_wheel)


@pytest.mark.long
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


@pytest.mark.usefixtures("installed_jars")
def test_the_example_project_transcribes_a_wav_file(tmp_path):
    with skipping_where_unavailable():
        clip, words = speech.wav_file("0880"), speech.clip("0880")[1]
    project = shutil.copytree(ROOT / "examples/transcribe", tmp_path / "project")
    command = examples("examples/transcribe/README.md", "sh")[1]
    variables = {"MODEL": str(exported("wav2vec2").folder), "CLIP": str(clip)}
    strict = f"{command.strip()} -Dmaven.compiler.failOnWarning=true"
    assert words.upper() in shell(strict, project, executable().parent, **variables)


@pytest.mark.long
@pytest.mark.usefixtures("installed_jars")
def test_the_example_recommender_is_trained_built_and_called_without_tensorflow(jvms, tmp_path):
    project = shutil.copytree(ROOT / "examples/recommender", tmp_path / "project")
    building, calling = examples("examples/recommender/README.md", "sh")
    assert examples("README.md", "sh")[3].strip() in building
    assert "Built recommender.jar" in shell(building, project)
    strict = f"{calling.strip()} -Dmaven.compiler.failOnWarning=true"
    shown = re.search(r"\[[\d., E-]+\]", shell(strict, project, executable().parent))[0]
    source = (project / "src/main/java/example/Recommend.java").read_text()
    ids, stats = (it.replace("f", "").split(",") for it in re.findall(r"= \{(.*)\};", source))
    inputs = {"ids": np.int32(ids).reshape(2, -1), "stats": np.float32(stats).reshape(2, -1)}
    wanted = jvms.cpu().call(run_model, project / "model", inputs).outputs["click"].ravel()
    np.testing.assert_allclose(json.loads(shown), wanted, rtol=1e-4)
    assert abs(wanted[0] - wanted[1]) > 0.01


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


USERS_TEST = """
import numpy as np
import tensorflow as tf
from tfxla.testing import assert_no_xla, assert_outputs_match

def test_stripped_wav2vec2(tfxla_serve):
    audio = np.load("clip.npy")
    logits = tf.saved_model.load("original").signatures["serving_default"](tf.constant(audio))
    model = tfxla_serve("stripped")
    assert_outputs_match(model(input_values=audio), logits)
    assert_no_xla(model.trace(input_values=audio))
"""


@pytest.mark.long
def test_a_user_checks_stripped_wav2vec2_against_pythons_logits(dist, tmp_path):
    wheel = f"{next(dist.glob('*.whl'))}[pytest]"
    commands = install(tmp_path / "venv", wheel, sys.executable, "tensorflow-cpu==2.18.1")
    with skipping_where_unavailable():
        np.save(tmp_path / "clip.npy", speech.clip("0880")[0])
    (tmp_path / "original").symlink_to(exported("wav2vec2").folder)
    (tmp_path / "test_mine.py").write_text(USERS_TEST)
    script = "tfxla-rewrite original -o stripped; pytest --tf-java 1.1.0 --tf-java 0.5.0"
    assert " 2 passed" in shell(script, tmp_path, commands)
