"""Fuzzes the readers and the rewrites, and exits 1 on a fault, a hang or runaway memory."""

import argparse
import itertools
import math
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from testbed.fuzzing.cases import READ, READERS, REFUSED, run_cases
from testbed.fuzzing.differential import long_run
from testbed.fuzzing.differential.routes import NAMES
from testbed.fuzzing.jax_programs import running as jax_programs
from testbed.fuzzing.proofs import running
from testbed.fuzzing.python_readers import MODELS
from testbed.models import exported
from tfxla import Runtime, TfxlaError

_MOST_SECONDS, _MOST_BYTES = 30, 4e9
_ANSWERS, _PROOFS, _JAX = "answers", "proofs", "jax"
_KINDS = (*READERS, _ANSWERS, _PROOFS, _JAX)

parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
parser.add_argument("kind", nargs="*", help=f"any of {', '.join(_KINDS)} (default: all)")
length = parser.add_mutually_exclusive_group()
length.add_argument("--seconds", type=float, default=60, help="for each kind (default: 60)")
length.add_argument("--count", type=int, help="how many cases of each kind")
parser.add_argument("--first", type=int, default=random.randrange(10**9), help="the first case")
answers = parser.add_argument_group(f"for {_ANSWERS}")
answers.add_argument("--shrink", action="store_true", help="simplify each model that shows a fault")
answers.add_argument("--keep", type=Path, metavar="FOLDER", help="export those models there")
answers.add_argument("--jobs", type=int, default=1, help="how many models at once (default: 1)")
answers.add_argument(
    "--routes",
    type=lambda text: text.split(","),
    default=NAMES,
    metavar="A,B",
    help=f"any of {', '.join(NAMES)} (default: all)",
)
answers.add_argument(
    "--most-routes", type=int, metavar="N", help="each model takes N of them, chosen at random"
)
text = f"for {_JAX}: how to export, by default in each way in turn"
parser.add_argument("--style", action="append", choices=jax_programs.STYLES, help=text)
args = parser.parse_args()
if unknown := set(args.kind) - set(_KINDS):
    parser.error(f"there is no kind {', '.join(unknown)}")
if unknown := set(args.routes) - set(NAMES):
    parser.error(f"there is no route {', '.join(unknown)}")
if args.jobs < 1 or (args.most_routes is not None and args.most_routes < 1):
    parser.error("--jobs and --most-routes must be at least 1")


def numbers() -> Iterator[int]:
    end = math.inf if args.count is not None else time.monotonic() + args.seconds
    wanted = itertools.islice(itertools.count(args.first), args.count)
    return itertools.takewhile(lambda _: time.monotonic() < end, wanted)


def fuzz_reader(reader: str) -> int:
    for name in (*MODELS, "text"):
        exported(name)
    counts, java = Counter[str](), None
    with ExitStack() as stack:
        for number in numbers():
            if java is None or not java.is_alive:
                stack.close()
                java = stack.enter_context(Runtime().start(_MOST_SECONDS))
                java.memory_limit = _MOST_BYTES
            try:
                outcome = java.call(run_cases, reader, [number])[number]
            except TfxlaError as error:
                outcome = str(error)
            if outcome not in (READ, REFUSED):
                print(f"{reader}, case {number}:\n{outcome}", flush=True)
                outcome = "faults"
            counts[outcome] += 1
    print(f"{reader}, from case {args.first}: {dict(counts)}", flush=True)
    return counts["faults"]


def fuzz_answers() -> int:
    print(f"{_ANSWERS}, from case {args.first}", flush=True)
    settings = long_run.Settings(args.routes, args.most_routes, args.jobs, args.shrink, args.keep)
    return long_run.run(numbers(), settings)


def fuzz(kind: str) -> int:
    if kind == _JAX:
        return jax_programs.run(numbers(), args.style or jax_programs.STYLES)
    if kind == _PROOFS:
        print(f"{_PROOFS}, from case {args.first}", flush=True)
        return running.run(numbers())
    return fuzz_answers() if kind == _ANSWERS else fuzz_reader(kind)


found = [fuzz(kind) for kind in args.kind or _KINDS]
sys.exit(any(found))
