"""Puts the package's jars into the local Maven repository, for a Java build to depend on."""

from importlib.metadata import version

from tfxla.jvm.classpath import bundled
from tfxla.jvm.maven import run_maven
from tfxla.model.scratch import temporary_folder

_ARTIFACTS = ("tfxla", "tfxla-tf0", "tfxla-spark", "tfxla-program")
_PARENT = "tfxla-parent"
_INSTALL_FILE = "org.apache.maven.plugins:maven-install-plugin:3.1.3:install-file"


def install_jars() -> list[str]:
    """Returns their coordinates."""
    files = {name: bundled(f"{name}.jar") for name in _ARTIFACTS}
    with temporary_folder() as scratch:  # so that Maven finds no project of the user's
        for name, file in {_PARENT: bundled(f"{_PARENT}.pom"), **files}.items():
            pom = bundled(f"{name}.pom")
            arguments = (f"-Dfile={file}", f"-DpomFile={pom}")
            run_maven(scratch, _INSTALL_FILE, *arguments, purpose=f"install {name}")
    return [f"dev.tfxla:{name}:{version('tfxla')}" for name in _ARTIFACTS]
