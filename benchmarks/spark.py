"""2,000 MiniLM rows of 5 to 32 tokens, on Spark in local mode with two tasks."""

import math
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.table import print_head, print_row
from testbed.models import exported
from testbed.released.checkout import TODAY, Checkout
from testbed.spark import Spark
from tfxla.jvm.classpath import classpath

_ROWS, _LONGEST, _ROUNDS = 2000, 32, 6


def seconds_by_way(checkout: Checkout = TODAY, rows: int = _ROWS) -> dict[str, list[float]]:
    """For each round. Stock TensorFlow Java comes first."""
    with tempfile.TemporaryDirectory() as scratch:
        spark, jars = (
            Spark("3.5.10", Path(scratch)),
            [checkout.jar("spark"), checkout.jar("tf1"), *classpath()[1:]],
        )
        application = spark.build([Path(__file__).with_name("SparkRace.java")], jars)
        arguments = (application, exported("minilm").folder, rows, _LONGEST, _ROUNDS)
        settings = {"spark.driver.memory": "2g"}
        printed = spark.submit("local[2]", jars, settings, "--class", "SparkRace", *arguments)
    lines = [line.split("\t") for line in printed.splitlines()]
    rounds = defaultdict(list)
    for way, seconds, checksum in lines:
        if not math.isclose(float(checksum), float(lines[0][2]), rel_tol=1e-4):
            raise RuntimeError(f"{way} gives other answers")
        rounds[way].append(float(seconds))
    return rounds


def run() -> None:
    rounds = seconds_by_way()
    stock = next(iter(rounds.values()))
    print_head("Served by", "Rows a second", "Speed-up (range of rounds)")
    for way, own in rounds.items():
        ratios = [a / b for a, b in zip(stock, own, strict=True)][1:]  # once warm
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print_row(way, f"{_ROWS / median(own[1:]):.0f}", spread)
