"""Runs one model on the requests, in a JVM of its own."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tfxla.commands.verify.calling import Answer, answer_all, answer_one
from tfxla.commands.verify.planning import Request
from tfxla.commands.verify.settings import Verification
from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph
from tfxla.jvm.bundle import Bundle
from tfxla.jvm.process import LimitReached, most_memory, reason
from tfxla.jvm.runtime import Runtime
from tfxla.model.folder import ModelFolder
from tfxla.running.served import ServedModel, input_types
from tfxla.samples.odd import odd_inputs

_log = logging.getLogger(__name__)
# An odd input can keep a loop going for ever. It gets this long, and some times the usual calls.
_ODD_SECONDS, _ODD_TIMES = 20, 3


class DidNotRun(TfxlaError):
    """The JVM started, and the model did not load, or took the JVM down."""

    is_loaded = False
    is_late = False


def answers_of(
    folder: ModelFolder,
    graph: Graph,
    requests: Sequence[Request],
    runtime: Runtime,
    settings: Verification,
    *,
    which: str,
    mode: str = "AS_SAVED",
) -> list[Answer]:
    """`graph` is the original's, so that both models get the same odd inputs."""
    _log.info("Running the %s on %s...", which, runtime)
    with runtime.start(settings.timeout) as java:
        runtime.require_device(java)
        served = None
        try:
            load = partial(Bundle, folder.path.absolute(), mode, graph.tags)
            served = ServedModel(java, load, types=input_types(graph))
            java.timeout, start = settings.timeout - served.load_seconds, time.monotonic()
            answers = served.apply(answer_all, requests)
        except TfxlaError as error:
            cause = f"The {which} did not run on {runtime}. {error.cause}"
            failure = DidNotRun(cause, error.remedy, error.details)
            failure.is_loaded, failure.is_late = served is not None, isinstance(error, LimitReached)
            raise failure from error
        patience = _ODD_SECONDS + _ODD_TIMES * (time.monotonic() - start)
        java.timeout, java.memory_limit = min(settings.timeout, patience), most_memory()
        return [
            replace(answer, odd=_odd_answers(served, graph, request, answer, settings.seed))
            for request, answer in zip(requests, answers, strict=True)
        ]


def _odd_answers(
    served: ServedModel, graph: Graph, request: Request, usual: Answer, seed: int
) -> dict[str, Answer]:
    """They end with the first that takes the JVM down."""
    if usual.error:
        return {}
    answers = {}
    odd = odd_inputs(graph, request.signature, request.candidates[usual.candidate], seed)
    for kind, inputs in odd.items():
        if served.java.is_alive and (request.odd is None or kind in request.odd):
            try:
                answers[kind] = served.apply(answer_one, request.signature, inputs)
            except TfxlaError as error:
                answers[kind] = Answer(0, {}, reason(error), is_fatal=True)
    return answers
