"""The real facebook/wav2vec2-base-960h, on real speech."""

import shutil

import jpype
import pytest

from support.commands import run
from support.jvms import observe, skipping_where_unavailable
from support.serving import axis, compiling
from testbed import driving, speech
from testbed.models import exported
from tfxla import TfxlaError, inspect
from tfxla.jvm import driver

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    yield shutil.copytree(exported("wav2vec2").folder, tmp_path / "wav2vec2")
    shutil.rmtree(tmp_path / "wav2vec2")


@pytest.fixture(scope="module")
def clip():
    with skipping_where_unavailable():
        audio, words = speech.clip("0880")
    assert words == "he was not an ill disposed young man"
    return {"input_values": audio}, words


def assert_transcribes(java, folder, clip, **options):
    inputs, words = clip
    result = java.call(observe, folder, inputs, **options)
    assert speech.decode(result.outputs["logits"], folder) == words
    assert not result.used_xla


def test_fails_on_a_gpu_without_xla_until_it_is_rewritten(jvms, folder, clip):
    gpu = jvms.stand_in_gpu()
    with pytest.raises(TfxlaError, match=r"(?s)registered compiler.*encoder/pos_conv_embed/conv"):
        gpu.call(observe, folder, clip[0])
    assert_transcribes(gpu, folder, clip, mode="OFF")

    run("tfxla-rewrite", folder)

    assert_transcribes(gpu, folder, clip)
    assert_transcribes(jvms.cpu(), folder, clip)


def serve_unmodified(folder, inputs):
    with driver.java("dev.tfxla.XlaModel").load(driver.java_path(folder)) as model:
        return driving.call(model, inputs)["logits"], int(model.stats().fallbackCalls())


def test_unmodified_folder_falls_back_on_a_gpu_without_xla(jvms, clip):
    folder = exported("wav2vec2").folder
    logits, fallbacks = jvms.stand_in_gpu().call(serve_unmodified, folder, clip[0])
    assert (speech.decode(logits, folder), fallbacks) == (clip[1], 1)


def pad_audio(folder):
    frames = {"applyAsLong": lambda samples: (samples - 400) // 320 + 1}
    length = jpype.JProxy("java.util.function.LongUnaryOperator", frames)
    samples = axis(16_000).input("input_values", 1, 0).output("logits", 1, length)
    compiling().axisBuckets(samples).paddingTolerance(1e-3).build().load(
        driver.java_path(folder)
    ).close()


@pytest.mark.long
def test_vouching_for_its_padding_is_refused_since_it_normalises_over_time(jvms):
    with pytest.raises(TfxlaError, match="from 12000 to 16000 changes the output logits"):
        jvms.cpu().call(pad_audio, exported("wav2vec2").folder)


@pytest.mark.long
def test_transcribes_on_the_oldest_release(jvms, folder, clip):
    run("tfxla-rewrite", folder, "--target", "0.4.0")
    assert_transcribes(jvms.cpu("0.4.0"), folder, clip)

    (graph,) = inspect(folder, target="0.4.0").graphs
    assert not graph.findings
    assert not graph.no_cpu_kernel
    assert [(kernel.op, kernel.dtype) for kernel in graph.no_gpu_kernel] == [("Const", "string")]


@pytest.mark.long
def test_the_flax_model_transcribes_without_xla_where_its_export_fails(jvms, tmp_path):
    source, stripped = exported("flax_wav2vec2").folder, tmp_path / "stripped"
    run("tfxla-rewrite", source, "--target", "0.4.0", "-o", stripped)
    with skipping_where_unavailable():
        clips = [
            {"input_values": speech.clip(it)[0]} for it in ("0870", "0880", "0890", "0920", "0930")
        ]
    # With XLA, the export runs JAX's own program.
    heard = [jvms.cpu().call(observe, source, it).outputs["logits"] for it in clips]
    words = [speech.decode(it, source) for it in heard]
    assert "he was not an ill disposed young man" in words
    for java in (jvms.cpu("0.4.0"), jvms.stand_in_gpu()):
        with pytest.raises(TfxlaError, match=r"XlaCallModule|registered compiler"):
            java.call(observe, source, clips[0])
        for each in zip(clips, words, strict=True):
            assert_transcribes(java, stripped, each)
