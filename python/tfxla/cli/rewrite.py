"""`tfxla rewrite`, which is also installed as `tfxla-rewrite`."""

import argparse

from tfxla.cli import options, output
from tfxla.commands.rewrite.command import rewrite, undo
from tfxla.commands.rewrite.render import render
from tfxla.commands.verify.settings import Verification
from tfxla.passes.cures import CURES

SUMMARY = "strip XLA from a model, or make it compile; in place unless -o is given"


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("model", metavar="MODEL", help="a SavedModel, a GraphDef or a Spark NLP annotator")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--strip", action="store_true", help="remove every request for XLA (the default)")
    action("--add", action="store_true", help="make signatures or functions compile with XLA")
    action("--undo", action="store_true", help="restore the model from before its first rewrite")
    option("-o", "--output", metavar="OUT", help="write a new folder and leave MODEL untouched")
    for name, text in [
        ("--signature", "with --add: a signature to compile (default: all); may be repeated"),
        ("--function", "with --add: a function to compile, by its Python or graph name"),
    ]:
        option(name, action="append", default=[], metavar="NAME", help=text)
    for name, text in [("--cure", "run only this cure"), ("--skip-cure", "leave this cure out")]:
        option(name, action="append", default=[], choices=CURES, help=f"with --add: {text}")
    option("--target", metavar="VERSION", help="also make it load on this TensorFlow Java release")
    option("--no-lower", action="store_true", help="strip by changing attributes only")
    option("--dry-run", action="store_true", help="report, and write nothing")
    for name, text in [
        ("--verify", "always compare the answers, and write only if they are shown to be the same"),
        ("--no-verify", "do not compare the answers, even if more than attributes change"),
        ("--accept-differences", "write the result even if its answers differ"),
    ]:
        option(name, action="store_true", help=text)
    options.add_verification(parser)


def run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    if (args.signature or args.function) and not args.add:
        parser.error("--signature and --function choose what --add compiles; a strip covers all")
    if (args.cure or args.skip_cure) and not args.add:
        parser.error("--cure and --skip-cure apply to what --add compiles")
    if args.no_lower and (args.add or args.undo):
        parser.error("--no-lower applies to a strip only")
    verification = options.verification(parser, args)
    runtime = verification.runtime
    is_asked = args.verify or verification != Verification(runtime)
    if args.undo and (args.output is not None or args.target or is_asked):
        parser.error("--undo restores the model in place, so it takes no -o, --target or --verify")
    if args.no_verify and is_asked:
        parser.error("--no-verify takes neither --verify nor the options for how to compare")
    verify = verification if is_asked else False if args.no_verify else None

    if args.undo:
        report = undo(args.model, dry_run=args.dry_run)
    else:
        report = rewrite(
            args.model,
            add=args.add,
            output=args.output,
            signatures=args.signature,
            functions=args.function,
            cures=set(args.cure or CURES) - set(args.skip_cure),
            runtime=runtime,
            lower=not args.no_lower,
            target=args.target,
            verify=verify,
            dry_run=args.dry_run,
            accept_differences=args.accept_differences,
        )
    output.show_report(report, render, args)
    return int(report.verification is not None and not report.verification.passed)
