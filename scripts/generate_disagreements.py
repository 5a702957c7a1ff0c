"""Runs every op that has both kernels with and without XLA, and regenerates the table of where
the two disagree.

Give versions as arguments to sweep only those, and keep the others' rows. Give ops to print their
cases and rows instead. The natives' answers are kept in .cache/sweep, so a run that was stopped
goes on, and a new recipe costs only its own cases. A release takes a quarter of an hour. Rebuild
the jars afterwards, since they hold a copy of the table.

Each op is called with every combination of its boolean and enumerated attributes, at a few odd
sizes, in up to ten types, with oneDNN off and on. A row's kind is `differs` on ordinary inputs,
`narrow` where TensorFlow's kernel sums in 16 bits, or `edge` on NaN, overflow, ties, empty tensors
or bad indices. It applies to a node if all its conditions hold: `T=DT_HALF|DT_BFLOAT16` matches
either type, and `seed!=0|absent` a node that has a seed.

Each op runs alone, on one CPU and without Grappler. So the table misses faults of fused ops, of
other sizes and of GPUs, and an op that it does not list is not thereby safe.
"""

import sys
from pathlib import Path

from scripts.sweep.examination import has_onednn_kernel, try_odd, try_ordinary
from scripts.sweep.natives import Natives
from scripts.sweep.scope import why_left_out, with_both_kernels
from scripts.sweep.table import Table
from tfxla.runtimes.facts import DISAGREEMENTS
from tfxla.runtimes.releases import RELEASES, Release, release_of
from tfxla.runtimes.tables import tables_of

STORE = Path(__file__).parents[1] / ".cache" / "sweep"


def sweep(release: Release, chosen: list[str], table: Table) -> None:
    tables = tables_of(release)
    with (
        Natives(release, store=STORE) as natives,
        Natives(release, store=STORE, onednn=True) as onednn,
        # An odd value may corrupt memory, which must not pass for a disagreement elsewhere.
        Natives(release, store=STORE) as expendable,
    ):
        for op in with_both_kernels(tables):
            if chosen and op not in chosen:
                continue
            if reason := why_left_out(op, tables):
                table.ops[release.version][op] = reason
                continue
            trials = try_ordinary(op, natives, onednn if has_onednn_kernel(op, tables) else None)
            trials += try_odd(op, expendable, trials)
            table.add(op, trials, tables)
            print(release.version, op, len(trials), "cases", file=sys.stderr)
            for trial in trials if chosen else ():
                print(f"  {trial}: {trial.verdict}", file=sys.stderr)


if __name__ == "__main__":
    ops = [word for word in sys.argv[1:] if not word[0].isdigit()]
    releases = [release_of(word) for word in sys.argv[1:] if word not in ops] or list(RELEASES)
    others = [] if ops else [each for each in RELEASES if each not in releases]
    gathered = Table.read(DISAGREEMENTS.read_text("utf-8"), others)
    for each in releases:
        sweep(each, ops, gathered)
    if ops:
        print(gathered, end="")
    else:
        DISAGREEMENTS.write_text(str(gathered), "utf-8")
