"""Changes one input at a time, and sees whether XLA compiles again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.commands.explain import hlo
from tfxla.commands.explain.report import Cause, Probe
from tfxla.commands.explain.trial import Trial
from tfxla.graph.shapes import UNKNOWN
from tfxla.graph.signatures import TensorSpec
from tfxla.jvm.driver import Arrays
from tfxla.jvm.process import ChildError
from tfxla.samples.given import Sample

_MOST_GIVEN_SHAPES = 8

_NOTICEABLE_SECONDS = 0.5
_REMEDIES = {
    "shape": "Serve it through XlaModel with buckets (batchBuckets, axisBuckets). Where padding "
    "changes the answers, cut the input to fixed lengths, or strip XLA with tfxla-rewrite.",
    "value": "The model takes a size or an axis from this input. Give it few distinct values, fix "
    "it at export, or move that step out of the compiled function.",
}


def probe(
    trial: Trial,
    specs: Sequence[TensorSpec],
    first: Arrays,
    others: Sequence[Sample],
    calls: int,
) -> list[Probe]:
    """`others` are the user's further calls. Auto-clustering needs several `calls`."""
    probes = []

    def attempt(
        inputs: Arrays, names: Sequence[str], change: str, detail: str, given: bool = False
    ) -> bool:
        if trial.stopped:
            return True
        started, finished = len(hlo.programs(trial.dump)), len(trial.compilations())
        try:
            waited = sum(trial.call(inputs) for _ in range(calls) if not trial.stopped)
        except ChildError:
            return False
        seconds = waited if trial.stopped else sum(s for _, s in trial.compilations()[finished:])
        again = len(hlo.programs(trial.dump)) > started
        probes.append(Probe(tuple(names), change, detail, again, seconds, given))
        return True

    for name, array in first.items():
        for values in _other_values(array):
            if attempt({**first, name: values}, [name], "value", f"other values in {name}"):
                break
    by_shapes = {repr([a.shape for a in it.inputs.values()]): it for it in reversed(others)}
    for file, inputs in list(reversed(by_shapes.values()))[:_MOST_GIVEN_SHAPES]:
        if changed := [name for name in first if inputs[name].shape != first[name].shape]:
            shapes = ", ".join(f"{name} {list(inputs[name].shape)}" for name in changed)
            attempt(inputs, changed, "shape", f"{shapes} from {file}", given=True)

    def lengthen(names: Sequence[str], axis: int, size: int) -> bool:
        # A stride can hide one more step, and a position table can refuse twice as many.
        for new in (2 * size, size + 1):
            longer = {name: np.take(first[name], range(new), axis, mode="wrap") for name in names}
            detail = f"axis {axis} of {', '.join(names)} from {size} to {new}"
            if attempt({**first, **longer}, names, "shape", detail):
                return True
        return False

    if not any(each.given for each in probes):
        for (axis, size), names in _free_axes(specs, first).items():
            # Inputs of one size are mostly tied, as ids and their mask are.
            if not lengthen(names, axis, size) and len(names) > 1:
                for name in names:
                    lengthen([name], axis, size)
    return probes


def causes(probes: Sequence[Probe], *, shapes_are_known: bool) -> Iterator[Cause]:
    """A new shape always compiles. That is a cause if shapes vary, or might and it takes long."""
    for change, remedy in _REMEDIES.items():
        guilty = [
            each
            for each in probes
            if each.recompiles
            and each.change == change
            and (
                change == "value"
                or each.given
                or (not shapes_are_known and each.seconds >= _NOTICEABLE_SECONDS)
            )
        ]
        if guilty:
            names = ", ".join(dict.fromkeys(name for each in guilty for name in each.inputs))
            detail = f"each new {change} compiles again: {'; '.join(p.detail for p in guilty)}"
            seconds = max(each.seconds for each in guilty)
            yield Cause("recompilation", f"input {names}", detail, seconds, "compilation", remedy)


def _other_values(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    if array.size and array.dtype.kind in "iufb":
        if ((rolled := np.roll(array, 1)) != array).any():
            yield rolled
        if array.dtype.kind == "b":
            yield np.asarray(~array)
        else:
            yield from (
                np.asarray(array + step).astype(array.dtype) for step in (True, np.int8(-1))
            )


def _free_axes(specs: Sequence[TensorSpec], inputs: Arrays) -> dict[tuple[int, int], list[str]]:
    groups = defaultdict(list)
    for spec in specs:
        for axis, size in enumerate(inputs[spec.name].shape):
            if size and (spec.shape is None or spec.shape[axis] == UNKNOWN):
                groups[axis, size].append(spec.name)
    return groups
