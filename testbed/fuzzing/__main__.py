"""Fuzzes the readers for a bounded time, and exits 1 on a fault, a hang or runaway memory."""

import argparse
import random
import sys
import time
from collections import Counter

from testbed.fuzzing.cases import READ, READERS, REFUSED, run_cases
from testbed.fuzzing.python_readers import MODELS
from testbed.models import exported
from tfxla import Runtime, TfxlaError

_MOST_SECONDS, _MOST_BYTES = 30, 4e9

parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
parser.add_argument("reader", nargs="*", help=f"any of {', '.join(READERS)} (default: all)")
parser.add_argument("--seconds", type=float, default=60, help="for each reader (default: 60)")
parser.add_argument("--first", type=int, default=random.randrange(10**9), help="the first case")
args = parser.parse_args()
if unknown := set(args.reader) - set(READERS):
    parser.error(f"there is no reader {', '.join(unknown)}")

for name in (*MODELS, "text"):
    exported(name)
faults = 0
for reader in args.reader or READERS:
    counts, number, end = Counter[str](), args.first, time.monotonic() + args.seconds
    while time.monotonic() < end:
        with Runtime().start(_MOST_SECONDS) as java:
            java.memory_limit = _MOST_BYTES
            while java.is_alive and time.monotonic() < end:
                try:
                    outcome = java.call(run_cases, reader, [number])[number]
                except TfxlaError as error:
                    outcome = str(error)
                if outcome not in (READ, REFUSED):
                    print(f"{reader}, case {number}:\n{outcome}", flush=True)
                    outcome, faults = "faults", faults + 1
                counts[outcome] += 1
                number += 1
    print(f"{reader}, from case {args.first}: {dict(counts)}", flush=True)
sys.exit(faults > 0)
