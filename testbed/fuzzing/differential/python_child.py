"""The process that holds Python's TensorFlow, which a JVM cannot share."""

import gc
import multiprocessing
import os
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from testbed.fuzzing.differential.outcomes import Failure, Served
from testbed.fuzzing.differential.recipes import Recipe


class PythonChild:
    """It starts on first use, and again after a crash."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._pool: ProcessPoolExecutor | None = None

    def export(self, recipe: Recipe, folder: Path, jitter: int | None = None) -> Path:
        self._call(_export, recipe, folder, jitter)
        return folder

    def served(self, folder: Path, recipe: Recipe) -> Served:
        try:
            return self._call(_serve, folder, recipe)
        except BrokenProcessPool:
            return Served(not_loaded=Failure("Python's TensorFlow crashed."))

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        spawn = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(1, spawn, _start, (self._env,))
        try:
            return self._pool.submit(_guarded, function, *arguments).result()
        except BrokenProcessPool:
            self.close()
            raise


def _start(env: Mapping[str, str]) -> None:
    os.environ.update(env, TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # no setting silences all of TensorFlow's log
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    tf.debugging.disable_traceback_filtering()  # it wraps every op
    gc.freeze()  # or each collection walks all of TensorFlow


def _guarded(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except Exception:  # TensorFlow's own would import it into the parent
        raise RuntimeError(traceback.format_exc()) from None


def _export(recipe: Recipe, folder: Path, jitter: int | None) -> None:
    from testbed.fuzzing.differential.exporting import export

    export(recipe, folder, jitter)


def _serve(folder: Path, recipe: Recipe) -> Served:
    from testbed.fuzzing.differential.python_serving import serve

    return serve(folder, recipe)
