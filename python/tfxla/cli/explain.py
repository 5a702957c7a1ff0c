"""`tfxla explain`."""

import argparse

import tfxla
from tfxla.cli import options, output
from tfxla.commands.explain.render import render
from tfxla.commands.explain.settings import EXPLAINED_MODES, Explanation

SUMMARY = "run a model, and name what makes XLA slow on it"


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("model", metavar="MODEL", help="the SavedModel's folder")
    options.add_inputs(option)
    option("--signature", metavar="NAME", help="default: serving_default, or the only one")
    text = "the XlaMode to load it in (default: %(default)s)"
    option("--mode", type=str.upper, choices=EXPLAINED_MODES, default="AS_SAVED", help=text)
    text = "for each load or call (default: %(default)s)"
    option("--time-limit", type=float, default=Explanation.time_limit, metavar="SECONDS", help=text)
    option("--memory-limit", type=float, metavar="GB", help="default: 3/4 of this machine's")
    option("--bundle", metavar="FILE", help="write a zip archive for a bug report")
    options.add_runtime(parser)


def run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    names = ("inputs", "signature", "mode", "time_limit", "memory_limit", "bundle")
    try:
        settings = Explanation(options.runtime(parser, args), **{n: vars(args)[n] for n in names})
    except ValueError as error:
        parser.error(str(error))
    report = tfxla.explain(args.model, settings)
    output.show_report(report, render, args)
    return 0
