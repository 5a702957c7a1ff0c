"""Reads TensorFlow Serving's REST requests, by rows or columns, and JSON Lines of those or rows."""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from tfxla.errors import TfxlaError
from tfxla.model import limits
from tfxla.samples.requests import UNNAMED, Request, RequestFile, Row

_FIRST_READ = 1 << 20
_SPACE = re.compile(r"\s*")
_START_OF_ROWS = re.compile(
    r'\[|\{\s*(?:"signature_name"\s*:\s*("[^"\\]*")\s*,\s*)?"(?:instances|examples)"\s*:\s*\['
)
_BETWEEN_ROWS = re.compile(r"\s*,\s*")
_BODIES = ("instances", "inputs", "examples")
_CORRECT_IT = "Correct it, and run again."


def read(stream: IO[str], path: Path) -> RequestFile:
    """Reads four times as much each time, until it has enough rows."""
    text = stream.read(_FIRST_READ)
    while True:
        more = stream.read(1)
        try:
            values, is_whole = _values(text, is_all=not more)
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}"
            raise TfxlaError(f"{path} is not JSON at {where}: {error.msg}.", _CORRECT_IT) from error
        except RecursionError as error:
            raise TfxlaError(f"{path} is nested too deeply.", _CORRECT_IT) from error
        except ValueError as error:
            raise TfxlaError(f"{path} is not valid: {error}.", _CORRECT_IT) from error
        requests = _requests(values, path)
        rows = sum(len(request.rows) or 1 for request in requests)
        is_at_limit = len(text) >= limits.REQUEST_BYTES
        if not more or rows >= limits.REQUEST_ROWS or (is_at_limit and rows):
            lists = (_rows_in(value) for _, value in values)
            is_long = any(len(each) > limits.REQUEST_ROWS for each in lists)
            return RequestFile(str(path), requests, is_cut_short=is_long or not is_whole)
        if is_at_limit:
            raise TfxlaError(
                f"{path} has no whole request or row in its first {len(text) >> 20} MB.",
                "Check that it is JSON, and give smaller requests.",
            )
        text += more + stream.read(3 * len(text))


def _values(text: str, *, is_all: bool) -> tuple[list[tuple[int, Any]], bool]:
    """Each with its line, and whether those are all that the file has."""
    values, line, last = list[tuple[int, Any]](), 1, 0
    position = _after_space(text, 0)
    while position < len(text) and len(values) < limits.REQUEST_ROWS:
        line, last = line + text.count("\n", last, position), position
        try:
            value, end = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            # More text may mend only a fault at the end, or a string that has not ended.
            is_cut = error.pos > len(text) - 16 or error.msg.startswith("Unterminated string")
            if is_all or not is_cut:
                raise
            return values or [(line, it) for it in _first_rows(text, position)], False
        if end == len(text) and not is_all:  # a number may go on
            break
        values.append((line, value))
        position = _after_space(text, end)
    return values, is_all and position == len(text)


def _after_space(text: str, position: int) -> int:
    return position + len(match[0]) if (match := _SPACE.match(text, position)) else position


def _first_rows(text: str, position: int) -> Iterator[Any]:
    """The start of one long list of rows, as a value of its own, if it has any."""
    start, rows = _START_OF_ROWS.match(text, position), list[Any]()
    after = start
    while after and len(rows) < limits.REQUEST_ROWS:
        try:
            row, end = _DECODER.raw_decode(text, _after_space(text, after.end()))
        except json.JSONDecodeError:
            break
        if after := _BETWEEN_ROWS.match(text, end):
            rows.append(row)
    if start and rows:
        named = {"signature_name": json.loads(start[1])} if start[1] else {}
        yield rows if start[0] == "[" else {"instances": rows, **named}


def _object(pairs: list[tuple[str, Any]]) -> Any:
    found = dict(pairs)
    if len(found) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the field {name} twice")
    if found.keys() == {"b64"} and isinstance(text := found["b64"], str):
        try:
            return base64.b64decode("".join(text.split()), b"-_", validate=True)
        except ValueError:
            return found  # which the row's check then names
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _body_of(value: Any) -> str | None:
    """Which form of request this is. An input may have such a name too, but then has others."""
    names = value.keys() - {"signature_name", "context"} if isinstance(value, dict) else set()
    return names.pop() if len(names) == 1 and names <= set(_BODIES) else None


def _rows_in(value: Any) -> list[Any]:
    body = _body_of(value)
    rows = value[body] if body in ("instances", "examples") else value
    return rows if isinstance(rows, list) else []


def _requests(values: list[tuple[int, Any]], path: Path) -> list[Request]:
    if len(values) == 1 and isinstance(listed := values[0][1], list):
        items = listed[: limits.REQUEST_ROWS]
        placed = [(f"row {n} of {path}", item) for n, item in enumerate(items, 1)]
    elif len(values) == 1:
        placed = [(str(path), values[0][1])]
    else:
        placed = [(f"line {line} of {path}", value) for line, value in values]
    requests = [_request(value, place) for place, value in placed if _body_of(value)]
    rows = [Row(place, _named(value)) for place, value in placed if not _body_of(value)]
    return requests + ([Request(str(path), rows, is_table=True)] if rows else [])


def _request(value: dict[str, Any], place: str) -> Request:
    signature, context = value.get("signature_name") or None, value.get("context", {})
    if not isinstance(signature, str | None) or not isinstance(context, dict):
        raise TfxlaError(
            f"In {place}, signature_name must be a string, and context an object.", _CORRECT_IT
        )
    if "inputs" in value:
        return Request(place, tensors=_named(value["inputs"]), signature=signature)
    if not (rows := _rows_in(value)[: limits.REQUEST_ROWS]):
        raise TfxlaError(f"In {place}, {_body_of(value)} must be a list of rows.", _CORRECT_IT)
    placed = [Row(f"row {n} of {place}", context | _named(it)) for n, it in enumerate(rows, 1)]
    return Request(place, placed, signature=signature)


def _named(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) and value.keys() != {"b64"} else {UNNAMED: value}
