"""Runs Maven: the user's own if there is one, or else a fetched copy."""

import hashlib
import io
import logging
import os
import re
import shutil
import subprocess
import tarfile
from contextlib import redirect_stdout, suppress
from pathlib import Path
from xml.etree import ElementTree

from tfxla.errors import TfxlaError
from tfxla.jvm.jdk import require_java
from tfxla.model.scratch import cache_folder, chosen_folder, temporary_folder

_VERSION = "3.9.9"
_SHA512 = (
    "a555254d6b53d267965a3404ecb14e53c3827c09c3b94b5678835887ab404556"
    "bfaf78dcfe03ba76fa2508649dca8531c74bca4d5846513522404d48e8c4ac8b"
)
_INSTALL_ADVICE = "Install Maven (apt-get install maven, or brew install maven), then run again."
_NOT_FOUND = re.compile("Could not find artifact|was not found in|Failure to find")
_log = logging.getLogger(__name__)


class MissingArtifact(TfxlaError):
    """The repository answered, and does not have something."""


def run_maven(folder: Path, *arguments: str, purpose: str) -> str:
    """Runs Maven in `folder`, under the user's settings. Returns what it printed."""
    require_java()
    command = [str(executable()), "--batch-mode", "--no-transfer-progress", *arguments]
    if chosen := chosen_folder():
        command.append(f"-Dmaven.repo.local={chosen / 'maven'}")
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        lines = (result.stdout + result.stderr).splitlines()
        errors = [line for line in lines if line.startswith("[ERROR]") and line[7:].strip()]
        if _NOT_FOUND.search("".join(errors)):
            raise MissingArtifact(
                f"Maven could not {purpose}, since the repository lacks a part of it.",
                "Check the version, and any mirror in ~/.m2/settings.xml.",
                errors[:20],
            )
        raise TfxlaError(
            f"Maven could not {purpose}.",
            "If a download failed, check the network and ~/.m2/settings.xml.",
            errors[:20] or lines[-20:],
        )
    return result.stdout


def executable() -> Path:
    if installed := shutil.which("mvn"):
        return Path(installed)
    home = cache_folder() / f"apache-maven-{_VERSION}"
    if not home.is_dir():
        _fetch(home)
    return home / "bin" / ("mvn.cmd" if os.name == "nt" else "mvn")


def _fetch(home: Path) -> None:
    from maven_artifact import Artifact, Downloader, RequestException

    with temporary_folder(home.parent) as scratch:
        archive = Path(scratch, "maven.tar.gz")
        artifact = Artifact("org.apache.maven", "apache-maven", _VERSION, "bin", "tar.gz")
        try:
            with redirect_stdout(io.StringIO()) as printed:
                Downloader(**_mirror()).download(artifact, str(archive))
        except (RequestException, OSError) as error:
            details = str(error).splitlines()
            raise TfxlaError("Maven could not be fetched.", _INSTALL_ADVICE, details) from error
        _log.info(printed.getvalue().rstrip())
        if hashlib.sha512(archive.read_bytes()).hexdigest() != _SHA512:
            raise TfxlaError("The fetched Maven has the wrong checksum.", _INSTALL_ADVICE)
        with tarfile.open(archive) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(scratch)
        with suppress(OSError):  # another process has installed it meanwhile
            Path(scratch, home.name).rename(home)


def _mirror() -> dict[str, str]:
    """The mirror of Maven Central in the user's settings, with its credentials."""
    path = Path.home() / ".m2" / "settings.xml"
    if not path.is_file():
        return {}
    try:
        settings = ElementTree.parse(path)
    except ElementTree.ParseError as error:
        raise TfxlaError(f"{path} is not valid XML: {error}.", "Correct it.") from error

    def field(element: ElementTree.Element, name: str) -> str:
        value = element.findtext(f"{{*}}{name}", "").strip()
        return os.path.expandvars(value.replace("${env.", "${"))

    for mirror in settings.iterfind("{*}mirrors/{*}mirror"):
        mirrored = {name.strip() for name in field(mirror, "mirrorOf").split(",")}
        if mirrored & {"central", "*", "external:*"} and "!central" not in mirrored:
            found = {"base": field(mirror, "url").rstrip("/")}
            for server in settings.iterfind("{*}servers/{*}server"):
                if field(server, "id") == field(mirror, "id"):
                    found |= {key: field(server, key) for key in ("username", "password")}
            return found
    return {}
