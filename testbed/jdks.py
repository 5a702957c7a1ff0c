"""The JDKs that the tests run beside the usual one, and other tools."""

import os
import shutil
import subprocess
from pathlib import Path

from testbed.cache import CACHE, cached


def old_java(version: int) -> Path | None:
    """The `java` in JDK8_HOME or the like, or else a fetched one if micromamba is installed."""
    if home := os.environ.get(f"JDK{version}_HOME"):
        return Path(home, "bin", "java")
    return from_conda_forge(f"openjdk={version}", f"jdk-{version}", "java")


def from_conda_forge(package: str, folder: str, program: str) -> Path | None:
    path = CACHE / folder / "bin" / program
    if not path.exists() and shutil.which("micromamba"):
        # The desktop libraries that a JDK depends on are not needed.
        options = ["--quiet", "--yes", "--no-deps", "--channel", "conda-forge"]
        command = ["micromamba", "create", *options, "--prefix", str(path.parents[1]), package]
        subprocess.run(command, check=True)
    return path if path.exists() else None


def arm_root() -> Path:
    """Debian's Java runtime for 64-bit ARM, unpacked with its libraries, for QEMU to run."""

    def fetch(folder: Path) -> None:
        (folder / "lists" / "partial").mkdir(parents=True)
        settings = ["APT::Architecture=arm64", "APT::Architectures=arm64", "Dir::State::status="]
        settings += [f"Dir::State::Lists={folder / 'lists'}", f"Dir::Cache={folder}"]
        apt = ["apt-get", "-qq", *(f"-o{it}" for it in settings)]
        packages = ["openjdk-17-jre-headless", "zlib1g", "libc6", "libstdc++6", "libgcc-s1"]
        for arguments in (["update"], ["download", *packages]):
            subprocess.run([*apt, *arguments], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", package, folder], check=True)

    return cached("arm64", fetch)
