"""`tfxla build`."""

import argparse

import tfxla
from tfxla.cli import options, output
from tfxla.commands.build.render import render
from tfxla.commands.build.settings import CPUS, Building
from tfxla.jvm.runtime import Runtime

SUMMARY = "compile a small model into a jar that needs no TensorFlow"


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("model", metavar="MODEL", help="the SavedModel's folder")
    option("-o", "--output", required=True, metavar="JAR", help="its name is the program's")
    options.add_inputs(option)
    option("--signature", metavar="NAME", help="default: serving_default, or the only one")
    text = "a CPU to compile for (default: all of this architecture); may be repeated"
    option("--cpu", action="append", default=[], choices=CPUS, help=text)


def run(_: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    settings = Building(Runtime(verbose=args.verbose), args.inputs, args.signature, args.cpu)
    with output.progress_line():
        report = tfxla.build(args.model, settings, output=args.output)
    output.show_report(report, render, args)
    return 0
