"""The library without the harness: on each release's oldest JDK, and on the module path."""

import re
import subprocess
from pathlib import Path

import pytest

from support.commands import joined
from testbed.jdks import old_java
from tfxla.jvm.classpath import classpath
from tfxla.jvm.jdk import require_java

WORKING = {"load": "true", "enable": "true", "compile": "2.0"}


@pytest.fixture
def smoke(release, loadable, tmp_path):
    source = Path(__file__).with_name("Smoke.java")
    javac = [require_java().with_name("javac"), "-Xlint:all,-options,-classfile,-path", "-Werror"]
    level = "8" if release == "0.4.0" else "11"
    jars = joined(classpath(release))
    subprocess.run([*javac, "--release", level, "-cp", jars, "-d", tmp_path, source], check=True)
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
    natives = [jar for jar in classpath(release) if "-linux-" in jar.name or "-macosx-" in jar.name]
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
