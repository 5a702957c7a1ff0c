"""Gathers the releases' rows into one table, under a header that says what was not swept."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace

from scripts.sweep.examination import Trial, rows
from scripts.sweep.scope import with_both_kernels
from scripts.sweep.verdicts import ABORTS, NOT_COMPARED
from tfxla.runtimes.facts import DIFFERS, EDGE, NARROW, Disagreement
from tfxla.runtimes.releases import Release
from tfxla.runtimes.tables import Tables, tables_of


@dataclass
class Table:
    found: list[Disagreement] = field(default_factory=list)
    cases: Counter[str] = field(default_factory=Counter)
    """How many ran both ways, by release."""
    ops: dict[str, dict[str, str | None]] = field(default_factory=lambda: defaultdict(dict))
    """For each release and op, why it was not swept, or None if it was."""
    aborts: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    @classmethod
    def read(cls, text: str, releases: Sequence[Release]) -> "Table":
        """What a written table says of these releases, so that they need not be swept again."""
        table, header = cls(), text.replace("\n#   ", " ")
        rows = [Disagreement(*line.split("\t")) for line in text.splitlines() if line[0] != "#"]
        left_out = re.findall(r"# Not swept, since (.*): (.*)\.", header)
        for release in releases:
            version = release.version
            table.found += [replace(r, releases=release.line) for r in rows if r.holds_on(release)]
            (cases,) = re.findall(rf"# {version}: .* and (\d+) cases", header)
            table.cases[version] = int(cases)
            reasons = table.ops[version] = dict.fromkeys(with_both_kernels(tables_of(release)))
            for reason, names in left_out:
                for op, only in re.findall(r"(\w+)(?: \((.*?)\))?", names):
                    if op in reasons and (not only or version in only.split()):
                        reasons[op] = reason
            for names in re.findall(rf"# On {version} some case .*: (.*)\.", header):
                table.aborts[version] = set(names.split(", "))
        return table

    def add(self, op: str, trials: list[Trial], tables: Tables) -> None:
        version = tables.release.version
        self.found += rows(op, trials, tables)
        compared = [trial for trial in trials if trial.verdict.kind not in (ABORTS, NOT_COMPARED)]
        self.cases[version] += len(compared)
        is_swept = any(not trial.case.oddity for trial in compared)
        self.ops[version][op] = None if is_swept else "no case ran both ways"
        if any(trial.verdict.kind == ABORTS for trial in trials):
            self.aborts[version].add(op)

    def merged(self) -> list[Disagreement]:
        """A row that holds on several releases takes its example from the newest."""
        merged: dict[tuple[object, ...], Disagreement] = {}
        for row in sorted(self.found, key=lambda row: row.releases):
            key = ((DIFFERS, NARROW, EDGE).index(row.kind), row.op, row.what, row.when)
            earlier = f"{merged[key].releases} " if key in merged else ""
            merged[key] = replace(row, releases=earlier + row.releases)
        return [merged[key] for key in sorted(merged)]

    def __str__(self) -> str:
        header = [
            "Made by scripts/generate_disagreements.py, which explains it.",
            *self._coverage(),
        ]
        comments = [
            line
            for paragraph in header
            for line in textwrap.wrap(paragraph, 100, initial_indent="# ", subsequent_indent="#   ")
        ]
        columns = "# op\tkind\twhen\treleases\twhat\texample"
        return "\n".join([*comments, columns, *("\t".join(astuple(r)) for r in self.merged()), ""])

    def _coverage(self) -> list[str]:
        lines = []
        left_out: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for version, reasons in sorted(self.ops.items()):
            swept = sum(reason is None for reason in reasons.values())
            lines.append(
                f"{version}: {swept} of the {len(reasons)} ops with both kernels were swept, "
                f"and {self.cases[version]} cases ran both ways."
            )
            for op, reason in reasons.items():
                if reason:
                    left_out[reason][op].append(version)
        for reason, ops in sorted(left_out.items()):
            names = (self._named(op, versions) for op, versions in sorted(ops.items()))
            lines.append(f"Not swept, since {reason}: {', '.join(names)}.")
        for version, aborting in sorted(self.aborts.items()):
            ended = ", ".join(sorted(aborting))
            lines.append(f"On {version} some case killed or hung the process: {ended}.")
        return lines

    def _named(self, op: str, versions: list[str]) -> str:
        everywhere = len(versions) == sum(op in ops for ops in self.ops.values())
        return op if everywhere else f"{op} ({' '.join(versions)})"
