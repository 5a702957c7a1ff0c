"""Python and Java agree on which answers are the same."""

import numpy as np
import pytest

from support.models import editing
from testbed import speech
from testbed.driving import run_model
from tfxla.graph import attrs
from tfxla.graph.index import Graph
from tfxla.graph.splice import INT32, Builder
from tfxla.jvm.driver import java, to_tensor
from tfxla.running.comparison import Output, Tolerances, compare, multiplies_floats
from tfxla.runtimes.facts import fact

NAN, INF = np.nan, np.inf

# The type, the expected values, the actual ones, and whether they are the same on a CPU and a GPU.
CASES = {
    "zeros against 9e-4": ("float32", [0, 0], [9e-4, 0], False, True),
    "zeros within the absolute tolerance": ("float32", [0, 0], [9e-7, 0], True, True),
    "the two zeros": ("float32", [0.0, -0.0], [-0.0, 0.0], True, True),
    "within the relative tolerance": ("float32", [100], [100.09], True, True),
    "past it": ("float32", [100], [100.11], False, True),
    "past it on a GPU too": ("float32", [100], [101.1], False, False),
    "a zero goes by the median": ("float32", [0, 0, 0, 10], [0.009, 0, 0, 10], True, True),
    "not by the largest": ("float32", [1, 1, 1000], [1.01, 1, 1000], False, True),
    "within the mean of the middle two": ("float32", [1, 99], [1.049, 99], True, True),
    "past the mean of the middle two": ("float32", [1, 99], [1.052, 99], False, True),
    "infinities are no part of the median": ("float32", [1, INF, INF], [2, INF, INF], False, False),
    "equal where not finite": ("float32", [NAN, INF, -INF, 1], [NAN, INF, -INF, 1], True, True),
    "NaN became a number": ("float32", [NAN, 1], [0, 1], False, False),
    "a number became NaN": ("float32", [0, 1], [NAN, 1], False, False),
    "an infinity became a number": ("float32", [INF], [3e38], False, False),
    "a number became infinite": ("float32", [3e38], [INF], False, False),
    "an infinity changed its sign": ("float32", [INF], [-INF], False, False),
    "an infinity became NaN": ("float32", [INF], [NAN], False, False),
    "no values": ("float32", [], [], True, True),
    "another shape": ("float32", [1], [1, 1], False, False),
    "float16 within": ("float16", [0, 100], [0.5, 100.5], True, True),
    "float16 zeros": ("float16", [0], [0.005], False, False),
    "bfloat16 within": ("bfloat16", [64], [67], True, True),
    "bfloat16 past": ("bfloat16", [64], [68], False, False),
    "float64 within": ("float64", [1], [1 + 9e-10], True, True),
    "float64 past": ("float64", [1], [1 + 2e-9], False, False),
    "equal integers": ("int32", [7, -7], [7, -7], True, True),
    "large integers": ("int64", [2**60], [2**60 + 1], False, False),
    "booleans": ("bool", [True, False], [True, True], False, False),
}


ONES = [1] * 9999
# The same, and whether they are the same on a GPU, in a model that has a product.
WITH_TF32 = {
    "a logit near zero": ("float32", [0.05], [0.07], True),
    "one value of many, by a fifth": ("float32", [*ONES, 1], [*ONES, 1.2], True),
    "one value of many, by half": ("float32", [*ONES, 0.78], [*ONES, 1.21], False),
    "every value, by a twentieth": ("float32", ONES, np.multiply(ONES, 1.05), False),
    "padding for the last token": ("float32", [1.77], [0.77], False),
    "another caller's value": ("float32", [0, 2], [98765, 2], False),
    "another caller's scale": ("float32", [0.5, 1], [0.00196, 0.00392], False),
    "NaN became a number": ("float32", [*ONES, NAN], [*ONES, 1], False),
    "a few labels": ("int32", ONES, [0] * 150 + ONES[150:], True),
    "many labels": ("int32", ONES, [0] * 3910 + ONES[3910:], False),
    "a further id": ("int32", [6, 7], [6, 7, 0], False),
}


def same_in_java(dtype, expected, actual, gpu, ops=()):
    sites = java("java.util.ArrayList")()
    for op in ops:
        node = java("org.tensorflow.proto.NodeDef").newBuilder().setOp(op).build()
        sites.add(java("dev.tfxla.internal.graph.GraphIndex$Site")(None, node))
    tolerance = java("dev.tfxla.internal.graph.Tolerance")(sites, gpu, 0)
    view = java("dev.tfxla.internal.tensor.TensorView").of
    with to_tensor(expected, dtype) as wanted, to_tensor(actual, dtype) as got:
        return not tolerance.excess("y", view(wanted), view(got)).isPresent()


@pytest.mark.parametrize("gpu", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_both_languages_give_the_verdict(jvms, name, gpu):
    dtype, *values, on_cpu, on_gpu = CASES[name]
    expected, actual = (np.array(each, dtype.replace("bfloat16", "float32")) for each in values)
    found = compare("y", Output(dtype, expected), Output(dtype, actual), Tolerances(gpu=gpu))
    in_java = jvms.cpu().call(same_in_java, dtype, expected, actual, gpu)
    same = on_gpu if gpu else on_cpu
    assert (found.problem is None, in_java) == (same, same)


def verdicts_with_tf32(jvms, dtype, expected, actual):
    found = compare(
        "y", Output(dtype, expected), Output(dtype, actual), Tolerances(gpu=True, tf32=True)
    )
    in_java = jvms.cpu().call(same_in_java, dtype, expected, actual, True, ["MatMul"])
    return {found.problem is None, in_java}


@pytest.mark.parametrize("name", WITH_TF32)
def test_both_allow_for_tf32_and_no_more(jvms, name):
    dtype, *values, same = WITH_TF32[name]
    arrays = [np.array(each, dtype) for each in values]
    assert verdicts_with_tf32(jvms, dtype, *arrays) == {same}
    assert not jvms.cpu().call(same_in_java, dtype, *arrays, False, ["MatMul"])


def imitate_tf32(folder, *, rounds):
    """Keeps 10 bits of the mantissa of each factor, as kernels do by rounding or by truncating."""
    float32 = attrs.DType("float32")
    with editing(folder) as saved:
        sites = list(Graph(saved.meta_graphs[0]).sites())
        assert multiplies_floats(sites)
        for site in (it for it in sites if it.node.op in fact("tf32_ops")):
            b = Builder(site.body, site.node)
            for n in (0, 1):
                bits = b.op("Bitcast", site.node.input[n], T=float32, type=INT32)
                bits = b.op("AddV2", bits, b.constant(rounds << 12), T=INT32)
                bits = b.op("BitwiseAnd", bits, b.constant(-1 << 13), T=INT32)
                site.node.input[n] = b.op("Bitcast", bits, T=INT32, type=float32)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["minilm", *(pytest.param(it, marks=pytest.mark.long) for it in ("bert", "wav2vec2"))]
)
def test_two_right_runs_with_tf32_are_the_same(jvms, models, name):
    ids = np.random.default_rng(0).integers(1000, 20_000, (8, 67), np.int32)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    if name == "wav2vec2":
        inputs = {"input_values": speech.clip("0880")[0]}
    folders = (imitate_tf32(models(name).folder, rounds=it) for it in (True, False))
    runs = (jvms.cpu().call(run_model, it, inputs).outputs for it in folders)
    (rounded,), (truncated,) = (it.values() for it in runs)
    assert not jvms.cpu().call(same_in_java, "float32", rounded, truncated, True)
    assert verdicts_with_tf32(jvms, "float32", rounded, truncated) == {True}
    assert verdicts_with_tf32(jvms, "int64", rounded.argmax(-1), truncated.argmax(-1)) == {True}
    assert verdicts_with_tf32(jvms, "float32", rounded, np.roll(truncated, 1, 1)) == {False}
