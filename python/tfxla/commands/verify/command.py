"""Runs two models on the same inputs, each in a JVM of its own."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfxla.analysis.blockers import needs_xla
from tfxla.analysis.defects import naming_defects
from tfxla.analysis.kernels import compiled_for
from tfxla.analysis.state import leaves_state
from tfxla.commands.verify.by_names import ends_of, with_signature
from tfxla.commands.verify.calling import Answer
from tfxla.commands.verify.expecting import against_expected
from tfxla.commands.verify.judging import Verdict, judge, tolerances_for
from tfxla.commands.verify.planning import Request, plans_for
from tfxla.commands.verify.report import (
    DIFFERENT,
    SAME,
    SKIPPED,
    Case,
    DoesNotLoad,
    OddCase,
    VerifyReport,
)
from tfxla.commands.verify.runs import DidNotRun, answers_of
from tfxla.commands.verify.settings import Verification
from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph
from tfxla.graph.reach import Reach
from tfxla.graph.reading import read_model
from tfxla.jvm.runtime import Runtime
from tfxla.model.copying import write_preview
from tfxla.model.folder import Change, ModelFolder, StrPath, opened
from tfxla.model.scratch import temporary_folder
from tfxla.running.comparison import differences
from tfxla.runtimes.facts import fact
from tfxla.samples.generated import as_fed, guessed_shapes, remedy_for

_SHUFFLE = "RandomShuffle"


def verify(
    model: StrPath, other: StrPath | None = None, settings: Verification | None = None
) -> VerifyReport:
    """Runs two SavedModels on TensorFlow Java and compares their answers.

    With `settings.expect`, there is no other model, and that file has the answers.

    A mismatch is in the report. TfxlaError is for what kept the comparison from being made.
    """
    settings = settings or Verification()
    if (other is None) == (settings.expect is None):
        raise ValueError("give either another model or the outputs to expect")
    if other is None:
        return _verify_alone(model, Path(settings.expect or ""), settings)
    with (
        opened(model, exclusive=False, or_bare=True) as first,
        opened(other, exclusive=False, or_bare=True) as second,
        naming_defects(first),
    ):
        return side_by_side(first, second, settings)


def _verify_alone(model: StrPath, expected: Path, settings: Verification) -> VerifyReport:
    with (
        opened(model, exclusive=False, or_bare=bool(settings.fetches)) as folder,
        naming_defects(folder),
        temporary_folder() as scratch,
    ):
        feeds, fetches = settings.feeds, settings.fetches
        ours = with_signature(folder, scratch, feeds, fetches) if fetches else folder
        return replace(against_expected(ours, expected, settings), model=str(folder.location))


def side_by_side(
    model: ModelFolder, other: ModelFolder, settings: Verification, *, unasked: bool = False
) -> VerifyReport:
    """If it is `unasked` for, no other release is tried, since that might be a download. Both
    models are then loaded even if nothing can be called, and it raises DoesNotLoad."""
    graphs, others = _graphs(model), _graphs(other)  # a damaged one is named before Java starts
    has_signatures = not other.is_bare and any(graph.signature_names() for graph in graphs)
    if not (has_signatures or settings.fetches or unasked):
        raise TfxlaError(
            f"{(other if other.is_bare and not model.is_bare else model).location} has no "
            "signatures, so there is nothing to call.",
            "Name its outputs with --fetch. The graph ends in the nodes listed.",
            ends_of(graphs[0]),
        )
    if not settings.fetches and not model.is_bare:
        return _Run(model, other, others, settings, unasked).report(graphs)
    with temporary_folder() as first, temporary_folder() as second:
        if settings.fetches:
            ours = with_signature(model, first, settings.feeds, settings.fetches)
            theirs = with_signature(other, second, settings.feeds, settings.fetches)
        else:
            ours, theirs = write_preview(model, first, Change(model.read_graph(), {})), other
        report = _Run(ours, theirs, _graphs(theirs), settings, unasked).report(_graphs(ours))
    return replace(report, model=str(model.location), other=str(other.location))


def _graphs(folder: ModelFolder) -> list[Graph]:
    return [Graph(meta) for meta in read_model(folder).meta_graphs]


class _Run:
    def __init__(
        self,
        model: ModelFolder,
        other: ModelFolder,
        other_graphs: list[Graph],
        settings: Verification,
        unasked: bool,
    ) -> None:
        self._model, self._other, self._other_graphs = model, other, other_graphs
        self._settings, self._unasked = settings, unasked
        self._reference = self._tested = settings.runtime
        if settings.target:
            self._reference = replace(settings.runtime, classpath=None)
            self._tested = replace(settings.runtime, tf_java=settings.target)
        self._warnings: list[str] = []
        self._met_randomness = False

    def report(self, graphs: list[Graph]) -> VerifyReport:
        plans, self._warnings = plans_for(graphs, self._model.path, self._settings)
        cases = [case for each in zip(graphs, plans, strict=True) for case in self._cases(*each)]
        # Further generated calls are a bonus, once a signature has been compared.
        compared = {(it.tags, it.signature) for it in cases if it.outputs}
        cases = [
            it
            for it in cases
            if it.status != SKIPPED or it.inputs_file or (it.tags, it.signature) not in compared
        ]
        if self._settings.runtime.gpu and {case.device for case in cases} - {None} == {"CPU"}:
            raise TfxlaError(
                "--gpu was given, and TensorFlow ran all of the model on the CPU.",
                "See with tfxla inspect which ops have no GPU kernel, or leave --gpu out.",
            )
        # That both reject an input shows nothing of their answers.
        has_agreed = any(case.status == SAME and case.outputs for case in cases)
        is_in_doubt = self._met_randomness or any(case.status == DIFFERENT for case in cases)
        return VerifyReport(
            model=str(self._model.path),
            other=str(self._other.path),
            passed=has_agreed and not is_in_doubt,
            model_runtime=str(self._reference),
            other_runtime=str(self._tested),
            seed=self._settings.seed,
            warnings=(*self._model.notes, *self._other.notes, *dict.fromkeys(self._warnings)),
            cases=tuple(cases),
        )

    def _cases(self, graph: Graph, plan: list[Request]) -> Iterator[Case]:
        for item in plan:
            if not item.candidates:
                problem = f"its inputs cannot be made from Java: {', '.join(map(str, item.specs))}"
                yield Case(graph.tags, item.signature, SKIPPED, problem)
        plan = [item for item in plan if item.candidates]
        if not plan and not self._unasked:
            return
        expected = self._expected(graph, plan)
        chosen = [
            replace(
                item,
                candidates=[item.candidates[answer.candidate]],
                odd=[kind for kind, odd in answer.odd.items() if not odd.is_fatal],
            )
            for item, answer in zip(plan, expected, strict=True)
        ]
        actual = self._actual(graph, chosen, self._tested)
        cases = [self._case(graph, *each) for each in zip(plan, expected, actual, strict=True)]
        if self._tested != self._reference and any(self._is_only_odd(graph, it) for it in cases):
            # Two releases' own kernels differ on NaN. That is no fault if one release sees none.
            control = zip(plan, expected, self._actual(graph, chosen, self._reference), strict=True)
            for n, other in enumerate(self._case(graph, *each) for each in control):
                if self._is_only_odd(graph, cases[n]) and other.status == SAME:
                    cases[n] = replace(cases[n], status=SAME, odd=other.odd)
                    self._warnings.append(
                        f"On odd inputs to {other.signature}, such as NaN, the two releases' own "
                        f"kernels differ. On {self._reference} the two models agree."
                    )
        yield from self._without_randomness(graph, plan, expected, cases)

    def _is_only_odd(self, graph: Graph, case: Case) -> bool:
        """Whether only odd inputs differ, in a model that runs on TensorFlow's own kernels."""
        is_usual_same = not case.problem and not any(it.problem for it in case.outputs)
        return (
            case.status == DIFFERENT
            and is_usual_same
            and not self._other_compiles(graph, case.signature)
        )

    def _original(
        self, graph: Graph, requests: list[Request], runtime: Runtime, mode: str = "AS_SAVED"
    ) -> list[Answer]:
        return answers_of(
            self._model, graph, requests, runtime, self._settings, which="original", mode=mode
        )

    def _actual(self, graph: Graph, requests: list[Request], runtime: Runtime) -> list[Answer]:
        try:
            return answers_of(
                self._other, graph, requests, runtime, self._settings, which="other model"
            )
        except DidNotRun as failure:
            if self._unasked and failure.is_late:
                raise
            if self._unasked and not failure.is_loaded:
                raise DoesNotLoad(failure.cause, failure.remedy, failure.details) from failure
            return [Answer(0, {}, failure.cause, is_fatal=True)] * len(requests)

    def _expected(self, graph: Graph, requests: list[Request]) -> list[Answer]:
        """The original may well fail where the result is to run. That is why it was rewritten."""
        reference = self._reference
        safest = Runtime(verbose=reference.verbose, op_libraries=reference.op_libraries)
        if reference != safest and not self._unasked:
            with suppress(DidNotRun):
                answers = self._original(graph, requests, reference)
                # It is meant to reject a bad input among the user's.
                working = {
                    r.signature for r, a in zip(requests, answers, strict=True) if not a.error
                }
                if working == {request.signature for request in requests}:
                    return answers
            self._warnings.append(f"The original fails on {reference}, so it ran on {safest}.")
            self._reference = safest
        try:
            answers = self._original(graph, requests, self._reference)
        except DidNotRun as failure:
            if failure.is_loaded and any(_compiles(graph, it.signature) for it in requests):
                answers = [Answer(0, {}, failure.cause, is_fatal=True)] * len(requests)
                answers = self._without_xla(graph, requests, answers)
                if not all(answer.is_fatal for answer in answers):
                    return answers
            raise
        return self._without_xla(graph, requests, answers)

    def _without_xla(
        self, graph: Graph, requests: list[Request], answers: list[Answer]
    ) -> list[Answer]:
        """Where the original fails only because of XLA, TensorFlow's own answer is the one."""
        failing = [
            n
            for n, (request, answer) in enumerate(zip(requests, answers, strict=True))
            if answer.is_fatal or (answer.error and _compiles(graph, request.signature))
        ]
        answers = list(answers)
        with suppress(DidNotRun):  # it may need a lowering too
            plain = self._original(graph, requests, self._reference, "OFF") if failing else []
            for n in (n for n in failing if not plain[n].error):
                self._warnings.append(
                    f"XLA refuses the original's {requests[n].signature}, so it ran with "
                    f"XlaMode.OFF. As saved, it fails with: {answers[n].error}"
                )
                answers[n] = plain[n]
        return answers

    def _case(self, graph: Graph, item: Request, expected: Answer, actual: Answer) -> Case:
        fed = item.candidates[expected.candidate]
        case = Case(
            graph.tags,
            item.signature,
            SKIPPED,
            inputs_file=item.file,
            inputs=as_fed(item.specs, fed),
            guessed_shapes=() if item.file else guessed_shapes(item.specs, fed),
        )
        if expected.is_fatal or _is_xlas_refusal(expected.error):
            problem = f"XLA refuses the original, which does not run without it: {expected.error}"
            return replace(case, problem=problem)
        if expected.error and not item.file:
            problem = f"the original fails on generated inputs. {remedy_for(expected.error)}"
            problem += f" TensorFlow said: {expected.error}"
            return replace(case, problem=problem)
        tolerances = tolerances_for(graph, item.signature, self._settings, [expected, actual])
        shuffles = _SHUFFLE in _random_ops(graph, item.signature)

        def verdict_on(wanted: Answer, got: Answer) -> Verdict:
            if got.is_fatal:
                return Verdict(DIFFERENT, got.error)
            return judge(wanted, got, tolerances, shuffles=shuffles)

        usual = verdict_on(expected, actual)
        odd = [
            OddCase(kind, SKIPPED, f"the original does not survive it: {wanted.error}")
            if wanted.is_fatal
            else self._odd_case(graph, item, kind, verdict_on(wanted, actual.odd[kind]))
            for kind, wanted in expected.odd.items()
            if usual.status != DIFFERENT and (wanted.is_fatal or kind in actual.odd)
        ]
        return replace(
            case,
            status=DIFFERENT if any(it.status == DIFFERENT for it in odd) else usual.status,
            problem=usual.problem,
            outputs=usual.outputs,
            device=None if actual.error else "GPU" if actual.on_gpu else "CPU",
            odd=tuple(odd),
        )

    def _odd_case(self, graph: Graph, item: Request, kind: str, verdict: Verdict) -> OddCase:
        name = item.signature
        if (
            verdict.status == DIFFERENT
            and _compiles(graph, name)
            and not self._other_compiles(graph, name)
        ):
            self._warnings.append(
                f"On some odd inputs, the original's {item.signature} gives XLA's answer, and the "
                "other gives TensorFlow's own. That one is right, so it counts as no difference."
            )
            return OddCase(kind, SKIPPED, f"the original answers as XLA does: {verdict.why}")
        return OddCase(kind, verdict.status, verdict.why)

    def _other_compiles(self, graph: Graph, signature: str) -> bool:
        others = (it for it in self._other_graphs if set(it.tags) == set(graph.tags))
        return any(_compiles(it, signature) for it in others)

    def _without_randomness(
        self, graph: Graph, plan: list[Request], expected: list[Answer], cases: list[Case]
    ) -> Iterator[Case]:
        """A second run shows the randomness that no op gives away, as in a custom op."""
        again = None
        for n, case in enumerate(cases):
            is_random = False
            if case.status == DIFFERENT and not case.problem:
                is_random = bool(_random_ops(graph, case.signature))
                if not is_random and any(output.problem for output in case.outputs):
                    again = again or self._again(graph, plan, expected)
                    first, second = expected[n], again[n]
                    tolerances = tolerances_for(graph, case.signature, self._settings, [first])
                    found = differences(first.outputs, second.outputs, tolerances)
                    is_random = not second.error and any(found)
            if not is_random:
                yield case
                continue
            self._met_randomness = True
            self._warnings.append(
                f"The original's {case.signature} differs from itself between runs. "
                "Export it without random ops, or choose another with --signature."
            )
            yield replace(case, status=SKIPPED, problem="it is random.", outputs=(), odd=())

    def _again(self, graph: Graph, plan: list[Request], expected: list[Answer]) -> list[Answer]:
        with suppress(DidNotRun):
            return self._original(graph, [replace(it, odd=()) for it in plan], self._reference)
        return expected


def _compiles(graph: Graph, signature: str) -> bool:
    return signature in graph.signature_names() and bool(
        compiled_for(graph, signature)
        or any(map(needs_xla, Reach.of_signature(graph, signature).sites))
    )


def _random_ops(graph: Graph, signature: str) -> set[str]:
    """Those without a seed. One with a seed gives the same numbers in each new process."""
    sites = Reach.of_signature(graph, signature).sites
    return {s.node.op for s in sites if s.node.op in fact("random") and not leaves_state(s)}


def _is_xlas_refusal(error: str | None) -> bool:
    signs = ("compile-time constant", "unsupported operations when trying to compile")
    return any(sign in (error or "") for sign in signs)
