"""`tfxla verify`."""

import argparse
from dataclasses import replace

import tfxla
from tfxla.cli import options, output
from tfxla.commands.verify.render import render

SUMMARY = "run two models on TensorFlow Java, and compare their answers"


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("model", metavar="MODEL", help="the original")
    option("other", metavar="OTHER", help="the model that should answer as it does")
    option("--target", metavar="VERSION", help="run OTHER on this release of TensorFlow Java")
    text = "a signature to compare (default: all); may be repeated"
    option("--signature", action="append", default=[], metavar="NAME", help=text)
    options.add_verification(parser)


def run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    settings = options.verification(parser, args)
    settings = replace(settings, target=args.target, signatures=args.signature)
    report = tfxla.verify(args.model, args.other, settings)
    output.show_report(report, render, args)
    return 0 if report.passed else 1
