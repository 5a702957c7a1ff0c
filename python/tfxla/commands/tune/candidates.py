"""A candidate is a variant with settings. This says which to try, the likeliest first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tfxla.commands.tune import variants
from tfxla.commands.tune.merging import Merging
from tfxla.commands.tune.variants import Variant
from tfxla.model.plan import Hardware, ProcessSettings, SessionSettings
from tfxla.passes.speed import algorithms
from tfxla.runtimes.releases import find_release

# Ops run on the calling thread, one after another. Each still uses every core.
_IN_CALLER = SessionSettings(inter_op_threads=-1)
_WITH_ONE_DNN = ProcessSettings(one_dnn=True, caller_works=True)


@dataclass(frozen=True)
class Candidate:
    variant: Variant
    session: SessionSettings = field(default_factory=SessionSettings)
    process: ProcessSettings = field(default_factory=ProcessSettings)
    merging: Merging | None = None

    def with_session(self, **values: Any) -> "Candidate":
        return replace(self, session=replace(self.session, **values))

    def with_process(self, **values: Any) -> "Candidate":
        return replace(self, process=replace(self.process, **values))

    def with_other_one_dnn(self, on_by_default: bool) -> "Candidate":
        now = on_by_default if self.process.one_dnn is None else self.process.one_dnn
        return self.with_process(one_dnn=not now)

    def __str__(self) -> str:
        """Names each setting that is not at its default."""
        session, process = self.session, self.process
        words = {
            str(self.variant): True,
            "oneDNN" if process.one_dnn else "no oneDNN": process.one_dnn is not None,
            "one op at a time": session.inter_op_threads < 0,
            "one thread for each op": session.intra_op_threads == 1,
            "half the threads": session.intra_op_threads > 1,
            "mixed precision": session.mixed_precision,
            "no thunk runtime": not process.thunk_runtime,
            "the caller works too": process.caller_works,
            str(self.merging): self.merging,
        }
        return ", ".join(word for word, applies in words.items() if applies)


Variation = Callable[[Candidate], Candidate]


def _has_older_runtime(hardware: Hardware) -> bool:
    release = find_release(hardware.tf_java)
    return hardware.device == "CPU" and release is not None and release.thunk_switch


def first_candidates(hardware: Hardware) -> Iterator[Candidate]:
    yield from (Candidate(Variant(kind)) for kind in (variants.AS_SAVED, variants.STRIPPED))
    yield Candidate(Variant(variants.FOLDED), _IN_CALLER)
    yield Candidate(Variant(variants.IN_PARTS), _IN_CALLER)
    yield Candidate(
        Variant(variants.WHOLE), _IN_CALLER if hardware.device == "CPU" else SessionSettings()
    )
    if hardware.device == "CPU" and algorithms.ONE_DNN in hardware.features:
        for kind in (variants.IN_PARTS, variants.FOLDED):
            yield Candidate(Variant(kind, algorithms.CACHED), _IN_CALLER, _WITH_ONE_DNN)
        yield Candidate(
            Variant(variants.FOLDED, algorithms.CACHED), _IN_CALLER, ProcessSettings(one_dnn=False)
        )
    if _has_older_runtime(hardware):  # which is far quicker at a loop, or at many small ops
        older = ProcessSettings(thunk_runtime=False)
        for kind in (variants.WHOLE, variants.IN_PARTS):
            yield Candidate(Variant(kind), _IN_CALLER, older)
        # Waking a second thread takes longer than a small product.
        yield Candidate(Variant(variants.WHOLE), _IN_CALLER, older).with_session(intra_op_threads=1)


def narrow_candidates(precision: str, layers: Sequence[int]) -> list[Candidate]:
    by_layer = tuple((layer, precision) for layer in sorted(layers))
    if precision == algorithms.F16:  # Grappler does not look into a compiled call
        variant = Variant(variants.FOLDED, algorithms.PINNED, by_layer)
        return [Candidate(variant, SessionSettings(mixed_precision=True))]
    return [
        Candidate(Variant(kind, algorithms.CACHED, by_layer), _IN_CALLER, _WITH_ONE_DNN)
        for kind in (variants.IN_PARTS, variants.FOLDED)
    ]


def variations(hardware: Hardware, one_dnn_by_default: bool) -> list[Variation]:
    """Each changes one setting of the best so far, or returns it as it is."""

    def thunks(it: Candidate) -> Candidate:
        return it.with_process(
            thunk_runtime=not (it.variant.compiles and _has_older_runtime(hardware))
        )

    def caller_works(it: Candidate) -> Candidate:
        applies = it.process.one_dnn or algorithms.ONE_DNN in algorithms.needs_of(
            it.variant.all_algorithms
        )
        return it.with_process(caller_works=applies and not it.process.caller_works)

    on_a_cpu: list[Variation] = [
        thunks,
        lambda it: it.with_other_one_dnn(one_dnn_by_default),
        caller_works,
        lambda it: it.with_session(intra_op_threads=hardware.cores // 2),  # one for each real core
    ]
    return [
        *(on_a_cpu if hardware.device == "CPU" else []),
        lambda it: it.with_session(inter_op_threads=-1 - it.session.inter_op_threads),
    ]


def for_callers(
    candidate: Candidate, hardware: Hardware, callers: int, merging: Merging | None
) -> Candidate:
    """Runs side by side use the cores better than one run's ops do."""
    has_one_for_each_core = hardware.device == "CPU" and callers >= hardware.cores
    shared = replace(candidate.session, inter_op_threads=-1, intra_op_threads=1)
    return Candidate(
        candidate.variant, shared if has_one_for_each_core else candidate.session, merging=merging
    )


def variations_for_callers(merging: Merging | None) -> list[Variation]:
    return [
        lambda it: replace(it, merging=None if it.merging else merging),
        lambda it: it.with_session(intra_op_threads=0 if it.session.intra_op_threads else 1),
        lambda it: replace(it, merging=it.merging and it.merging.halved()),
    ]
