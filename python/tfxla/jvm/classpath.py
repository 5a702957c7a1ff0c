"""The class path of this library, TensorFlow Java and its natives."""

import hashlib
import logging
import os
import platform
import re
import sys
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.jvm.jdk import INSTALL_ADVICE
from tfxla.jvm.maven import MissingArtifact, run_maven
from tfxla.model.scratch import cache_folder, temporary_folder
from tfxla.runtimes.releases import (
    DEFAULT,
    DEFAULT_VERSION,
    RELEASES,
    Release,
    find_release,
    release_of,
)

JARS = Path(__file__).with_name("jars")
_BUILD_CLASSPATH = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
# Later versions of the plugin insist on reading a jar's POM and its parents.
_COPY_PLUGIN = (
    "<build><plugins><plugin><artifactId>maven-dependency-plugin</artifactId><version>2.8</version>"
    "<configuration><artifactItems>{}</artifactItems></configuration></plugin></plugins></build>"
)
# Some repositories hold only the natives of these releases. This API and protobuf can run them.
_OLDER_API = {"1.2.0": ("1.1.0", "4.31.1")}
_NATIVE = "tensorflow-core-native"
_JNA = ("net.java.dev.jna", "jna", "5.18.1", "")  # for XlaFlags
_Artifact = tuple[str, str, str, str]
_log = logging.getLogger(__name__)


def classpath(tf_java: str = DEFAULT_VERSION, *, gpu: bool = False) -> list[Path]:
    """The jars to run with. TensorFlow Java is fetched on first use."""
    library = library_jar(is_0x=release_of(tf_java).is_0x)
    _require_natives(tf_java, gpu)
    title = f"TensorFlow Java {tf_java} for {_natives(gpu)}"
    if _is_whole(_record(tf_java, gpu)) or not _is_whole(_mixed_record(tf_java, gpu)):
        try:
            return [library, *resolve(title, *_artifacts(tf_java, gpu))]
        except MissingArtifact:
            if tf_java not in _OLDER_API:
                raise
            _fetch_under_older_api(tf_java, gpu)
    _warn_of_older_api(tf_java, _mixed_record(tf_java, gpu))
    return [library, *_read(_mixed_record(tf_java, gpu))]


def is_fetched(tf_java: str, *, gpu: bool) -> bool:
    return _is_whole(_record(tf_java, gpu)) or _is_whole(_mixed_record(tf_java, gpu))


def release_in(jars: Iterable[Path]) -> Release:
    """The release whose tables describe this class path."""
    archives = [zipfile.Path(jar) if zipfile.is_zipfile(jar) else jar for jar in jars]
    for holder in (_NATIVE, "tensorflow-core-api"):  # as the Java library's Natives does
        for archive in archives:
            file = archive / f"META-INF/maven/org.tensorflow/{holder}/pom.properties"
            if file.is_file() and (found := re.search(rb"version=([\d.]+)", file.read_bytes())):
                with suppress(TfxlaError):
                    return release_of(found[1].decode())
    _log.warning("The class path names no known release, so tfxla goes by %s.", DEFAULT_VERSION)
    return DEFAULT


def library_jar(*, is_0x: bool) -> Path:
    return bundled("tfxla-tf0.jar" if is_0x else "tfxla.jar")


def spark_jar() -> Path:
    return bundled("tfxla-spark.jar")


def program_jar() -> Path:
    return bundled("tfxla-program.jar")


def bundled(name: str) -> Path:
    jar = JARS / name
    if not jar.is_file():
        raise TfxlaError(
            "This tfxla was built without a JDK, so it has no Java library.",
            f"{INSTALL_ADVICE} Then install tfxla again, with pip's --no-cache-dir.",
        )
    return jar


def _natives(gpu: bool) -> str:
    return _platform() + ("-gpu" if gpu else "")


def _require_natives(version: str, gpu: bool) -> None:
    release, wanted = find_release(version), _natives(gpu)
    if release is None or wanted in release.natives:
        return
    if others := [each.version for each in RELEASES if wanted in each.natives]:
        remedy = f"These releases have them: {', '.join(others)}. Add --tf-java {others[-1]}."
    elif gpu:
        remedy = "No release has them. Leave out --gpu, or use a GPU on linux-x86_64."
    else:
        remedy = "No release has them. Build TensorFlow Java yourself, and give --classpath."
    raise TfxlaError(
        f"TensorFlow Java {version} was published without natives for {wanted}.", remedy
    )


def _artifacts(version: str, gpu: bool) -> tuple[_Artifact, ...]:
    holder = "tensorflow-core-api" if release_of(version).is_0x else _NATIVE
    # JavaCPP runs without its own natives, and those of another version would not fit.
    release = find_release(version)
    return (
        ("org.tensorflow", "tensorflow-core-api", version, ""),
        ("org.tensorflow", holder, version, _natives(gpu)),
        *([("org.bytedeco", "javacpp", release.javacpp, _platform())] if release else []),
        _JNA,
    )


def _record(version: str, gpu: bool) -> Path:
    return _record_of(_pom(_artifacts(version, gpu), ()))


def _mixed_record(version: str, gpu: bool) -> Path:
    return cache_folder() / f"natives-{version}-{_natives(gpu)}" / "classpath.txt"


def _fetch_under_older_api(version: str, gpu: bool) -> None:
    """The natives, with their own bindings and protos, under the API of an earlier release."""
    (api, protobuf), javacpp = _OLDER_API[version], release_of(version).javacpp
    others = resolve(
        f"the API of TensorFlow Java {api}",
        ("org.tensorflow", "tensorflow-core-api", api, ""),
        ("com.google.protobuf", "protobuf-java", protobuf, ""),
        ("org.bytedeco", "javacpp", javacpp, ""),
        ("org.bytedeco", "javacpp", javacpp, _platform()),
        _JNA,
    )
    record = _mixed_record(version, gpu)
    items = "".join(
        f"<artifactItem>{_coordinates(('org.tensorflow', _NATIVE, version, each))}</artifactItem>"
        for each in ("", _natives(gpu))
    )
    with temporary_folder(cache_folder()) as scratch:
        (scratch / "pom.xml").write_text(_project(_COPY_PLUGIN.format(items)))
        run_maven(scratch, "dependency:copy", purpose=f"fetch the natives of {version}")
        record.parent.mkdir(exist_ok=True)
        copies = sorted((scratch / "target" / "dependency").iterdir())
        jars = [copy.replace(record.with_name(copy.name)) for copy in copies]
        jars += [jar for jar in others if not jar.name.startswith(_NATIVE)]
        (scratch / record.name).write_text(os.pathsep.join(map(str, jars)), "utf-8")
        (scratch / record.name).replace(record)


@cache  # so that it is said once
def _warn_of_older_api(version: str, record: Path) -> None:
    _log.warning(
        "The Maven repository lacks part of TensorFlow Java %s, so its natives run under the API "
        "of %s. To try for the whole release again, delete %s.",
        version,
        _OLDER_API[version][0],
        record,
    )


def resolve(title: str, *artifacts: _Artifact, without: Sequence[str] = ()) -> list[Path]:
    """The jars of these groups, names, versions and classifiers. Also all that they depend on,
    apart from the groups in `without`."""
    pom = _pom(artifacts, without)
    record = _record_of(pom)
    if _is_whole(record):
        return _read(record)
    _log.info("Fetching %s...", title)
    with temporary_folder(record.parent) as scratch:
        (scratch / "pom.xml").write_text(pom)
        run_maven(
            scratch,
            _BUILD_CLASSPATH,
            "-Dmdep.outputFile=classpath.txt",
            "-DoutputEncoding=UTF-8",
            purpose=f"resolve {title}",
        )
        (scratch / "classpath.txt").replace(record)
    return _read(record)


def _record_of(pom: str) -> Path:
    return cache_folder() / f"classpath-{hashlib.sha256(pom.encode()).hexdigest()[:16]}.txt"


def _is_whole(record: Path) -> bool:
    return record.is_file() and all(jar.is_file() for jar in _read(record))


def _read(record: Path) -> list[Path]:
    return [Path(jar) for jar in record.read_text("utf-8").strip().split(os.pathsep)]


def _platform() -> str:
    system = {"darwin": "macosx", "win32": "windows"}.get(sys.platform, sys.platform)
    machine = platform.machine().lower()
    return f"{system}-{ {'amd64': 'x86_64', 'aarch64': 'arm64'}.get(machine, machine) }"


def _pom(artifacts: Sequence[_Artifact], without: Sequence[str]) -> str:
    exclusions = "".join(
        f"<exclusion><groupId>{group}</groupId><artifactId>*</artifactId></exclusion>"
        for group in without
    )
    dependencies = "".join(
        f"<dependency>{_coordinates(each)}<exclusions>{exclusions}</exclusions></dependency>"
        for each in artifacts
    )
    return _project(f"<dependencies>{dependencies}</dependencies>")


def _coordinates(artifact: _Artifact) -> str:
    group, name, number, classifier = artifact
    return (
        f"<groupId>{group}</groupId><artifactId>{name}</artifactId>"
        f"<version>{number}</version><classifier>{classifier}</classifier>"
    )


def _project(body: str) -> str:
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>dev.tfxla</groupId>"
        f"<artifactId>classpath</artifactId><version>1</version>{body}</project>"
    )
