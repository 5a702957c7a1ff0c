"""What the readers find in a file, before a signature gives it types and shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

UNNAMED = ""
"""The name of a value that stands alone, and so is for a signature's only input."""


@dataclass(frozen=True)
class Row:
    place: str
    """As an error names it, such as `row 3 of requests.csv`."""
    fields: Mapping[str, Any]
    record: bytes | None = None
    """The serialised tf.Example that the fields came from."""


@dataclass(frozen=True)
class Request:
    """One call, by rows or by whole tensors, or else a table of rows that never were one call."""

    place: str
    rows: Sequence[Row] = ()
    tensors: Mapping[str, Any] = field(default_factory=dict)
    signature: str | None = None
    is_table: bool = False

    @property
    def names(self) -> list[str]:
        rows = (name for row in self.rows for name in row.fields)
        return list(dict.fromkeys([*self.tensors, *rows]))


@dataclass(frozen=True)
class RequestFile:
    path: str
    requests: Sequence[Request]
    is_cut_short: bool = False
    """Whether the file goes on after what was read."""
