"""A tensorflow-text tokenizer in front of an encoder, with that package's own libraries."""

import re

import pytest

from support.commands import report, run
from support.platforms import HAS_EVERYTHING
from support.serving import load
from support.sessions import refusal
from support.tuning import AMPLE_BUDGET, rig
from testbed import driving
from testbed.models import exported, tensorflow_text
from tfxla import Runtime, Tuning, inspect, tune
from tfxla.commands.tune.variants import IN_PARTS
from tfxla.jvm.driver import builder, java_path, tensors

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not HAS_EVERYTHING, reason="tensorflow-text is built for few platforms"),
]
NAME = "tokenizer_and_encoder"


@pytest.fixture(scope="module")
def libraries():
    """Those that inspect names."""
    (finding,) = inspect(exported(NAME).folder).findings
    assert "tensorflow-text==2.18.*" in finding.remedy
    return tuple(tensorflow_text() / it for it in re.findall(r"\S+\.so", finding.remedy))


def serve(model, libraries):
    options = builder("COMPILE").strict(True)
    with refusal(r"needs .*tensorflow_text/python/ops.*2\.18\.\*.*opLibrary"):
        load(options, model)
    with refusal("cannot be read"):
        load(options.opLibrary(java_path(model.folder)), model)
    with refusal("does not load. Use one that was built for TensorFlow 2.18"):
        load(options.opLibrary(java_path(model.folder / "saved_model.pb")), model)
    for library in libraries * 2:
        options = options.opLibrary(java_path(library))
    with load(options, model) as served, tensors(model.inputs) as fed:
        outputs, trace = driving.call(served, model.inputs), served.trace(fed)
        return outputs, bool(trace.usedXla()), set(map(str, trace.opsOutsideXla().keySet()))


def test_encoder_compiles_and_the_tokenizer_does_not(models, libraries):
    model = models(NAME)
    with Runtime().start(300) as java:
        outputs, used_xla, outside = java.call(serve, model, libraries)
    model.check(outputs)
    assert used_xla
    assert "WordpieceTokenizeWithOffsets" in outside
    assert not outside & {"Softmax", "Tanh"}


@pytest.mark.long
def test_commands_take_the_libraries(models, libraries, tmp_path, monkeypatch):
    model, given = models(NAME), [word for it in libraries for word in ("--op-library", it)]
    assert "--op-library" in run("tfxla", "explain", model.folder, status=1).stderr
    assert report("tfxla-rewrite", model.folder, "--add", "--verify", *given)["verification"][
        "passed"
    ]
    run("tfxla", "explain", model.folder, *given)

    rig(monkeypatch, IN_PARTS)
    runtime, tuned = Runtime(op_libraries=libraries), tmp_path / "tuned"
    settings = Tuning(runtime, [exported(NAME).folder.with_name("inputs.npz")], budget=AMPLE_BUDGET)
    assert tune(exported(NAME).folder, settings, output=tuned).winner == IN_PARTS
    with runtime.start(300) as java:
        for folder in (model.folder, tuned):
            ran = java.call(driving.run_model, folder, model.inputs)
            assert ran.compiled_parts
            model.check(ran.outputs)
