"""What every command does with its report, or its error."""

import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TextIO

from tfxla.errors import TfxlaError

_MOST_DETAILS = 20


def printable(text: str) -> str:
    """Escapes what a terminal would act on, since names come from the model."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def show(lines: Iterable[str], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    for line in lines:
        print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def show_json(report: Any) -> None:
    print(json.dumps(report if isinstance(report, dict) else asdict(report), indent=2))


def show_report(report: Any, lines: Iterable[str], *, as_json: bool) -> None:
    if as_json:
        show_json(report)
    else:
        show(lines)


def abridged(items: Sequence[object], most: int, indent: str) -> list[str]:
    lines = [f"{indent}{item}" for item in items[:most]]
    if len(items) > most:
        lines.append(f"{indent}... and {len(items) - most} more (--json lists all)")
    return lines


def run(program: str, command: Callable[[], int], *, as_json: bool) -> int:
    """Runs a command, turning its failure into a message and an exit status."""
    # A scheduler's SIGTERM then stops the children and deletes their files, as Ctrl-C does.
    with suppress(ValueError):  # not the main thread
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status = command()
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        failure = TfxlaError(str(error), "Check permissions and free space, then run again.")
    except TfxlaError as error:
        failure = error
    details = abridged(failure.details, _MOST_DETAILS, "  ")
    show([f"{program}: {failure.cause}", *details, failure.remedy], sys.stderr)
    if as_json:
        fields = {"cause": failure.cause, "details": failure.details, "remedy": failure.remedy}
        show_json({"error": fields})
    return 1
