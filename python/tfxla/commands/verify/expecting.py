"""Compares one model on Java with outputs that the user saved."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.commands.verify.calling import Answer
from tfxla.commands.verify.judging import tolerances_for
from tfxla.commands.verify.planning import ROWS_PER_CALL, Request
from tfxla.commands.verify.report import DIFFERENT, SAME, SKIPPED, Case, VerifyReport
from tfxla.commands.verify.runs import answers_of
from tfxla.commands.verify.settings import Verification
from tfxla.errors import TfxlaError
from tfxla.graph.reading import read_model
from tfxla.graph.signatures import specs_of
from tfxla.jvm.driver import Arrays
from tfxla.model.folder import ModelFolder
from tfxla.running.expectations import compare_with_expected
from tfxla.running.one_signature import choose_signature
from tfxla.samples.generated import as_fed
from tfxla.samples.given import given_samples
from tfxla.samples.npz import read_arrays


def against_expected(model: ModelFolder, file: Path, settings: Verification) -> VerifyReport:
    """Where the inputs make several calls, the file has their outputs one after another."""
    intake = choose_signature(read_model(model), model.path, next(iter(settings.signatures), None))
    graph, name = intake.graph, intake.signature
    outputs = [spec.name for spec in specs_of(graph.meta.signature_def[name].outputs)]
    expected = _by_output(read_arrays(file), outputs, file)
    given = given_samples(settings.inputs, model.path, [intake], ROWS_PER_CALL)
    if not (samples := given.samples.get(intake)):
        raise TfxlaError(
            f"Nothing says which inputs the outputs in {file} are for.",
            "Give them with --inputs.",
            given.warnings,
        )
    requests = [Request(name, intake.specs, [it.inputs], it.file, odd=()) for it in samples]
    runtime = replace(settings.runtime, tf_java=settings.target or settings.runtime.tf_java)
    answers = answers_of(model, graph, requests, runtime, settings, which="model")
    tolerances, cases = tolerances_for(graph, name, settings, answers), []
    parts = _for_each_call(expected, answers, given.is_cut_short)
    for request, answer, wanted in zip(requests, answers, parts, strict=False):
        inputs = as_fed(request.specs, request.candidates[0])
        case = Case(graph.tags, name, DIFFERENT, answer.error, request.file, inputs)
        if not answer.error:
            found = tuple(compare_with_expected(answer.outputs, wanted, tolerances))
            is_telling = any(answer.outputs[each].informative for each in wanted)
            status = (
                DIFFERENT if any(it.problem for it in found) else SAME if is_telling else SKIPPED
            )
            problem = "its outputs are empty or all NaN" if status == SKIPPED else None
            device = "GPU" if answer.on_gpu else "CPU"
            case = replace(case, status=status, problem=problem, outputs=found, device=device)
        cases.append(case)
    statuses = {case.status for case in cases}
    lacking = [f"{file} lacks the output {it}." for it in outputs if it not in expected]
    return VerifyReport(
        model=str(model.location),
        other=str(file),
        passed=SAME in statuses and DIFFERENT not in statuses,
        model_runtime=str(runtime),
        other_runtime=str(runtime),
        seed=settings.seed,
        warnings=(*model.notes, *given.warnings, *lacking),
        cases=tuple(cases),
    )


def _by_output(arrays: Arrays, outputs: Sequence[str], file: Path) -> Arrays:
    """One array for one output needs no name, and Keras gives it none that users know."""
    if len(arrays) == len(outputs) == 1:
        return dict(zip(outputs, arrays.values(), strict=True))
    if not arrays or not arrays.keys() <= set(outputs):
        raise TfxlaError(
            f"{file} holds {', '.join(arrays) or 'nothing'}, which are not the model's outputs.",
            "Name its arrays after some of those, as in numpy.savez(file, name=array).",
            outputs,
        )
    return arrays


def _for_each_call(expected: Arrays, answers: Sequence[Answer], is_cut_short: bool) -> list[Arrays]:
    """It ends with the first call that failed, since the later rows cannot be found then."""
    if len(answers) == 1 and not is_cut_short:
        return [expected]
    starts, parts = dict.fromkeys(expected, 0), list[Arrays]()
    for answer in answers:
        if answer.error:
            return [*parts, {}]
        takes_the_rest = answer is answers[-1] and not is_cut_short
        part: dict[str, NDArray[Any]] = {}
        for name, start in starts.items():
            values, rows = answer.outputs[name].values, np.atleast_1d(expected[name])
            starts[name] += len(np.atleast_1d(values))
            part[name] = rows[start : None if takes_the_rest else starts[name]]
            if not values.ndim and len(part[name]) == 1:
                part[name] = part[name][0, ...]
        parts.append(part)
    return parts
