"""`tfxla tune`, on a model that folding makes many times faster."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest

from support.commands import run
from support.jvms import observe
from support.models import Copy, snapshot
from testbed.models import exported
from tfxla import Runtime, SizeRange
from tfxla.cli.main import main
from tfxla.graph.reading import read_model
from tfxla.graph.signatures import TensorSpec
from tfxla.jvm import driver
from tfxla.measure.tuning import contest, steps
from tfxla.measure.tuning.arena import Arena, Dropped
from tfxla.measure.tuning.baseline import establish
from tfxla.measure.tuning.buckets import cheapest
from tfxla.measure.tuning.candidates import Candidate, openers, variations
from tfxla.measure.tuning.duel import duel
from tfxla.measure.tuning.forms import WHOLE, Form, Forms
from tfxla.model.folder import locate

HOSTILE = "<img src=x onerror=alert(1)>"


def serve(folder, inputs):
    driver.java("dev.tfxla.XlaFlags").fromPlan(driver.java_path(folder)).apply()
    with driver.java("dev.tfxla.XlaModel").load(driver.java_path(folder)) as model:
        warm = model.stats()
        outputs = driver.call(model, inputs)
        return outputs, int(model.stats().minus(warm).compilations())


def test_winner_is_written_with_a_plan_that_java_follows(
    jvms, models, tmp_path, monkeypatch, capsys
):
    # A budget would make the test depend on the machine's speed, so the lists are cut short.
    monkeypatch.setattr(contest, "openers", lambda *given: list(openers(*given))[:5])
    monkeypatch.setattr(contest, "variations", lambda *given: variations(*given)[:3])
    source = Copy(models("wasteful").folder.rename(tmp_path / HOSTILE), "wasteful")
    before, tuned, html = snapshot(source.folder), tmp_path / "tuned", tmp_path / "page.html"
    options = ["--range", "ids,mask:1=3..20", "-o", tuned, "--html", html, "--json"]
    assert main(list(map(str, ["tune", source.folder, *options]))) == 0
    result = json.loads(capsys.readouterr().out)

    assert snapshot(source.folder) == before
    assert not result["winner"].startswith("as saved")
    assert result["speed_up_range"][0] > 1
    assert [call[0]["shape"] for call in result["calls"]] == [[1, 3], [1, 9], [1, 14], [1, 20]]
    plan = json.loads((tuned / "assets.extra" / "tfxla.json").read_text())
    assert plan == {"format": 1, **result["plan"]}
    (axis,) = plan["axis_buckets"]
    assert (axis["buckets"][-1], axis["outputs"]) == (20, [{"name": "hidden", "axis": 1}])

    with Runtime().start() as java:
        one_row = {name: value[:1] for name, value in source.inputs.items()}
        outputs, compilations = java.call(serve, tuned, one_row)
        assert "WARNING: The plan" not in java.log()
    assert compilations == 0
    expected = exported("wasteful").outputs()["hidden"][:1]
    np.testing.assert_allclose(outputs["hidden"], expected, atol=1e-4)
    source.check(jvms.cpu().call(observe, tuned, source.inputs).outputs)

    shown = html.read_text()
    assert "<img" not in shown
    assert "&lt;img" in shown
    assert shown.count("<rect") - 1 == sum(c["status"] == "timed" for c in result["candidates"])
    assert "Run tfxla tune again" in run("tfxla-rewrite", tuned, "--add", "--dry-run").stdout


def test_spent_budget_keeps_the_model_as_it_was(tmp_path):
    folder = exported("plain").folder
    shown = run("tfxla", "tune", folder, "--budget", "1", "-o", tmp_path / "out").stdout
    assert "stays as saved" in shown
    assert "the time budget is spent" in shown
    for name in ("saved_model.pb", "variables/variables.index"):
        assert (tmp_path / "out" / name).read_bytes() == (folder / name).read_bytes()


@pytest.fixture
def arena_for(jvms, tmp_path):
    def make(name, *specs):
        folder = locate(exported(name).folder)
        forms = Forms(
            folder, read_model(folder), ("serve",), "serving_default", Runtime(), tmp_path
        )
        hardware = jvms.cpu().call(steps.hardware)
        return Arena(forms, Runtime(), hardware, ("serve",), "serving_default", specs)

    return make


def test_axis_on_which_padding_changes_the_answers_gets_no_buckets(arena_for):
    model = exported("mixes_rows")
    with arena_for("mixes_rows", TensorSpec("x", "float32", (-1, 4))) as arena:
        baseline = establish(arena, [[model.inputs()]], [SizeRange(["x"], 0, 2, 9)], 60)
        assert list(map(str, baseline.unpaddable)) == ["x axis 0"]
        assert arena.buckets == ((), ())


def test_batch_gets_buckets_and_a_wrong_candidate_is_dropped(arena_for):
    x = exported("plain").inputs()["x"]
    with arena_for("plain", TensorSpec("x", "float32", (-1, x.shape[1]))) as arena:
        assert not establish(arena, [[{"x": x}, {"x": x[:1]}]], [], 60).unpaddable
        assert arena.buckets[0][-1] == len(x)
        arena.expected = [
            {name: replace(output, values=output.values * 1.01) for name, output in each.items()}
            for each in arena.expected
        ]
        with pytest.raises(Dropped, match="past the tolerance") as caught:
            arena.start(Candidate(Form(WHOLE)), 60)
        assert caught.value.status == "different"


def test_candidate_that_aborts_or_hangs_is_dropped(arena_for, monkeypatch):
    whole = Candidate(Form(WHOLE))
    with arena_for("plain", TensorSpec("x", "float32", (-1, -1))) as arena:
        with pytest.raises(Dropped, match="died with status") as caught:
            arena.start(whole, 60, {"XLA_FLAGS": "--xla_no_such_flag"})
        assert caught.value.status == "failed"
        monkeypatch.setattr("tfxla.measure.tuning.arena._LEAST_PATIENCE", 0)
        with pytest.raises(Dropped, match="was stopped") as caught:
            arena.start(whole, 0.001)
        assert caught.value.status == "hung"


def test_bad_input_is_refused(tmp_path):
    folder = exported("plain").folder
    run("tfxla", "tune", folder, "--range", "x:0=9..2", status=2)
    for options, message in [
        (["--range", "x:1=1..4"], "not free"),
        (["-o", folder], "own folder"),
        (["--html", tmp_path / "missing" / "page.html"], "cannot be written"),
    ]:
        assert message in run("tfxla", "tune", folder, *options, status=1).stderr
    shown = run("tfxla", "tune", exported("random_output").folder, status=1).stderr
    assert "differently from call to call" in shown


@pytest.mark.parametrize("seed", range(20))
def test_buckets_are_the_cheapest(seed):
    random = np.random.default_rng(seed)
    sizes = sorted(random.integers(1, 30, random.integers(1, 9)).tolist())
    price, most = random.uniform(0, 20), random.integers(1, 5)

    def cost(buckets):
        return price * len(buckets) + sum(min(b for b in buckets if b >= size) for size in sizes)

    choices = [(*rest, sizes[-1]) for n in range(most) for rest in itertools.combinations(sizes, n)]
    chosen = cheapest(sizes, price, most)
    assert len(chosen) <= most
    assert cost(chosen) == pytest.approx(min(map(cost, choices)))


@pytest.mark.parametrize(("gain", "wins"), [(1.0, range(8)), (1.5, range(95, 101))])
def test_noise_is_rarely_taken_for_a_gain(gain, wins):
    random = np.random.default_rng(0)
    timers = (lambda: gain * random.lognormal(0, 0.1), lambda: random.lognormal(0, 0.1))
    assert sum(duel(*timers, 0, hurry=False).is_won(0.025) for _ in range(100)) in wins
