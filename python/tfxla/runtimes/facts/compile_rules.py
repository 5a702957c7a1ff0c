"""Reads compile_rules.txt, which says of each op whether XLA may compile it."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache

from tfxla.model.schema import NodeDef
from tfxla.runtimes.facts import FOLDER, conditions_hold, spellings

COMPILE, GUARD, CHECK, OUT = "compile", "guard", "check", "out"


@dataclass(frozen=True)
class Rule:
    verdict: str
    """COMPILE, GUARD, CHECK or OUT."""
    test: str
    """What a guard or a check tests, such as `not_nan`."""
    tested: tuple[int, ...]
    """The positions of the inputs that a guard reads."""
    traits: Mapping[str, str] | None
    """Each with what follows its colon. None for an exception."""
    when: str

    def has(self, trait: str) -> bool:
        return trait in (self.traits or {})

    def positions(self, trait: str, inputs: int) -> list[int]:
        """The inputs that a trait such as `sizes:1,2` names, of a node that has this many."""
        named = map(int, filter(None, (self.traits or {}).get(trait, "").split(",")))
        return [position % inputs for position in named if -inputs <= position < inputs]


def usual_rule(node: NodeDef) -> Rule | None:
    """The row that gives the node's traits. It goes by the node's attributes alone."""
    usual = (rule for rule in compile_rules().get(node.op, ()) if rule.traits is not None)
    return next(
        (it for it in usual if conditions_hold(it.when, lambda k: spellings(node, k))), None
    )


def rule_in_context(op: str, values_of: Callable[[str], Collection[str]]) -> Rule | None:
    rules = compile_rules().get(op, ())
    return next((rule for rule in rules if conditions_hold(rule.when, values_of)), None)


@cache
def compile_rules() -> Mapping[str, list[Rule]]:
    text = (FOLDER / "compile_rules.txt").read_text("utf-8")
    by_op = defaultdict(list)
    for line in re.sub(r"\n +", " ", text).splitlines():
        if line and not line.startswith("#"):
            verdict, traits, when, ops = line.split(" | ")
            kind, test, tested, *_ = *verdict.split(":"), "", ""
            positions = tuple(map(int, filter(None, tested.split(","))))
            named = dict(trait.partition(":")[::2] for trait in traits.split())
            rule = Rule(kind, test, positions, None if traits == "=" else named, when)
            for op in ops.split():
                by_op[op].append(rule)
    return dict(by_op)
