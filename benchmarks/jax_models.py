"""JAX models as jax2tf exports them, stripped, and tuned."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.servers import STOCK, TUNED, start_server
from benchmarks.table import print_head, print_row
from benchmarks.timing import ratio, take_turns
from testbed.models import exported
from tfxla import Tuning, rewrite, serve, tune

# Each with the same model as TensorFlow exports it.
_MODELS = {
    "flax_mobile_v2": ("MobileNetV2", None),
    "flax_vit": ("ViT base", "vit"),
    "flax_wav2vec2": ("Wav2Vec2 base, 1 s", "wav2vec2"),
}
_ROUNDS = 12
_BUDGET = 120


def run() -> None:
    ratios = ("Stripped", "Tuned", "Tuned time over TensorFlow's export, tuned")
    print_head("Model", "Strip, s", "Export, ms", *ratios, "Winner")
    for name in _MODELS:
        measure(name)
    print()
    new_lengths()


def measure(name: str) -> None:
    (title, twin), folder = _MODELS[name], exported(name).folder
    inputs = folder.with_name("inputs.npz")
    settings = Tuning(inputs=[inputs], budget=_BUDGET)
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        stripped, tuned, other = (Path(temporary, it) for it in "sto")
        start = time.perf_counter()
        rewrite(folder, output=stripped)
        seconds = time.perf_counter() - start
        winner = tune(folder, settings, output=tuned).winner
        models = [(STOCK, folder), (STOCK, stripped), (TUNED, tuned)]
        if twin:
            tune(exported(twin).folder, settings, output=other)
            models.append((TUNED, other))
        servers = [start_server(stack, kind, model, inputs) for kind, model in models]
        wanted = servers[0].output
        for server in servers:
            np.testing.assert_allclose(server.output, wanted, atol=2e-3 * np.abs(wanted).max())
        saved, plain, fast, *rival = take_turns([it.time for it in servers], _ROUNDS)
    figures = [ratio(saved, plain), ratio(saved, fast), *(ratio(fast, it) for it in rival)]
    shown = [f"{it:.2f}" for it in figures] + [""] * (not rival)
    print_row(title, f"{seconds:.0f}", f"{median(saved) * 1000:.0f}", *shown, winner)


def new_lengths() -> None:
    print_head("Wav2Vec2 on three new lengths", "Compilations", "Seconds")
    with tempfile.TemporaryDirectory() as temporary:
        folder, stripped = exported("flax_wav2vec2").folder, Path(temporary, "s")
        rewrite(folder, output=stripped, verify=False)
        for title, each in [("Export", folder), ("Stripped", stripped)]:
            with serve(each) as model:
                model(input_values=np.ones((1, 16_000)))
                before, start = len(model.compilations()), time.perf_counter()
                for length in (17_000, 18_000, 19_000):
                    model(input_values=np.ones((1, length)))
                seconds = time.perf_counter() - start
                print_row(title, str(len(model.compilations()) - before), f"{seconds:.1f}")
