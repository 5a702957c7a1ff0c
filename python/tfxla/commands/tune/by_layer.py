"""Chooses an algorithm for each layer, from traces of the folded model with each one."""

import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tfxla.commands.tune.candidates import Candidate
from tfxla.commands.tune.in_child import time_layers
from tfxla.commands.tune.runner import CandidateRunner
from tfxla.commands.tune.variants import FOLDED, Variant
from tfxla.jvm.process import ChildError
from tfxla.passes.speed import algorithms
from tfxla.running.served import ServedModel

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 40
_LEAST_GAIN = 1.05
Times = Mapping[str, Mapping[int, float]]
"""By algorithm, of the layers that it suits."""


def with_algorithms_chosen(
    best: Candidate, runner: CandidateRunner, seconds: float, patience: float
) -> Candidate:
    """Layers that have an algorithm of their own keep it. Raises Unsuitable or TfxlaError."""
    layers, fixed = runner.variants.layers, dict(best.variant.by_layer)
    free = [n for n in range(len(layers)) if n not in fixed]
    suited = {
        algorithm: those
        for algorithm in algorithms.EXACT
        if set(algorithms.needs_of([algorithm])) <= set(runner.hardware.features)
        and (those := [n for n in free if algorithms.ALGORITHMS[algorithm](layers[n])])
    }
    if len(suited) < 2:
        return best
    with runner.child_for(best, patience) as java:
        models = {}
        for algorithm in suited:
            try:
                written = runner.variants.written(Variant(FOLDED, algorithm))
                model = runner.bundle(java, written, best)
                model.feed(*runner.workload.samples).time()
                models[algorithm] = model
            except ChildError:  # an older release lacks some kernels
                if not java.is_alive:
                    raise
        traces = _traces(models, seconds)
    times = {
        algorithm: {
            n: float(np.median([trace[n] for trace in traces[algorithm]]))
            for n in suited[algorithm]
        }
        for algorithm in traces
    }
    chosen = fastest_algorithms(times, [layer.geometry for layer in layers], best.variant.algorithm)
    return replace(
        best, variant=replace(best.variant, by_layer=tuple(sorted((chosen | fixed).items())))
    )


def _traces(
    models: Mapping[str, ServedModel], seconds: float
) -> dict[str, list[Counter[int | None]]]:
    """The models take turns, so that drift falls on all alike."""
    end, traces = time.monotonic() + seconds, defaultdict(list)
    for number in range(_MOST_ROUNDS):
        if number >= _FEWEST_ROUNDS and time.monotonic() > end:
            break
        for algorithm, model in models.items():
            traces[algorithm].append(model.apply(time_layers))
    return traces


def fastest_algorithms(times: Times, geometries: Sequence[Hashable], usual: str) -> dict[int, str]:
    """For the layers that gain from another than the usual. Like layers choose together."""
    alike = defaultdict(list)
    for layer in times.get(algorithms.PLAIN, ()):
        alike[geometries[layer], tuple(layer in each for each in times.values())].append(layer)
    chosen = dict[int, str]()
    for group in alike.values():
        totals = {
            algorithm: sum(it[n] for n in group)
            for algorithm, it in times.items()
            if group[0] in it
        }
        fastest = min(totals, key=totals.__getitem__)
        if totals[fastest] * _LEAST_GAIN < totals.get(usual, totals[algorithms.PLAIN]):
            chosen |= dict.fromkeys(group, fastest)
    return chosen
