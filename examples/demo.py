"""The main job, on a small model with Wav2Vec2's shape. Run it with `./dev demo`."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from testbed import stand_in_gpu
from testbed.driving import run_model
from testbed.models import exported
from tfxla import TfxlaError
from tfxla.cli.main import rewrite_main as tfxla_rewrite
from tfxla.jvm import driver
from tfxla.jvm.classpath import classpath
from tfxla.jvm.process import ChildError, JavaProcess

_KEPT = Path("demo-model")


def enable_on_a_live_session(folder: Path, inputs: driver.Arrays) -> tuple[str, str]:
    """Runs beside the JVM. Returns a trace from before and from after."""
    with (
        driver.java("org.tensorflow.SavedModelBundle").load(str(folder), "serve") as bundle,
        driver.to_tensor(inputs["audio"]) as audio,
    ):
        signature = bundle.metaGraphDef().getSignatureDefMap()["serving_default"]
        runner = bundle.session().runner()
        runner.feed(signature.getInputsMap()["audio"].getName(), audio)
        runner.fetch(signature.getOutputsMap()["logits"].getName())
        trace = driver.java("dev.tfxla.XlaTrace").of
        before = str(trace(runner))
        driver.java("dev.tfxla.XlaOptions").enable(bundle.session())
        return before, str(trace(runner))


def demonstrate(folder: Path) -> None:
    print(
        "1. Exporting a Keras model that has a grouped convolution, as Wav2Vec2 does.", flush=True
    )
    export = exported("speech", alone=True)
    shutil.copytree(export.folder, folder)
    inputs, expected = export.inputs(), export.outputs()["logits"]

    with stand_in_gpu.start() as java:
        print("\n2. Calling it from Java, on a stand-in GPU that has no XLA:")
        try:
            java.call(run_model, folder, inputs)
        except ChildError as error:
            print("\n".join(error.message.splitlines()[1:3]))
        else:
            sys.exit("It ran, so the stand-in GPU was not used.")

        print(f"\n3. $ tfxla-rewrite {folder}")
        if status := tfxla_rewrite([str(folder)]):
            sys.exit(status)

        print("\n4. The same call again:")
        run = java.call(run_model, folder, inputs)
        difference = np.abs(run.outputs["logits"] - expected).max()
        print(f"  It runs, with {len(run.compiled_parts)} compiled parts.")
        print(f"  Largest difference from Python's answer: {difference:.1e}")

    print("\n5. On the CPU, where XLA works, XlaOptions.enable(session) turns it on:")
    with JavaProcess(classpath()) as java:
        before, after = java.call(enable_on_a_live_session, folder, inputs)
    print(f"  Before: {before}\n  After:  {after}")

    if not _KEPT.exists():
        shutil.copytree(export.folder, _KEPT)
    print(f"\nThe model as Keras exported it is in {_KEPT}, for the README's examples.")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            demonstrate(Path(scratch, "model"))
        except TfxlaError as error:
            sys.exit(str(error))
