"""The facts that the Java library shares. Its jar holds the data files of this folder."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tfxla.model.schema import AttrValue, NodeDef, dtype_constant, dtype_name
from tfxla.runtimes.releases import DEFAULT, Release

FOLDER = Path(__file__).parent
STATELESS_OPS = FOLDER / "stateless_ops.txt"
DISAGREEMENTS = FOLDER / "disagreements.tsv"

DIFFERS, NARROW, EDGE = "differs", "narrow", "edge"
"""XLA answers otherwise; TensorFlow's kernel adds up in 16 bits; they part on odd values only."""
STUB = "has no working kernel in 16 bits"
"""What a narrow row says of a kernel that fails, unless oneDNN replaces it."""


def fact(name: str) -> tuple[str, ...]:
    """A line of facts.txt."""
    return _facts()[name]


@cache
def stateless_ops() -> frozenset[str]:
    return frozenset([*_lines(STATELESS_OPS), *custom_ops()])


@cache
def custom_ops() -> Mapping[str, tuple[str, str]]:
    """The package and the library of each well-known one."""
    rows = (line.split("\t") for line in _lines(FOLDER / "custom_ops.tsv"))
    return {op: (package, library) for package, library, ops in rows for op in ops.split()}


@dataclass(frozen=True)
class Disagreement:
    """A row of the table of where XLA's kernel and TensorFlow's disagree."""

    op: str
    kind: str
    when: str
    releases: str
    """Such as `1.0 1.1`."""
    what: str
    example: str

    def holds_for(self, node: NodeDef) -> bool:
        return conditions_hold(self.when, lambda key: spellings(node, key))

    def holds_on(self, release: Release) -> bool:
        return release.line in self.releases.split()


def disagreement(node: NodeDef, kind: str, release: Release | None = None) -> Disagreement | None:
    """On any release, unless one is given, since a model on disk may be served on any."""
    # The default release's words are the ones to quote.
    for row in sorted(disagreements().get(node.op, ()), key=lambda it: not it.holds_on(DEFAULT)):
        if row.kind == kind and row.holds_for(node) and (not release or row.holds_on(release)):
            return row
    return None


@cache
def disagreements() -> Mapping[str, list[Disagreement]]:
    by_op = defaultdict(list)
    for row in (Disagreement(*line.split("\t")) for line in _lines(DISAGREEMENTS)):
        by_op[row.op].append(row)
    return dict(by_op)


def conditions_hold(when: str, values_of: Callable[[str], Collection[str]]) -> bool:
    """`when` is `-`, or conditions that must all hold, such as `T=DT_HALF|DT_FLOAT seed!=0`."""
    for condition in when.removeprefix("-").split():
        key, _, values = condition.partition("=")
        name = key.removesuffix("!")
        if set(values.split("|")).isdisjoint(values_of(name)) == (name == key):
            return False
    return True


def spellings(node: NodeDef, key: str) -> list[str]:
    """What a condition may call the value of this attribute."""
    text = as_text(node.attr[key]) if key in node.attr else "absent"
    return [text, "float"] if text in fact("float_types") else [text]


def as_text(value: AttrValue) -> str:
    """A value as the table spells it. A list goes by its largest integer."""
    kind = value.WhichOneof("value")
    if kind == "type":
        name = dtype_name(value.type)
        return name if " " in name else dtype_constant(name)
    if kind == "list":
        return str(max([0, *value.list.i]))
    if kind == "b":
        return str(value.b).lower()
    return value.s.decode(errors="replace") if kind == "s" else str(value.i)


@cache
def _facts() -> Mapping[str, tuple[str, ...]]:
    facts: dict[str, tuple[str, ...]] = {}
    for name, *values in map(str.split, _lines(FOLDER / "facts.txt")):
        facts[name] = (*facts.get(name, ()), *values)
    return facts


def _lines(file: Path) -> list[str]:
    return [line for line in file.read_text("utf-8").splitlines() if line and line[0] != "#"]
