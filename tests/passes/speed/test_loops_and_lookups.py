"""What the tuner makes of recurrent layers, other loops, and a recommender's embeddings."""

from functools import partial

import numpy as np
import pytest

from support.jvms import observe
from support.models import read
from support.passes import tuned_variants
from support.proofs import obstacles
from support.tuning import AMPLE_BUDGET, rig
from testbed.fuzzing.proofs.breaking import ROWS
from testbed.models import exported
from tfxla import TfxlaError, Tuning, tune
from tfxla.commands.tune import caveats
from tfxla.commands.tune.variants import FOLDED, WHOLE
from tfxla.jvm.bundle import Bundle
from tfxla.running.served import ServedModel

pytestmark = pytest.mark.usefixtures("shared_children")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return tuned_variants(tmp_path_factory)


def inner_ops(folder):
    functions = read(folder).meta_graphs[0].graph_def.library.function
    tuned = (it for it in functions if "tfxla_tuned" in it.signature.name)
    return [node.op for function in tuned for node in function.node_def]


@pytest.mark.parametrize("name", ["simulation", "keras3_recurrent", "streaming_audio"])
def test_loops_are_compiled_and_their_rows_still_merge(jvms, made, name):
    model = made(name, WHOLE)
    run = jvms.cpu().call(observe, model.folder, model.inputs)
    model.check(run.outputs)
    assert run.used_xla
    served = ServedModel(jvms.cpu(), partial(Bundle, model.folder)).feed(model.inputs)
    assert {"Sin", "Sigmoid", "Tanh"}.isdisjoint(served.trace().ops_outside_xla)
    served.unload()
    assert jvms.cpu().call(obstacles, model.folder)[ROWS] is None


@pytest.mark.parametrize(
    ("name", "left"), [("keras3_recurrent", 3), ("streaming_audio", 1), ("flax_recurrent", 4)]
)
def test_only_the_recurrent_products_stay_in_the_loops(jvms, made, name, left):
    model = made(name, FOLDED)
    model.check(jvms.cpu().call(observe, model.folder, model.inputs).outputs)
    assert inner_ops(model.folder).count("MatMul") == left
    assert "ReadVariableOp" not in inner_ops(model.folder)


def test_embeddings_side_by_side_are_one_lookup_that_still_rejects_a_bad_id(jvms, made):
    model = made("odd_programs", FOLDED)
    run = jvms.cpu().call(observe, model.folder, model.inputs)
    model.check(run.outputs)
    tuned = [it.op for it in read(model.folder).meta_graphs[0].graph_def.node]
    assert tuned.count("GatherV2") == 1
    for ids in ([5, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 8], [0, 0, 2**31 - 1, 0]):
        with pytest.raises(TfxlaError, match="is not in"):
            jvms.cpu().call(observe, model.folder, {"x": np.int32([ids])})


@pytest.mark.parametrize(("name", "is_suggested"), [("simulation", True), ("vocabulary", False)])
def test_tune_points_to_build_where_that_can_take_the_model(monkeypatch, name, is_suggested):
    rig(monkeypatch, FOLDED)
    monkeypatch.setattr(caveats, "_SHORT_CALL_SECONDS", 1)
    report = tune(exported(name).folder, Tuning(budget=AMPLE_BUDGET))
    assert any("tfxla build" in it for it in report.warnings) == is_suggested
