"""A GPU without XLA. It tests placement and XLA's absence, not CUDA."""

import pytest

from support.jvms import observe
from support.serving import load
from support.sessions import call, logged, refusal, runner, soft_placement, stock_bundle, trace, xla
from testbed import driving
from tfxla import rewrite
from tfxla.jvm.driver import builder, java_path


@pytest.fixture
def tfxla_jvm(jvms):
    return jvms.stand_in_gpu()


pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("tfxla_jvm")]


@pytest.mark.parametrize("name", ["speech", "depthwise", "channels_first", "grouped_3d", "keras3"])
def test_model_fails_as_exported_and_runs_stripped(models, name):
    model = models(name)
    with refusal("could not find registered compiler", "java.lang.RuntimeException"):
        observe(model.folder, model.inputs)
    rewrite(model.folder)
    run = observe(model.folder, model.inputs)
    assert not run.used_xla
    model.check(run.outputs)


def test_off_runs_the_unmodified_model(models):
    model = models("speech")
    run = observe(model.folder, model.inputs, mode="OFF")
    assert not run.used_xla
    model.check(run.outputs)


def test_off_only_warns_about_lowering_since_a_gpu_may_not_need_it(models):
    with logged() as log, builder("OFF").build().load(java_path(models("channels_first").folder)):
        assert "is channels-first" in log()


@pytest.mark.parametrize(
    ("name", "mode"),
    [("plain", "AUTO"), ("plain", "COMPILE"), ("speech", "AS_SAVED"), ("speech", "AUTO")],
)
def test_model_goes_on_without_xla_unless_strict(models, name, mode):
    model = models(name)
    with logged() as log, load(builder(mode).signatures("serving_default"), model) as served:
        for _ in range(2):
            model.check(driving.call(served, model.inputs))
        assert not driving.compiled_parts(served, model.inputs)
        assert log().count("Going on without XLA") == 1
        assert served.stats().fallbackCalls() == 3
        assert "XLA does not work on GPU:0" in served.stats().fallbacks()["serving_default"]
    with refusal("XLA does not work on GPU:0.*tfxla-rewrite", kind="XLA_FAILED"):
        load(builder(mode).strict(True), model)


def test_bundle_has_no_fallback(models):
    with refusal("XLA does not work on GPU:0"):
        builder("COMPILE").build().loadBundle(java_path(models("plain").folder))


def test_enable_throws_and_the_session_is_as_it_was(models):
    model = models("plain")
    with stock_bundle(model.folder, soft_placement()) as bundle:
        with refusal("XLA does not work on GPU:0"):
            xla().enable(bundle.session())
        model.check(call(bundle, model.inputs))
        assert not trace(runner(bundle, model.inputs)).usedXla()

        xla().disable(bundle.session())  # moves the variables on the GPU
        model.check(call(bundle, model.inputs))


def test_enable_keeps_a_session_off_the_gpu(models):
    model = models("plain")
    cpu_only = soft_placement().toBuilder().putDeviceCount("GPU", 0).build()
    with stock_bundle(model.folder, cpu_only) as bundle:
        xla().enable(bundle.session())
        assert [part.device() for part in trace(runner(bundle, model.inputs)).parts()] == ["CPU:0"]
