"""`tfxla verify`."""

import argparse
from dataclasses import replace

import tfxla
from tfxla.cli import options, output
from tfxla.commands.verify.render import render

SUMMARY = "run a model on TensorFlow Java, and compare its answers with another's or your own"


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("model", metavar="MODEL", help="the original")
    option("other", nargs="?", metavar="OTHER", help="the model that should answer as it does")
    option("--expect", metavar="FILE.npz", help="in place of OTHER: the outputs for the inputs")
    option("--target", metavar="VERSION", help="run OTHER on this release of TensorFlow Java")
    text = "a signature to compare (default: all); may be repeated"
    option("--signature", action="append", default=[], metavar="NAME", help=text)
    options.add_verification(parser)


def run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    settings = options.verification(parser, args)
    if (args.other is None) == (args.expect is None):
        parser.error("give either OTHER or --expect")
    try:
        settings = replace(
            settings, target=args.target, signatures=args.signature, expect=args.expect
        )
    except ValueError as error:
        parser.error(str(error))
    report = tfxla.verify(args.model, args.other, settings)
    output.show_report(report, render, args)
    return 0 if report.passed else 1
