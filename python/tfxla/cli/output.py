"""What every command does with its log, its report, or its error."""

import json
import logging
import os
import shutil
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, TextIO

from tfxla.commands.text import abridged, printable
from tfxla.errors import TfxlaError

_MOST_DETAILS = 20


def _in_place_of_the_line(text: str) -> str:
    """With spaces, since Windows' own console shows an escape sequence as text."""
    width = shutil.get_terminal_size().columns - 1
    return f"\r{' ' * width}\r{text[:width]}"


class _LogPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text, end = record.getMessage(), "\n"
        if getattr(record, "is_progress", False) and sys.stderr.isatty():
            text, end = _in_place_of_the_line(text), ""
        print(text, end=end, file=sys.stderr, flush=True)


@contextmanager
def progress_line() -> Iterator[None]:
    """On a terminal, each progress record overwrites the last. This erases the final one."""
    try:
        yield
    finally:
        if sys.stderr.isatty():
            print(_in_place_of_the_line(""), end="", file=sys.stderr, flush=True)


def show(lines: Iterable[str], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    for line in lines:
        print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def show_json(report: Any) -> None:
    print(json.dumps(report if isinstance(report, dict) else asdict(report), indent=2))


def show_report(report: Any, render: Callable[..., Iterable[str]], args: Namespace) -> None:
    if args.json:
        show_json(report)
    else:
        show(render(report, verbose=args.verbose))


def run(program: str, command: Callable[[], int], *, as_json: bool) -> int:
    """Runs a command, turning its failure into a message and an exit status."""
    # A scheduler's SIGTERM then stops the children and deletes their files, as Ctrl-C does.
    with suppress(ValueError):  # not the main thread
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    logger, printer = logging.getLogger("tfxla"), _LogPrinter()
    logger.setLevel(logging.INFO)
    logger.addHandler(printer)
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
    finally:
        logger.removeHandler(printer)
    details = abridged(failure.details, _MOST_DETAILS, "  ")
    show([f"{program}: {failure.cause}", *details, failure.remedy], sys.stderr)
    if as_json:
        fields = {"cause": failure.cause, "details": failure.details, "remedy": failure.remedy}
        show_json({"error": fields})
    return 1
