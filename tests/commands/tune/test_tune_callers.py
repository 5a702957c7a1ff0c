"""`tfxla tune --callers`."""

import numpy as np
import pytest

from support.serving import arrays, inputs
from support.tuning import AMPLE_BUDGET, set_clock, try_only
from tfxla import Tuning, tune
from tfxla.commands.tune import runner, search
from tfxla.commands.tune.candidates import Candidate, for_callers, variations_for_callers
from tfxla.commands.tune.merging import Merging, merging_for
from tfxla.commands.tune.render import render
from tfxla.commands.tune.settings import SizeRange
from tfxla.commands.tune.traffic import VaryingAxis
from tfxla.commands.tune.variants import AS_SAVED, FOLDED, Variant
from tfxla.jvm.classpath import classpath
from tfxla.jvm.driver import java, java_path
from tfxla.jvm.process import JavaProcess
from tfxla.model.plan import AxisBuckets, Hardware, PaddedInput

pytestmark = pytest.mark.usefixtures("shared_children")


@pytest.fixture
def brief_load_tests(monkeypatch):
    monkeypatch.setattr(runner, "_LOAD_TEST_SECONDS", (0, 0))
    monkeypatch.setattr(runner, "_JIT_ROUNDS", 0)
    monkeypatch.setattr(search, "variations_for_callers", lambda _: [])
    set_clock(monkeypatch, FOLDED)


def serve_with_nothing_but_load(folder, given):
    with java("dev.tfxla.XlaModel").load(java_path(folder)) as model:
        return arrays(model.call(inputs(given))), len(model.stats().batchSizes())


@pytest.mark.usefixtures("brief_load_tests")
def test_the_plan_carries_merging_and_threads_and_loading_it_is_enough(
    models, tmp_path, monkeypatch
):
    try_only(monkeypatch, FOLDED)
    model, callers = models("text"), 64
    ranges = [SizeRange(list(model.inputs), 1, 1, 16)]
    settings = Tuning(ranges=ranges, budget=AMPLE_BUDGET, callers=callers)
    report = tune(model.folder, settings, output=tmp_path / "tuned")
    plan = report.plan
    assert report.winner.endswith("merging up to 16 rows")
    assert (plan.callers, plan.max_wait_us, plan.batch_buckets) == (64, 2000, (1, 2, 4, 8, 16))
    assert plan.axis_buckets[0].buckets == tuple(range(2, 17, 2))
    assert all(each.p99 > 0 for each in report.candidates)
    shown = "\n".join(render(report))
    assert "Calls a second  p99, ms" in shown
    assert "Serve it with XlaModel.load(path)." in shown

    with JavaProcess(classpath()) as child:
        outputs, batches = child.call(serve_with_nothing_but_load, tmp_path / "tuned", model.inputs)
        assert "WARNING: The plan" not in child.log()
    model.check(outputs)
    assert batches == 1
    assert plan.session.intra_op_threads == (plan.measured_on.cores <= callers)


@pytest.mark.usefixtures("brief_load_tests")
def test_a_model_that_mixes_rows_is_tuned_without_merging(models, monkeypatch, cli):
    try_only(monkeypatch)
    folder = models("mixes_rows").folder
    shown = cli("tfxla", "tune", folder, "--callers", 4).out
    assert "Calls are not merged. The reason:" in shown
    assert "Mean (Mean)" in shown
    assert "may let one row affect another" in " ".join(shown.split())
    assert "The plan is for 4 callers.\n" in shown
    assert "from 1 to 1024" in cli("tfxla", "tune", folder, "--callers", 0, status=2).err


@pytest.mark.parametrize(
    ("callers", "rows", "lengths", "most"),
    [(2, 1, 1, 2), (32, 1, 8, 8), (12, 3, 3, 32), (1000, 9, 8, 256)],
)
def test_more_callers_get_more_buckets_and_larger_batches(callers, rows, lengths, most):
    axis = AxisBuckets((99,), (PaddedInput("ids", 1),), ())
    traffic = VaryingAxis((("ids", 1),), tuple(np.arange(100).tolist()))
    merging = merging_for(callers, rows, [axis], [traffic])
    buckets = merging.axes[0].buckets
    assert (len(buckets), buckets[-1], merging.most_rows) == (lengths, 99, most)


def test_merging_threads_and_the_batch_are_each_varied():
    hardware, merging = Hardware("1.1.0", "CPU", "", 4), Merging(8)
    best = for_callers(Candidate(Variant(AS_SAVED)), hardware, 4, merging)
    assert [str(vary(best)) for vary in variations_for_callers(merging)] == [
        "as saved, one op at a time, one thread for each op",
        "as saved, one op at a time, merging up to 8 rows",
        "as saved, one op at a time, one thread for each op, merging up to 4 rows",
    ]
    assert str(for_callers(Candidate(Variant(AS_SAVED)), hardware, 3, None)) == "as saved"
