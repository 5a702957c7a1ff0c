"""Models on which XLA is slow, before and after the cure. XLA is on in both."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.modes import MODELS
from benchmarks.table import print_head, print_row
from benchmarks.timing import alternating
from testbed.models import exported
from tfxla import Runtime, rewrite
from tfxla.commands.explain.slow_compilation import CHEAP_CODE
from tfxla.commands.explain.trial import steady_call
from tfxla.jvm.bundle import Bundle
from tfxla.jvm.driver import Arrays
from tfxla.jvm.machine import start_xla
from tfxla.running.served import ServedModel

_ROUNDS = 3
_REWRITTEN = {
    "normalised_constant": "Normalising a 19 MB constant",
    "summed_constant": "Summing a 200000 x 10 x 10 constant",
    "block_scatter": "Scattering an 800 x 800 block",
    "window_gradient": "The gradient of 512 moving windows",
    "frozen_hubert": "Frozen HuBERT, 2 layers, 1 s",
}


@dataclass(frozen=True)
class Variant:
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    runtime: Runtime = field(default_factory=Runtime)


def run() -> None:
    folders = {name: exported(name).folder for name in (*_REWRITTEN, "minilm")}
    captured, passed = exported("jax_captured"), exported("jax_with_variables")
    print_head("Model", "Cure", "Load, s", "First call, s", "Steady, ms")
    with tempfile.TemporaryDirectory() as scratch:
        for name, title in _REWRITTEN.items():
            cured = Path(scratch, name)
            rewrite(folders[name], add=True, output=cured, verify=False)
            _compare(title, "`--add`", _inputs(name), Variant(folders[name]), Variant(cured))
        exports = Variant(captured.folder), Variant(passed.folder)
        _compare("jax2tf with 4 MB captured", "export again", captured.inputs(), *exports)

        whole, oldest = Path(scratch, "minilm"), Runtime(tf_java="0.4.0")
        rewrite(folders["minilm"], add=True, target="0.4.0", output=whole, verify=False)
        flags = Variant(whole, {}, oldest), Variant(whole, {"XLA_FLAGS": CHEAP_CODE}, oldest)
        _compare("MiniLM whole on 0.4.0", "`cheapCodeGeneration`", MODELS["minilm"][1], *flags)


def _inputs(name: str) -> Arrays:
    if name == "frozen_hubert":
        return {"audio": np.random.default_rng(0).standard_normal((1, 16_000), np.float32)}
    return exported(name).inputs()


def _compare(title: str, cure: str, inputs: Arrays, *variants: Variant) -> None:
    runs: list[list[tuple[float, float, float]]] = [[], []]
    for index in alternating(2, _ROUNDS):
        runs[index].append(_measure(variants[index], inputs))
    slow, cured = ([median(phase) for phase in zip(*each, strict=True)] for each in runs)
    cells = [f"{a:.2f} to {b:.2f} ({a / b:.1f}x)" for a, b in zip(slow, cured, strict=True)]
    print_row(title, cure, *cells)


def _measure(variant: Variant, inputs: Arrays) -> tuple[float, float, float]:
    """In a new process, so that nothing is compiled already."""
    with variant.runtime.start(env=variant.env) as java:
        java.call(start_xla)
        model = ServedModel(java, partial(Bundle, variant.folder)).feed(inputs)
        first, steady = model.time().item(), steady_call(model)
        if not model.trace().parts:
            raise RuntimeError(f"XLA did not run on {variant.folder}")
    return model.load_seconds, first, steady * 1000
