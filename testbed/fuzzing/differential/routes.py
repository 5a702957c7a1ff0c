"""The ways by which tfxla changes a model, or how it runs."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any

from testbed.fuzzing.differential import serving
from testbed.fuzzing.differential.judging import Standard
from testbed.fuzzing.differential.outcomes import Failure, Served
from testbed.fuzzing.differential.python_child import PythonChild
from testbed.fuzzing.differential.recipes import DEFAULT, EXACT, Recipe
from testbed.fuzzing.differential.serving import ENABLED, STOCK
from tfxla import Runtime, TfxlaError, rewrite
from tfxla.commands.rewrite.report import RewriteReport
from tfxla.commands.tune.variants import FOLDED, IN_PARTS, WHOLE, Variant, Variants
from tfxla.graph.index import Graph
from tfxla.graph.marks import find_marks
from tfxla.graph.reading import read_model
from tfxla.jvm.process import JavaProcess
from tfxla.model.copying import write_copy
from tfxla.model.folder import locate
from tfxla.passes.cures import CURES
from tfxla.passes.speed import algorithms
from tfxla.runtimes.releases import DEFAULT_VERSION, RELEASES, release_of

Jvms = Callable[..., JavaProcess]
"""Gives a running child for a release and `onednn=`, and a new one if that has died."""

WITHOUT_XLA = ("strip", "target", "OFF")
_VARIANTS = {
    "folded": Variant(FOLDED),
    **{
        algorithm: Variant(FOLDED, algorithm)
        for algorithm in algorithms.EXACT
        if algorithm != algorithms.PLAIN
    },
    "in parts": Variant(IN_PARTS),
    "whole": Variant(WHOLE),
}
NAMES = (
    *("strip", "target", "add", "all cures", *CURES, "add on target", "add in Python", *_VARIANTS),
    *("OFF", "COMPILE", "AUTO", "enable", "XlaModel", "buckets", "build"),
)
_CURE_EDITS = ("sliced", "precomputed", "made_variable")
_DIFFER_WHEN_MARKED = {"resize", "seeded_noise", "constant_work"}


@dataclass(frozen=True)
class Route:
    run: Callable[[], Served | None]
    """Gives None where it does not apply, or would run what has been run already."""
    standard: Standard = field(default_factory=Standard)
    reference: Callable[[], Served] | None = None
    """If it is not the source."""
    second_reference: Callable[[], Served] | None = None
    """Matching this will do too. It is asked for only where the first is not matched."""
    as_written: Callable[[], Served] | None = None
    """Each call may match this instead, since a cluster compiles some calls and not others."""


@dataclass(frozen=True)
class _Lending(Runtime):
    """Lends a running child, where starting one would take longer than all the rest."""

    child: Any = None

    def is_at_hand(self) -> bool:
        """Keeps a rewrite from checking its own result, which would hide its faults."""
        return False

    def start(self, *_: Any, **__: Any) -> Any:
        return nullcontext(self.child())


class Routes:
    def __init__(
        self,
        recipe: Recipe,
        scratch: Path,
        jvms: Jvms,
        python: PythonChild,
        builder: Callable[[], Any],
    ) -> None:
        self._builder = builder
        self._recipe, self._jvms, self._python = recipe, jvms, python
        self._folders = (scratch / str(number) for number in count())
        self.source = python.export(recipe, next(self._folders))
        self._runtime = _Lending(child=self._java)
        self._saved = read_model(locate(self.source))
        self._graph = Graph(self._saved.meta_graphs[0])
        self.is_marked = bool(find_marks(self._graph))
        self._seen = {_contents(self.source)}

    def by_name(self) -> dict[str, Route]:
        # Without an author's marks a model has TensorFlow's outcomes, where it had XLA's.
        unmarked = self._unmarked if self.is_marked else None
        stripped = Standard(odd_inputs=not self.is_marked, may_refuse_an_op=True)
        # The tuner may change those answers, since it compares them itself. A strip must refuse.
        harmless = unmarked if self._recipe.kinds().isdisjoint(_DIFFER_WHEN_MARKED) else None
        is_seeded = "seeded_draws" in self._recipe.kinds()
        compiled = partial(Route, as_written=self._as_written)
        return {
            "strip": Route(self._stripped, stripped, second_reference=harmless),
            # On odd inputs the kernels of two releases differ too.
            "target": Route(
                self._retargeted,
                Standard(odd_inputs=False, may_refuse_an_op=True),
                second_reference=harmless,
            ),
            "add": compiled(partial(self._cured, ())),
            **{name: Route(partial(self._cured, (name,))) for name in CURES},
            "all cures": Route(partial(self._cured, CURES)),
            "add on target": Route(
                self._added_on_target,
                Standard(may_refuse_an_op=True),
                reference=lambda: self._plain_on_target,
            ),
            # Its kernels are another build of Java's.
            "add in Python": Route(
                lambda: self._python.served(self._added[0], self._recipe),
                second_reference=partial(self._python.served, self.source, self._recipe),
            ),
            **{
                name: Route(partial(self._tuned, variant), stripped, second_reference=unmarked)
                for name, variant in _VARIANTS.items()
            },
            "OFF": Route(self._turned_off, stripped, second_reference=harmless),
            "COMPILE": compiled(partial(self.served, self.source, "COMPILE")),
            "AUTO": compiled(partial(self.served, self.source, "AUTO")),
            "enable": compiled(
                partial(self.served, self.source, ENABLED), Standard(may_refuse_an_op=is_seeded)
            ),
            "XlaModel": compiled(partial(self._in_java, serving.as_model, self.source)),
            "buckets": Route(
                self._bucketed,
                replace(stripped, pads=True),
                second_reference=harmless if self._recipe.bucket_mode == "OFF" else None,
            ),
            # A program answers as the kernels do without oneDNN, on any CPU.
            "build": Route(
                self._built,
                replace(stripped, builds=True),
                reference=lambda: self._on_own_kernels,
                second_reference=unmarked,
                as_written=partial(self._without_one_dnn, serving.AS_WRITTEN),
            ),
        }

    def nodes(self) -> list[Any]:
        return [site.node for body in self._graph.bodies() for site in body.sites()]

    def served(self, folder: Path, mode: str = STOCK) -> Served:
        return self._in_java(serving.as_bundle, folder, mode)

    def plainly(self, folder: Path, release: str = DEFAULT_VERSION) -> Served:
        """With nothing of ours in play, so a crash is TensorFlow's own."""
        try:
            return self._java(release).call(serving.as_bundle, folder, self._recipe, STOCK)
        except TfxlaError as error:
            return Served(not_loaded=Failure(str(error)))

    def jittered(self, seed: int) -> Served:
        return self.plainly(self._python.export(self._recipe, next(self._folders), seed))

    def _unmarked(self) -> Served:
        return self.plainly(self._python.export(self._recipe.unmarked(), next(self._folders)))

    def _as_written(self) -> Served:
        """The source on TensorFlow's plainest kernels, where its optimisations answer otherwise.

        Grappler rewrites arithmetic as far as it knows shapes, and can read past a bias. oneDNN
        gives an empty convolution its input's shape.
        """
        arguments = self.source, self._recipe, serving.AS_WRITTEN
        served = self._java().call(serving.as_bundle, *arguments)
        if self._recipe.onednn and self._recipe.other_size == 0:
            without = self._jvms(DEFAULT_VERSION, onednn=False).call(serving.as_bundle, *arguments)
            calls = zip(self._recipe.calls(), served.answers, without.answers, strict=False)
            served.answers = [usual if call.x.size else plain for call, usual, plain in calls]
        return served

    def _java(self, release: str = DEFAULT_VERSION) -> JavaProcess:
        return self._jvms(release, onednn=self._recipe.onednn and release == DEFAULT_VERSION)

    def _in_java(self, serve: Callable[..., Served], folder: Path, *more: object) -> Served:
        return self._java().call(serve, folder, self._recipe, *more)

    def _on_target(self, folder: Path) -> Served:
        return self._java(self._recipe.target).call(serving.as_bundle, folder, self._recipe, STOCK)

    def _if_new(self, folder: Path) -> Served | None:
        if _contents(folder) in self._seen:
            return None
        self._seen.add(_contents(folder))
        return self.served(folder)

    def _rewritten(self, **options: Any) -> tuple[Path, RewriteReport]:
        output = next(self._folders)
        return output, rewrite(self.source, output=output, runtime=self._runtime, **options)

    def _stripped(self) -> Served | None:
        return self._if_new(self._rewritten()[0]) if self.is_marked else None

    def _turned_off(self) -> Served | None:
        return self.served(self.source, "OFF") if self.is_marked else None

    @cached_property
    def _added(self) -> tuple[Path, RewriteReport]:
        """With all cures, which change nothing in most models."""
        return self._rewritten(add=True)

    def _cured(self, cures: tuple[str, ...]) -> Served | None:
        folder, report = self._added
        if _has_cures(report) and cures != CURES:
            folder, report = self._rewritten(add=True, cures=cures)
        return self._if_new(folder) if _has_cures(report) or not cures else None

    @cached_property
    def _for_target(self) -> Path:
        return self._rewritten(target=self._recipe.target)[0]

    def _retargeted(self) -> Served | None:
        is_new = _contents(self._for_target) not in self._seen
        return self._on_target(self._for_target) if is_new else None

    @cached_property
    def _plain_on_target(self) -> Served:
        return self.plainly(self._for_target, self._recipe.target)

    def _added_on_target(self) -> Served | None:
        """`--target` is given only if `--add` does not say that the release loads its result."""
        if self.is_marked or self._plain_on_target.not_loaded:
            return None  # nothing shows what that release should answer
        folder, report = self._added
        oldest, wanted = report.oldest_release, release_of(self._recipe.target)
        if oldest is None or RELEASES.index(release_of(oldest)) > RELEASES.index(wanted):
            folder = self._rewritten(add=True, target=wanted.version)[0]
        return self._on_target(folder)

    @cached_property
    def _variants(self) -> Variants:
        (scratch := next(self._folders)).mkdir()
        return Variants(
            locate(self.source), self._saved, ("serve",), DEFAULT, self._runtime, scratch
        )

    def _tuned(self, variant: Variant) -> Served | None:
        written, output = self._variants.written(variant), next(self._folders)
        write_copy(locate(self.source), output, written.change(None))
        return self._if_new(output)

    def _without_one_dnn(self, mode: str) -> Served:
        java = self._jvms(DEFAULT_VERSION, onednn=False)
        return java.call(serving.as_bundle, self.source, self._recipe, mode)

    @cached_property
    def _on_own_kernels(self) -> Served:
        return self._without_one_dnn(STOCK)

    def _built(self) -> Served:
        runtime = _Lending(child=partial(self._jvms, DEFAULT_VERSION, onednn=False))
        scratch, source = next(self._folders), self._on_own_kernels
        return self._builder().served(self.source, self._recipe, scratch, runtime, source)

    def _bucketed(self) -> Served | None:
        outputs = self._graph.meta.signature_def[DEFAULT].outputs
        if not self._recipe.free_axes or any(name.startswith(EXACT) for name in outputs):
            return None  # an exact output has none of the input's axes to trim
        trimmed = [name for name in sorted(outputs) if outputs[name].tensor_shape.dim[1].size < 0]
        return self._in_java(serving.with_buckets, self.source, trimmed)


def _contents(folder: Path) -> bytes:
    return (folder / "saved_model.pb").read_bytes()


def _has_cures(report: RewriteReport) -> bool:
    return any(edit.kind in _CURE_EDITS for edit in report.edits)
