"""The keys of a model's lookup tables. A made-up word is in none, and so would test nothing."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from tfxla.graph.index import node_name
from tfxla.model.checkpoint import read_vector
from tfxla.passes.compile.operations import Operation, Tensor
from tfxla.samples.tracing import Tracer

_FINDING_OPS = ("LookupTableFindV2", "LookupTableFind")
_FILLING_OPS = ("LookupTableImportV2", "LookupTableImport", "InitializeTableV2", "InitializeTable")
_READING_OPS = ("InitializeTableFromTextFileV2", "InitializeTableFromTextFile")
_WHOLE_LINE, _LINE_NUMBER = -2, -1
_MOST_KEYS = 100_000
_LONGEST_LINE = 1 << 16


class Vocabularies:
    def __init__(self, tracer: Tracer, folder: Path) -> None:
        self._tracer, self._folder = tracer, folder

    def keys_for(self, tensor: Tensor, dtype: str) -> list[Any]:
        """Of the tables in which its values are looked up."""
        kind = bytes if dtype == "string" else int
        finds = self._tracer.readers(tensor, _FINDING_OPS, position=1)
        tables = dict.fromkeys(table for it in finds for table in self._tables(it))
        keys = (key for table in tables for key in self._keys[table])
        return [key for key in dict.fromkeys(keys) if isinstance(key, kind)]

    def _tables(self, user: Operation) -> Iterator[str]:
        """Two nodes of one shared name are one table."""
        for node in filter(None, (it.producer for it in self._tracer.origins(user.inputs[0]))):
            shared = node.attr["shared_name"].s if "shared_name" in node.attr else b""
            yield repr(shared or node.name)

    @cached_property
    def _keys(self) -> dict[str, list[Any]]:
        keys = defaultdict[str, list[Any]](list)
        for it in self._tracer.all_of((*_FILLING_OPS, *_READING_OPS)):
            with suppress(OSError, ValueError, IndexError):  # loading names a damaged file
                found = self._in_file(it) if it.node.op in _READING_OPS else self._stored(it)
                for table in self._tables(it):
                    keys[table] += found[:_MOST_KEYS]
        return keys

    def _stored(self, filling: Operation) -> list[Any]:
        """In the graph, or for a mutable table, in the checkpoint."""
        for origin in self._tracer.origins(filling.inputs[1]):
            if origin.producer and origin.producer.op == "RestoreV2":
                names = self._tracer.constant(Tensor.at(origin.body, origin.producer.input[1]))
                name = names[origin.body.position(origin.reference)]
                return read_vector(self._folder / "variables/variables.index", name, _MOST_KEYS)
        return self._tracer.constant(filling.inputs[1])

    def _in_file(self, reading: Operation) -> list[Any]:
        column, attr = reading.integer("key_index"), reading.node.attr
        delimiter = attr["delimiter"].s if "delimiter" in attr else b"\t"
        # Only its last part, so that a model cannot name a file outside its folder.
        asset = self._folder / "assets" / PurePosixPath(self._asset(reading.inputs[1])).name
        with asset.open("rb") as file:
            read = itertools.islice(iter(lambda: file.readline(_LONGEST_LINE), b""), _MOST_KEYS)
            lines = [line.rstrip(b"\r\n") for line in read]
        if column == _LINE_NUMBER:
            return list(range(len(lines)))
        keys = lines if column == _WHOLE_LINE else [line.split(delimiter)[column] for line in lines]
        # The table's type is not at hand here, so a number is offered in both.
        return [*keys, *(int(key) for key in keys if key.lstrip(b"-").isdigit() and len(key) < 19)]

    def _asset(self, name: Tensor) -> str:
        tracer = self._tracer
        origins = tracer.origins(name)
        # TensorFlow 2 keeps the name in a variable, which the loader assigns.
        reads = [it for it in tracer.all_of(["ReadVariableOp"]) if it.outputs[0] in origins]
        variables = {handle for it in reads for handle in tracer.origins(it.inputs[0])}
        for assigning in tracer.all_of(["AssignVariableOp"]):
            if not variables.isdisjoint(tracer.origins(assigning.inputs[0])):
                origins += tracer.origins(assigning.inputs[1])
        fed = {node_name(it.reference) for it in origins if it.body.function is None}
        for asset in tracer.graph.meta.asset_file_def:
            if node_name(asset.tensor_info.name) in fed:
                return str(asset.filename)
        return str(tracer.constant(name)[0].decode())
