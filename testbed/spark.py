"""Apache Spark's own distributions, as the pyspark package carries them."""

import os
import re
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from testbed.cache import cached, pip
from tfxla.jvm.jdk import require_java

SCALA = {"3.5.10": "2.12", "4.3.0": "2.13"}
_LINT = "-Xlint:all,-classfile,-path,-options"


class Spark:
    """An installation in a folder of its own, where executors leave their work folders."""

    def __init__(self, version: str, folder: Path) -> None:
        self.version, self.folder = version, folder
        home = cached(f"pyspark/{version}", partial(_fetch, version))
        for part in ("bin", "jars", "python"):
            (folder / part).symlink_to(home / part)
        self.jars = sorted((folder / "jars").glob("*.jar"))

    def build(self, sources: Sequence[Path], libraries: Sequence[Path]) -> Path:
        """An application's jar, from Java and Scala files."""
        classes = self.folder / "classes"
        classes.mkdir(exist_ok=True)
        jars = os.pathsep.join(map(str, [*self.jars, *libraries]))
        compilers = {
            ".java": [require_java().with_name("javac"), "-proc:none", "-Werror", _LINT],
            ".scala": [require_java(), "-cp", jars, "scala.tools.nsc.Main", "-usejavacp"],
        }
        for source in sources:
            command = [*compilers[source.suffix], "-cp", jars, "-d", classes, source]
            subprocess.run(list(map(str, command)), check=True)
        with zipfile.ZipFile(application := self.folder / "application.jar", "w") as jar:
            for file in classes.rglob("*.class"):
                jar.write(file, file.relative_to(classes))
        return application

    def run_python(self, script: Path, *arguments: object, python: object = sys.executable) -> str:
        """As a user does who has installed pyspark with pip. Returns what it printed."""
        libraries = [self.folder / "python", *self.folder.glob("python/lib/*.zip")]
        path = os.pathsep.join(map(str, libraries))
        return self._run([python, script, *arguments], PYTHONPATH=path, PYSPARK_PYTHON=str(python))

    def submit(
        self, master: str, jars: Sequence[Path], settings: Mapping[str, str], *application: object
    ) -> str:
        """Runs spark-submit. Returns what the driver printed."""
        quiet = {"spark.ui.enabled": "false", "spark.local.dir": str(self.folder / "local")}
        options = [f"--conf={key}={value}" for key, value in {**quiet, **settings}.items()]
        command = ["bash", "bin/spark-submit", "--master", master, *options]
        return self._run([*command, "--jars", ",".join(map(str, jars)), *application])

    def _run(self, command: Sequence[object], **variables: str) -> str:
        env = {
            **os.environ,
            **variables,
            "SPARK_HOME": str(self.folder),
            "SPARK_SCALA_VERSION": SCALA[self.version],
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
        }
        log = self.folder / "driver.log"
        with log.open("w") as errors:
            result = subprocess.run(
                list(map(str, command)),
                cwd=self.folder,
                env=env,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                timeout=900,
            )
        if result.returncode:
            lines = [line for line in log.open() if re.match(r"\D.*(Exception|Error)\b", line)]
            raise RuntimeError(f"spark-submit failed. From {log}:\n{''.join(lines[:6])}")
        return result.stdout


def _fetch(version: str, home: Path) -> None:
    """To install it, pip would first compress all its jars into a wheel."""
    pip("download", "--no-build-isolation", "--dest", home, f"pyspark=={version}")
    (archive,) = home.iterdir()
    with tarfile.open(archive) as tar:
        for member in tar:
            kept = r"[^/]+/(?:deps/((?:bin|jars)/[^/]+)|(lib/py4j.*zip|pyspark/.*\.(?:py|json)))"
            if member.isfile() and (match := re.fullmatch(kept, member.name)):
                member.name = match[1] or f"python/{match[2]}"
                tar.extract(member, home)
    archive.unlink()
