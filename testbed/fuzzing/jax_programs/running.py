"""Exports programs in batches, strips them, and compares TensorFlow Java's answers with JAX's."""

import itertools
import pickle
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import numpy as np

from testbed.models import reading_newest_jax, run_jax
from tfxla import Runtime, TfxlaError, rewrite
from tfxla.graph.index import Graph
from tfxla.graph.reading import read_model
from tfxla.jvm.bundle import Bundle
from tfxla.jvm.process import reason
from tfxla.jvm.shared import Jvms
from tfxla.model.folder import locate
from tfxla.passes.stablehlo import replacing
from tfxla.passes.stablehlo.reading import Jaxlib
from tfxla.running.served import ServedModel

STYLES = ("module", "older", "newest")
"""JAX 0.4.35 with an XlaCallModule, the same with XLA's own ops, and the newest JAX."""
_BATCH = 100
_RUNTIMES = (("1.1.0", "0"), ("1.1.0", "1"), ("0.4.0", "0"))
_TOLERANCES = {"bfloat16": 5e-2, "float16": 1e-2}


def export(folder: Path, style: str, numbers: Iterable[int]) -> None:
    module = "testbed.fuzzing.jax_programs.exporting"
    run_jax("-m", module, str(folder), style, *map(str, numbers), newest=style == "newest")


def faults_in(folder: Path, style: str, jvms: Jvms) -> Iterator[str]:
    """For what `export` wrote there."""
    # One child for jaxlib reads all the models.
    with (
        reading_newest_jax(style == "newest"),
        Jaxlib() as jaxlib,
        mock.patch.object(replacing, "Jaxlib", return_value=nullcontext(jaxlib)),
    ):
        for each in sorted(folder.iterdir()):
            yield from _faults_of_one(each, jvms)


def _faults_of_one(folder: Path, jvms: Jvms) -> Iterator[str]:
    with TemporaryDirectory() as scratch:
        stripped = Path(scratch, "model")
        try:
            rewrite(
                folder / "model",
                output=stripped,
                target="0.4.0",
                verify=False,
                accept_differences=True,
            )
        except Exception:
            yield f"from case {folder.name}: {traceback.format_exc(-3)}"
            return
        graph = Graph(read_model(locate(stripped)).meta_graphs[0])
        yield from (
            f"{it.node.op} is left at {it.place}"
            for it in graph.sites()
            if it.node.op.startswith("Xla")
        )
        cases = pickle.loads((folder / "expected.pickle").read_bytes())
        for release, one_dnn in _RUNTIMES:
            model = None
            for number, case in cases.items():
                try:
                    if model is None or not model.java.is_alive:
                        java = jvms.get(
                            Runtime(release),
                            {"TF_ENABLE_ONEDNN_OPTS": one_dnn} if one_dnn == "1" else None,
                        )
                        model = ServedModel(java, partial(Bundle, stripped))
                    problem = next(_differences(model, number, case), None)
                except TfxlaError as error:
                    problem = reason(error)[:500]
                if problem:
                    where = f"on {release}, oneDNN {one_dnn}"
                    yield f"case {number}, {case['about']}, {where}: {problem}"
            if model and model.java.is_alive:
                model.unload()


def _differences(model: ServedModel, number: int, case: dict[str, Any]) -> Iterator[str]:
    tolerance = max(_TOLERANCES.get(dtype, 1e-4) for dtype in case["dtypes"])
    for inputs, expected in case["calls"]:
        answer = model.answer(inputs, f"case{number}")
        for name, wanted in expected.items():
            got = answer[name].values
            if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
                yield f"{name} is {got.dtype}{got.shape}, and JAX's {wanted.dtype}{wanted.shape}"
            elif (wrong := _wrong(got, wanted, tolerance)).any():
                yield f"{name}{got.shape} has {got[wrong][:4]}, and JAX's {wanted[wrong][:4]}"


def _wrong(got: Any, wanted: Any, tolerance: float) -> Any:
    if wanted.dtype.kind != "f":
        return got != wanted
    # A sum that cancels keeps the rounding of its terms.
    usual = np.abs(wanted[np.abs(wanted) < 1e4]).max(initial=1)
    return ~np.isclose(got, wanted, tolerance, tolerance * usual / 4, equal_nan=True)


def run(numbers: Iterator[int], styles: Sequence[str] = STYLES) -> int:
    """Returns how many faults there were."""
    faults, count = 0, 0
    with Jvms({"TF_ENABLE_ONEDNN_OPTS": "0"}, timeout=120) as jvms:
        for style in itertools.cycle(styles):
            if not (batch := list(itertools.islice(numbers, _BATCH))):
                break
            with TemporaryDirectory() as folder:
                export(Path(folder), style, batch)
                for fault in faults_in(Path(folder), style, jvms):
                    print(f"{style}: {fault}", flush=True)
                    faults += 1
            count += len(batch)
            print(f"jax, at case {batch[-1]}: {count} programs, {faults} faults", flush=True)
    return faults
