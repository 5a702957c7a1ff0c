"""Many callers with one row each: stock, tuned with --callers and ONNX Runtime Java."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import traffic
from benchmarks.servers import ONNX, ONNX_RUNTIME, STOCK, TUNED, as_onnx
from benchmarks.table import print_head, print_row
from benchmarks.timing import alternating
from testbed.models import exported
from tfxla import SizeRange, Tuning, tune
from tfxla.jvm.classpath import classpath, program_jar, resolve
from tfxla.jvm.jdk import require_java
from tfxla.jvm.process import resident_bytes

CALLERS = 32
_ROUNDS = 12
_PAUSE = 0.1  # for ONNX Runtime's spinning threads, and for the JIT
# The title, the most tokens, and the seconds of a round for each number of callers.
MODELS: dict[str, tuple[str, int, dict[int, float]]] = {
    "ranker": ("Ranker", 0, {1: 0.3, CALLERS: 0.5}),
    "minilm": ("MiniLM, 5 to 32 tokens", 32, {CALLERS: 1.5}),
}
_SECONDS_WITHOUT_BUCKETS = 30


class Server:
    """Callers.java, in a process of its own."""

    def __init__(
        self,
        stack: ExitStack,
        kind: str,
        model: Path,
        requests: int | Path,
        library: Path | None = None,
    ) -> None:
        ours, *others = classpath()
        jars = os.pathsep.join(
            map(str, [library or ours, ours, *others, program_jar(), *resolve(ONNX, ONNX_RUNTIME)])
        )
        # Compiling it in the same process would count towards that one's memory.
        classes = stack.enter_context(tempfile.TemporaryDirectory())
        source = Path(__file__).with_name("Callers.java")
        subprocess.run(
            [require_java().with_name("javac"), "-cp", jars, "-d", classes, source], check=True
        )
        path = os.pathsep.join([classes, jars])
        command = map(str, [require_java(), "-cp", path, "Callers", kind, model, requests])
        pipes: dict[str, Any] = {"stdin": -1, "stdout": -1, "stderr": subprocess.DEVNULL}
        self._java = stack.enter_context(subprocess.Popen(list(command), text=True, **pipes))
        (self.first_answer,), self.answer = self._read(), self._read()
        self.megabytes = resident_bytes(self._java.pid) / 1e6

    def time(self, callers: int, seconds: float) -> list[float]:
        """Calls a second, p50 and p99."""
        time.sleep(_PAUSE)
        print(callers, seconds, file=self._java.stdin, flush=True)
        return self._read()

    def _read(self) -> list[float]:
        assert self._java.stdout
        return list(json.loads(self._java.stdout.readline()))


def run() -> None:
    print_head("Model", "Callers", "Served by", "Rows a second", "p50, ms", "p99, ms", "Speed-up")
    winners = [_race(name, *settings) for name, settings in MODELS.items()]
    print("", *winners, "", sep="\n")
    _without_buckets()


def tune_for_callers(folder: Path, most_tokens: int, output: Path) -> str:
    """Returns the winner."""
    ranges = [SizeRange(list(traffic.request(1)), 1, 5, most_tokens)] if most_tokens else []
    return str(tune(folder, Tuning(ranges=ranges, callers=CALLERS), output=output).winner)


def _race(name: str, title: str, most_tokens: int, rounds: dict[int, float]) -> str:
    folder = exported(name).folder
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        tuned, onnx = Path(temporary, "tuned"), as_onnx(name)
        winner = tune_for_callers(folder, most_tokens, tuned)
        kinds = {STOCK: ("stock", folder), TUNED: ("planned", tuned)}
        kinds |= {f"{ONNX}, {n} thread(s)": (str(n), onnx) for n in (1, os.cpu_count())}
        servers = [Server(stack, *each, most_tokens) for each in kinds.values()]
        for server in servers:
            np.testing.assert_allclose(server.answer, servers[0].answer, atol=1e-3)
        for callers, seconds in rounds.items():
            figures = alternate(servers, callers, seconds)
            for kind, own in zip(kinds, figures, strict=True):
                rate, p50, p99 = np.median(own, 0)
                print_row(
                    *((title, str(callers)) if kind == STOCK else ("", "")),
                    *(kind, f"{rate:,.0f}", f"{p50 * 1000:.3g}", f"{p99 * 1000:.3g}"),
                    f"{np.median(own[:, 0] / figures[0, :, 0]):.2f}",
                )
    return f"- {title}: {winner}."


def alternate(servers: list[Server], callers: int, seconds: float) -> Any:
    """By server and round. As many rounds again come first, to warm the JVMs up."""
    figures: list[list[list[float]]] = [[] for _ in servers]
    for index in alternating(len(servers), 2 * _ROUNDS):
        is_timed = len(figures[index]) >= _ROUNDS
        figures[index].append(servers[index].time(callers, seconds if is_timed else 0.3))
    return np.array(figures)[:, _ROUNDS:]


def _without_buckets() -> None:
    """One after another, since a compilation would go on into a rival's turn."""
    print_head("MiniLM, 5 to 128 tokens, one caller", "p50, ms", "p99, ms")
    for kind, title in [
        ("stock", "stock, before"),
        ("background", "compiled in the background, without buckets"),
        ("stock", "stock, after"),
    ]:
        with ExitStack() as stack:
            server = Server(stack, kind, exported("minilm").folder, 128)
            _, p50, p99 = server.time(1, _SECONDS_WITHOUT_BUCKETS)
        print_row(title, f"{p50 * 1000:.1f}", f"{p99 * 1000:.1f}")
