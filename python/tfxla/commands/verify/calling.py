"""Calls a model's signatures for `verify`. These functions run inside a `JavaProcess`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tfxla.commands.verify.planning import Request
from tfxla.errors import TfxlaError
from tfxla.jvm.driver import Arrays, java
from tfxla.jvm.machine import has_gpu
from tfxla.running.comparison import Outputs
from tfxla.running.served import Loaded


@dataclass(frozen=True)
class Answer:
    candidate: int
    outputs: Outputs
    error: str | None = None
    on_gpu: bool = False
    is_fatal: bool = False
    """Whether the call ended the JVM, or never ended."""
    odd: Mapping[str, "Answer"] = field(default_factory=dict)
    """To the odd inputs of the same shapes, by their name."""


def answer_all(model: Loaded, requests: Sequence[Request]) -> list[Answer]:
    answers = [_answer(model, request) for request in requests]
    if not has_gpu():
        return answers
    # Afterwards, since a traced call changes state as any call does.
    return [
        answer if answer.error else replace(answer, on_gpu=_uses_gpu(model, request, answer))
        for request, answer in zip(requests, answers, strict=True)
    ]


def _uses_gpu(model: Loaded, request: Request, answer: Answer) -> bool:
    with model.tensors(request.candidates[answer.candidate], request.signature) as fed:
        trace = model.model.trace(fed, request.signature)
    devices = [*trace.opsOutsideXlaByDevice(), *(part.device() for part in trace.parts())]
    return any(device.startswith("GPU") for device in devices)


def answer_one(model: Loaded, signature: str, inputs: Arrays) -> Answer:
    try:
        return Answer(0, model.answer(inputs, signature))
    except TfxlaError as error:
        return Answer(0, {}, error.cause)
    except java("java.lang.RuntimeException") as error:
        return Answer(0, {}, _gist(str(error.getMessage())))


def _answer(model: Loaded, request: Request) -> Answer:
    answers = []
    for number, inputs in enumerate(request.candidates):
        answer = replace(answer_one(model, request.signature, inputs), candidate=number)
        if any(output.informative for output in answer.outputs.values()):
            return answer
        answers.append(answer)
    return answers[0]


def _gist(message: str) -> str:
    return " ".join(message.split())[:800]
