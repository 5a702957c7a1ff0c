"""Ops that stay outside XLA, and modes that refuse to change an answer."""

import jpype
import numpy as np
import pytest

from support.jvms import compilations, observe
from support.models import on_each_release
from support.serving import compiling, floats, load
from support.sessions import call as call_bundle
from support.sessions import logged, newest, placeholder, refusal, stock_bundle, xla
from testbed.driving import call, compiled_parts
from tfxla.jvm.driver import builder, java, java_path, to_array, to_tensor

pytestmark = pytest.mark.usefixtures("tfxla_jvm")
NATIVE = "java.lang.RuntimeException"


@pytest.mark.parametrize("mode", ["AUTO", "COMPILE"])
@pytest.mark.parametrize(
    ("release", "name"),
    on_each_release("upscaling", "upscaling_flat", "growing_list", "noise_from_seed"),
)
def test_bundle_compiles_around_what_xla_would_change(loadable, name, mode):
    model = loadable(name)
    run = observe(model.folder, model.inputs, mode=mode)
    assert run.used_xla
    model.check(run.outputs)


@newest
def test_compiled_signature_keeps_its_checks_and_their_order(models):
    model = models("self_checking")
    with load(compiling().strict(True), model) as served:
        for _ in range(2):  # the first call of a shape, and a later one
            for value, message in [(9, "too large"), (-9, "no root")]:
                with refusal(message, NATIVE):
                    call(served, {"x": np.full((2, 4), value, np.float32)})
            model.check(call(served, model.inputs))
        assert compiled_parts(served, model.inputs)
        with refusal("too large", NATIVE):
            call(served, {"x": np.full((2, 4), 9, np.float32)}, "accept")
        assert call(served, model.inputs, "accept")["accepted"] == 8
        assert compiled_parts(served, model.inputs, "accept")


@newest
def test_signature_with_nothing_left_to_compile_says_so(models):
    model = models("growing_list_alone")
    with load(compiling(), model) as served:
        model.check(call(served, model.inputs))
        assert "TensorListSetItem" in served.stats().fallbacks()["serving_default"]
    with refusal("nothing is left to compile"):
        load(compiling().strict(True), model)


def test_compiled_function_leaves_the_op_out():
    def build(tf):
        x = placeholder(tf, 1, 16, 16, 1)
        size = tf.constant(jpype.JArray(jpype.JInt)([48, 48]))
        centres = java("org.tensorflow.op.image.ResizeBilinear").halfPixelCenters(True)
        y = tf.math.cos(tf.image.resizeBilinear(tf.math.sin(x), size, centres))
        return java("org.tensorflow.Signature").builder().input("x", x).output("y", y).build()

    body = jpype.JProxy("java.util.function.Function", {"apply": build})
    x, before = floats(1, 16, 16, 1)["x"], compilations()
    with (
        java("org.tensorflow.ConcreteFunction").create(body) as original,
        xla().compile(original) as compiled,
    ):
        answers = [to_array(function.call(to_tensor(x))) for function in (compiled, original)]
    np.testing.assert_allclose(*answers, atol=1e-5)
    assert compilations() - before == 2


@newest
@pytest.mark.parametrize("mode", ["AS_SAVED", "AUTO", "COMPILE"])
def test_what_the_author_compiled_keeps_xlas_answers_past_the_bound(models, mode):
    model = models("upscaling_marked")
    with load(builder(mode).maxCompiledShapes(0), model) as served:
        model.check(call(served, model.inputs))
        assert not served.stats().fallbacks()


@newest
def test_off_refuses_other_answers_unless_they_are_accepted(models):
    model = models("upscaling_marked")
    path, off = java_path(model.folder), builder("OFF")
    for way in (off.build().load, off.build().loadBundle):
        with refusal("ResizeBilinear.*acceptDifferences", kind="ANSWERS_DIFFER"):
            way(path)
    with logged() as log, load(off.acceptDifferences(), model) as served:
        assert not compiled_parts(served, model.inputs)
        assert "changes this model's answers" in log()


@newest
def test_fallback_changes_no_answer_unless_that_is_accepted(models):
    model = models("marked_resize_and_text")
    with load(builder("AS_SAVED"), model) as served:
        for _ in range(2):
            with refusal("ResizeBilinear.*acceptDifferences.*AsString", kind="ANSWERS_DIFFER"):
                call(served, model.inputs)
        assert not served.stats().fallbacks()
    with load(builder("AS_SAVED").acceptDifferences(), model) as served:
        model.check(call(served, model.inputs))
        assert "answers differ from XLA's" in served.stats().fallbacks()["serving_default"]


@newest
def test_off_refuses_narrow_sums(models):
    model = models("half_pool")
    with refusal("AvgPool.*float16.*Run tfxla-rewrite"):
        load(builder("OFF"), model)
    with load(builder("AS_SAVED").maxCompiledShapes(0), model) as served:
        assert call(served, model.inputs)["y"].item() == 1.5


@newest
@pytest.mark.parametrize("mode", ["AUTO", "COMPILE"])
def test_narrow_sums_stay_outside_xla(models, mode):
    model = models("narrow_mean")
    run = observe(model.folder, model.inputs, mode=mode)
    assert run.used_xla
    with stock_bundle(model.folder) as bundle:
        assert run.outputs["y"].item() == call_bundle(bundle, model.inputs)["y"].item() != 1.5


@newest
def test_twin_is_spared_grapplers_faults(models):
    model = models("transposed_twice")
    with load(builder("AS_SAVED").maxCompiledShapes(0), model) as served:
        model.check(call(served, model.inputs))
        assert served.stats().pastBoundCalls() == 1


@newest
@pytest.mark.parametrize("x", [[0, 1], [-1, 1]])
def test_first_call_of_a_shape_fails_where_the_source_does(models, x):
    model = models("dividing")
    with load(compiling(), model) as served:
        with refusal("division by zero|is not in", NATIVE):
            call(served, {"x": np.array(x, np.int32)})
        model.check(call(served, model.inputs))
        assert compiled_parts(served, model.inputs)


@newest
def test_random_signature_is_not_compared(models):
    with load(compiling().strict(True), models("random_output")) as served:
        assert compiled_parts(served, floats(2, 4))


def test_auto_falls_back_where_a_mark_cannot_compile(loadable):
    with load(builder("AUTO"), loadable("marked_in_vain")) as served:
        assert call(served, floats(2, 4))["y"].min() >= 8
        assert "AsString" in served.stats().fallbacks()["serving_default"]


@newest
def test_option_that_cannot_take_effect_is_an_error(models):
    path = java_path(models("plain").folder)
    for options, name in [
        (compiling().batchBuckets(2), "batchBuckets"),
        (compiling().strict(True), "strict"),
        (compiling().maxCompiledShapes(2).signatures("fixed"), "signatures, maxCompiledShapes"),
    ]:
        with refusal(f"{name} cannot take effect in loadBundle"):
            options.build().loadBundle(path)
    with builder("OFF").build().loadBundle(path) as bundle:
        options = builder("AUTO").batchBuckets(2).build()
        with refusal("cannot take effect in newSession"):
            options.newSession(bundle.graph())
        with refusal("cannot take effect in applyTo"):
            options.applyTo(bundle.session())
