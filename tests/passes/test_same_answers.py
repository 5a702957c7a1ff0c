"""What the Python tool does about ops that XLA answers otherwise, and about a model's checks."""

import numpy as np
import pytest

from support.children import reuse_children
from support.jvms import observe
from support.models import on_each_release, snapshot
from tfxla import TfxlaError, inspect, rewrite
from tfxla.graph.splice import Splice
from tfxla.jvm.process import ChildError

DIFFERING = {
    "upscaling": "ResizeBilinear",
    "upscaling_flat": "ResizeBilinear",
    "growing_list": "TensorListSetItem",
    "noise_from_seed": "StatelessRandomNormalV2",
}


@pytest.mark.parametrize(("release", "name"), on_each_release(*DIFFERING, "self_checking"))
def test_add_compiles_around_what_xla_would_change(java, loadable, name):
    model = loadable(name)
    report = rewrite(model.folder, add=True)
    if name in DIFFERING:
        assert any(f"{DIFFERING[name]} in the" in text for text in report.warnings)
    else:
        assert "guarded" in {edit.kind for edit in report.edits}
    run = java.call(observe, model.folder, model.inputs)
    assert run.used_xla
    model.check(run.outputs)
    assert not rewrite(model.folder, add=True).changed


def test_divided_model_can_be_stripped(jvms, models):
    model = models("upscaling")
    rewrite(model.folder, add=True)
    assert not rewrite(model.folder).warnings
    run = jvms.cpu().call(observe, model.folder, model.inputs)
    assert not run.used_xla
    model.check(run.outputs)


@pytest.mark.parametrize(("value", "message"), [(9, "too large"), (-9, "no root")])
def test_added_model_keeps_its_checks(jvms, models, value, message):
    folder = models("self_checking").folder
    rewrite(folder, add=True)
    with pytest.raises(ChildError, match=message):
        jvms.cpu().call(observe, folder, {"x": np.full((1, 4), value, np.float32)})


def test_add_names_what_it_cannot_keep(models):
    def warnings(name):
        return " ".join(rewrite(models(name).folder, add=True, verify=False).warnings)

    assert "1 x ResizeBilinear in the signature serving_default stays out" in warnings("upscaling")
    assert "leaves nothing to compile in the signature read_asset" in warnings("stateful")
    with pytest.raises(TfxlaError, match=r"(?s)nothing that XLA can compile.*TensorListSetItem"):
        warnings("growing_list_alone")
    assert "marked before, around ops that XLA answers otherwise" in warnings("upscaling_marked")


@pytest.mark.parametrize("name", ["constant_layer_norm", "transposed_twice"])
@pytest.mark.parametrize("algorithm", ["strip", "OFF"])
def test_what_leaves_xla_is_spared_grapplers_faults(jvms, models, name, algorithm):
    model = models(name)
    if algorithm == "strip":
        assert "kept_apart" in {edit.kind for edit in rewrite(model.folder).edits}
        assert not rewrite(model.folder).changed
    mode = "OFF" if algorithm == "OFF" else "AS_SAVED"
    run = jvms.cpu(onednn=True).call(observe, model.folder, model.inputs, mode=mode)
    assert not run.used_xla
    model.check(run.outputs)


def test_strip_changes_answers_only_if_that_is_accepted(jvms, models, tmp_path):
    model = models("upscaling_marked")
    before = snapshot(tmp_path)
    for options in ({}, {"output": tmp_path / "out"}, {"lower": False}, {"verify": False}):
        with pytest.raises(TfxlaError, match=r"(?s)ResizeBilinear.*--accept-differences"):
            rewrite(model.folder, **options)
    assert snapshot(tmp_path) == before

    (warning,) = rewrite(model.folder, accept_differences=True).warnings
    assert "changes the model's answers" in warning
    assert "ResizeBilinear" in warning
    assert not jvms.cpu().call(observe, model.folder, model.inputs).used_xla


@pytest.mark.parametrize(
    ("name", "kind", "op"),
    [
        *((name, "xla_differs", op) for name, op in DIFFERING.items()),
        ("upscaling_marked", "xla_differs", "ResizeBilinear"),
        ("half_pool", "narrow_sums", "AvgPool"),
    ],
)
def test_inspect_names_the_op(models, name, kind, op):
    (finding,) = (f for f in inspect(models(name).folder).findings if f.kind == kind)
    assert op in {evidence.op for evidence in finding.evidence}
    assert ("The model compiles" in finding.message) == (name == "upscaling_marked")


def test_result_that_does_not_load_is_not_written(jvms, models, monkeypatch):
    reuse_children(monkeypatch, jvms)
    folder = models("frozen").folder
    before, finish = snapshot(folder), Splice.finish

    def faulty(splice, result):
        return finish(splice, splice.op("Reshape", result, splice.constant([-2]), T=splice.dtype))

    with monkeypatch.context() as patch:
        patch.setattr(Splice, "finish", faulty)
        with pytest.raises(TfxlaError, match="The result does not load"):
            rewrite(folder, add=True, cures=["slices"])
    assert snapshot(folder) == before
    assert rewrite(folder, add=True, cures=["slices"]).changed
