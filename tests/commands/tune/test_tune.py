"""`tfxla tune`, on a model that folding makes many times faster."""

import itertools
import json
import math
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from support.jvms import observe
from support.models import Copy, intake_of, snapshot
from support.tuning import AMPLE_BUDGET, rig, set_clock, try_only
from testbed import driving
from testbed.models import exported
from tfxla import Runtime, TfxlaError, Tuning, tune
from tfxla.commands.tune import confirmation, estimates, search
from tfxla.commands.tune.baseline import Baseline, learn_baseline, start_baseline
from tfxla.commands.tune.buckets import cheapest
from tfxla.commands.tune.budget import Budget
from tfxla.commands.tune.candidates import Candidate, first_candidates, variations
from tfxla.commands.tune.render import render
from tfxla.commands.tune.runner import CandidateRunner, Dropped, RunningCandidate, Workload
from tfxla.commands.tune.variants import (
    AS_SAVED,
    FOLDED,
    IN_PARTS,
    STRIPPED,
    WHOLE,
    Unsuitable,
    Variant,
    Variants,
)
from tfxla.graph.reading import read_model
from tfxla.jvm import driver, machine
from tfxla.jvm.classpath import classpath
from tfxla.jvm.process import JavaProcess
from tfxla.model.folder import Change, locate
from tfxla.model.plan import Hardware, ProcessSettings
from tfxla.running import paired_timing

pytestmark = pytest.mark.usefixtures("shared_children")

HOSTILE = "<img src=x onerror=alert(1)>"


def serve(folder, inputs):
    driver.java("dev.tfxla.XlaFlags").fromPlan(driver.java_path(folder)).apply()
    with driver.java("dev.tfxla.XlaModel").load(driver.java_path(folder)) as model:
        warm = model.stats()
        outputs = driving.call(model, inputs)
        return outputs, int(model.stats().minus(warm).compilations())


def test_winner_is_written_with_a_plan_that_java_follows(
    jvms, models, tmp_path, monkeypatch, cli, cli_report
):
    monkeypatch.setattr(search, "first_candidates", lambda it: list(first_candidates(it))[:5])
    monkeypatch.setattr(search, "variations", lambda *given: variations(*given)[:2])
    monkeypatch.setattr(search.Search, "_by_layer", lambda _: [])
    set_clock(monkeypatch, FOLDED, IN_PARTS)
    source = Copy(models("wasteful").folder.rename(tmp_path / HOSTILE), "wasteful")
    before, tuned, html = snapshot(source.folder), tmp_path / "tuned", tmp_path / "page.html"
    options = ["--range", "ids,mask:1=3..20", "-o", tuned, "--html", html]
    result = cli_report("tfxla", "tune", source.folder, *options, "--budget", AMPLE_BUDGET)

    assert snapshot(source.folder) == before
    assert result["winner"] == "compiled in parts, one op at a time"
    assert result["speed_up_range"] == [4, 4]
    assert [each["speed_up"] for each in result["candidates"]] == [1, None, 2, 4, 1, 4, 4]
    assert [call[0]["shape"] for call in result["calls"]] == [[1, 3], [1, 9], [1, 14], [1, 20]]
    plan = json.loads((tuned / "assets.extra" / "tfxla.json").read_text())
    shaping = plan.pop("signatures").pop("serving_default")
    named = {"signature": "serving_default", "other_signatures": {}}
    assert plan | shaping | named == {"format": 2, **result["plan"]}
    (axis,) = shaping["axis_buckets"]
    assert (axis["buckets"][-1], axis["outputs"]) == (20, [{"name": "hidden", "axis": 1}])

    with JavaProcess(classpath()) as java:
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
    assert "Run tfxla tune again" in cli("tfxla-rewrite", tuned, "--dry-run", "--no-verify").out


def test_spent_budget_keeps_the_model_as_it_was_and_says_that_nothing_was_timed(
    models, tmp_path, monkeypatch, cli
):
    set_clock(monkeypatch)
    monkeypatch.setattr(Budget, "left", 0)
    folder = models("plain").folder
    (folder / "assets.extra").mkdir()
    (folder / "assets.extra" / "tfxla.json").write_text('{"format": 3, "error": 0.5}')
    before = snapshot(folder)
    shown, progress = cli("tfxla", "tune", folder, "--budget", "9", "-o", tmp_path / "out")
    assert "[####################] 9 of 9 s: writing the result\n" in progress
    assert "No other candidate was timed, so the model stays as saved" in shown
    assert "The budget ran out" in shown
    assert "earlier plan was not read" in shown
    assert "noise" not in shown
    assert snapshot(folder) == before
    for name in ("saved_model.pb", "variables/variables.index"):
        assert (tmp_path / "out" / name).read_bytes() == (folder / name).read_bytes()


def variants_of(name, scratch):
    folder = locate(exported(name).folder)
    return Variants(folder, read_model(folder), ("serve",), "serving_default", Runtime(), scratch)


def test_batch_gets_buckets_and_a_candidate_runs_by_its_plan_or_is_dropped(
    jvms, tmp_path, monkeypatch
):
    model = exported("plain")
    x, hardware = model.inputs()["x"], jvms.cpu().call(machine.hardware)
    set_clock(monkeypatch)
    with ExitStack() as children:
        variants = variants_of("plain", tmp_path)
        runner = CandidateRunner(variants, Runtime(), hardware, intake_of(model.folder), children)
        baseline = learn_baseline(runner, [[{"x": x}, {"x": x[:1]}, {"x": x[:0]}]], [], 600)
        runner, workload = baseline.runner, baseline.runner.workload
        assert not baseline.no_buckets
        assert workload.buckets[0][-1] == len(x)

        # Only where the plan's flag took effect does the log say so.
        flagged = Candidate(Variant(WHOLE), process=ProcessSettings(one_dnn=True))
        with runner.start(flagged, 600).java as java:
            assert ("oneDNN custom operations are on" in java.log()) == (
                "oneDNN" in hardware.features
            )

        wrong = [
            {name: replace(output, values=output.values * 1.01) for name, output in each.items()}
            for each in workload.expected
        ]
        runner = replace(runner, workload=replace(workload, expected=wrong))
        with pytest.raises(Dropped, match="past the tolerance") as caught:
            runner.start(Candidate(Variant(WHOLE)), 600)
        assert caught.value.status == "different"


def test_candidates_that_hang_crash_fall_back_or_change_a_sibling_are_dropped(monkeypatch):
    graphs = {
        STRIPPED: "steady_but_endless",
        FOLDED: "steady_but_aborting",
        IN_PARTS: "steady_but_uncompilable",
        WHOLE: "steady_but_for_its_sibling",
    }

    def change(_, variant):
        folder = exported(graphs.get(variant.kind, "steady")).folder
        return Change((folder / "saved_model.pb").read_bytes(), {}), []

    def start(runner, candidate, patience, *env):  # so that the test does not wait as long
        return real_start(
            runner, candidate, 1 if candidate.variant.kind == STRIPPED else patience, *env
        )

    real_start = CandidateRunner.start
    monkeypatch.setattr(Variants, "_change", change)
    monkeypatch.setattr(CandidateRunner, "start", start)
    rig(monkeypatch, *graphs)
    monkeypatch.setattr(estimates, "free_share", lambda _: 0.4)
    report = tune(exported("steady").folder, Tuning(budget=AMPLE_BUDGET))

    _, *dropped = report.candidates
    assert [each.status for each in dropped] == ["hung", "failed", "failed", "different"]
    causes = ("time limit", "the planted crash", "fell back from XLA", "in the signature sibling")
    for each, cause in zip(dropped, causes, strict=True):
        assert cause in each.problem
    assert (report.winner, report.speed_up) == ("as saved", 1)
    assert "Every other candidate was dropped" in "".join(render(report))
    assert any("other work took 60%" in text for text in report.warnings)


@pytest.fixture
def search_with(monkeypatch):
    """A search on a clock that only starting and timing move, so no process is needed."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(paired_timing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(estimates, "free_share", lambda _: 1)
    monkeypatch.setattr(confirmation.Siblings, "compare", lambda *_: [])
    try_only(monkeypatch, FOLDED, WHOLE)

    def halved(kind):
        return 0.02 if kind == AS_SAVED else 0.01

    def run(budget, call=halved, sizes=None, max_memory=math.inf, **start_seconds):
        def start(candidate, patience):
            def burst():
                clock.now += 0.1
                return call(candidate.variant.kind)

            needed = start_seconds[candidate.variant.kind.split()[-1]]
            clock.now += min(needed, patience)
            if needed > patience:
                raise Dropped("hung", "stopped")
            size = (sizes or {}).get(candidate.variant.kind, 500)
            it = MagicMock(candidate=candidate, start=needed, burst=burst, megabytes=size)
            it.is_clearly_smaller = partial(RunningCandidate.is_clearly_smaller, it)
            return it

        budget = Budget(budget, lambda: clock.now)
        runner = MagicMock(start=start, workload=Workload([{}]))
        baseline = Baseline(Candidate(Variant(AS_SAVED)), runner, False, 1, max_memory=max_memory)
        standings = search.Search(*start_baseline(baseline, budget.first_patience), budget).run()
        verdict = confirmation.confirm(baseline, standings, budget)
        return verdict, [report.status for report in verdict.reports[1:]], budget.left

    return run


def test_slow_starts_leave_no_budget_unused_and_drop_no_winner(search_with):
    verdict, statuses, _ = search_with(120, saved=44, folded=60, whole=60)
    assert (str(verdict.winner.candidate), statuses) == (FOLDED, ["timed", "skipped"])


def test_step_is_hung_by_what_was_measured_and_not_by_the_budgets_end(search_with):
    verdict, statuses, left = search_with(330, saved=10, folded=math.inf, whole=math.inf)
    assert (verdict.winner, statuses) == (None, ["hung", "hung"])
    assert left > 0
    assert search_with(60, saved=10, folded=100, whole=1)[1] == ["skipped", "skipped"]


def test_gain_that_a_fresh_run_does_not_show_is_not_taken(search_with):
    lucky = itertools.chain([0.01] * 6, itertools.repeat(0.02))
    verdict, statuses, _ = search_with(
        600, lambda kind: next(lucky) if kind == FOLDED else 0.02, saved=1, folded=1, whole=1
    )
    assert (verdict.winner, statuses, verdict.reports[1].speed_up) == (None, ["timed"] * 2, 2)
    assert verdict.warnings == ["In a fresh run, the gain of folded was within the noise."]


@pytest.mark.parametrize(("size", "winner"), [(300, WHOLE), (480, FOLDED)])
def test_of_two_that_are_as_fast_the_clearly_smaller_wins(search_with, size, winner):
    verdict, _, _ = search_with(600, sizes={WHOLE: size}, saved=1, folded=1, whole=1)
    assert str(verdict.winner.candidate) == winner


def test_memory_limit_comes_before_speed(search_with):
    times, sizes = {AS_SAVED: 0.02, FOLDED: 0.01, WHOLE: 0.03}, {FOLDED: 900, WHOLE: 300}
    verdict, statuses, _ = search_with(600, times.get, sizes, 400, saved=1, folded=1, whole=1)
    assert (str(verdict.winner.candidate), statuses) == (WHOLE, ["oversized", "timed"])
    with pytest.raises(TfxlaError, match="--max-memory"):
        search_with(600, times.get, sizes, 100, saved=1, folded=1, whole=1)


@pytest.mark.parametrize(("used", "share"), [(1, 0.25), (4.1, 1), (0, 0.01)])
def test_free_share_is_the_time_that_each_core_gave(monkeypatch, used, share):
    wall, cpu = itertools.chain([0], itertools.repeat(1)), iter([0, used])
    clock = SimpleNamespace(monotonic=wall.__next__, process_time=cpu.__next__)
    monkeypatch.setattr(estimates, "time", clock)
    assert estimates.free_share(4) == share


@pytest.mark.parametrize(("tf_java", "is_tried"), [("1.1.0", True), ("1.0.0", False), ("?", False)])
def test_each_variation_changes_one_setting_that_the_release_has(tf_java, is_tried):
    best = Candidate(Variant(IN_PARTS))
    varied = [vary(best) for vary in variations(Hardware(tf_java, "CPU", "", 4), False)]
    assert [str(it).removeprefix(f"{IN_PARTS}, ") for it in varied if it != best] == [
        *(*["no thunk runtime"] * is_tried, "oneDNN"),
        *("half the threads", "one op at a time"),
    ]


def test_no_variant_strips_what_would_answer_otherwise(tmp_path):
    variants = variants_of("upscaling_marked", tmp_path)
    for kind in (STRIPPED, FOLDED):
        with pytest.raises(Unsuitable, match=r"would change this model's answers.*ResizeBilinear"):
            variants.written(Variant(kind))


def test_variants_carry_the_warnings_of_their_passes(tmp_path):
    variants = variants_of("looking_up_marked", tmp_path)
    for kind in (STRIPPED, FOLDED):
        (warning,) = variants.written(Variant(kind)).warnings
        assert "an index out of range in GatherV2" in warning


def test_compiled_layer_norm_is_right_without_xla_under_one_dnn(jvms, tmp_path):
    variants = variants_of("attention", tmp_path)
    for kind in (IN_PARTS, WHOLE):
        model = Copy(variants.written(Variant(kind)).folder.path, "attention")
        result = jvms.cpu(onednn=True).call(observe, model.folder, model.inputs, mode="OFF")
        model.check(result.outputs)


def test_bad_input_is_refused(tmp_path, cli):
    folder = exported("plain").folder
    cli("tfxla", "tune", folder, "--range", "x:0=9..2", status=2)
    for options, message in [
        (["--range", "x:1=1..4"], "not free"),
        (["-o", folder], "own folder"),
        (["--html", tmp_path / "missing" / "page.html"], "cannot be written"),
    ]:
        assert message in cli("tfxla", "tune", folder, *options, status=1).err
    shown = cli("tfxla", "tune", exported("random_output").folder, status=1).err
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
    timings = (paired_timing.time_pair(*timers, -1, hurry=False) for _ in range(100))
    assert sum(timing.is_won(0.025) for timing in timings) in wins
