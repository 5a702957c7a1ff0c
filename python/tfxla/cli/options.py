"""Options that several commands share."""

import argparse
from collections.abc import Callable

from tfxla.commands.verify.settings import Verification
from tfxla.jvm.runtime import Runtime
from tfxla.runtimes.releases import DEFAULT_VERSION


def add_runtime(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("what to run on").add_argument
    option("--tf-java", metavar="VERSION", help=f"a release (default: {DEFAULT_VERSION})")
    option("--gpu", action="store_true", help="use the natives for NVIDIA GPUs")
    option("--classpath", metavar="PATH", help="your own TensorFlow Java, as for java -cp")
    option("--plugin", metavar="LIBRARY", help="a PluggableDevice library to load first")
    text = "a library that defines custom ops; may be repeated"
    option("--op-library", action="append", default=[], metavar="FILE", help=text)


def runtime(parser: argparse.ArgumentParser, args: argparse.Namespace) -> Runtime:
    if args.classpath is not None and args.tf_java and not getattr(args, "target", None):
        parser.error("--classpath and --tf-java both choose TensorFlow Java; give one")
    return Runtime(
        args.tf_java or DEFAULT_VERSION,
        args.gpu,
        args.classpath,
        args.verbose,
        args.plugin,
        tuple(args.op_library),
    )


def add_inputs(option: Callable[..., object]) -> None:
    text = ".npz, JSON, CSV or TFRecord (default: the model's warm-up file); may be repeated"
    option("--inputs", action="append", default=[], metavar="FILE", help=text)


def add_verification(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("how to compare").add_argument
    add_inputs(option)
    for name, kind in [("--rtol", "relative"), ("--atol", "absolute")]:
        text = f"the {kind} tolerance, for TYPE or else for all floats; may be repeated"
        option(name, action="append", type=_tolerance, metavar="[TYPE=]VALUE", help=text)
    for name, text in [("--feed", "an input"), ("--fetch", "an output")]:
        text += " by its tensor's name, in place of the signatures; may be repeated"
        option(name, action="append", default=[], metavar="NAME", help=text)
    option("--seed", type=int, help="for generated inputs (default: 0)")
    option("--timeout", type=float, metavar="SECONDS", help="for each model (default: 900)")
    add_runtime(parser)


def verification(parser: argparse.ArgumentParser, args: argparse.Namespace) -> Verification:
    given = {key: vars(args)[key] for key in ("seed", "timeout") if vars(args)[key] is not None}
    try:
        return Verification(
            runtime(parser, args),
            inputs=tuple(args.inputs),
            rtol=dict(args.rtol or ()),
            atol=dict(args.atol or ()),
            feeds=tuple(args.feed),
            fetches=tuple(args.fetch),
            **given,
        )
    except ValueError as error:
        parser.error(str(error))


def _tolerance(text: str) -> tuple[str, float]:
    dtype, _, value = text.rpartition("=")
    try:
        return dtype or "float", float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1e-3 or float16=1e-2") from None
