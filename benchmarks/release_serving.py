"""Today's Java library against the last release's: for many callers, on Spark, and as it loads."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import callers, spark
from benchmarks.release import WithJar
from benchmarks.table import print_head, print_row
from benchmarks.timing import alternating
from testbed.models import exported
from testbed.released.checkout import COMMITS, TODAY, Checkout, released
from tfxla.jvm.driver import builder, java, java_path

_LOADS, _SPARK_ROWS = 4, 500


def run() -> None:
    checkouts = released(COMMITS[-1]), TODAY
    print_head("Model", "Served by", f"Today's time over {COMMITS[-1][:7]}'s")
    for name in callers.MODELS:
        _race_callers(name, checkouts)
    _race_spark(checkouts)
    for name in ("minilm", "resnet50"):
        _race_loading(name, checkouts)


def _race_callers(name: str, checkouts: Sequence[Checkout]) -> None:
    """Both serve one tuned model, so that no search's noise comes between them."""
    title, most_tokens, rounds = callers.MODELS[name]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        callers.tune_for_callers(exported(name).folder, most_tokens, tuned := Path(scratch, "m"))
        jars = (it.jar("tf1") for it in checkouts)
        servers = [callers.Server(stack, "planned", tuned, most_tokens, jar) for jar in jars]
        for count, seconds in rounds.items():
            before, now = callers.alternate(servers, count, seconds)[..., 0]
            print_row(title, f"{count} caller(s)", f"{np.median(before / now):.3f}")


def _race_spark(checkouts: Sequence[Checkout]) -> None:
    """Each round's time counts as a share of stock's in that round, which cancels the drift."""
    shares = defaultdict(list)
    for checkout in checkouts:
        (_, stock), *others = spark.seconds_by_way(checkout, _SPARK_ROWS).items()
        for way, seconds in others:
            shares[way].append(np.median(np.divide(seconds, stock)[1:]))
    for way, (before, now) in shares.items():
        print_row("MiniLM on Spark", way, f"{now / before:.3f}")


def _race_loading(name: str, checkouts: Sequence[Checkout]) -> None:
    seconds: tuple[list[float], ...] = [], []
    for index in alternating(len(checkouts), _LOADS):
        with WithJar(classpath=str(checkouts[index].jar("tf1"))).start() as child:
            seconds[index].append(child.call(_time_load, exported(name).folder, name == "minilm"))
    print_row(name, "load, merged", f"{median(seconds[1]) / median(seconds[0]):.3f}")


def _time_load(folder: Path, is_text: bool) -> float:
    """Nothing compiles, so the proof has its largest share."""
    options = builder("OFF").batchBuckets(2).mergeCalls(java("java.time.Duration").ofMillis(2))
    if is_text:
        tokens = java("dev.tfxla.XlaAxis").buckets(16).output("hidden", 1)
        options = options.axisBuckets(tokens.input("input_ids", 1, 0).input("attention_mask", 1, 0))
    java("org.tensorflow.TensorFlow").version()
    start = time.perf_counter()
    with options.build().load(java_path(folder)):
        return time.perf_counter() - start
