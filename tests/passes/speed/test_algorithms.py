"""Each algorithm to compute a layer, against the answers of Python's TensorFlow."""

import numpy as np
import pytest

from support.jvms import observe
from support.models import assert_same, nodes, ops, read
from support.platforms import needs_one_dnn
from support.proofs import obstacles
from testbed.driving import Bundle, run_model
from testbed.models import exported
from tfxla import Runtime
from tfxla.commands.tune.variants import FOLDED, IN_PARTS
from tfxla.jvm.driver import tensors
from tfxla.passes.speed import algorithms, int8
from tfxla.runtimes.facts import fact
from tfxla.runtimes.releases import RELEASES

pytestmark = [needs_one_dnn, pytest.mark.usefixtures("shared_children")]


def errors(actual, expected):
    return {k: np.linalg.norm(actual[k] - it) / np.linalg.norm(it) for k, it in expected.items()}


def for_rows(folder, counts):
    """In one Session, since a kernel keeps the layout of its weights from call to call."""
    x, answers = exported("layered").inputs()["x"], []
    with Bundle(folder, "AS_SAVED") as model:
        for count in counts:
            with tensors({"x": x[np.arange(count) % len(x)]}) as fed:
                answers.append(model.call(fed))
    return answers


@pytest.mark.parametrize("algorithm", algorithms.EXACT)
def test_exact_algorithm_keeps_the_answers_as_the_batch_changes(jvms, made, algorithm):
    folder, expected, counts = (
        made("layered", FOLDED, algorithm).folder,
        exported("layered").outputs(),
        [1, 3, 40, 1],
    )
    assert any(op.startswith("_Mkl") for op in ops(folder)) == (algorithm != algorithms.PLAIN)
    for onednn in (False, True):
        for count, got in zip(
            counts, jvms.cpu(onednn=onednn).call(for_rows, folder, counts), strict=True
        ):
            assert_same(got, {name: it[np.arange(count) % 3] for name, it in expected.items()})


def test_known_activations_are_fused_and_their_lookalikes_are_not(jvms, made):
    model = made("layered", IN_PARTS, algorithms.CACHED)
    fused = [
        it.attr["fused_ops"].list.s for it in nodes(read(model.folder)) if "fused_ops" in it.attr
    ]
    steps = [step.decode() for each in fused for step in each[1:]]
    assert {step: steps.count(step) for step in steps} == {
        **{"Relu6": 6, "_MklSwish": 5, "_FusedHardSwish": 5, "GeluExact": 1, "Add": 1, "Relu": 1}
    }
    result = jvms.cpu(onednn=True).call(observe, model.folder, model.inputs)
    assert result.used_xla
    model.check(result.outputs)


@pytest.mark.parametrize(
    ("algorithm", "trace"), [(algorithms.INT8, "Bitcast"), (algorithms.BF16, "Cast")]
)
def test_narrow_algorithm_is_close_and_not_the_same(jvms, made, algorithm, trace):
    model = made("layered", FOLDED, algorithm)
    assert trace in ops(model.folder)
    got = jvms.cpu().call(observe, model.folder, model.inputs).outputs
    found = errors(got, exported("layered").outputs())
    narrow = {name.partition("_")[0] for name, error in found.items() if error > 1e-4}
    assert {"dense", "pointwise", "line", "residual"} <= narrow
    assert not narrow & {"grouped", "depthwise", "padded"}
    assert max(found.values()) < 0.025


def test_int8_keeps_rows_apart(jvms, made):
    model = made("layered", FOLDED, algorithms.INT8)
    x = model.inputs["x"] * np.float32([1, 1e6, np.nan])[:, None, None, None]
    alone, together = (
        jvms.cpu().call(observe, model.folder, {"x": it}).outputs for it in (x[:1], x)
    )
    for name in ("dense_gelu", "line_swish"):
        np.testing.assert_allclose(together[name][:1], alone[name], atol=1e-5)
        assert np.isnan(together[name][2]).all()


@pytest.mark.parametrize("kind", [FOLDED, IN_PARTS])
def test_rows_that_int8_cannot_hold_take_the_float_path(jvms, made, kind):
    model = made("amounts", kind, algorithms.INT8)
    x = model.inputs["x"].copy()
    odd = {1: (0, 5000), 2: (0, -1e7), 3: (1, 800), 4: (9, np.nan), 5: (9, np.inf), 6: (0, 1e25)}
    for row, (feature, value) in odd.items():
        x[row, feature] = value
    wanted = jvms.cpu().call(run_model, exported("amounts").folder, {"x": x}).outputs["y"]
    for java in (jvms.cpu(), jvms.cpu(onednn=True)):
        run = java.call(run_model, model.folder, {"x": x})
        assert bool(run.compiled_parts) == (kind == IN_PARTS)
        got = run.outputs["y"]
        for row in odd:
            size = np.median(np.abs(np.nan_to_num(wanted[row], posinf=0, neginf=0)))
            np.testing.assert_allclose(got[row], wanted[row], rtol=1e-4, atol=1e-4 * size)
        for row in (0, 7):  # these are still rounded, and just as they are alone
            assert 1e-3 < errors({"y": got[row]}, {"y": wanted[row]})["y"] < 0.03
            alone = java.call(run_model, model.folder, {"x": x[row : row + 1]}).outputs["y"]
            np.testing.assert_allclose(alone[0], got[row], atol=1e-5)
        assert java.call(run_model, model.folder, {"x": x[:0]}).outputs["y"].shape == (0, 96)


@pytest.mark.parametrize(
    "isa", ["AVX2", pytest.param("SSE41", marks=[pytest.mark.long, pytest.mark.slow])]
)
def test_int8_sums_do_not_saturate_without_vnni(jvms, made, isa):
    model = made("layered", FOLDED, algorithms.INT8)
    x = np.ones_like(model.inputs["x"])
    x[..., 0] = 0  # so all other values take the largest code
    with Runtime().start(300, {"ONEDNN_MAX_CPU_ISA": isa}) as java:
        got = java.call(run_model, model.folder, {"x": x}).outputs
    wanted = jvms.cpu().call(observe, exported("layered").folder, {"x": x}).outputs
    assert max(errors(got, wanted).values()) < 0.03


@pytest.mark.parametrize("seed", range(5))
def test_no_two_neighbouring_weights_overflow_16_bits(seed):
    weights = np.random.default_rng(seed).normal(seed, 1, (9, 500)) * (np.arange(500) % 7)
    codes, scales = int8.quantised(weights)
    assert np.abs(codes[1:].astype(int) + codes[:-1]).max() * 255 < 1 << 15
    assert (np.abs(codes * scales - weights) <= scales / 2 + 1e-12).all()


@pytest.mark.parametrize("algorithm", [*algorithms.EXACT, algorithms.INT8, algorithms.BF16])
def test_rows_are_still_proven_apart(jvms, made, algorithm):
    assert jvms.cpu().call(obstacles, made("speech", IN_PARTS, algorithm).folder)["rows"] is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "algorithm", [algorithms.CACHED, pytest.param(algorithms.INT8, marks=pytest.mark.long)]
)
def test_a_tuned_encoder_still_merges_and_pads(jvms, made, algorithm):
    found = jvms.cpu().call(obstacles, made("minilm", IN_PARTS, algorithm).folder)
    assert found == {"rows": None, "length": None}


@pytest.mark.parametrize(
    "release", [it.version for it in RELEASES if it.line in fact("same_one_dnn_kernels")]
)
def test_these_releases_have_the_same_onednn_kernels(java, made):
    model = made("layered", FOLDED, algorithms.CACHED)
    model.check(java.call(observe, model.folder, model.inputs).outputs)
    narrow = java.call(observe, made("layered", FOLDED, algorithms.INT8).folder, model.inputs)
    assert max(errors(narrow.outputs, exported("layered").outputs()).values()) < 0.025
