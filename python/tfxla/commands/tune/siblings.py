"""The signatures beside the tuned one. A variant or a mode changes how they run too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from tfxla.analysis.state import changes_state, is_random
from tfxla.commands.tune.runner import Dropped, RunningCandidate
from tfxla.errors import TfxlaError
from tfxla.graph.aliases import aliases
from tfxla.graph.index import Graph
from tfxla.graph.signatures import specs_of
from tfxla.jvm.driver import FEEDABLE_TYPES, Arrays
from tfxla.running.comparison import Outputs, Tolerances, differences
from tfxla.samples.generated import candidates
from tfxla.samples.intake import Intake


@dataclass(frozen=True)
class Siblings:
    intake: Intake
    call: Arrays
    """One of the tuned signature's, for those that take the same."""

    @property
    def graph(self) -> Graph:
        return self.intake.graph

    @property
    def tuned(self) -> str:
        return self.intake.signature

    def alike(self) -> list[str]:
        """Those that differ from the tuned one in their types at most, and can be warmed up."""

        def shapes(name: str) -> list[object]:
            signature = self.graph.meta.signature_def[name]
            sides = map(specs_of, (signature.inputs, signature.outputs))
            return [{spec.name: spec.shape for spec in specs} for specs in sides]

        # The library serves a repeat of the tuned signature with that one's buckets.
        repeats = [name for name, of in aliases(self.graph, self.tuned).items() if of == self.tuned]
        return [
            name
            for name in self.graph.signature_names()
            if name not in (self.tuned, *repeats)
            and shapes(name) == shapes(self.tuned)
            and not changes_state(self.graph, name)
        ]

    def compare(
        self, original: RunningCandidate, other: RunningCandidate, tolerances: Tolerances
    ) -> Iterator[str]:
        """Yields a warning for each that cannot be compared. Raises Dropped if one differs."""
        for name in self.graph.signature_names():
            if name == self.tuned:
                continue
            if changes_state(self.graph, name):
                why = "it changes state"
            elif is_random(self.graph, name):
                why = "it is random"
            elif answered := self._answered(original, name):
                inputs, wanted = answered
                for _ in range(3):  # auto-clustering waits for a shape to recur
                    for problem in differences(wanted, other.answer(inputs, name), tolerances):
                        raise Dropped("different", f"in the signature {name}, {problem}")
                continue
            else:
                why = "no generated input suits it"
            yield f"The answers of the signature {name} were not compared, since {why}."

    def _answered(self, original: RunningCandidate, name: str) -> tuple[Arrays, Outputs] | None:
        specs = specs_of(self.graph.meta.signature_def[name].inputs)
        if any(spec.dtype not in FEEDABLE_TYPES for spec in specs):
            return None
        own = [self.call] if self.call.keys() == {spec.name for spec in specs} else []
        for inputs in chain(own, candidates(replace(self.intake, signature=name), 0)):
            try:
                return inputs, original.answer(inputs, name)
            except TfxlaError:
                if not original.java.is_alive:
                    raise
        return None
