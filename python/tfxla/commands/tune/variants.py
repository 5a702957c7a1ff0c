"""The graphs that a model can be served as, each in a scratch folder."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from tfxla.analysis.blockers import custom_definitions
from tfxla.analysis.compatibility import loaded_sites, loads_on, oldest_release
from tfxla.analysis.kernels import compiled_for
from tfxla.commands.text import counted
from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph, Site
from tfxla.graph.marks import find_marks
from tfxla.graph.reading import read_model
from tfxla.graph.signatures import specs_of
from tfxla.jvm.classpath import release_in
from tfxla.jvm.process import reason
from tfxla.jvm.runtime import Runtime
from tfxla.model.copying import write_preview
from tfxla.model.folder import Change, ModelFolder
from tfxla.model.graph_file import serialise
from tfxla.model.schema import SavedModel
from tfxla.passes.add import add_xla, releases_for, signature_choice
from tfxla.passes.cures import CURES, cure
from tfxla.passes.lowering.xla_only import is_translated
from tfxla.passes.program import TYPES, program_of
from tfxla.passes.speed import algorithms
from tfxla.passes.speed.flow import Flow
from tfxla.passes.speed.layers import Layer, layers_of, rebuild
from tfxla.passes.speed.out_of_place import carry_twice
from tfxla.passes.speed.pruning import prune
from tfxla.passes.speed.reading import NotFlat
from tfxla.passes.speed.regions import compile_regions
from tfxla.passes.speed.writing import write_flow
from tfxla.passes.strip import strip
from tfxla.passes.target import retarget
from tfxla.running.evaluator import JavaEvaluator
from tfxla.running.folding import copy_of, fold, graph_in
from tfxla.runtimes.releases import RELEASES
from tfxla.runtimes.tables import Tables

AS_SAVED, STRIPPED, FOLDED = "as saved", "stripped", "folded"
WHOLE, IN_PARTS = "compiled whole", "compiled in parts"

_SMALL_BYTES = 1 << 21


class Unsuitable(Exception):
    """Why this model has no such variant."""


@dataclass(frozen=True)
class Variant:
    kind: str
    algorithm: str = algorithms.PLAIN
    """For each layer that it suits, unless `by_layer` has another."""
    by_layer: tuple[tuple[int, str], ...] = ()

    @property
    def compiles(self) -> bool:
        return self.kind in (WHOLE, IN_PARTS)

    @property
    def all_algorithms(self) -> set[str]:
        return {self.algorithm, *(algorithm for _, algorithm in self.by_layer)}

    @property
    def precision(self) -> str | None:
        return next((it for it in algorithms.NARROW if it in self.all_algorithms), None)

    def __str__(self) -> str:
        counts = Counter(algorithm for _, algorithm in self.by_layer)
        some = (f"{name} in {counted(n, 'layer')}" for name, n in sorted(counts.items()))
        usual = [] if self.algorithm == algorithms.PLAIN else [self.algorithm]
        return ", ".join([self.kind, *usual, *some])


@dataclass(frozen=True)
class Written:
    folder: ModelFolder
    digest: str
    needs_checkpoint: bool
    warnings: tuple[str, ...]

    @cached_property
    def saved(self) -> SavedModel:
        return read_model(self.folder)

    def change(self, plan: bytes) -> Change:
        files = self.folder.assets.iterdir()
        added = (file for file in files if file.is_file() and not file.is_symlink())
        assets = {file.name: file.read_bytes() for file in added}
        return Change(self.folder.graph.read_bytes(), assets, plan, self.needs_checkpoint)


@dataclass(frozen=True)
class _Stripped:
    saved: SavedModel
    warnings: list[str]


class Variants:
    def __init__(
        self,
        source: ModelFolder,
        saved: SavedModel,
        tags: tuple[str, ...],
        signature: str,
        runtime: Runtime,
        scratch: Path,
    ) -> None:
        self._source, self._tags, self._signature = source, tags, signature
        self._runtime, self._scratch = runtime, scratch
        self._written: dict[Variant, Written] = {}
        self._saved = saved
        release = release_in(runtime.jars())
        self.warnings: list[str] = []
        graphs = [Graph(meta) for meta in self._saved.meta_graphs]
        self._tables = Tables(release, custom_definitions(graphs))
        oldest = oldest_release(graphs)
        self._retargeted = oldest is not None and RELEASES.index(oldest) > RELEASES.index(release)
        self.has_modules = any(map(is_translated, self._graph_in(saved).sites()))
        """Whether it holds what the proofs cannot look into, unless it is stripped."""
        if self.has_modules and not loads_on(
            [it for each in graphs for it in loaded_sites(each)], release
        ):
            self._retargeted, self.has_modules = True, False
            self.warnings += (
                it
                for each in graphs
                for it in strip(each, lowering=True, adds_assets=False).warnings
            )
            self.warnings.append(
                f"Every variant is stripped, since {release.version} cannot run the jax2tf module."
            )
        if self._retargeted:
            for graph in graphs:
                retarget(graph, self._tables)
            self.warnings.append(
                f"Every variant has --target {release.version}, which it needs to load."
            )

    def written(self, variant: Variant) -> Written:
        """Raises Unsuitable."""
        if variant not in self._written:
            try:
                self._written[variant] = self._write(*self._change(variant))
            except TfxlaError as error:
                raise Unsuitable(reason(error)) from error
        return self._written[variant]

    @property
    def layers(self) -> list[Layer]:
        """Of the folded model. Raises Unsuitable."""
        return layers_of(self._flow_to_edit())

    def suits_a_program(self) -> bool:
        """Whether `tfxla build` takes it, and its layers are too small to fill a call's time."""
        if isinstance(self._flow, str):
            return False
        signature = self._graph_in(self._saved).meta.signature_def[self._signature]
        types = {it.dtype for it in (*specs_of(signature.inputs), *specs_of(signature.outputs))}
        layers = layers_of(self._flow)
        if not types <= set(TYPES) or sum(it.linear.weights.nbytes for it in layers) > _SMALL_BYTES:
            return False
        try:
            program_of(self._flow, signature, self._tables)
        except TfxlaError:
            return False
        return True

    def switchable(self, precision: str) -> Written:
        """The folded model, with an input that says which layers are narrow."""
        algorithm = algorithms.narrowing(precision)
        return self._write(
            self._edited(
                lambda flow, graph: algorithms.add_switches(flow, graph, self._signature, algorithm)
            )
        )

    def compiled(self, variant: Variant, signature: str) -> list[Site]:
        return compiled_for(self._graph_in(self.written(variant).saved), signature)

    def _change(self, variant: Variant) -> tuple[Change, list[str]]:
        """With the warnings of its passes."""
        if variant.kind == AS_SAVED:
            if self._retargeted:
                return Change(serialise(self._saved, self._source), {}), []
            return Change(self._source.graph.read_bytes(), {}), []
        if variant.kind == STRIPPED:
            if not self.has_modules and not find_marks(self._graph_in(self._saved)):
                raise Unsuitable("it has no marks")
            stripped = self._stripped
            return Change(serialise(stripped.saved, self._source), {}), stripped.warnings
        if not isinstance(self._flow, str):
            change = self._edited(partial(self._shape, variant), partial(self._compile, variant))
            return change, self._stripped.warnings
        if variant != Variant(WHOLE):
            raise Unsuitable(self._flow)
        saved = copy_of(self._saved)
        graph = self._graph_in(saved)
        with JavaEvaluator(self._runtime) as evaluate:
            choice = signature_choice(graph, self._signature)
            outcome = add_xla([choice], releases_for(graph), partial(cure, graph, CURES, evaluate))
        # The report says which free dimensions the plan leaves without buckets.
        warnings = [text for text in outcome.warnings if "has free dimensions" not in text]
        return Change(serialise(saved, self._source), outcome.assets), warnings

    def _shape(self, variant: Variant, flow: Flow, graph: Graph) -> None:
        if variant.kind == WHOLE:
            carry_twice(flow, self._tables)
        if variant.kind != FOLDED and variant.all_algorithms == {algorithms.PLAIN}:
            return
        layers, usual, chosen = layers_of(flow), variant.algorithm, dict(variant.by_layer)
        if usual != algorithms.PLAIN and not any(map(algorithms.ALGORITHMS[usual], layers)):
            raise Unsuitable(f"it has no layer for {usual}")
        rebuild(flow, [algorithms.ALGORITHMS[chosen.get(n, usual)] for n in range(len(layers))])

    def _compile(self, variant: Variant, graph: Graph) -> None:
        if variant.compiles and not compile_regions(
            graph, self._signature, whole=variant.kind == WHOLE
        ):
            raise Unsuitable("it has no chain of ops that is worth compiling")

    def _flow_to_edit(self) -> Flow:
        if isinstance(self._flow, str):
            raise Unsuitable(self._flow)
        return self._flow.copy()

    def _edited(
        self, edit: Callable[[Flow, Graph], None], then: Callable[[Graph], None] = lambda _: None
    ) -> Change:
        flow, saved = self._flow_to_edit(), copy_of(self._stripped.saved)
        graph = self._graph_in(saved)
        edit(flow, graph)
        assets = write_flow(flow, graph, self._tables, partial(then, graph))
        pruned = len(saved.meta_graphs) == 1 and prune(graph)
        return Change(serialise(saved, self._source), assets, needs_checkpoint=not pruned)

    @cached_property
    def _stripped(self) -> _Stripped:
        saved = copy_of(self._saved)
        return _Stripped(
            saved, strip(self._graph_in(saved), lowering=True, adds_assets=False).warnings
        )

    @cached_property
    def _flow(self) -> Flow | str:
        """Or else the reason that there is none."""
        try:
            saved = self._stripped.saved
            return fold(
                self._source, saved, self._tags, self._signature, self._runtime, self._tables
            )
        except NotFlat as error:
            return str(error)
        except TfxlaError as error:
            return reason(error)

    def _graph_in(self, saved: SavedModel) -> Graph:
        return graph_in(saved, self._tags)

    def _write(self, change: Change, warnings: Sequence[str] = ()) -> Written:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        preview = write_preview(self._source, folder, replace(change, plan=b""))
        digest = hashlib.sha256(change.graph).hexdigest()
        return Written(preview, digest, change.needs_checkpoint, tuple(warnings))
