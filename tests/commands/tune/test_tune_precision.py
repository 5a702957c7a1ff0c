"""`tfxla tune --precision`, and the choice of an algorithm for each layer."""

import json
import math

import numpy as np
import pytest

from support.jvms import skipping_where_unavailable
from support.models import nodes, ops, read
from support.platforms import needs_one_dnn
from support.tuning import AMPLE_BUDGET, set_clock, try_only
from testbed import driving, stand_in_gpu
from testbed.models import exported
from tfxla import Runtime, Tuning, tune
from tfxla.commands.tune import by_layer, narrowing, search
from tfxla.commands.tune.accuracy import split
from tfxla.commands.tune.narrowing import choose_layers
from tfxla.commands.tune.variants import FOLDED, Unsuitable
from tfxla.graph.signatures import TensorSpec
from tfxla.jvm import driver
from tfxla.passes.speed import algorithms

pytestmark = pytest.mark.usefixtures("shared_children")


def serve(folder, inputs):
    with driver.java("dev.tfxla.XlaModel").load(driver.java_path(folder)) as model:
        return driving.call(model, inputs)


@needs_one_dnn
def test_layer_that_causes_the_error_stays_in_float32(jvms, tmp_path, monkeypatch, cli_report):
    try_only(monkeypatch)
    set_clock(monkeypatch, FOLDED)
    source, tuned = exported("wide_dense"), tmp_path / "tuned"
    options = ["--inputs", source.folder.with_name("inputs.npz"), "--budget", AMPLE_BUDGET]
    options += ["--precision", "int8", "--max-error", "0.04", "-o", tuned]
    result = cli_report("tfxla", "tune", source.folder, *options)

    assert "int8 in 2 layers" in result["winner"]
    assert ops(tuned).count("Bitcast") == 2
    (accuracy,) = result["accuracy"]
    assert 0.005 < accuracy["error"] <= 0.04
    assert 0.999 < accuracy["smallest_cosine"] < 1
    assert accuracy["top_class_agreement"] >= 0.75
    plan = json.loads((tuned / "assets.extra" / "tfxla.json").read_text())
    assert plan["precision"] == {"type": "int8", "max_error_ppm": 40_000}
    assert plan["needs"] == ["oneDNN"]

    x = {"x": np.random.default_rng(1).normal(size=(5, 256)).astype(np.float32)}
    wanted, got = (jvms.cpu().call(serve, it, x)["logits"] for it in (source.folder, tuned))
    assert 0.005 < np.linalg.norm(got - wanted) / np.linalg.norm(wanted) <= 0.04


@pytest.mark.gpu
def test_f16_plan_asks_for_mixed_precision_and_pins_the_other_layers(tmp_path, monkeypatch):
    try_only(monkeypatch)
    set_clock(monkeypatch, FOLDED)
    with skipping_where_unavailable():
        runtime = Runtime(plugin=str(stand_in_gpu.build()))
    source, tuned = exported("wide_dense"), tmp_path / "tuned"
    inputs = [source.folder.with_name("inputs.npz")]
    settings = Tuning(runtime, inputs, precision="f16", budget=AMPLE_BUDGET)
    monkeypatch.setattr(narrowing, "choose_layers", lambda micros, *_: [0, 2])
    report = tune(source.folder, settings, output=tuned)
    assert (report.plan.precision.type, report.plan.session.mixed_precision) == ("f16", True)
    products = [it for it in nodes(read(tuned)) if it.op == "MatMul" and "tfxla_layer" in it.name]
    assert ["_grappler_do_not_remove" in it.attr for it in products] == [False, True, False]


def test_precision_for_another_device_is_skipped_by_name(monkeypatch):
    try_only(monkeypatch)
    set_clock(monkeypatch)
    source = exported("wide_dense")
    settings = Tuning(
        inputs=[source.folder.with_name("inputs.npz")], precision="f16", budget=AMPLE_BUDGET
    )
    report = tune(source.folder, settings)
    assert (report.winner, report.plan.precision) == ("as saved", None)
    assert [(it.name, it.problem) for it in report.candidates[1:]] == [
        ("f16", "it is for a GPU, and this run uses a CPU")
    ]


def test_precision_needs_real_inputs(cli):
    folder = exported("wide_dense").folder
    assert "needs real inputs" in cli("tfxla", "tune", folder, "--precision", "int8", status=1).err
    assert "needs --precision" in cli("tfxla", "tune", folder, "--max-error", "0.1", status=2).err


@pytest.mark.parametrize("count", [1, 2, 3, 17, 100])
def test_no_input_both_chooses_and_confirms(count):
    given = [{"x": np.array([[2 * n], [2 * n + 1]])} for n in range(count)]
    halves = split(given, [TensorSpec("x", "int64", (-1, 1))])
    assert all(halves)
    rows = [row for half in halves for call in half for row in call["x"][:, 0]]
    assert sorted(rows) == list(range(2 * count))


def test_layers_are_chosen_by_time_saved_for_error_made():
    micros, own = {0: 100, 1: 100, 2: 5, 3: 400}, [0.01, 0.5, 0.01, 0.012]

    def error(factor):
        return lambda chosen: factor * math.hypot(*(own[n] for n in chosen))

    assert choose_layers(micros, 0.02, error(1), error(1), error(1)) == [3, 0]
    assert choose_layers(micros, 0.02, error(1), error(1), error(1.5)) == [3]
    assert choose_layers(micros, 1, error(1), error(1), error(1)) == [0, 1, 2, 3]
    with pytest.raises(Unsuitable, match="raise --max-error"):
        choose_layers(micros, 0.001, error(1), error(1), error(1))


def test_like_layers_choose_together_and_only_for_a_clear_gain():
    times = {algorithms.PLAIN: {0: 10, 1: 10, 2: 10, 3: 10}, "other": {0: 11, 1: 5, 2: 9.9}}
    chosen = by_layer.fastest_algorithms(times, ["a", "a", "b", "a"], algorithms.PLAIN)
    assert chosen == {0: "other", 1: "other"}


@needs_one_dnn
def test_algorithms_that_traces_favour_are_tried_together(monkeypatch):
    real_study, real_choice = search.Search._by_layer, by_layer.fastest_algorithms
    try_only(monkeypatch, FOLDED)
    set_clock(monkeypatch, FOLDED)

    def choose(times, *rest):
        assert all(micros > 0 for each in times.values() for micros in each.values())
        rigged = {
            algorithm: dict.fromkeys(it, 1 if algorithm == "products" else 2)
            for algorithm, it in times.items()
        }
        return real_choice(rigged, *rest)

    monkeypatch.setattr(search.Search, "_by_layer", real_study)
    monkeypatch.setattr(by_layer, "fastest_algorithms", choose)
    monkeypatch.setattr(by_layer, "_FEWEST_ROUNDS", 1)
    last = tune(exported("layered").folder, Tuning(budget=AMPLE_BUDGET)).candidates[-1]
    assert (last.name, last.status) == ("folded, products in 14 layers", "timed")
