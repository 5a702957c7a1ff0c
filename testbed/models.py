"""Exports models on first use, in a process of their own, and keeps them in .cache."""

import ast
import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from tfxla.errors import TfxlaError

ROOT = Path(__file__).parents[1]
CACHE = ROOT / ".cache"
_LARGE = "real"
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


def exported(name: str, *, alone: bool = False) -> Export:
    """The model that the exporter of this name writes. Treat its folder as read-only.

    Starting TensorFlow is slow, so its small neighbours are exported with it, unless `alone`.
    """
    module, neighbours = next(found for found in _modules().items() if name in found[1])
    sources = [(_EXPORTERS / f"{file}.py").read_bytes() for file in (module, "saving")]
    key = hashlib.sha256(b"".join([*sources, version("tf-keras").encode()])).hexdigest()[:12]
    folder = CACHE / "models" / f"{module}-{key}"
    if not (folder / name).exists():
        with one_at_a_time(name if module == _LARGE else module):
            wanted = [name] if alone or module == _LARGE else neighbours
            if missing := [each for each in wanted if not (folder / each).exists()]:
                run_tensorflow("-m", "testbed.exporters", module, str(folder), *missing)
    return Export(folder / name / "model")


def one_at_a_time(job: str) -> FileLock:
    """Test processes share the cache."""
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(CACHE / "locks" / job)


def installed(name: str, *requirements: str) -> Path:
    """A folder of these Python packages, kept apart from the environment."""
    folder = CACHE / "packages" / name
    with one_at_a_time(name):
        if not folder.exists():
            staged = folder.with_name(f"{name}.partial")
            shutil.rmtree(staged, ignore_errors=True)
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
            if subprocess.run([*pip, "--target", staged, *requirements]).returncode:
                raise TfxlaError(f"{name} could not be fetched.", "Check pip's index.")
            staged.rename(folder)
    return folder


def run_tensorflow(*arguments: str) -> str:
    """Runs a Python that may import TensorFlow. Returns what it printed."""
    env = {
        **os.environ,
        "TF_USE_LEGACY_KERAS": "1",
        "TF_ENABLE_ONEDNN_OPTS": "0",
        "CUDA_VISIBLE_DEVICES": "",
    }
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
    for each in sys.argv[1:]:
        print(exported(each, alone=True).folder)
