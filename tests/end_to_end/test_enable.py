"""`XlaOptions.enable` on published models that are in use."""

import numpy as np
import pytest

from support.jvms import skipping_where_unavailable
from support.sessions import call, runner, stock_bundle, trace, xla
from testbed import speech
from testbed.models import exported
from tfxla.jvm.driver import java
from tfxla.running.comparison import Output, Tolerances, compare

pytestmark = pytest.mark.slow


def before_and_after(folder, calls):
    """The outcomes of the calls, and the ops that ran outside XLA in the end."""

    def outcomes():
        for inputs in calls:
            try:
                yield call(bundle, inputs)["logits"]
            except java("java.lang.RuntimeException") as error:
                yield type(error).__name__

    with stock_bundle(folder) as bundle:
        before = list(outcomes())
        xla().enable(bundle.session())
        after = list(outcomes())
        traced = trace(runner(bundle, calls[0]))
        assert traced.usedXla()
        return before, after, set(map(str, traced.opsOutsideXla()))


def assert_keeps_its_outcomes(jvms, name, calls):
    before, after, outside = jvms.cpu().call(before_and_after, exported(name).folder, calls)
    for wanted, got in zip(before, after, strict=True):
        if isinstance(wanted, str):
            assert got == wanted
        else:
            both = Output("float32", wanted), Output("float32", got)
            assert compare("logits", *both, Tolerances()).problem is None
    assert not outside & {"MatMul", "_FusedMatMul", "BatchMatMulV2", "Softmax"}
    return after


@pytest.mark.long
def test_wav2vec2_on_speech_and_on_silence(jvms):
    with skipping_where_unavailable():
        audio, words = speech.clip("0880")
    calls = [{"input_values": it} for it in (audio, np.zeros_like(audio))]
    spoken, silent = assert_keeps_its_outcomes(jvms, "wav2vec2", calls)
    folder = exported("wav2vec2").folder
    assert (speech.decode(spoken, folder), speech.decode(silent, folder)) == (words, "")


def test_cross_encoder_on_text_on_padding_and_on_bad_ids(jvms):
    source = exported("cross_encoder")
    pair = {name: ids[-2:].astype(np.int32) for name, ids in source.inputs().items()}
    padding = {name: np.zeros_like(ids) for name, ids in pair.items()}
    bad = [pair | {"input_ids": np.full_like(pair["input_ids"], n)} for n in (10**6, -1)]
    scores, _, *errors = assert_keeps_its_outcomes(jvms, "cross_encoder", [pair, padding, *bad])
    np.testing.assert_allclose(scores, source.outputs()["logits"][-2:], atol=1e-3)
    assert errors == ["org.tensorflow.exceptions.TFInvalidArgumentException"] * 2
