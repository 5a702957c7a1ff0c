"""Seeded inputs for a signature, for users who give none."""

import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tfxla.graph.index import Graph
from tfxla.graph.lookups import smallest_table
from tfxla.graph.reach import Reach
from tfxla.graph.shapes import UNKNOWN
from tfxla.graph.signatures import TensorSpec, declared_specs
from tfxla.jvm.driver import Arrays
from tfxla.passes.compile.operations import Tensor
from tfxla.samples.examples import Feature, serialised
from tfxla.samples.intake import Intake
from tfxla.samples.values import as_array

# A batch size and a size for every other free axis: tokens, then an image's side, then audio.
_TOKENS, _IMAGE, _AUDIO = 16, 224, 4000
_SIZES = ((2, _TOKENS), (2, _IMAGE), (2, _AUDIO), (1, _TOKENS), (1, _IMAGE), (1, 4 * _AUDIO))
_MOST_ELEMENTS = 1 << 26
_ROWS_OF_KEYS = 256
_WORDS = ("the", "quick brown fox", "", "Straße", "42", "jumps over")


def candidates(intake: Intake, seed: int) -> Iterator[Arrays]:
    """Guesses, smallest first. A model may refuse some, as an audio model does a short clip."""
    least = _least_size(intake.graph, intake.signature, intake.specs)
    maker = _Maker(intake, seed)
    tried = []
    for positive in (False, True):
        for batch, size in sorted(_SIZES, key=lambda pair: pair[1] < least):
            shapes = [_shape(spec, batch, size) for spec in intake.specs]
            if (shapes, positive) not in tried and sum(map(math.prod, shapes)) <= _MOST_ELEMENTS:
                tried.append((shapes, positive))
                yield maker.call(batch, size, positive)


def across_tables(intake: Intake, seed: int) -> Iterator[Arrays]:
    """A call with many keys of the model's tables, if it has any and its rows are small."""
    maker = _Maker(intake, seed)
    elements = sum(math.prod(_shape(spec, _ROWS_OF_KEYS, _TOKENS)) for spec in intake.specs)
    has_rows = all(spec.shape and spec.shape[0] == UNKNOWN for spec in intake.specs)
    if any(maker.keys.values()) and has_rows and elements <= _MOST_ELEMENTS >> 6:
        yield maker.call(_ROWS_OF_KEYS, _TOKENS, positive=False)


def of_shapes(intake: Intake, shapes: Mapping[str, tuple[int, ...]]) -> Arrays:
    """One call, for a signature that takes only plain tensors."""
    maker = _Maker(intake, 0)
    return {
        it.name: maker.filled(it, shapes[it.name], intake.tensor(it.name)) for it in intake.specs
    }


class _Maker:
    def __init__(self, intake: Intake, seed: int) -> None:
        self._intake, self._seed = intake, seed
        self._tensors = {spec.name: intake.tensor(spec.name) for spec in intake.specs}
        integers = (spec.name for spec in intake.specs if "int" in spec.dtype)
        self._rows = {
            name: smallest_table(intake.graph, self._tensors[name].reference) for name in integers
        }
        typed = [(self._tensors[it.name], it.dtype) for it in intake.specs]
        features = (it for each in intake.examples.values() for it in each.values())
        typed += [(it.parsed, it.spec.dtype) for it in features]
        self.keys = {tensor: intake.keys_for(tensor, dtype) for tensor, dtype in typed}

    def filled(
        self,
        spec: TensorSpec,
        shape: tuple[int, ...],
        tensor: Tensor,
        size: int = 1,
        positive: bool = False,
    ) -> NDArray[Any]:
        random = np.random.default_rng([self._seed, zlib.crc32(spec.name.encode())])
        if keys := self.keys[tensor]:
            return _drawn(keys, spec.dtype, shape, random)
        return _values(spec, shape, self._rows.get(spec.name), size, positive, random)

    def call(self, batch: int, size: int, positive: bool) -> Arrays:
        intake, filled = self._intake, partial(self.filled, size=size, positive=positive)

        def examples(features: Iterable[Feature], shape: tuple[int, ...]) -> NDArray[Any]:
            count = math.prod(shape)
            columns = {
                it.spec.name: filled(it.spec, (count, *_shape(it.spec, 2, 2)), it.parsed)
                for it in features
            }
            rows = ({name: it[n, ...] for name, it in columns.items()} for n in range(count))
            return np.array(list(map(serialised, rows)), object).reshape(shape)

        arrays = {}
        for spec in intake.specs:
            shape = _shape(spec, batch, size)
            if features := intake.examples.get(spec.name):
                rows = (batch,) if spec.shape is None else shape
                arrays[spec.name] = examples(features.values(), rows)
            else:
                arrays[spec.name] = filled(spec, shape, self._tensors[spec.name])
        declared = intake.graph.meta.signature_def[intake.signature].inputs
        return arrays | _structure(declared, arrays, size)


def _drawn(keys: list[Any], dtype: str, shape: tuple[int, ...], random: Generator) -> NDArray[Any]:
    """No key comes twice before each has come once."""
    order = np.resize(random.permutation(len(keys)), math.prod(shape))
    drawn = np.array([keys[n] for n in order], object).reshape(shape)
    return drawn if dtype == "string" else drawn.astype(np.int64).astype(dtype)


def _structure(declared: Mapping[str, Any], arrays: Arrays, size: int) -> dict[str, NDArray[Any]]:
    """Valid indices and splits for sparse and ragged inputs, with one value in each row."""
    found = {}
    for name, info in declared.items():
        rows = len(arrays.get(f"{name}.values", ()))
        if info.HasField("coo_sparse"):
            shape = _shape(declared_specs({name: info})[0], rows, size)
            found[f"{name}.dense_shape"] = np.array(shape, np.int64)
            indices = np.unravel_index(np.arange(rows) * math.prod(shape) // rows, shape)
            found[f"{name}.indices"] = np.stack(indices, 1).astype(np.int64)
        for splits in (key for key in arrays if rows and key.startswith(f"{name}.row_splits")):
            found[splits] = np.arange(rows + 1, dtype=arrays[splits].dtype)
    return found


def _least_size(graph: Graph, signature: str, specs: Sequence[TensorSpec]) -> int:
    """oneDNN answers an input that is short of a convolution's window with made-up values."""
    ranks = [
        len(s.shape or ()) for s in specs if "float" in s.dtype and UNKNOWN in (s.shape or ())[1:]
    ]
    if ranks and any("Conv" in s.node.op for s in Reach.of_signature(graph, signature).sites):
        return _AUDIO if min(ranks) == 2 else _IMAGE
    return 0


def remedy_for(failure: str) -> str:
    """For a model that did not answer. Other inputs cannot help where an op cannot run."""
    if re.search("OpKernel|not registered|could not load|Could not find variable", failure):
        return "tfxla inspect names the cause."
    return "Give --inputs that it takes."


def as_fed(specs: Sequence[TensorSpec], inputs: Arrays) -> tuple[TensorSpec, ...]:
    return tuple(replace(spec, shape=inputs[spec.name].shape) for spec in specs)


def guessed_shapes(specs: Sequence[TensorSpec], generated: Arrays) -> tuple[str, ...]:
    return tuple(spec.name for spec in specs if spec.shape != generated[spec.name].shape)


def _shape(spec: TensorSpec, batch: int, size: int) -> tuple[int, ...]:
    known = (UNKNOWN, UNKNOWN) if spec.shape is None else spec.shape
    return tuple(n if n != UNKNOWN else size if axis else batch for axis, n in enumerate(known))


def _values(
    spec: TensorSpec,
    shape: tuple[int, ...],
    table_rows: int | None,
    size: int,
    positive: bool,
    random: Generator,
) -> NDArray[Any]:
    name = spec.name.lower()
    dtype = "float32" if spec.dtype == "bfloat16" else spec.dtype
    if dtype == "string":
        return as_array(np.asarray(random.choice(_WORDS, shape)), dtype)
    values: Any
    if "mask" in name:
        values = _mask(shape)
    elif "float" in dtype:
        values = random.uniform(0.1, 1, shape) if positive else random.standard_normal(shape)
    elif table_rows:
        # Past the table's end the CPU fails, while XLA clamps.
        values = random.integers(min(table_rows, np.iinfo(dtype).max), size=shape)
    elif re.search(r"len(gth)?s?$", name):
        values = np.full(shape, size)
    else:
        values = random.integers(256 if dtype == "uint8" else 2, size=shape) + positive
    return np.asarray(values).astype(dtype)


def _mask(shape: tuple[int, ...]) -> NDArray[Any]:
    """Ones, with padding at the end of the last row."""
    mask = np.ones(shape)
    if len(shape) > 1 and mask.size:
        mask[-1, ..., shape[-1] - shape[-1] // 4 :] = 0
    return mask
