"""Inputs on which compiled code goes wrong, and which random values never hit."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.graph.index import Graph
from tfxla.graph.lookups import smallest_table
from tfxla.graph.reach import Reach
from tfxla.graph.signatures import specs_of, tensors_of
from tfxla.jvm.driver import Arrays

# The components that say where the values of a sparse or ragged tensor belong.
_STRUCTURE = (".indices", ".dense_shape", ".row_splits")
_LOOPS = ("While", "StatelessWhile", "LoopCond")
_LARGEST = 9
_Maker = Callable[[str, NDArray[Any]], Any]


def odd_inputs(graph: Graph, signature: str, usual: Arrays, seed: int) -> dict[str, Arrays]:
    """By name, each with the shapes of `usual`. Those that would only repeat it are left out."""
    found: dict[str, Arrays] = {}
    for kind, make in _makers(graph, signature, seed):
        arrays = {
            name: np.asarray(make(name, array)).astype(array.dtype)
            for name, array in usual.items()
            if array.size and array.dtype.kind in "biuf"
            if not any(part in name for part in _STRUCTURE)
        }
        if not all(np.array_equal(array, usual[name]) for name, array in arrays.items()):
            found[kind] = {**usual, **arrays}
    return found


def _makers(graph: Graph, signature: str, seed: int) -> Iterator[tuple[str, _Maker]]:
    random = np.random.default_rng(seed)
    infos = tensors_of(graph.meta.signature_def[signature].inputs)
    integers = [spec.name for spec in specs_of(infos) if "int" in spec.dtype]
    tables = {name: smallest_table(graph, infos[name].name) for name in integers}

    def whole(name: str, array: NDArray[Any]) -> Any:
        if _is_mask(name):
            return array
        return random.integers(-_LARGEST, _LARGEST + 1, array.shape)

    def past_the_end(name: str, array: NDArray[Any]) -> Any:
        rows = tables.get(name)
        return _with(array, {-1: rows}) if rows and rows <= np.iinfo(array.dtype).max else array

    def in_floats(values: dict[int, float]) -> _Maker:
        return lambda name, it: _with(it, values) if it.dtype.kind == "f" else it

    yield "zeros", lambda _, array: np.zeros_like(array)
    yield "a constant", lambda name, array: np.full_like(array, 1 if _is_mask(name) else 1.5)
    yield "whole numbers", whole
    yield "an index out of range", past_the_end
    # Only a few values, so that other rows still have answers to compare.
    yield "NaN", in_floats({1: np.nan})
    # A loop that counts up to a value, or down from it, would never end.
    if not any(site.node.op in _LOOPS for site in Reach.of_signature(graph, signature).sites):
        yield "infinities", in_floats({0: np.inf, -1: -np.inf})


def _is_mask(name: str) -> bool:
    return "mask" in name.lower()


def _with(array: NDArray[Any], values: dict[int, float]) -> NDArray[Any]:
    changed = array.copy()
    for position, value in values.items():
        changed.flat[position % array.size] = value
    return changed
