"""The library without the harness: on each release's oldest JDK, and on the module path."""

import re
import subprocess
from pathlib import Path

import pytest

from support.commands import joined, output
from support.jvms import javac
from testbed.jdks import old_java
from tfxla.jvm.classpath import classpath
from tfxla.jvm.jdk import require_java

SOURCE = Path(__file__).with_name("Smoke.java")
WORKING = {"load": "true", "enable": "true", "compile": "2.0"}


@pytest.fixture
def smoke(jvms, release, loadable, tmp_path):
    level = 8 if release == "0.4.0" else 11
    options = ["-Xlint:all,-options,-path", "--release", level, "-cp", joined(classpath(release))]
    printed = jvms.cpu().call(javac, *options, "-d", tmp_path, SOURCE)
    # TensorFlow's own classes draw warnings. Ours must not, though no annotation's jar is here.
    warnings = [line for line in printed.splitlines() if "warning:" in line]
    assert [
        line for line in warnings if not re.search(r"\(/?org/(tensorflow|bytedeco)/", line)
    ] == []
    folder = loadable("plain").folder

    def run(java, *options):
        result = subprocess.run([java, *options, "Smoke", folder], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr[-1500:]
        return dict(line.split(" ", 1) for line in result.stdout.splitlines())

    return run


@pytest.mark.slow
def test_oldest_jdk(smoke, release, tmp_path):
    version = 8 if release == "0.4.0" else 11
    java = old_java(version)
    if java is None:
        pytest.skip(f"needs JDK {version}: set JDK{version}_HOME, or install micromamba")
    shown = smoke(java, "-cp", joined([tmp_path, *classpath(release)]))
    assert shown == {"java": "1.8" if version == 8 else "11", **WORKING}


def test_module_path_names_what_to_open(smoke, release, tmp_path):
    # The jars of natives are resources, and would clash with the modules' names.
    natives = [jar for jar in classpath(release) if re.search("-(linux|macosx|windows)-", jar.name)]
    modules = [jar for jar in classpath(release) if jar not in natives]
    options = ["-p", joined(modules), "--add-modules", "ALL-MODULE-PATH"]
    options += ["-cp", joined([tmp_path, *natives])]

    shown = smoke(require_java(), *options)
    del shown["java"]
    refused = {step for step, outcome in shown.items() if outcome != WORKING[step]}
    automatic, hides_c_api = release == "0.4.0", release == "0.5.0"
    assert refused == (set() if automatic else {*WORKING} if hides_c_api else {"enable", "compile"})

    if refused:
        advised = re.search(r"Start the JVM with (.*)", shown["enable"])[1].split()
        assert WORKING.items() <= smoke(require_java(), *options, *advised).items()


@pytest.mark.slow
@pytest.mark.long
def test_virtual_threads_wait_without_pinning(models):
    """On 21, since from 24 on a monitor does not pin either."""
    if (java := old_java(21)) is None:
        pytest.skip("needs JDK 21: set JDK21_HOME, or install micromamba")
    one_carrier = [
        f"-Djdk.virtualThreadScheduler.{key}=1" for key in ("parallelism", "maxPoolSize")
    ]
    program = [SOURCE.with_name("VirtualThreads.java"), models("plain").folder]
    shown = output(java, *one_carrier, "-cp", joined(classpath()), *program, timeout=300)
    assert shown.strip() == "{32=1}"
