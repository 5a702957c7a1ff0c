"""Reads a table with a column for each input, as spreadsheets save it."""

import csv
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from tfxla.errors import TfxlaError
from tfxla.model import limits
from tfxla.samples.requests import Request, RequestFile, Row

_DELIMITERS = ",;\t"
_LONGEST_LINE = 1 << 24
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|[+-]?(nan|inf|infinity)", re.I | re.A)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([., \xa0\u202f']\d{3})+([.,]\d+)?")
_DECIMAL_POINT = re.compile(r"[+-]?(0?\.\d+|\d+\.(\d{1,2}|\d{4,}))")
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}
_SAVE_AGAIN = "Correct it, and save it again as CSV UTF-8."


@dataclass(frozen=True)
class Cell:
    """Text, until an input's type says what it means."""

    text: str
    has_decimal_comma: bool
    """Whether its table may write 0,5 for a half, and 1.000 for a thousand."""

    def value(self, dtype: str, *, may_be_list: bool) -> Any:
        """Raises ValueError, with a message that lacks its subject."""
        text = self.text.strip()
        if may_be_list and text.startswith("["):
            try:
                return json.loads(text)
            except (ValueError, RecursionError):
                raise ValueError("is not a list in JSON, such as [1, 2]") from None
        if dtype == "string":
            return self.text
        if dtype == "bool":
            return _TRUTHS.get(text.lower(), text)
        if not text and "float" in dtype:
            return math.nan
        return self._number(text, is_whole="int" in dtype)

    def _number(self, text: str, *, is_whole: bool) -> Any:
        plain = text.replace(",", ".") if self.has_decimal_comma else text
        is_unclear = not _NUMBER.fullmatch(plain) or (self.has_decimal_comma and "." in text)
        if is_unclear and _THOUSANDS.fullmatch(text):
            raise ValueError(f"is {text}, which may have a separator of thousands")
        if not text:
            raise ValueError("is empty")
        if not _NUMBER.fullmatch(plain):
            return text  # which the row's check then names
        if is_whole and "e" in plain.lower():
            raise ValueError(f"is {text}, which a spreadsheet may have rounded")
        number = Decimal(plain)
        is_exact = is_whole and number.is_finite() and number == number.to_integral_value()
        return int(number) if is_exact else float(number)


def read(stream: IO[str], path: Path) -> RequestFile:
    lines = itertools.dropwhile(str.isspace, _lines(stream, path))
    header = next(lines, "")
    if stated := re.fullmatch(r"sep=(.)\s*", header):  # as Excel takes it
        header = next(lines, "")
    unquoted = re.sub('"[^"]*"', "", header)
    delimiter = stated[1] if stated else max(_DELIMITERS, key=unquoted.count)
    reader = csv.reader(
        itertools.chain([header], lines),
        delimiter=delimiter,
        skipinitialspace=f"{delimiter} " in unquoted,
        strict=True,
    )
    table = list[tuple[int, list[str]]]()
    try:
        names = _names(next(reader, []), path)
        for number, cells in enumerate(reader, 2):
            # Spreadsheets save the empty rows below a table too.
            if any(map(str.strip, cells)) or cells == [""]:
                table.append((number, cells))
            if len(table) == limits.REQUEST_ROWS:
                break
    except csv.Error as error:
        cause = f"{path} is not valid CSV at line {reader.line_num}: {error}."
        raise TfxlaError(cause, _SAVE_AGAIN) from error
    # Spreadsheets take the semicolon where numbers need the comma.
    points = (_DECIMAL_POINT.fullmatch(it.strip()) for _, row in table for it in row)
    has_decimal_comma = delimiter == ";" and not any(points)
    rows = [_row(f"row {n} of {path}", names, cells, has_decimal_comma) for n, cells in table]
    requests = [Request(str(path), rows, is_table=True)] if rows else []
    return RequestFile(str(path), requests, is_cut_short=bool(stream.read(64).strip()))


def _lines(stream: IO[str], path: Path) -> Iterator[str]:
    total = 0
    while total < limits.REQUEST_BYTES and (line := stream.readline(_LONGEST_LINE)):
        if len(line) == _LONGEST_LINE:
            raise TfxlaError(f"{path} has a line of over {len(line) >> 20} MB.", _SAVE_AGAIN)
        if "\0" in line:
            raise TfxlaError(f"{path} is not text in UTF-8.", "Save it as CSV UTF-8.")
        total += len(line)
        yield line


def _names(header: list[str], path: Path) -> list[str]:
    names = [name.strip() for name in header]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise TfxlaError(f"{path} has {count} columns named {name}.", "Keep one of them.")
    return names


def _row(place: str, names: list[str], cells: list[str], has_decimal_comma: bool) -> Row:
    if any(map(str.strip, cells[len(names) :])) or any(names[len(cells) :]):
        raise TfxlaError(
            f"There are {len(cells)} cells in {place}, and {len(names)} in the header.",
            "Give each row all columns, and put quotes around a cell that holds the delimiter.",
        )
    pairs = zip(names, cells, strict=False)
    return Row(place, {name: Cell(text, has_decimal_comma) for name, text in pairs if name})
