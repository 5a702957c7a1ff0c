"""jax2tf exports as ordinary ops. The reference is what JAX itself answered."""

import importlib.util
from collections import Counter

import numpy as np
import pytest

from support.jvms import observe
from support.models import assert_same, editing, nodes, ops, read, snapshot
from support.proofs import obstacles
from support.tuning import AMPLE_BUDGET, rig
from testbed.fuzzing.jax_programs import running
from testbed.fuzzing.proofs.breaking import LENGTH, ROWS
from testbed.models import exported
from tfxla import Runtime, TfxlaError, Tuning, inspect, rewrite, tune, undo
from tfxla.commands.tune.variants import AS_SAVED, FOLDED, STRIPPED

FLAX = ["flax_mobile", "flax_mobile_older", "flax_encoder", "flax_recurrent", "flax_captured"]


def stripped(models, name, **options):
    model = models(name)
    rewrite(model.folder, **{"verify": False, **options})
    return model


@pytest.mark.parametrize("name", FLAX)
def test_stripped_model_answers_as_jax_without_xla(java, release, models, name):
    model = stripped(models, name, target=release)
    run = java.call(observe, model.folder, model.inputs)
    model.check(run.outputs)
    assert not run.used_xla


@pytest.mark.gpu
def test_it_runs_on_a_gpu_where_the_export_fails(jvms, models):
    gpu, model = jvms.stand_in_gpu(), models("flax_encoder")
    with pytest.raises(TfxlaError, match="registered compiler"):
        gpu.call(observe, model.folder, model.inputs)
    rewrite(model.folder)
    model.check(gpu.call(observe, model.folder, model.inputs).outputs)


@pytest.mark.parametrize("name", ["flax_encoder", "flax_captured"])
def test_signatures_and_variables_stay_and_undo_restores(models, name):
    folder = models(name).folder
    files, before = snapshot(folder), read(folder).meta_graphs[0]
    assert not rewrite(folder).warnings
    assert not rewrite(folder).changed
    after = read(folder).meta_graphs[0]
    assert after.signature_def["serving_default"] == before.signature_def["serving_default"]
    assert {k: v for k, v in files.items() if "variables" in k}.items() <= snapshot(folder).items()
    undo(folder)
    assert snapshot(folder) == files


def test_free_axes_stay_free(jvms, models):
    model, java = stripped(models, "flax_encoder"), jvms.cpu()
    for shape in [(1, 1), (3, 17)]:
        ids = np.random.default_rng(0).integers(-3, 55, shape, dtype=np.int32)
        ids[0] = 7  # the other rows have ids out of range, for which JAX fills in NaN
        inputs = {"ids": ids, "mask": np.ones_like(ids)}
        expected = java.call(observe, exported("flax_encoder").folder, inputs).outputs
        assert_same(java.call(observe, model.folder, inputs).outputs, expected)


@pytest.mark.parametrize("shapes", [[(2, 5), (1, 5)], [(0, 5), (0, 5)]])
def test_shape_assertions_stay_checks(jvms, models, shapes):
    inputs = {k: np.ones(it, np.int32) for k, it in zip(("ids", "mask"), shapes, strict=True)}
    for folder in (exported("flax_encoder").folder, stripped(models, "flax_encoder").folder):
        with pytest.raises(TfxlaError, match="do not match the polymorphic shapes"):
            jvms.cpu().call(observe, folder, inputs)


def test_layers_are_written_as_a_tensorflow_author_would(models):
    dense = Counter(ops(stripped(models, "flax_captured").folder))
    assert dense["MatMul"] == dense["BiasAdd"] > 0
    assert dense["BroadcastTo"] == dense["Tile"] == 0
    assert {"Softmax", "Erf"} <= set(ops(stripped(models, "flax_encoder").folder))
    for name in ("flax_mobile", "flax_mobile_older"):
        assert {"Conv2D", "DepthwiseConv2dNative"} <= set(ops(stripped(models, name).folder))


def test_large_captured_constants_become_variables(models):
    folder = stripped(models, "flax_captured").folder
    assert (folder / "saved_model.pb").stat().st_size < 100_000
    assert "VarHandleOp" in ops(folder)


@pytest.mark.parametrize("name", ["flax_mobile", "flax_encoder", "flax_recurrent"])
def test_rows_can_be_merged_once_it_is_stripped(jvms, models, name):
    assert "XlaCallModule" in jvms.cpu().call(obstacles, exported(name).folder)[ROWS]
    assert jvms.cpu().call(obstacles, stripped(models, name).folder)[ROWS] is None


def test_a_masked_length_can_be_padded_once_it_is_stripped(jvms, models):
    assert jvms.cpu().call(obstacles, stripped(models, "flax_encoder").folder)[LENGTH] is None
    assert jvms.cpu().call(obstacles, stripped(models, "flax_recurrent").folder)[LENGTH]


@pytest.mark.parametrize("release", ["1.1.0"])
def test_padding_spares_a_call_whose_ids_jax_would_fill_with_nan(java, models, tfxla_serve):
    folder = stripped(models, "flax_encoder").folder
    axis = {"buckets": [8], "inputs": {"ids": 1, "mask": 1}, "outputs": {"y": 1}}
    model = tfxla_serve(folder, mode="COMPILE", axis_buckets=[axis], strict=True)
    for last, is_padded in [(50, False), (49, True)]:
        inputs = {"ids": np.int32([[3, last, 7]]), "mask": np.int32([[1, 0, 1]])}
        assert_same(model(inputs), java.call(observe, folder, inputs).outputs)
        assert bool(model.stats().padding_waste) == is_padded


def test_without_jaxlib_the_error_says_how_to_install_it(models, monkeypatch):
    folder, find = models("flax_encoder").folder, importlib.util.find_spec
    before = snapshot(folder)
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda it: None if it == "jaxlib" else find(it)
    )
    with pytest.raises(TfxlaError, match=r"pip install 'tfxla\[jax\]'"):
        rewrite(folder)
    assert snapshot(folder) == before
    assert any("tfxla[jax]" in it.remedy for it in inspect(folder).findings)
    assert rewrite(models("flax_mobile_older").folder, verify=False).changed


def test_a_damaged_module_is_refused(models):
    folder = models("jax_module").folder
    with editing(folder) as saved:
        for node in (it for it in nodes(saved) if it.op == "XlaCallModule"):
            node.attr["module"].s = node.attr["module"].s[:-40]
    with pytest.raises(TfxlaError, match=r"(?s)XlaCallModule.*cannot be read"):
        rewrite(folder)


@pytest.mark.parametrize("release", ["1.0.0"])
@pytest.mark.long
def test_add_writes_the_module_for_an_older_release(java, release, models):
    model, inputs = models("jax_for_both"), {"x": np.eye(2, 4, dtype=np.float32)}
    with pytest.raises(TfxlaError, match="deserialize"):
        java.call(observe, model.folder, inputs)
    rewrite(model.folder, add=True, target=release)
    run = java.call(observe, model.folder, inputs)
    np.testing.assert_allclose(run.outputs["y"], np.tanh(np.eye(2)), atol=1e-6)
    assert run.used_xla


def test_add_frees_a_module_that_only_its_label_ties_to_a_platform(jvms, models):
    folder = models("jax_for_tpu").folder
    rewrite(folder, add=True, target="1.1.0")
    run = jvms.cpu().call(observe, folder, {"x": np.eye(2, 4, dtype=np.float32)})
    np.testing.assert_allclose(run.outputs["y"], np.tanh(np.eye(2)), atol=1e-6)
    assert run.used_xla

    tied = rewrite(models("jax_linear_algebra").folder, add=True, target="1.1.0", verify=False)
    assert any("stays tied to CPU" in it for it in tied.warnings)


def test_add_refuses_a_release_without_stablehlo(models):
    with pytest.raises(TfxlaError, match="Leave out --add"):
        rewrite(models("jax_module").folder, add=True, target="0.5.0")


@pytest.mark.usefixtures("shared_children")
@pytest.mark.parametrize("release", [pytest.param("0.4.0", marks=pytest.mark.long), "1.1.0"])
def test_tune_tries_the_export_and_its_ordinary_ops(java, release, models, monkeypatch, tmp_path):
    model = models("flax_mobile")
    rig(monkeypatch, AS_SAVED, STRIPPED, FOLDED)
    settings = Tuning(budget=AMPLE_BUDGET, runtime=Runtime(release))
    report = tune(model.folder, settings, output=tmp_path / "tuned")
    timed = {it.name for it in report.candidates if it.status == "timed"}
    assert {AS_SAVED, FOLDED} <= timed
    assert report.winner == FOLDED
    run = java.call(observe, tmp_path / "tuned", model.inputs)
    model.check(run.outputs)
    assert not run.used_xla


@pytest.mark.slow
@pytest.mark.parametrize(
    ("style", "numbers"),
    [
        ("module", range(30)),
        ("older", range(100, 110)),
        pytest.param("newest", range(200, 230), marks=pytest.mark.long),
    ],
)
def test_generated_programs_answer_as_jax(jvms, tmp_path, style, numbers):
    running.export(tmp_path, style, numbers)
    assert list(running.faults_in(tmp_path, style, jvms)) == []


@pytest.mark.slow
@pytest.mark.long
def test_published_vit_answers_as_jax_on_the_oldest_release(jvms, tmp_path):
    model = exported("flax_vit")
    rewrite(model.folder, target="0.4.0", output=tmp_path / "vit")
    run = jvms.cpu("0.4.0").call(observe, tmp_path / "vit", model.inputs())
    assert_same(run.outputs, model.outputs())
    assert not run.used_xla
