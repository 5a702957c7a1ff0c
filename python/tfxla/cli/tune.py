"""`tfxla tune`."""

import argparse
import re
from pathlib import Path

import tfxla
from tfxla.cli import options, output
from tfxla.commands.tune.render import page, render
from tfxla.commands.tune.settings import PRECISIONS, SizeRange, Tuning
from tfxla.errors import TfxlaError

SUMMARY = "find the fastest way to serve a model, and write it with its plan"


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("model", metavar="MODEL", help="the SavedModel's folder")
    option("-o", "--output", metavar="OUT", help="write the winner to this new folder")
    options.add_inputs(option)
    text = (
        "store one of those calls in the plan, to warm up with; anyone with the model can read it"
    )
    option("--keep-inputs", action="store_true", help=text)
    text = "sizes that an axis takes, as in ids,mask:1=5..128; may be repeated"
    option("--range", action="append", default=[], type=_range, metavar="RANGE", help=text)
    option("--signature", metavar="NAME", help="default: serving_default, or the only one")
    text = "how long to search (default: %(default)s)"
    option("--budget", type=float, default=Tuning.budget, metavar="SECONDS", help=text)
    text = "how many threads will call the model at once (default: %(default)s)"
    option("--callers", type=int, default=Tuning.callers, metavar="N", help=text)
    option("--precision", choices=PRECISIONS, help="also try narrower arithmetic; needs --inputs")
    text = f"each output's relative L2 error, with --precision (default: {Tuning.max_error})"
    option("--max-error", type=float, metavar="ERROR", help=text)
    option("--max-memory", type=float, metavar="MB", help="drop candidates whose process is larger")
    option("--html", type=Path, metavar="FILE", help="also write the report as one page")
    options.add_runtime(parser)


def run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    if args.max_error is not None and not args.precision:
        parser.error("--max-error needs --precision")
    try:
        settings = Tuning(
            options.runtime(parser, args),
            args.inputs,
            args.range,
            args.signature,
            args.budget,
            callers=args.callers,
            precision=args.precision,
            max_error=Tuning.max_error if args.max_error is None else args.max_error,
            max_memory=args.max_memory,
            keep_inputs=args.keep_inputs,
        )
    except ValueError as error:
        parser.error(str(error))
    if args.html and (args.html.is_dir() or not args.html.parent.is_dir()):
        raise TfxlaError(f"{args.html} cannot be written.", "Name a file in a folder that exists.")
    with output.progress_line():
        report = tfxla.tune(args.model, settings, output=args.output)
    output.show_report(report, render, args)
    if args.html:
        args.html.write_text(page(report), "utf-8")
    return 0


def _range(text: str) -> SizeRange:
    parts = re.fullmatch(r"(.+):(\d+)=(\d+)\.\.(\d+)", text)
    try:
        if parts:
            return SizeRange(parts[1].split(","), *map(int, parts.groups()[1:]))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    raise argparse.ArgumentTypeError(f"{text!r} is not like ids,mask:1=5..128")
