"""What one signature takes: its inputs, the features of its Examples, and its tables' keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tfxla.graph.index import Graph
from tfxla.graph.signatures import TensorSpec, specs_of, tensors_of
from tfxla.jvm.driver import FEEDABLE_TYPES
from tfxla.passes.compile.operations import Tensor
from tfxla.samples.examples import Feature, features_of
from tfxla.samples.tracing import Tracer
from tfxla.samples.vocabularies import Vocabularies


@dataclass(frozen=True, eq=False)
class Intake:
    graph: Graph
    signature: str
    tracer: Tracer
    vocabularies: Vocabularies

    @cached_property
    def specs(self) -> tuple[TensorSpec, ...]:
        return specs_of(self.graph.meta.signature_def[self.signature].inputs)

    @property
    def is_feedable(self) -> bool:
        return all(spec.dtype in FEEDABLE_TYPES for spec in self.specs)

    @cached_property
    def examples(self) -> Mapping[str, Mapping[str, Feature]]:
        """The features of each input that is parsed as tf.Example."""
        strings = (spec.name for spec in self.specs if spec.dtype == "string")
        found = {name: features_of(self.tensor(name), self.tracer) for name in strings}
        return {name: features for name, features in found.items() if features}

    def tensor(self, name: str) -> Tensor:
        infos = tensors_of(self.graph.meta.signature_def[self.signature].inputs)
        return Tensor.at(self.graph.main, infos[name].name)

    def keys_for(self, tensor: Tensor, dtype: str) -> list[Any]:
        can_be_key = dtype in ("string", "int32", "int64")
        return self.vocabularies.keys_for(tensor, dtype) if can_be_key else []

    def __str__(self) -> str:
        parsed = (f", with the features {', '.join(it)}" for it in self.examples.values())
        inputs = ", ".join(map(str, self.specs)) or "nothing"
        return f"{self.signature} takes {inputs}{''.join(parsed)}"


def intakes(graph: Graph, folder: Path) -> dict[str, Intake]:
    """By signature. `folder` is the model's."""
    tracer = Tracer(graph)
    vocabularies = Vocabularies(tracer, folder)
    return {name: Intake(graph, name, tracer, vocabularies) for name in graph.signature_names()}
