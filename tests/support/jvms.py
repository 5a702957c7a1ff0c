"""Child JVMs that the whole test run shares."""

import os
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from support.children import REAL_START
from support.platforms import HAS_EVERYTHING
from testbed import stand_in_gpu
from testbed.driving import run_model
from tfxla.errors import TfxlaError
from tfxla.jvm import shared
from tfxla.jvm.driver import java
from tfxla.jvm.runtime import Runtime
from tfxla.runtimes.releases import DEFAULT_VERSION
from tfxla.testing.in_jvm import Jvm


class Jvms(shared.Jvms):
    """The plug-in's, with the same flags on every machine, and with the stand-in GPU."""

    def __init__(self):
        super().__init__({"TF_XLA_FLAGS": "", "TF_ENABLE_ONEDNN_OPTS": "0"}, timeout=600)

    def get(self, *arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Runtime, "start", REAL_START)
            return super().get(*arguments, **options)

    def cpu(self, release=DEFAULT_VERSION, *, onednn=False):
        return self.get(Runtime(release), {"TF_ENABLE_ONEDNN_OPTS": "1"} if onednn else None)

    def stand_in_gpu(self):
        with skipping_where_unavailable():
            return self.get(Runtime(plugin=str(stand_in_gpu.build())))

    def real_gpu(self):
        return self.get(Runtime(gpu=True))


@contextmanager
def skipping_where_unavailable():
    """A missing tool skips a test with advice, except in CI on a platform that has them all."""
    try:
        yield
    except TfxlaError as error:
        if os.environ.get("CI") and HAS_EVERYTHING:
            raise
        pytest.skip(f"{error.cause} {error.remedy}")


def javac(*arguments):
    """Returns what it printed. A shared JVM's compiler is warm, and a new one takes seconds."""
    printed = java("java.io.ByteArrayOutputStream")()
    compiler = java("javax.tools.ToolProvider").getSystemJavaCompiler()
    assert compiler.run(None, printed, printed, *map(str, arguments)) == 0, str(printed)
    return str(printed)


def compilations():
    """How many programs XLA has compiled in this child, by its own log."""
    return len(Jvm.compilations())


@dataclass
class Observed:
    outputs: dict
    parts: list
    compilations: int

    @property
    def used_xla(self):
        """The trace and the log are separate witnesses, and must agree."""
        assert bool(self.parts) == bool(self.compilations), (self.parts, self.compilations)
        return bool(self.parts)


def observe(folder, inputs, **options):
    before = compilations()
    run = run_model(folder, inputs, **options)
    return Observed(run.outputs, run.compiled_parts, compilations() - before)
