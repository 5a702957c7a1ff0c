"""`tfxla.serve` and the plug-in's assertions, on the real Java library."""

import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pytest

import tfxla
from support.commands import output
from support.manual import examples
from support.plans import with_settings_only
from support.serving import TEXT_INPUTS, text
from support.sessions import newest
from tfxla.jvm.driver import java
from tfxla.serving import options
from tfxla.testing import (
    assert_no_xla,
    assert_nothing_compiles,
    assert_outputs_match,
    assert_used_xla,
)

ROW = [[1, 2, 3, 4]]


@pytest.mark.every_release
def test_a_model_answers_as_in_python_with_xla_and_without(tfxla_serve, loadable):
    model = loadable("plain")
    compiled, plain = (tfxla_serve(model.folder, mode=mode) for mode in ("COMPILE", "off"))
    model.check(compiled(**model.inputs))
    model.check(plain({"x": model.inputs["x"].tolist()}))
    assert_used_xla(compiled.trace(model.inputs))
    assert_no_xla(plain.trace(model.inputs))
    assert (compiled.stats().compilations, plain.stats().compilations) == (1, 0)
    fixed = compiled.signatures["fixed"]
    assert str(fixed.inputs["x"]) == "x: float32[2, 4]"
    assert_outputs_match(fixed(x=np.zeros((2, 4))), {"y": [[2] * 4] * 2})


@newest
def test_lists_take_the_signatures_types_and_lose_nothing(tfxla_serve, models):
    model = tfxla_serve(models("every_type").folder)
    words = model.signatures["words"](words=[["é", b"a\0\0"]])
    assert words["upper"].tolist() == [["é".encode(), b"A\0\0"]]
    numbers = model.signatures["numbers"]
    given = {name: [[1]] for name in numbers.inputs}
    got = numbers(given, a_int64=[[2**60 + 1]], a_bfloat16=[[1.007]])
    assert (got["int64"].item(), got["bfloat16"].item()) == (2**60 + 1, 1.0078125)
    for wrong, cause in [([[1.5]], "1.5"), ([[256]], "256"), ([[1], []], "lists"), ("1", "'1'")]:
        with pytest.raises(tfxla.TfxlaError, match=f"a_uint8 holds {cause}"):
            numbers(given, a_uint8=wrong)
    with pytest.raises(tfxla.TfxlaError, match=r"(?s)no signature serving_default.*numbers"):
        model(given)


@newest
def test_options_reach_java(tfxla_serve, models):
    folder, calls = models("text").folder, [text(1, length) for length in (3, 5, 8) * 8]
    axis = {"buckets": [8], "inputs": dict.fromkeys(TEXT_INPUTS, 1)}
    plain = tfxla_serve(folder)
    model = tfxla_serve(
        folder,
        mode="COMPILE",
        batch_buckets=[4],
        axis_buckets={**axis, "outputs": {"hidden": (1, lambda length: length)}},
        merge_calls=1,
        oversize="throw",
        warm_up={name: value.tolist() for name, value in text(1, 2).items()},
        compile_in_background=True,
        strict=True,
    )
    model.await_warm_up()
    with assert_nothing_compiles(model):
        for got, call in zip(model.call_together(calls), calls, strict=True):
            assert_outputs_match(got, plain(call))
    stats = model.stats()
    assert sum(rows * count for rows, count in stats.batch_sizes.items()) == stats.calls == 24
    assert stats.padding_waste > 0
    with pytest.raises(tfxla.JavaError, match="past the largest"):
        model(text(1, 9))


def getters(name, returning=None):
    found = java(name).class_.getDeclaredMethods()
    public = (it for it in found if it.getModifiers() & 1)
    names = (
        it.getName() for it in public if returning in (None, it.getReturnType().getSimpleName())
    )
    return {re.sub("([A-Z])", r"_\1", name).lower() for name in names}


def test_python_has_every_option_and_statistic_of_java(jvms):
    offered = jvms.cpu().call(getters, "dev.tfxla.XlaOptions$Builder", "Builder")
    assert offered - {"switch_timeout"} == options.NAMES  # that one is for a live Session
    counted = jvms.cpu().call(getters, "dev.tfxla.XlaStats") - {"minus", "to_string"}
    assert counted == {field.name for field in fields(tfxla.Stats)}


@newest
def test_the_plan_is_followed_unless_there_are_options(tfxla_serve, models):
    with_settings_only(model := models("plain"), "CPU", mode="COMPILE")
    chosen = [{}, {"strict": True}, {"strict": True, "plan": True}, {"plan": False}]
    traces = [tfxla_serve(model.folder, **each).trace(x=ROW) for each in chosen]
    assert [trace.used_xla for trace in traces] == [True, False, True, False]
    (model.folder / "assets.extra/tfxla.json").write_text('{"process": 1}')
    with pytest.raises(tfxla.JavaError) as refused:
        tfxla_serve(model.folder)
    assert refused.value.kind == "BAD_PLAN"


@newest
def test_java_exceptions_have_their_kind_and_message(tfxla_serve, models, tmp_path):
    with pytest.raises(tfxla.JavaError, match=r"XlaException \(BAD_MODEL\)") as refused:
        tfxla_serve(tmp_path / "absent")
    assert "absent does not exist" in refused.value.message
    with pytest.raises(TypeError, match="Did you mean batch_buckets"):
        tfxla_serve(tmp_path, batchBuckets=[1])
    model = tfxla_serve(models("clamped_rows").folder, mode="OFF")
    for call, kind in [
        (lambda: model(ids=[10**6]), "TFInvalidArgumentException"),
        (
            lambda: model.call_together([{"ids": [0]}, {"ids": [10**6]}]),
            "TFInvalidArgumentException",
        ),
        (lambda: model(id=[0]), "IllegalArgumentException"),
    ]:
        with pytest.raises(tfxla.JavaError) as failed:
            call()
        assert failed.value.kind == kind
    model.close()
    with pytest.raises(tfxla.TfxlaError, match="closed"):
        model(ids=[0])


def crash(_):
    os.kill(os.getpid(), signal.SIGABRT)


def test_a_crash_fails_one_call_and_threads_get_their_own_answers(models):
    source = models("plain")
    with tfxla.serve(source.folder) as model:
        with pytest.raises(tfxla.TfxlaError, match="died"):
            model.apply(crash)
        source.check(model(source.inputs))
        with ThreadPoolExecutor(4) as pool:
            answers = pool.map(lambda rows: len(model(x=ROW * rows)["y"]), range(1, 20))
            assert list(answers) == list(range(1, 20))


BESIDE_TENSORFLOW = """
import tensorflow as tf
from tfxla.testing import assert_outputs_match
{example}
    expected = tf.saved_model.load("model").signatures["serving_default"](tf.ones([1, 4]))
    assert_outputs_match(model(x=tf.ones([1, 4])), expected)
"""


def test_the_manuals_example_runs_beside_pythons_tensorflow(models, tmp_path):
    models("plain").folder.rename(tmp_path / "model")
    script = BESIDE_TENSORFLOW.format(example=examples("docs/testing.md", "python")[0])
    assert output(sys.executable, "-c", script, cwd=tmp_path) == "(1, 4) 1\n"


@newest
def test_assertions_about_xla_fail_and_say_what_ran(tfxla_serve, models):
    folder = models("plain").folder
    compiled, plain = tfxla_serve(folder, mode="COMPILE"), tfxla_serve(folder)
    with (
        pytest.raises(AssertionError, match="XLA compiled 1 time"),
        assert_nothing_compiles(compiled),
    ):
        compiled(x=ROW)
    with pytest.raises(AssertionError, match=r"XLA ran the call .* on CPU:0"):
        assert_no_xla(compiled.trace(x=ROW))
    with pytest.raises(AssertionError, match=r"XLA did not run. Outside XLA ran .*MatMul"):
        assert_used_xla(plain.trace(x=ROW))


@pytest.mark.parametrize(
    ("expected", "said"),
    [
        (
            {"y": [[1, 2.5]]},
            "y: 1 of 2 values are past the tolerance. At [0, 1] it is 2.0, and 2.5",
        ),
        ({"y": [[np.nan, 2]]}, "At [0, 0] it is 1.0, and nan is expected"),
        ({"y": [1, 2]}, "y: is float32[1, 2], but float32[2] is expected"),
        ({"z": 1}, "z: is not among the outputs, which are y, label, count"),
        ({"label": ["dog"]}, "At [0] it is b'cat', and b'dog' is expected"),
        ({"count": 3.5}, "what is expected holds 3.5"),
        ({}, "Nothing was compared"),
    ],
)
def test_outputs_that_differ_are_explained(expected, said):
    actual = {"y": np.float32([[1, 2]]), "label": np.array([b"cat"], object), "count": np.int32(3)}
    assert_outputs_match(actual, {"y": [[1.0001, 2]], "label": ["cat"], "count": 3})
    assert_outputs_match(actual, {"y": [[1, 2.5]]}, atol=0.6)
    with pytest.raises(AssertionError, match=re.escape(said)):
        assert_outputs_match(actual, expected)
