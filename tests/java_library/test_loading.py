"""The four modes, XlaModel and XlaTrace."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.jvms import observe
from support.models import snapshot
from support.sessions import call, kinds, refusal, runner, stock_bundle, trace
from testbed import driving
from tfxla import rewrite
from tfxla.jvm import driver
from tfxla.jvm.driver import builder, java, java_path, tensors, to_tensor

pytestmark = pytest.mark.usefixtures("tfxla_jvm")


@pytest.mark.parametrize(
    ("name", "mode", "compiles"),
    [
        *((name, "AS_SAVED", False) for name in ("plain", "flat")),
        *((name, "AUTO", True) for name in ("plain", "flat", "control_flow", "stateful")),
        *((name, "COMPILE", True) for name in ("plain", "flat", "control_flow", "speech")),
        *(
            (name, "OFF", False)
            for name in (
                "plain",
                "speech",
                "depthwise",
                "marked_everywhere",
                "jit_scope",
                "xla_compile",
            )
        ),
    ],
)
def test_mode_decides_compilation_and_leaves_no_trace_on_disk(loadable, name, mode, compiles):
    model = loadable(name)
    temporary = Path(java("java.lang.System").getProperty("java.io.tmpdir"))
    before = snapshot(model.folder), set(temporary.glob("tfxla-*"))
    run = observe(model.folder, model.inputs, mode=mode)
    assert run.used_xla == compiles
    model.check(run.outputs)
    assert (snapshot(model.folder), set(temporary.glob("tfxla-*"))) == before


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("channels_first", "is channels-first. Run tfxla-rewrite"),
        ("grouped_3d", "is grouped. Run tfxla-rewrite"),
        ("half_mean", "float16.*Run tfxla-rewrite"),
        ("xla_forms", "(is dilated|has a scalar update).*Run tfxla-rewrite"),
        ("xla_only", r"cannot run without XLA.*product \(XlaSelfAdjointEig\)"),
    ],
)
def test_off_says_where_it_is_not_enough(loadable, name, expected):
    with refusal(expected, kind="NEEDS_XLA"):
        builder("OFF").build().load(java_path(loadable(name).folder))


def test_off_sends_xlas_own_ops_to_the_rewrite(models):
    with refusal("Only XLA runs.*Run tfxla-rewrite", kind="NEEDS_XLA"):
        builder("OFF").build().load(java_path(models("xla_ops").folder))


def test_assets_are_still_there_after_an_edited_load(loadable):
    model = loadable("stateful")
    with builder("COMPILE").build().load(java_path(model.folder)) as compiled:
        assert driving.compiled_parts(compiled, model.inputs)

    rewrite(model.folder, add=True, signatures=["serving_default"])
    with builder("OFF").build().load(java_path(model.folder)) as plain:
        assert not driving.compiled_parts(plain, model.inputs)
        assert driving.call(plain, {"word": np.array("pear")}, "note")["id"] == 1
        assert driving.call(plain, {}, "read_asset")["text"] == b"apple\npear\n"


def test_tags_choose_the_graph(loadable):
    model = loadable("jit_scope")
    with builder("OFF").tags("gpu", "serve").build().loadBundle(java_path(model.folder)) as bundle:
        assert "gpu" in bundle.metaGraphDef().getMetaInfoDef().getTagsList()
        assert not trace(runner(bundle, model.inputs)).usedXla()
    with refusal(r"no graph tagged \[train\].*\[serve, gpu\]"):
        builder("AS_SAVED").tags("train").build().loadBundle(java_path(model.folder))


@pytest.mark.parametrize("mode", ["OFF", "AS_SAVED"])
def test_bad_folder_is_named(loadable, mode):
    folder, options = loadable("speech").folder, builder(mode).build()
    for size in (5000, 0):
        os.truncate(folder / "saved_model.pb", size)
        with refusal("empty, truncated or not a SavedModel", kind="BAD_MODEL"):
            options.load(java_path(folder))
    shutil.rmtree(folder)
    with refusal("does not exist", kind="BAD_MODEL"):
        options.load(java_path(folder))


def test_new_session_follows_the_mode(loadable):
    with java("org.tensorflow.Graph")() as graph:
        tf = java("org.tensorflow.op.Ops").create(graph)
        y = x = tf.placeholder(java("org.tensorflow.types.TFloat32").class_)
        for op in (tf.math.sin, tf.math.cos, tf.math.tanh, tf.math.exp, tf.math.sin):
            y = tf.math.add(op(y), x)
        for mode in ("AUTO", "OFF", "AS_SAVED"):
            with builder(mode).build().newSession(graph) as session:
                prepared = session.runner().feed(x, to_tensor(np.ones(2, np.float32))).fetch(y)
                traced = trace(prepared)
                assert traced.usedXla() == (mode == "AUTO")
                assert traced.opsOutsideXla().get("Sin") == (None if mode == "AUTO" else 2)
        with refusal("cannot edit a live Graph"):
            builder("COMPILE").build().newSession(graph)


def test_trace_finds_nested_calls_and_no_others(loadable):
    model = loadable("marked_everywhere")
    with stock_bundle(model.folder) as bundle:
        traced = trace(runner(bundle, model.inputs))
        model.check(call(bundle, model.inputs))
    names = sorted(part.name() for part in traced.parts())
    assert len(names) == 3
    assert names[0] == "StatefulPartitionedCall", "inside the function that is not inlined"
    assert "/cond/" in names[1]
    assert "/while/" in names[2]
    assert kinds(traced) == {"CALL"}
    assert {part.device() for part in traced.parts()} == {"CPU:0"}
    assert traced.opsOutsideXla()["Cos"] == 1


def test_model_answers_a_wrong_call_with_what_it_expects(loadable):
    model = loadable("plain")
    x = model.inputs["x"]
    loaded = java("dev.tfxla.XlaModel").load(java_path(model.folder))
    wrong = "java.lang.IllegalArgumentException"
    for inputs, problem in [
        ({"x": x.astype(np.int32)}, "DT_INT32"),
        ({"x": x[0]}, r"DT_FLOAT \[4\]"),
        ({}, "missing"),
    ]:
        with refusal(rf"The input x is {problem}.* expects DT_FLOAT \[-1, 4\]\.$", wrong):
            driving.call(loaded, inputs)
    for inputs in ({"z": x}, {"x": x, "z": x}):
        with refusal("has no input z. Its inputs are: x$", wrong):
            driving.call(loaded, inputs)
    with refusal("It has: fixed; serving_default", wrong):
        driving.call(loaded, model.inputs, "absent")

    with tensors(model.inputs) as inputs:
        result = loaded.call(inputs)
        loaded.close()
        loaded.close()
        model.check({"y": driver.to_array(result.get("y"))})
        with refusal("The outputs are: y", wrong):
            result.get("absent")
        result.close()
        for use in (lambda: result.get("y"), lambda: loaded.call(inputs)):
            with refusal("close", "java.lang.IllegalStateException"):
                use()
