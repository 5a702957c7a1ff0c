"""`tfxla inspect`."""

import argparse

from tfxla.analysis.finding import ERROR, KINDS, WARNING
from tfxla.cli import output
from tfxla.commands.inspect.command import inspect
from tfxla.commands.inspect.render import render
from tfxla.runtimes.releases import DEFAULT_VERSION

SUMMARY = "show a model's XLA marks, and what will fail where, without running it"


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("model", metavar="MODEL", help="the SavedModel's folder")
    text = "the TensorFlow Java release to check against (default: %(default)s)"
    option("--target", default=DEFAULT_VERSION, metavar="VERSION", help=text)
    text = f"exit 1 on any error, on any warning or error, or on one of: {', '.join(KINDS)}"
    choices = (ERROR, WARNING, *KINDS)
    option("--fail-on", action="append", default=[], choices=choices, metavar="WHAT", help=text)


def run(_: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    report = inspect(args.model, target=args.target)
    output.show_report(report, render, args)
    fatal = {*args.fail_on, *([ERROR] if WARNING in args.fail_on else [])}
    return int(any({finding.kind, finding.severity} & fatal for finding in report.findings))
