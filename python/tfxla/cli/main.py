"""`tfxla` and `tfxla-rewrite`."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version
from types import ModuleType

from tfxla.cli import (
    build,
    classpath,
    doctor,
    explain,
    inspect,
    install_jars,
    output,
    rewrite,
    tune,
    verify,
)

_COMMANDS = {
    "rewrite": rewrite,
    "inspect": inspect,
    "verify": verify,
    "explain": explain,
    "tune": tune,
    "build": build,
    "doctor": doctor,
    "classpath": classpath,
    "install-jars": install_jars,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tfxla",
        description="XLA for TensorFlow on the JVM.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"tfxla {version('tfxla')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for name, module in _COMMANDS.items():
        own = commands.add_parser(
            name, help=module.SUMMARY, description=module.SUMMARY, allow_abbrev=False
        )
        _configure(own, module)
    args = parser.parse_args(argv)
    module, own = _COMMANDS[args.command], commands.choices[args.command]
    return output.run(parser.prog, lambda: module.run(own, args), as_json=args.json)


def rewrite_main(argv: Sequence[str] | None = None) -> int:
    own = argparse.ArgumentParser("tfxla-rewrite", description=rewrite.SUMMARY, allow_abbrev=False)
    _configure(own, rewrite)
    args = own.parse_args(argv)
    return output.run(own.prog, lambda: rewrite.run(own, args), as_json=args.json)


def _configure(parser: argparse.ArgumentParser, command: ModuleType) -> None:
    command.configure(parser)
    parser.add_argument("--json", action="store_true", help="print the whole report as JSON")
    parser.add_argument("--verbose", action="store_true", help="show details, and TensorFlow's log")
