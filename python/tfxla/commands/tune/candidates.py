"""A candidate is a form with settings. This says which to try, the likeliest first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from tfxla.commands.tune import forms
from tfxla.commands.tune.forms import Form
from tfxla.commands.tune.merging import Merging
from tfxla.model import plan
from tfxla.model.plan import Hardware, ProcessSettings, SessionSettings
from tfxla.passes.speed import ways
from tfxla.runtimes.releases import find_release

# Ops run on the calling thread, one after another. Each still uses every core.
_IN_CALLER = SessionSettings(inter_op_threads=-1)
_WITH_ONE_DNN = ProcessSettings(one_dnn=True, caller_works=True)


@dataclass(frozen=True)
class Candidate:
    form: Form
    session: SessionSettings = field(default_factory=SessionSettings)
    process: ProcessSettings = field(default_factory=ProcessSettings)
    merging: Merging | None = None

    def with_settings(self, **values: Any) -> "Candidate":
        session = plan.with_values(self.session, values)
        return replace(self, session=session, process=plan.with_values(self.process, values))

    def with_other_one_dnn(self, on_by_default: bool) -> "Candidate":
        now = on_by_default if self.process.one_dnn is None else self.process.one_dnn
        return self.with_settings(one_dnn=not now)

    def __str__(self) -> str:
        words = [self.form, *plan.in_words(self.session, self.process), self.merging]
        return ", ".join(str(each) for each in words if each)


Variation = Callable[[Candidate], Candidate]


def first_candidates(hardware: Hardware) -> Iterator[Candidate]:
    yield from (Candidate(Form(kind)) for kind in (forms.AS_SAVED, forms.STRIPPED))
    yield Candidate(Form(forms.FOLDED), _IN_CALLER)
    yield Candidate(Form(forms.IN_PARTS), _IN_CALLER)
    yield Candidate(Form(forms.WHOLE))
    if hardware.device == "CPU" and ways.ONE_DNN in hardware.features:
        for kind in (forms.IN_PARTS, forms.FOLDED):
            yield Candidate(Form(kind, ways.CACHED), _IN_CALLER, _WITH_ONE_DNN)
        yield Candidate(Form(forms.FOLDED, ways.CACHED), _IN_CALLER, ProcessSettings(one_dnn=False))
    yield Candidate(Form(forms.CLUSTERED))


def narrow_candidates(precision: str, layers: Sequence[int]) -> list[Candidate]:
    by_layer = tuple((layer, precision) for layer in sorted(layers))
    if precision == ways.F16:  # Grappler does not look into a compiled call
        form = Form(forms.FOLDED, ways.PINNED, by_layer)
        return [Candidate(form, SessionSettings(mixed_precision=True))]
    return [
        Candidate(Form(kind, ways.CACHED, by_layer), _IN_CALLER, _WITH_ONE_DNN)
        for kind in (forms.IN_PARTS, forms.FOLDED)
    ]


def variations(hardware: Hardware, one_dnn_by_default: bool) -> list[Variation]:
    """Each changes one setting of the best so far, or returns it as it is."""

    def thunks(it: Candidate) -> Candidate:
        release = find_release(hardware.tf_java)
        applies = it.form.compiles and release and release.thunk_switch
        return it.with_settings(thunk_runtime=not applies)

    def caller_works(it: Candidate) -> Candidate:
        applies = it.process.one_dnn or ways.ONE_DNN in ways.needs_of(it.form.all_ways)
        return it.with_settings(caller_works=applies and not it.process.caller_works)

    on_a_cpu: list[Variation] = [
        thunks,
        lambda it: it.with_other_one_dnn(one_dnn_by_default),
        caller_works,
        lambda it: it.with_settings(intra_op_threads=hardware.cores // 2),  # one for each real core
    ]
    return [
        *(on_a_cpu if hardware.device == "CPU" else []),
        lambda it: it.with_settings(inter_op_threads=-1 - it.session.inter_op_threads),
        *(partial(Candidate.with_settings, **{key: value}) for key, value in plan.TO_TRY.items()),
    ]


def for_callers(
    candidate: Candidate, hardware: Hardware, callers: int, merging: Merging | None
) -> Candidate:
    """Runs side by side use the cores better than one run's ops do."""
    has_one_for_each_core = hardware.device == "CPU" and callers >= hardware.cores
    shared = replace(candidate.session, inter_op_threads=-1, intra_op_threads=1)
    return Candidate(
        candidate.form, shared if has_one_for_each_core else candidate.session, merging=merging
    )


def variations_for_callers(merging: Merging | None) -> list[Variation]:
    return [
        lambda it: replace(it, merging=None if it.merging else merging),
        lambda it: it.with_settings(intra_op_threads=0 if it.session.intra_op_threads else 1),
        lambda it: replace(it, merging=it.merging and it.merging.halved()),
    ]
