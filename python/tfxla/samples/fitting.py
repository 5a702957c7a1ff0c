"""Turns the requests of a file into calls of one signature."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.errors import TfxlaError
from tfxla.graph.shapes import UNKNOWN
from tfxla.graph.signatures import TensorSpec
from tfxla.jvm.driver import Arrays
from tfxla.samples.csv_table import Cell
from tfxla.samples.examples import serialised
from tfxla.samples.intake import Intake
from tfxla.samples.requests import UNNAMED, Request, Row
from tfxla.samples.values import as_array


def respelt(request: Request, intakes: Collection[Intake]) -> Request:
    """A table's headings may be in another case than the inputs, if that leaves no doubt."""
    known = {spec.name for it in intakes for spec in it.specs}
    known |= {name for it in intakes for each in it.examples.values() for name in each}
    names = request.names
    wanted, offered = (Counter(map(str.casefold, each)) for each in (known, names))
    spelling = {
        it.casefold(): it for it in known if wanted[it.casefold()] == offered[it.casefold()] == 1
    }
    if not request.is_table or all(spelling.get(name.casefold(), name) == name for name in names):
        return request
    rows = [
        replace(row, fields={spelling.get(k.casefold(), k): it for k, it in row.fields.items()})
        for row in request.rows
    ]
    return replace(request, rows=rows)


def misfit(request: Request, intake: Intake) -> str | None:
    """Why its names are not the signature's. A table may have further columns, such as a label."""
    if _is_one_value(request, intake):
        return None
    names, inputs = request.names, [spec.name for spec in intake.specs]
    known = needed = inputs
    if parsed := _parsed_input(names, intake):
        features = intake.examples[parsed]
        others = [name for name in inputs if name != parsed]
        needed = others + [name for name, it in features.items() if it.is_required]
        known = [*others, *features]
    if missing := [name for name in needed if name not in names]:
        return f"lacks {', '.join(missing)}"
    strange = [name or "a value without a name" for name in names if name not in known]
    return (
        f"also has {', '.join(strange)}" if strange and not (request.is_table and known) else None
    )


def unused_names(request: Request, intake: Intake) -> list[str]:
    if _is_one_value(request, intake):
        return []
    features = intake.examples.get(_parsed_input(request.names, intake) or "", {})
    known = {*features, *(spec.name for spec in intake.specs)}
    return [name for name in request.names if name not in known]


def calls_of(request: Request, intake: Intake, rows_per_call: int) -> Iterator[Arrays]:
    """For a request that fits. A table's rows share a call as far as their shapes allow."""
    if not request.rows and not _parsed_input(request.names, intake):
        tensors = _by_input(request.tensors, intake.specs)
        yield {it.name: _tensor(tensors[it.name], it, request.place) for it in intake.specs}
        return
    given = request.rows or _rows_of_columns(request)
    as_records = _is_one_value(request, intake)
    rows = [_row(row, intake, as_records, request.names) for row in given]
    if not request.is_table:
        yield _stacked(rows, given, intake.specs, request.place)
        return
    fixed = {spec.shape[0] if spec.shape else 1 for spec in intake.specs if spec.shape is not None}
    size = max(fixed - {UNKNOWN}, default=rows_per_call)
    runs = (list(run) for _, run in itertools.groupby(rows, _shapes))
    batches = [run[n : n + size] for run in runs for n in range(0, len(run), size or 1)]
    is_fixed = bool(fixed - {UNKNOWN})
    whole = list(itertools.takewhile(lambda it: len(it) == size or not is_fixed, batches))
    for batch in whole or batches[:1]:  # of which a short one is refused
        yield _stacked(batch, given, intake.specs, request.place)


def _is_one_value(request: Request, intake: Intake) -> bool:
    """Whether each row or request is simply the signature's only input."""
    if len(intake.specs) != 1:
        return False
    (spec,) = intake.specs
    if request.rows and request.rows[0].record is not None:
        return spec.dtype == "string" and (bool(intake.examples) or spec.name not in request.names)
    return request.names == [UNNAMED]


def _parsed_input(names: Collection[str], intake: Intake) -> str | None:
    """The input that is to be made from features of these names."""
    wanting = (name for name in intake.examples if name not in names)
    return next((it for it in wanting if not intake.examples[it].keys().isdisjoint(names)), None)


def _by_input(fields: Mapping[str, Any], specs: Sequence[TensorSpec]) -> Mapping[str, Any]:
    return {specs[0].name: fields[UNNAMED]} if len(specs) == 1 and UNNAMED in fields else fields


def _rows_of_columns(request: Request) -> list[Row]:
    columns = request.tensors
    lengths = {
        name: len(it) if isinstance(it, list) or (isinstance(it, np.ndarray) and it.ndim) else 0
        for name, it in columns.items()
    }
    if len(set(lengths.values())) > 1 or not all(lengths.values()):
        raise TfxlaError(
            f"The features in {request.place} do not have one number of rows.",
            "Give each a list with an entry for each row.",
            (f"{name} has {length}" for name, length in lengths.items()),
        )
    return [
        Row(f"row {n} of {request.place}", dict(zip(columns, values, strict=True)))
        for n, values in enumerate(zip(*columns.values(), strict=True), 1)
    ]


def _row(row: Row, intake: Intake, as_record: bool, names: Collection[str]) -> Arrays:
    """Each input's part of one row, without the axis of the rows."""
    fields = dict(_by_input(row.fields, intake.specs))
    if as_record and row.record is not None:
        fields = {intake.specs[0].name: row.record}
    elif parsed := _parsed_input(names, intake):
        given = {
            name: _part(row.fields, it.spec, it.spec.shape, row.place)
            for name, it in intake.examples[parsed].items()
            if it.is_required or not _is_blank(row.fields.get(name))
        }
        fields[parsed] = serialised(given)
    return {it.name: _part(fields, it, it.shape and it.shape[1:], row.place) for it in intake.specs}


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, Cell) and not value.text)


def _part(
    fields: Mapping[str, Any], spec: TensorSpec, shape: tuple[int, ...] | None, place: str
) -> NDArray[Any]:
    """A single value or a flat list takes the shape, if that leaves no doubt."""
    with _naming(spec, place):
        if spec.name not in fields:
            raise ValueError("is missing")
        value = fields[spec.name]
        if isinstance(value, Cell):
            is_text = spec.dtype == "string" and math.prod(shape or ()) == 1
            value = value.value(spec.dtype, may_be_list=not is_text)
        array = as_array(value, spec.dtype)
        if shape is not None and array.ndim <= 1 and shape.count(UNKNOWN) <= 1:
            known = abs(math.prod(shape))
            if array.size == known or (UNKNOWN in shape and known and array.size % known == 0):
                array = array.reshape([array.size // known if n == UNKNOWN else n for n in shape])
        if not TensorSpec(spec.name, spec.dtype, shape).admits(array.shape):
            raise ValueError(f"has the shape {list(array.shape)}")
        return array


def _tensor(value: Any, spec: TensorSpec, place: str) -> NDArray[Any]:
    with _naming(spec, place):
        array = as_array(value, spec.dtype)
        if array.ndim == 1 and spec.shape and spec.shape[1:] == (1,):
            array = array[:, None]
        if not spec.admits(array.shape):
            raise ValueError(f"has the shape {list(array.shape)}")
        return array


def _shapes(row: Arrays) -> list[tuple[int, ...]]:
    return [array.shape for array in row.values()]


def _stacked(
    rows: Sequence[Arrays], given: Sequence[Row], specs: Sequence[TensorSpec], place: str
) -> Arrays:
    call = {}
    for spec in specs:
        parts = [row[spec.name] for row in rows]
        for part, row in zip(parts, given, strict=False):
            with _naming(spec, row.place):
                if part.shape != parts[0].shape:
                    raise ValueError(f"has the shape {list(part.shape)}, unlike the first row's")
        is_scalar = spec.shape == () and len(parts) == 1
        call[spec.name] = _tensor(parts[0] if is_scalar else np.stack(parts), spec, place)
    return call


@contextmanager
def _naming(spec: TensorSpec, place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise TfxlaError(
            f"In {place}, {spec.name} {error}, but the signature takes {spec}.",
            "Write it with that type and shape.",
        ) from None
