"""Builds the wheel, the source distribution and the jars into dist/. Arguments go to Maven."""

import shutil
import subprocess
import sys

from scripts.build_jars import ROOT, build_jars, built_jar
from tfxla.errors import TfxlaError

_DIST = ROOT / "dist"


def package(*arguments: str) -> None:
    shutil.rmtree(_DIST, ignore_errors=True)
    subprocess.run([sys.executable, "-m", "hatchling", "build"], cwd=ROOT, check=True)
    build_jars("-Prelease", "-Dmaven.test.skip=true", *(arguments or ["package"]))
    for jar in map(built_jar, ("tf1", "tf0", "spark")):
        for kind in ("", "-sources", "-javadoc"):
            shutil.copy(jar.with_stem(jar.stem + kind), _DIST)
    print(*sorted(path.relative_to(ROOT) for path in _DIST.iterdir()), sep="\n")


if __name__ == "__main__":
    try:
        package(*sys.argv[1:])
    except TfxlaError as error:
        sys.exit(str(error))
