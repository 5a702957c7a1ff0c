"""The graphs that `tfxla tune` makes, each against the answers of Python's TensorFlow."""

import numpy as np
import pytest

from support.jvms import observe
from support.models import editing, nodes, ops, read
from support.passes import tuned_variants
from testbed.models import exported
from tfxla import TfxlaError
from tfxla.commands.tune.variants import FOLDED, IN_PARTS, WHOLE, Unsuitable
from tfxla.graph.index import Graph
from tfxla.graph.marks import find_marks
from tfxla.passes.speed.algorithms import CACHED, PLAIN

pytestmark = pytest.mark.usefixtures("shared_children")


@pytest.mark.parametrize("kind", [FOLDED, IN_PARTS, WHOLE])
@pytest.mark.parametrize("name", ["attention", "speech", "plain", "text", "flat", "vocabulary"])
def test_variant_keeps_the_answers(jvms, made, name, kind):
    model = made(name, kind)
    for onednn in (False, True):
        result = jvms.cpu(onednn=onednn).call(observe, model.folder, model.inputs)
        model.check(result.outputs)
        assert result.used_xla == (kind != FOLDED)


@pytest.mark.parametrize("onednn", [False, True])
def test_scales_and_shifts_fold_only_where_they_may(jvms, made, onednn):
    model = made("affine_chains", FOLDED, CACHED if onednn else PLAIN)
    model.check(jvms.cpu(onednn=onednn).call(observe, model.folder, model.inputs).outputs)
    arithmetic = ("Mul", "RealDiv", "AddV2", "Sub", "FusedBatchNormV3")
    left = {node.name.split("/")[1] for node in nodes(read(model.folder)) if node.op in arithmetic}
    cases = set(exported("affine_chains").outputs())
    assert left == {name for name in cases if not name.startswith("folds")}
    assert 15 < len(left) < len(cases) - 15


@pytest.mark.parametrize("release", ["0.4.0"])
def test_oldest_release_runs_a_tuned_variant(java, release, tmp_path_factory):
    model = tuned_variants(tmp_path_factory, tf_java=release)("attention", IN_PARTS)
    model.check(java.call(observe, model.folder, model.inputs).outputs)


def test_siblings_merge_and_heavy_ops_stay_native(made):
    graph = read(made("attention", IN_PARTS).folder).meta_graphs[0].graph_def
    native = [node.op for node in graph.node]
    compiled = {node.op for function in graph.library.function for node in function.node_def}
    assert native.count("MatMul") == 1
    assert {"Erf", "Rsqrt", "Softmax"} <= compiled - set(native)
    assert "Tanh" in native, "its shape depends on the values of the input"


@pytest.mark.parametrize("kind", [FOLDED, WHOLE])
def test_assertions_still_fire(jvms, made, kind):
    with pytest.raises(TfxlaError, match=r"(?s)too large|not in \[0, 600\)"):
        jvms.cpu().call(observe, made("attention", kind).folder, {"ids": np.full((1, 2), 600, "i")})


def test_assertion_of_a_tf1_graph_still_fires(jvms, made):
    model = made("asserting_flat", FOLDED)
    model.check(jvms.cpu().call(observe, model.folder, model.inputs).outputs)
    with pytest.raises(TfxlaError, match="too large"):
        jvms.cpu().call(observe, model.folder, {"x": np.full((2, 4), 10, "f")})


@pytest.mark.parametrize("kind", [FOLDED, IN_PARTS, WHOLE])
def test_what_xla_would_change_or_drop_stays_outside_it(jvms, made, kind):
    model = made("guarded", kind)
    result = jvms.cpu().call(observe, model.folder, model.inputs)
    model.check(result.outputs)
    assert result.used_xla == (kind != FOLDED)
    for name, value, message in [
        ("x", 10, "asserted"),
        ("x", -9, "unused"),
        ("x", 7, "second version"),
        ("n", 48, r"not in \[0, 48\)"),
        ("n", 0, "division by zero"),
    ]:
        bad = {**model.inputs, name: np.full_like(model.inputs[name], value)}
        with pytest.raises(TfxlaError, match=message):
            jvms.cpu().call(observe, model.folder, bad)


@pytest.mark.parametrize("kind", [FOLDED, IN_PARTS])
def test_sums_that_leave_xla_are_widened(jvms, made, kind):
    model = made("half_totals", kind)
    model.check(jvms.cpu().call(observe, model.folder, model.inputs).outputs)


@pytest.mark.parametrize("kind", [IN_PARTS, WHOLE])
def test_layer_norm_is_right_under_one_dnn_once_its_marks_are_gone(jvms, made, kind):
    model = made("attention", kind)
    with editing(model.folder) as saved:  # a strip or XlaMode.OFF would add a guard of its own
        for mark in find_marks(Graph(saved.meta_graphs[0])):
            mark.remove()
    result = jvms.cpu(onednn=True).call(observe, model.folder, model.inputs)
    assert not result.used_xla
    model.check(result.outputs)


def test_checkpoint_goes_only_if_nothing_reads_it(jvms, made):
    assert not (made("attention", FOLDED).folder / "variables").exists()
    with_another_signature = made("keras3_recurrent", FOLDED)
    assert (with_another_signature.folder / "variables" / "variables.index").exists()
    looping = made("control_flow", FOLDED)
    assert not (looping.folder / "variables").exists()
    assert "While" in ops(looping.folder)
    looping.check(jvms.cpu().call(observe, looping.folder, looping.inputs).outputs)


def test_state_that_changes_is_never_frozen(made):
    with pytest.raises(Unsuitable, match="changes state"):
        made("stateful", FOLDED)


def test_jax_module_that_calls_lapack_is_left_as_it_is(made):
    with pytest.raises(Unsuitable, match="cannot run without XLA"):
        made("jax_linear_algebra", IN_PARTS)
