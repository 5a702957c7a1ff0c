"""`tfxla classpath`."""

import argparse
import os

from tfxla.cli import output
from tfxla.jvm.classpath import classpath, program_jar, spark_jar
from tfxla.runtimes.releases import DEFAULT_VERSION

SUMMARY = "print the class path for java -cp, fetching it on first use"


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--tf-java", default=DEFAULT_VERSION, metavar="VERSION", help="default: %(default)s")
    option("--gpu", action="store_true", help="use the natives for NVIDIA GPUs")
    option("--spark", action="store_true", help="add the jar for Spark")
    option("--program", action="store_true", help="only the jar that runs built programs")


def run(_: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    jars = [str(spark_jar())] if args.spark else []
    jars += [str(program_jar())] * args.program
    if args.spark or not args.program:
        jars += map(str, classpath(args.tf_java, gpu=args.gpu))
    if args.json:
        output.show_json({"tf_java": args.tf_java, "gpu": args.gpu, "classpath": jars})
    else:
        print(os.pathsep.join(jars))
    return 0
