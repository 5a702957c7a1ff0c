"""Exports models on first use, in a process of their own, and keeps them in .cache."""

import ast
import hashlib
import multiprocessing
import os
import platform
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.cache import CACHE, ROOT, cached, one_at_a_time, pip
from testbed.exporters import export
from tfxla.runtimes.releases import DEFAULT, NEWEST

NEWEST_JAX = "0.10.2"
_LARGE = "real"
_BY_NEWEST = "keras3_layers"  # exported by the TensorFlow of the newest release, which is fetched
_WITH_TEXT = "tokenising"
_ON_DEMAND = (_LARGE, _BY_NEWEST, _WITH_TEXT, "generating")
_LARGE_IN_TESTS = ("cross_encoder", "wav2vec2", "minilm")
_TENSORFLOWS_SETTINGS = {
    "TF_USE_LEGACY_KERAS": "1",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "CUDA_VISIBLE_DEVICES": "",
}
_Exporter = Callable[..., None]
_EXPORTERS = Path(__file__).with_name("exporters")


@dataclass(frozen=True)
class Export:
    folder: Path

    def inputs(self) -> dict[str, NDArray[Any]]:
        return self._reference("inputs")

    def outputs(self) -> dict[str, NDArray[Any]]:
        """What Python's TensorFlow answers for `inputs`, with XLA where the model asks for it."""
        return self._reference("outputs")

    def _reference(self, name: str) -> dict[str, NDArray[Any]]:
        with np.load(self.folder.with_name(f"{name}.npz")) as arrays:
            return dict(arrays)


def _in_a_new_python(*arguments: str) -> None:
    if arguments[0] == _BY_NEWEST:  # -S hides the TensorFlow of this environment
        run_tensorflow("-S", "-m", "testbed.exporters", *arguments, packages=_newest_tensorflow())
    else:
        packages = tensorflow_text() if arguments[0] == _WITH_TEXT else None
        run_tensorflow("-m", "testbed.exporters", *arguments, packages=packages)


def tensorflow_text() -> Path:
    """The folder that holds that package, for the default release."""
    wanted = f"tensorflow-text=={DEFAULT.tensorflow}.*"
    return cached("tensorflow-text", lambda folder: pip("install", "--target", folder, wanted))


def _newest_tensorflow() -> Path:
    name = "tensorflow-cpu" if platform.machine() == "x86_64" else "tensorflow"
    install = [sys.executable, "-m", "pip", "install", "--quiet", f"{name}=={NEWEST.tensorflow}.*"]
    return cached(
        f"tensorflow-{NEWEST.tensorflow}",
        lambda folder: subprocess.run([*install, "--no-compile", "--target", folder], check=True),
    )


def _newest_jax() -> Path:
    wanted = (f"jax=={NEWEST_JAX}", f"jaxlib=={NEWEST_JAX}", "ml_dtypes==0.5.4")
    return cached(
        f"jax-{NEWEST_JAX}", lambda it: pip("install", "--no-compile", "--target", it, *wanted)
    )


def run_jax(*arguments: str, newest: bool) -> str:
    """Like `run_tensorflow`. The newest JAX exports only with the newest TensorFlow."""
    if not newest:
        return run_tensorflow(*arguments)
    # -S puts this environment, which has what else they need, behind the two.
    path = (_newest_jax(), _newest_tensorflow(), sysconfig.get_path("purelib"))
    return run_tensorflow("-S", *arguments, packages=os.pathsep.join(map(str, path)))


@contextmanager
def reading_newest_jax(wanted: bool = True) -> Iterator[None]:
    """tfxla's child for jaxlib takes this process's import path."""
    added = [str(_newest_jax())] if wanted else []
    sys.path[:0] = added
    try:
        yield
    finally:
        del sys.path[: len(added)]


def exported(name: str, *, alone: bool = False, by: _Exporter = _in_a_new_python) -> Export:
    """The model that the exporter of this name writes. Treat its folder as read-only.

    Starting TensorFlow is slow, so its small neighbours are exported with it, unless `alone`.
    """
    module, neighbours = next(found for found in _modules().items() if name in found[1])
    sources = [(_EXPORTERS / f"{file}.py").read_bytes() for file in (module, "saving")]
    exporter = NEWEST.tensorflow if module == _BY_NEWEST else version("tf-keras")
    key = hashlib.sha256(b"".join([*sources, exporter.encode()])).hexdigest()[:12]
    folder = CACHE / "models" / f"{module}-{key}"
    if not (folder / name).exists():
        with one_at_a_time(name if module == _LARGE else module):
            wanted = [name] if alone or module == _LARGE else neighbours
            if missing := [each for each in wanted if not (folder / each).exists()]:
                by(module, str(folder), *missing)
    return Export(folder / name / "model")


def export_for_the_tests() -> None:
    """Quicker than exporting on first use, since all exporters share one import of TensorFlow."""
    os.environ.update(_TENSORFLOWS_SETTINGS)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tensorflow", "tf_keras"])

    def in_a_fork(*arguments: str) -> None:
        with ProcessPoolExecutor(1, context) as pool:
            pool.submit(export, *arguments).result()

    small = [names[0] for module, names in _modules().items() if module not in _ON_DEMAND]
    for name in (*small, *_LARGE_IN_TESTS):
        exported(name, by=in_a_fork)


def run_tensorflow(*arguments: str, packages: Path | str | None = None) -> str:
    """Runs a Python that may import TensorFlow. Returns what it printed."""
    env = {**os.environ, **_TENSORFLOWS_SETTINGS}
    if packages:
        env["PYTHONPATH"] = str(packages)
    result = subprocess.run(
        [sys.executable, *arguments], cwd=ROOT, env=env, capture_output=True, text=True
    )
    if result.returncode:
        raise RuntimeError(f"TensorFlow's process failed:\n{result.stderr[-4000:]}")
    return result.stdout


@cache
def _modules() -> dict[str, list[str]]:
    """The exporters in each module, read without importing TensorFlow."""
    return {
        path.stem: [
            node.name
            for node in ast.parse(path.read_text()).body
            if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
        ]
        for path in sorted(_EXPORTERS.glob("[a-z]*.py"))
        if path.stem != "saving"
    }


if __name__ == "__main__":
    if not sys.argv[1:]:
        export_for_the_tests()
    for each in sys.argv[1:]:
        print(exported(each, alone=True).folder)
