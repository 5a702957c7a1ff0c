"""Finds Java."""

import os
import shutil
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.model.scratch import chosen_folder

INSTALL_ADVICE = (
    "Install a JDK, 11 or newer (apt-get install default-jdk-headless, or brew install openjdk), "
    "or set JAVA_HOME."
)


def java_tool(name: str) -> Path | None:
    """A program of the JDK, from JAVA_HOME if that is set, as Maven and JPype take it."""
    home = os.environ.get("JAVA_HOME")
    found = shutil.which(name, path=Path(home, "bin") if home else None)
    return Path(found).resolve() if found else None


def require_java() -> Path:
    java = java_tool("java")
    if java is None:
        where = "in JAVA_HOME" if os.environ.get("JAVA_HOME") else "on the PATH"
        raise TfxlaError(f"This needs Java, and there is none {where}.", INSTALL_ADVICE)
    return java


def confining_options(scratch: Path) -> list[str]:
    """With these, all that a JVM leaves when it crashes or is killed is in `scratch`."""
    chosen = chosen_folder()
    return [
        f"-Djava.io.tmpdir={scratch}",
        f"-Djna.tmpdir={scratch}",
        f"-XX:ErrorFile={scratch}/crash.log",
        "-XX:-UsePerfData",  # a file in /tmp, whatever java.io.tmpdir says
        *([f"-Dorg.bytedeco.javacpp.cachedir={chosen / 'natives'}"] if chosen else []),
    ]
