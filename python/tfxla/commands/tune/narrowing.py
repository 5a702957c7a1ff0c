"""Finds the layers that can be narrow within the error bound."""

import bisect
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from tfxla.commands.tune.accuracy import Example, accuracy_on
from tfxla.commands.tune.candidates import Candidate, narrow_candidates
from tfxla.commands.tune.in_child import time_layers
from tfxla.commands.tune.runner import CandidateRunner
from tfxla.commands.tune.variants import Unsuitable
from tfxla.jvm.driver import Arrays
from tfxla.model.plan import Hardware
from tfxla.passes.speed import algorithms
from tfxla.passes.speed.layers import Layer

# Other inputs have other errors, so the choice aims below the bound, and lower if that fails.
_MARGINS = (0.85, 0.7, 0.5, 0.25)
# Products for each value that is converted. With fewer, converting costs more than it saves.
_LEAST_WORK_PER_VALUE = 64
_TRACES = 3
Error = Callable[[Collection[int]], float]
"""The worst output's, when these layers are narrow."""


def require_hardware(precision: str, hardware: Hardware) -> None:
    device = "GPU" if precision == algorithms.F16 else "CPU"
    if hardware.device != device:
        raise Unsuitable(f"it is for a {device}, and this run uses a {hardware.device}")
    if lacking := set(algorithms.needs_of([precision])) - set(hardware.features):
        raise Unsuitable(f"this CPU or this TensorFlow has no {', '.join(lacking)}")


def candidates_within_bound(runner: CandidateRunner, patience: float) -> list[Candidate]:
    """Raises Unsuitable or TfxlaError."""
    narrow = runner.workload.narrow
    assert narrow
    require_hardware(narrow.precision, runner.hardware)
    layers, algorithm = runner.variants.layers, algorithms.narrowing(narrow.precision)
    suited = [n for n, layer in enumerate(layers) if _is_large(layer) and algorithm(layer)]
    if not suited:
        raise Unsuitable("it has no layer that is large enough to gain")
    like = narrow_candidates(narrow.precision, [])[-1]
    with runner.child_for(like, patience) as java:
        model = runner.bundle(java, runner.variants.switchable(narrow.precision), like)

        def masked(call: Arrays, chosen: Collection[int]) -> Arrays:
            return {**call, algorithms.MASK: np.isin(range(len(layers)), list(chosen))}

        def error_on(examples: Sequence[Example]) -> Error:
            return lambda chosen: max(
                it.error for it in accuracy_on(examples, lambda x: model.answer(masked(x, chosen)))
            )

        typical = sorted(narrow.choosing, key=_size)[len(narrow.choosing) // 2]
        model.feed(masked(typical.call, [])).time()
        traces = [model.apply(time_layers) for _ in range(_TRACES)]
        micros = {n: min(trace[n] for trace in traces) for n in suited}
        errors = (error_on(it) for it in ([typical], narrow.choosing, narrow.confirming))
        return narrow_candidates(narrow.precision, choose_layers(micros, narrow.bound, *errors))


def choose_layers(
    micros: Mapping[int, float], bound: float, quick: Error, choosing: Error, confirming: Error
) -> list[int]:
    """As much time as the bound allows. The squares of the layers' own errors roughly add up."""
    order = list(micros)
    if choosing(order) <= _MARGINS[0] * bound and confirming(order) <= bound:
        return order
    order.sort(key=lambda n: quick([n]) ** 2 / max(micros[n], 1))
    for margin in _MARGINS:
        counts, most = range(1, len(order) + 1), margin * bound
        del order[bisect.bisect(counts, most, key=lambda count: choosing(order[:count])) :]
        if order and confirming(order) <= bound:
            return order
    raise Unsuitable(f"no layer can be narrow within an error of {bound:g}; raise --max-error")


def _is_large(layer: Layer) -> bool:
    size, outputs = layer.linear.weights.size, layer.linear.channels
    return size / (size / outputs + outputs) >= _LEAST_WORK_PER_VALUE


def _size(example: Example) -> int:
    return sum(array.size for array in example.call.values())
