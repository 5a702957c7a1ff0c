"""`tfxla install-jars`."""

import argparse

from tfxla.cli import output
from tfxla.jvm.installing import install_jars

SUMMARY = "put the Java library and its POMs into the local Maven repository"


def configure(_: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(_: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    installed = install_jars()
    if args.json:
        output.show_json({"installed": installed})
    else:
        print("Installed into the local Maven repository:", *installed, sep="\n  ")
    return 0
