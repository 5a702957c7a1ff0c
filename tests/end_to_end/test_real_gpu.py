"""What only an NVIDIA GPU can show. `./dev gpu` fetches CUDA and runs these."""

import numpy as np
import pytest

from support.jvms import compilations, observe, skipping_where_unavailable
from support.serving import compiling, load, text, tokens
from support.sessions import call, runner, soft_placement, stock_bundle, trace, xla
from testbed import driving, real_gpu, speech
from testbed.models import exported
from tfxla import Runtime, Tuning, Verification, doctor, rewrite, tune
from tfxla.jvm import driver

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not real_gpu.found(), reason=real_gpu.MISSING)]

GPU, ON_GPU = "GPU:0", Runtime(gpu=True)


@pytest.fixture
def tfxla_jvm(jvms):
    return jvms.real_gpu()


def assert_close(name, outputs):
    """Recent GPUs multiply float32 with a 10-bit mantissa."""
    for key, expected in exported(name).outputs().items():
        np.testing.assert_allclose(outputs[key], expected, rtol=3e-2, atol=3e-2, err_msg=key)


def test_the_doctor_finds_xla_working_on_the_gpu():
    report = doctor(ON_GPU, require_gpu=True)
    assert report.healthy, report.problems
    assert {device.name: device.xla for device in report.devices}[GPU]
    assert all(card.model in "".join(real_gpu.found()) for card in report.cards)
    assert len(report.cards) == len(real_gpu.found())


@pytest.mark.usefixtures("tfxla_jvm")
@pytest.mark.parametrize("name", ["speech", "depthwise", "channels_first", "convolutions"])
def test_stripped_model_runs_on_cuda_kernels(models, name):
    model = models(name)
    rewrite(model.folder, accept_differences=name == "convolutions", verify=False)
    with stock_bundle(model.folder, soft_placement()) as bundle:
        assert_close(name, call(bundle, model.inputs))
        traced = trace(runner(bundle, model.inputs))
    assert not traced.usedXla()
    assert any("Conv" in op for op in traced.opsOutsideXlaByDevice()[GPU])


@pytest.mark.usefixtures("tfxla_jvm")
def test_enable_and_disable_switch_a_live_session(models):
    model = models("plain")
    with stock_bundle(model.folder, soft_placement()) as bundle:
        for switch, devices in [(xla().enable, {GPU}), (xla().disable, set())]:
            switch(bundle.session())
            assert {
                part.device() for part in trace(runner(bundle, model.inputs)).parts()
            } == devices
            assert_close("plain", call(bundle, model.inputs))


@pytest.mark.usefixtures("tfxla_jvm")
def test_buckets_pass_their_check_and_bound_the_compilations(models):
    model = models("text")
    options = compiling().strict(True).batchBuckets(1, 4).axisBuckets(tokens(4, 8))
    with load(options, model) as served:
        warm = compilations()
        with driver.tensors(text(3, 5)) as fed:
            assert {part.device() for part in served.trace(fed).parts()} == {GPU}
        assert_close("text", driving.call(served, model.inputs))
        assert (served.stats().compilations(), compilations()) == (4, warm)


@pytest.mark.usefixtures("tfxla_jvm")
def test_a_bad_id_gets_the_gpus_own_answer_and_xla_stays_on(models):
    model, bad = models("text"), text(1, 4) | {"input_ids": np.int32([[1, 99, 2, 3]])}
    with load(compiling(), model) as served, load(driver.builder("OFF"), model) as plain:
        got, expected = (driving.call(each, bad)["hidden"] for each in (served, plain))
        np.testing.assert_allclose(got, expected, atol=3e-2)
        assert not served.stats().fallbacks()
        assert driving.compiled_parts(served, text(1, 4))


@pytest.mark.usefixtures("tfxla_jvm")
@pytest.mark.parametrize("name", ["wav2vec2", "minilm"])
def test_xla_stays_on_through_the_noise_of_tf32(name):
    inputs = {"input_ids": np.arange(1000, 1064, dtype=np.int32)[None]}
    inputs["attention_mask"] = np.ones((1, 64), np.int32)
    if name == "wav2vec2":
        inputs = {"input_values": speech.clip("0880")[0]}
    with load(compiling().strict(True), exported(name)) as served:
        for _ in range(2):
            assert driving.compiled_parts(served, inputs)
        assert not served.stats().fallbacks()


@pytest.mark.parametrize("name", ["large_constants", "indexing"])
def test_cured_model_verifies(models, name):
    report = rewrite(models(name).folder, add=True, verify=Verification(ON_GPU)).verification
    assert report.passed, report.cases
    assert report.other_runtime == str(ON_GPU)
    assert {case.device for case in report.cases} == {"GPU"}


def test_tune_writes_a_plan_for_the_gpu(jvms, models, tmp_path):
    model = models("wasteful")
    report = tune(model.folder, Tuning(ON_GPU, budget=300), output=tmp_path / "tuned")
    assert GPU.startswith(report.plan.measured_on.device)
    assert report.plan.measured_on.gpu.split(" MIG ")[0] in "".join(real_gpu.found())
    assert_close(
        "wasteful", jvms.real_gpu().call(observe, tmp_path / "tuned", model.inputs).outputs
    )


@pytest.mark.parametrize("strip", [False, True])
def test_wav2vec2_transcribes(jvms, tmp_path, strip):
    with skipping_where_unavailable():
        audio, words = speech.clip("0880")
    folder = exported("wav2vec2").folder
    if strip:
        rewrite(folder, output=(folder := tmp_path / "stripped"))
    run = jvms.real_gpu().call(observe, folder, {"input_values": audio})
    assert speech.decode(run.outputs["logits"], folder) == words
    assert run.used_xla != strip
