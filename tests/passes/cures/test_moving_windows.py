"""The cure for windows that move, against the answers of the model as XLA ran it before."""

import shutil

import numpy as np
import pytest

from support.jvms import observe
from support.models import Copy, assert_same, editing, nodes, ops
from testbed.models import exported
from tfxla import rewrite


@pytest.fixture
def cured(tmp_path):
    report = rewrite(exported("windows").folder, add=True, output=tmp_path / "cured", verify=False)
    return Copy(tmp_path / "cured", "windows"), report


def test_windows_are_found_and_keep_their_answers(jvms, cured):
    model, report = cured
    names = [edit.place.node for edit in report.edits if edit.kind == "sliced"]
    scatters = {name.split("/")[1] for name in names if name.startswith("gradient_tape")}
    assert scatters == {"take", "batched", "nd", "nd_batched", "wide", "wide_nd"}
    others = {name.split("/")[0] for name in names} - {"gradient_tape"}
    assert others == {"wide", "wide_nd", "UnsortedSegmentSum"}  # the last is of "overlapping"
    assert not rewrite(model.folder, add=True).changed

    x = model.inputs["x"]
    for starts in ([0, 20, 7], [-3, 0, 5], [21, 400, 2], [2**31 - 4, 0, 0], [5], []):
        inputs = {"x": x[: len(starts)], "starts": np.int32(starts)}
        before, after = (
            jvms.cpu().call(observe, it, inputs)
            for it in (exported("windows").folder, model.folder)
        )
        assert after.used_xla
        assert_same(after.outputs, before.outputs)


def test_slices_alone_answer_windows_that_are_inside(jvms, cured):
    model, _ = cured
    with editing(model.folder) as saved:
        for node in (it for it in nodes(saved) if it.op == "StatelessIf"):
            node.attr["else_branch"].CopyFrom(node.attr["then_branch"])
    model.check(jvms.cpu().call(observe, model.folder, model.inputs).outputs)


def test_cured_model_runs_without_xla_again(jvms, cured):
    model, _ = cured
    assert "XlaDynamicUpdateSlice" in ops(model.folder)
    stripped = shutil.copytree(model.folder, model.folder.with_name("stripped"))
    rewrite(stripped)
    for folder, mode in [(model.folder, "OFF"), (stripped, "AS_SAVED")]:
        run = jvms.cpu().call(observe, folder, model.inputs, mode=mode)
        assert not run.used_xla
        model.check(run.outputs)
