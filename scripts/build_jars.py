"""Builds the jars, and copies them with their POMs into the package. Arguments go to Maven."""

import hashlib
import re
import shutil
import sys
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.jvm.classpath import JARS
from tfxla.jvm.maven import run_maven

ROOT = Path(__file__).parents[1]
_IF_STALE = "--if-stale"
_ARTIFACTS = {
    "tf1": "tfxla",
    "tf0": "tfxla-tf0",
    "spark": "tfxla-spark",
    "program": "tfxla-program",
}


def build_jars(*arguments: str) -> str:
    """Returns what Maven printed. `--if-stale` skips a build that has passed its tests before."""
    passed = ROOT / "java/tf1/target/passed"
    if (
        _IF_STALE in arguments
        and JARS.is_dir()
        and passed.exists()
        and passed.read_text() == _digest()
    ):
        return ""
    passed.unlink(missing_ok=True)
    log = run_maven(
        ROOT, *(it for it in arguments if it != _IF_STALE), purpose="build the Java library"
    )
    if set(arguments) <= {"package", "-Plint", _IF_STALE}:
        passed.write_text(_digest())
    JARS.mkdir(exist_ok=True)
    shutil.copyfile(ROOT / "pom.xml", JARS / "tfxla-parent.pom")
    chosen = next((it for it in arguments if it.startswith("--projects=")), None)
    for module, artifact in _ARTIFACTS.items():
        if chosen is None or f"java/{module}" in chosen:
            shutil.copyfile(built_jar(module), JARS / f"{artifact}.jar")
            shutil.copyfile(ROOT / "java" / module / "pom.xml", JARS / f"{artifact}.pom")
    return log


def _digest() -> str:
    patterns = ("pom.xml", "java/*/pom.xml", "java/**/src/**/*", "python/tfxla/runtimes/facts/*.t*")
    files = sorted(file for each in patterns for file in ROOT.glob(each) if file.is_file())
    return hashlib.sha256(b"".join(bytes(file) + file.read_bytes() for file in files)).hexdigest()


def built_jar(module: str, root: Path = ROOT) -> Path:
    built = (root / "java" / module / "target").glob("tfxla-*[0-9].jar")
    return max(built, key=lambda jar: jar.stat().st_mtime)


if __name__ == "__main__":
    try:
        for line in build_jars(*sys.argv[1:]).splitlines():
            if re.search(r"Tests run: .*\d$|Installing .*\d\.jar$", line):
                print(line)
    except TfxlaError as error:
        sys.exit(str(error))
