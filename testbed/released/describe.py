"""Prints the flags and report fields of whichever `tfxla` it imports, as JSON.

Usage: python describe.py PROGRAM=MODULE:FUNCTION...
"""

import argparse
import dataclasses
import json
import pkgutil
import sys
import types
import typing
from collections.abc import Mapping
from contextlib import suppress
from unittest import mock

import tfxla

_JSON_TYPES = {str: "text", bool: "boolean", int: "number", float: "number", types.NoneType: "null"}


def parser_of(entry_point):
    stop = mock.patch.object(
        argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit
    )
    with stop as parse, suppress(SystemExit):
        pkgutil.resolve_name(entry_point)()
    return parse.call_args.args[0]


def usage(command, parser):
    """Statements that a command line may rely on. A compatible change only adds to them."""
    positions = [action for action in parser._actions if not action.option_strings]
    required = [action for action in parser._actions if action.required]
    flags = sorted(flag for action in required for flag in action.option_strings)
    for count in range(len(set(required) & set(positions)), len(positions) + 1):
        yield f"{command} needs only {count} arguments and {flags}"
    for action in parser._actions:
        for flag in action.option_strings or [f"argument {positions.index(action) + 1}"]:
            values = 1 if action.nargs in (None, "?") else action.nargs
            yield f"{command} {flag} takes {values} values"
            yield from (f"{command} {flag} accepts {choice}" for choice in action.choices or ())
            if isinstance(action, argparse._AppendAction):
                yield f"{command} {flag} may be repeated"
        if isinstance(action, argparse._SubParsersAction):
            for name, own in action.choices.items():
                yield from usage(f"{command} {name}", own)


def fields(path, annotation):
    """Each path into a value of this type, with each JSON type that it can have."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        for each in arguments:
            yield from fields(path, each)
    elif dataclasses.is_dataclass(annotation):
        yield path, "object"
        hints = typing.get_type_hints(annotation)
        for field in dataclasses.fields(annotation):
            yield from fields(f"{path}.{field.name}", hints[field.name])
    elif origin and issubclass(origin, Mapping):
        yield path, "object"
        yield from fields(f"{path}{{}}", arguments[1])
    elif origin:
        yield path, "array"
        for each in set(arguments) - {...}:
            yield from fields(f"{path}[]", each)
    else:
        yield path, _JSON_TYPES[annotation]


if __name__ == "__main__":
    programs = [each.split("=") for each in sys.argv[1:]]
    reports = [name for name in tfxla.__all__ if name.endswith("Report")]
    description = {
        "package": tfxla.__file__,
        "usage": [line for name, entry in programs for line in usage(name, parser_of(entry))],
        "fields": [field for name in reports for field in fields(name, getattr(tfxla, name))],
    }
    print(json.dumps(description))
