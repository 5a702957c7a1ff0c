"""Chooses a way for each layer, from traces of the folded model in each way."""

import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tfxla.commands.tune.candidates import Candidate
from tfxla.commands.tune.forms import FOLDED, Form
from tfxla.commands.tune.in_child import time_layers
from tfxla.commands.tune.runner import CandidateRunner
from tfxla.jvm.process import ChildError
from tfxla.passes.speed import ways
from tfxla.running.served import ServedModel

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 40
_LEAST_GAIN = 1.05
Times = Mapping[str, Mapping[int, float]]
"""By way, of the layers that it suits."""


def with_ways_chosen(
    best: Candidate, runner: CandidateRunner, seconds: float, patience: float
) -> Candidate:
    """Layers that have a way of their own keep it. Raises Unsuitable or TfxlaError."""
    layers, fixed = runner.forms.layers, dict(best.form.by_layer)
    free = [n for n in range(len(layers)) if n not in fixed]
    suited = {
        way: those
        for way in ways.EXACT
        if set(ways.needs_of([way])) <= set(runner.hardware.features)
        and (those := [n for n in free if ways.WAYS[way](layers[n])])
    }
    if len(suited) < 2:
        return best
    with runner.child_for(best, patience) as java:
        models = {}
        for way in suited:
            try:
                written = runner.forms.written(Form(FOLDED, way))
                models[way] = runner.bundle(java, written, best).feed(*runner.workload.samples)
                models[way].time()
            except ChildError:  # an older release lacks some kernels
                if not java.is_alive:
                    raise
                models.pop(way, None)
        traces = _traces(models, seconds)
    times = {
        way: {n: float(np.median([trace[n] for trace in traces[way]])) for n in suited[way]}
        for way in traces
    }
    chosen = fastest_ways(times, [layer.geometry for layer in layers], best.form.way)
    return replace(best, form=replace(best.form, by_layer=tuple(sorted((chosen | fixed).items()))))


def _traces(
    models: Mapping[str, ServedModel], seconds: float
) -> dict[str, list[Counter[int | None]]]:
    """The models take turns, so that drift falls on all alike."""
    end, traces = time.monotonic() + seconds, defaultdict(list)
    for number in range(_MOST_ROUNDS):
        if number >= _FEWEST_ROUNDS and time.monotonic() > end:
            break
        for way, model in models.items():
            traces[way].append(model.apply(time_layers))
    return traces


def fastest_ways(times: Times, geometries: Sequence[Hashable], usual: str) -> dict[int, str]:
    """For the layers that gain from another way than the usual. Like layers choose together."""
    alike = defaultdict(list)
    for layer in times.get(ways.PLAIN, ()):
        alike[geometries[layer], tuple(layer in each for each in times.values())].append(layer)
    chosen = dict[int, str]()
    for group in alike.values():
        totals = {way: sum(it[n] for n in group) for way, it in times.items() if group[0] in it}
        fastest = min(totals, key=totals.__getitem__)
        if totals[fastest] * _LEAST_GAIN < totals.get(usual, totals[ways.PLAIN]):
            chosen |= dict.fromkeys(group, fastest)
    return chosen
