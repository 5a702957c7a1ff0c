"""Small models, for one row from Java arrays to a float[], as multiples of ONNX Runtime's speed."""

import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.callers import CALLERS, Server, alternate
from benchmarks.servers import as_onnx
from benchmarks.table import print_head, print_row
from testbed.models import exported
from tfxla import Tuning, build, tune

MODELS = {
    "ranker": "Ranker of three dense layers",
    "deep_and_cross": "Deep and cross, 26 embeddings",
    "bidirectional_lstm": "Bidirectional LSTM, 48 steps",
    "simulation": "Simulation of 200 steps",
    "streaming_audio": "Streaming audio network",
}
_SECONDS_PER_ROUND = 0.15


def run() -> None:
    print_head("Model", "ONNX Runtime, microseconds", "Stock", "Tuned", "Built")
    found = [measure(name) for name in MODELS]
    print_row("Geometric mean", "", "", "", f"{geometric_mean(it[0] for it in found):.2f}")
    print("", *(it[1] for it in found), sep="\n")


def measure(name: str) -> tuple[float, str]:
    """Prints its row. Returns the program's speed, and the other figures."""
    folder, onnx = exported(name).folder, as_onnx(name)
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        tuned, jar, row = (Path(temporary, it) for it in ("tuned", "model.jar", "row.npz"))
        request = _one_row(name, row)
        winner = tune(folder, Tuning(inputs=[row]), output=tuned).winner
        start = time.perf_counter()
        built = build(folder, output=jar)
        seconds = time.perf_counter() - start
        kinds = [("stock", folder), ("flagged", tuned), ("program", jar)]
        kinds += [(str(threads), onnx) for threads in (1, os.cpu_count())]
        servers = [Server(stack, *each, request) for each in kinds]
        for server in servers:
            np.testing.assert_allclose(server.answer, servers[0].answer, atol=1e-3)
        calls = alternate(servers, 1, _SECONDS_PER_ROUND)[:, :, 1]
        better = 3 + int(np.median(calls[3:], 1).argmin())
        speeds = np.median(calls[better] / calls[:3], 1)
        print_row(
            MODELS[name], f"{np.median(calls[better]) * 1e6:.0f}", *(f"{it:.2f}" for it in speeds)
        )
        ours, rival = servers[2], servers[better]
        notes = (
            f"- {MODELS[name]}: tuned as {winner}. Built in {seconds:.0f} s, with "
            f"{(built.jar_bytes - built.weight_bytes) / 1e6:.2f} MB beside the weights. "
            f"First answer in {ours.first_answer:.2f} s and {ours.megabytes:.0f} MB, against "
            f"{rival.first_answer:.2f} s and {rival.megabytes:.0f} MB."
        )
        if name == "ranker":
            rates = alternate(servers[2:], CALLERS, 2 * _SECONDS_PER_ROUND)[:, :, 0]
            best = rates[1 + int(np.median(rates[1:], 1).argmax())]
            notes += (
                f" Under {CALLERS} callers it has {np.median(rates[0] / best):.1f} times the rate."
            )
    return float(speeds[2]), notes


def _one_row(name: str, file: Path) -> Path:
    """Writes it there for tfxla, and returns a file with it for Callers.java."""
    row = {key: array[:1] for key, array in exported(name).inputs().items()}
    np.savez(file, **row)
    lines = [max(exported(name).outputs())]
    for key, it in row.items():
        shape, values = (",".join(map(str, each)) for each in (it.shape, it.ravel()))
        lines.append(f"{key} {it.dtype} {shape} {values}")
    file.with_suffix(".txt").write_text("\n".join(lines))
    return file.with_suffix(".txt")
