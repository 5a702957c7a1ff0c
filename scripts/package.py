"""Builds the wheel, the source distribution and the jars into dist/. Arguments go to Maven."""

import shutil
import subprocess
import sys

from scripts.build_jars import ROOT, build_jars, built_jar
from tfxla.errors import TfxlaError

_DIST = ROOT / "dist"


def package(*arguments: str) -> None:
    shutil.rmtree(_DIST, ignore_errors=True)
    command = [sys.executable, "-m", "hatchling", "build"]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if built.returncode:
        raise TfxlaError(
            "The wheel could not be built.",
            "Its build printed the lines above.",
            built.stderr.splitlines()[-20:],
        )
    build_jars("-Prelease", "-Dmaven.test.skip=true", *(arguments or ["package"]))
    for jar in map(built_jar, ("tf1", "tf0", "spark", "program")):
        for kind in ("", "-sources", "-javadoc"):
            shutil.copy(jar.with_stem(jar.stem + kind), _DIST)
    print(*sorted(path.relative_to(ROOT) for path in _DIST.iterdir()), sep="\n")


if __name__ == "__main__":
    try:
        package(*sys.argv[1:])
    except TfxlaError as error:
        sys.exit(str(error))
