"""Which TensorFlow Java a command runs on."""

import os
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tfxla.errors import TfxlaError
from tfxla.jvm.classpath import JARS, classpath, is_fetched, library_jar
from tfxla.jvm.jdk import java_tool
from tfxla.jvm.process import JavaProcess
from tfxla.model.folder import StrPath
from tfxla.model.plan import Hardware
from tfxla.runtimes.releases import DEFAULT_VERSION

_API_CLASS = "org/tensorflow/Session.class"
_0X_CLASS = "org/tensorflow/proto/framework/ConfigProto.class"


@dataclass(frozen=True)
class Runtime:
    """A release, fetched on first use, or else the user's own class path as `java -cp` takes it."""

    tf_java: str = DEFAULT_VERSION
    gpu: bool = False
    classpath: str | None = None
    verbose: bool = False
    plugin: str | None = None
    """A PluggableDevice library to load first."""
    op_libraries: tuple[StrPath, ...] = ()
    """Libraries that define the model's custom ops."""
    extra_jars: tuple[StrPath, ...] = ()
    """Further jars or class folders, such as a service's own."""

    def __str__(self) -> str:
        release = f"TensorFlow Java {self.tf_java}{' for GPUs' if self.gpu else ''}"
        base = release if self.classpath is None else "the given class path"
        return f"{base} with {Path(self.plugin).name}" if self.plugin else base

    def is_at_hand(self) -> bool:
        """Whether it can start with nothing to install or fetch."""
        has_jars = (
            is_fetched(self.tf_java, gpu=self.gpu)
            if self.classpath is None
            else bool(self.classpath)
        )
        return has_jars and JARS.is_dir() and java_tool("java") is not None

    def jars(self) -> list[Path]:
        if self.classpath is None:
            return classpath(self.tf_java, gpu=self.gpu)
        entries = [jar for entry in self.classpath.split(os.pathsep) for jar in _expand(entry)]
        if not any(_holds(entry, _API_CLASS) for entry in entries):
            raise TfxlaError(
                "The class path does not hold TensorFlow Java.",
                "Give tensorflow-core-api, its natives and what they depend on, as for java -cp.",
            )
        # First, since the user's may hold another version of this library.
        return [library_jar(is_0x=any(_holds(entry, _0X_CLASS) for entry in entries)), *entries]

    def require_device(self, java: JavaProcess) -> None:
        """TensorFlow would quietly use the CPU."""
        from tfxla.jvm import machine

        if self.gpu and not java.call(machine.has_gpu):
            raise TfxlaError(
                "--gpu was given, and TensorFlow finds no GPU.",
                "See why with tfxla doctor --gpu, or leave --gpu out to run on the CPU.",
            )

    def hardware(self) -> Hardware:
        from tfxla.jvm import machine

        with self.start(env={"TF_CPP_MIN_LOG_LEVEL": "0"}) as java:
            self.require_device(java)
            found = java.call(machine.hardware)
            # The C API does not name a device's model. The log does, for plug-ins too.
            named = re.search(r"/device:GPU:0 with .*?, name: (.*?), pci bus id", java.log())
        return replace(found, gpu=named[1] if named else None)

    def start(
        self,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        *,
        planned: Path | None = None,
    ) -> JavaProcess:
        """`planned` is a model whose plan's flags the process applies first."""
        from tfxla.jvm import machine

        # Otherwise the first child takes all of a GPU's memory, and a command may need several.
        env = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", **(env or {})}
        jars = [*self.jars(), *(Path(jar).absolute() for jar in self.extra_jars)]
        java = JavaProcess(jars, env=env, timeout=timeout, verbose=self.verbose)
        try:
            if planned or self.plugin or self.op_libraries:
                plugin = self.plugin and str(Path(self.plugin).absolute())
                libraries = [Path(library).absolute() for library in self.op_libraries]
                java.call(machine.set_up, planned, plugin, libraries)
        except BaseException:
            java.close()
            raise
        return java


def _expand(entry: str) -> list[Path]:
    path = Path(entry).absolute()
    return sorted(path.parent.glob("*.[jJ][aA][rR]")) if path.name == "*" else [path]


def _holds(entry: Path, name: str) -> bool:
    if not zipfile.is_zipfile(entry):
        return (entry / name).is_file()
    with zipfile.ZipFile(entry) as jar:
        return name in jar.namelist()
