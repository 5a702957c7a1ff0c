"""Tries to break each proof that holds, with hostile neighbours and padding. It runs in a JVM."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.driving import Bundle
from tfxla.jvm.driver import Arrays, java, java_path, tensors

ROWS, LENGTH = "rows", "length"
UNPROVEN, HELD, NEVER_RAN = "unproven", "held", "never ran"
_BUCKET, _TRIES = 7, 12
_FILLS: dict[str, Any] = {"x": 0.0, "ids": 0, "mask": 0}
_Length = Callable[[int], int]
_LENGTHS: tuple[_Length, ...] = (
    *(lambda n, more=more: n + more for more in (0, -1, 1, 2, 3, 4)),  # type: ignore[misc]
    lambda n: (n + 1) // 2,
)
_Answer = Callable[[Arrays], NDArray[Any] | None]


def verdicts(folder: Path) -> dict[tuple[int, str], str]:
    """For each program and axis, one of the three outcomes above, or what went wrong."""
    return {case: it for model in folder.iterdir() for case, it in _verdicts_of(model).items()}


def _verdicts_of(folder: Path) -> dict[tuple[int, str], str]:
    loader = java("dev.tfxla.internal.load.BundleLoader")(
        java_path(folder), java("java.util.Arrays").asList("serve")
    )
    found = {}
    with Bundle(folder) as bundle, np.errstate(all="ignore"):
        for name, signature in loader.meta.getSignatureDefMap().items():
            if name.isdigit():
                prover = java("dev.tfxla.internal.proof.AxisProof$Prover")(loader.saved, signature)
                rank = signature.getOutputsOrThrow("y").getTensorShape().getDimCount()
                answer, random = _answering(bundle, name), np.random.default_rng(int(name))
                found[int(name), ROWS] = _break_rows(prover, rank, answer, random)
                found[int(name), LENGTH] = _break_length(prover, rank, answer, random)
    return found


def _answering(bundle: Bundle, signature: str) -> _Answer:
    def answer(inputs: Arrays) -> NDArray[Any] | None:
        try:
            with tensors(inputs) as fed:
                return bundle.call(fed, signature)["y"]
        except java("java.lang.RuntimeException") as error:
            if not type(error).__name__.startswith("org.tensorflow.exceptions."):
                raise
            return None

    return answer


def _call(random: np.random.Generator, rows: int, length: int) -> Arrays:
    """Often ordinary, and otherwise with NaN, huge values, equal or bad ids, or all masked."""
    x = random.integers(-8, 9, (rows, length, 4)) / 4
    ids, mask = (random.integers(most, size=(rows, length)) for most in (4, 2))
    odd = random.integers(12)
    if odd < 4:
        x.flat[random.integers(x.size)] = (np.nan, np.inf, 98765, -3e4)[odd]
    elif odd < 7:
        ids[:] = (1, 5, -1)[odd - 4]
    mask = np.full_like(mask, odd % 2) if odd in (7, 8, 9) else mask
    return {"x": x.astype("f"), "ids": ids.astype("i"), "mask": mask.astype("i")}


def _bucketed(axis: int, fills: Mapping[str, Any], trimmed: Mapping[int, _Length]) -> Any:
    bucketed = java("dev.tfxla.internal.padding.BucketedAxis").of(_BUCKET)
    for name in _FILLS:
        bucketed = bucketed.withInput(name, axis, fills.get(name))
    for position, length in trimmed.items():
        bucketed = bucketed.withOutput("y", position, length)
    return bucketed


def _break_rows(prover: Any, rank: int, answer: _Answer, random: np.random.Generator) -> str:
    def tries(axis: int) -> Iterator[tuple[Arrays, NDArray[Any] | None]]:
        for _ in range(_TRIES):
            length = random.integers(1, 6)
            calls = [_call(random, random.integers(1, 3), length) for _ in range(3)]
            whole = answer({name: np.concatenate([it[name] for it in calls]) for name in _FILLS})
            ends = np.cumsum([len(it["x"]) for it in calls])
            yield from zip(
                calls, () if whole is None else np.split(whole, ends, axis), strict=False
            )

    for axis in range(rank):
        if not prover.ofRows(_bucketed(0, {}, {axis: _LENGTHS[0]})).obstacle.isPresent():
            return _verdict(tries(axis), answer)
    return UNPROVEN


def _break_length(prover: Any, rank: int, answer: _Answer, random: np.random.Generator) -> str:
    def tries(proof: Any, trimmed: Mapping[int, _Length]) -> Iterator[tuple[Arrays, Any]]:
        for _ in range(2 * _TRIES):
            length = int(random.integers(1, _BUCKET))
            call = _call(random, random.integers(1, 3), length)
            with tensors(call) as fed:
                view = java("dev.tfxla.internal.tensor.TensorView").of
                views = java("java.util.HashMap")({name: view(fed[name]) for name in call})
                if not proof.preconditions.holdFor(views):
                    continue
            edges = [(0, 0), (0, _BUCKET - length), (0, 0)]
            whole = answer({name: np.pad(it, edges[: it.ndim]) for name, it in call.items()})
            if whole is not None:
                ends = (trimmed[n](length) if n in trimmed else None for n in range(rank))
                yield call, whole[tuple(map(slice, ends))]

    pairs = (dict.fromkeys(pair, _LENGTHS[0]) for pair in combinations(range(rank), 2))
    for trimmed in ({}, *({n: it} for n in range(rank) for it in _LENGTHS), *pairs):
        proof = prover.ofLength(_bucketed(1, _FILLS, trimmed), java("java.util.ArrayList")())
        if not proof.obstacle.isPresent():
            return _verdict(tries(proof, trimmed), answer)
    return UNPROVEN


def _verdict(tries: Iterator[tuple[Arrays, Any]], answer: _Answer) -> str:
    verdict = NEVER_RAN
    for call, got in tries:
        alone = answer(call)
        if alone is None:
            return f"answers {call}, which fails alone"
        scale = np.abs(alone[np.isfinite(alone)]).max(initial=1)
        if alone.shape != got.shape or not np.allclose(got, alone, 1e-3, 1e-4 * scale, True):
            return f"gives {got.tolist()} for {call}, and {alone.tolist()} alone"
        verdict = HELD
    return verdict
