"""What `tfxla tune` writes answers as the source does, on models where that is easy to lose."""

import numpy as np
import pytest

from support.jvms import compilations
from support.models import assert_same
from support.tuning import AMPLE_BUDGET, rig
from testbed import driving
from testbed.models import exported
from tfxla import SizeRange, TfxlaError, Tuning, rewrite, tune
from tfxla.commands.tune.lengths import trimmed_outputs
from tfxla.commands.tune.variants import AS_SAVED, WHOLE
from tfxla.jvm import driver
from tfxla.model.plan import Length, ScaledOutput


def serve(folder, calls):
    with driver.java("dev.tfxla.XlaModel").load(driver.java_path(folder)) as model:
        before = compilations()
        answers = [driving.call(model, inputs, signature) for signature, inputs in calls]
        return answers, compilations() - before


@pytest.fixture
def tuned(jvms, shared_children, tmp_path, monkeypatch):
    """Returns the report, and a function that loads the result and makes calls."""

    def make(name, *, kinds=(), inputs=(), ranges=(), marked=False):
        rig(monkeypatch, *kinds)
        files = [tmp_path / f"{number}.npz" for number in range(len(inputs))]
        for file, x in zip(files, inputs, strict=True):
            np.savez(file, x=x)
        output = tmp_path / "tuned"
        settings = Tuning(inputs=files, ranges=ranges, budget=AMPLE_BUDGET)
        source = exported(name).folder
        if marked:
            rewrite(source, add=True, output=(source := tmp_path / "marked"), verify=False)
        report = tune(source, settings, output=output)
        return report, lambda *calls: jvms.cpu().call(serve, output, calls)

    return make


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(
    ("name", "inputs", "is_marked"),
    [
        ("peak_over_time", [noise(1, 200, 4), noise(1, 400, 4)], True),
        ("centred_ids", [np.full((1, 1), 7), np.full((16, 1), 7)], False),
    ],
)
def test_axis_that_padding_changes_gets_no_buckets(tuned, name, inputs, is_marked):
    report, call = tuned(name, kinds=[WHOLE], inputs=inputs)
    assert (report.plan.batch_buckets, report.plan.axis_buckets) == ((), ())
    assert any("no buckets" in text and "x axis" in text for text in report.warnings)
    assert any("again for each other size of x axis" in w for w in report.warnings) == is_marked
    assert [candidate.status for candidate in report.candidates] == ["timed", "skipped"]
    (answer,), _ = call((None, exported(name).inputs()))
    assert_same(answer, exported(name).outputs())


@pytest.mark.parametrize("one_dnn", ["0", "1"])
def test_output_whose_length_follows_the_inputs_is_trimmed(tuned, one_dnn, monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", one_dnn)
    report, call = tuned("framed", ranges=[SizeRange(["x"], 1, 1000, 4000)])
    (axis,) = report.plan.axis_buckets
    assert axis.outputs == (ScaledOutput("y", 1, Length(1, 320 - 400, 320)),)
    (answer,), compiled = call((None, exported("framed").inputs()))
    assert_same(answer, exported("framed").outputs())
    assert compiled == 0


def test_state_of_the_tuned_signature_is_untouched(tuned):
    report, call = tuned("counting", ranges=[SizeRange(["x"], 0, 1, 4)])
    assert (report.plan.batch_buckets, report.plan.warm_up) == ((), ())
    assert any("changes state, by AssignAddVariableOp" in text for text in report.warnings)
    answers, _ = call(*[(None, {"x": np.zeros((1, 4), np.float32)})] * 2)
    assert [answer["y"][0, 0] for answer in answers] == [1, 2]


def test_state_of_another_signature_is_untouched(tuned):
    source = exported("updatable")
    report, call = tuned("updatable", kinds=[WHOLE], ranges=[SizeRange(["x"], 0, 1, 4)])
    assert (report.winner, report.plan.batch_buckets[-1]) == (WHOLE, 4)
    assert report.plan.warm_up
    assert any("update were not compared, since it changes state" in w for w in report.warnings)
    assert not any("compiles again" in text for text in report.warnings)
    (first, count), compiled = call((None, source.inputs()), ("update", source.inputs()))
    assert_same(first, source.outputs())
    assert (count["y"], compiled) == (3, 0)


def test_signatures_that_the_winner_compiles_get_the_buckets_that_suit_them(tuned):
    source = exported("twice_served")
    report, call = tuned("twice_served", marked=True, ranges=[SizeRange(["x"], 0, 4, 5)])
    assert (report.winner, list(report.plan.other_signatures)) == (AS_SAVED, ["int64_serving"])
    recompiling = [text for text in report.warnings if "size of" in text]
    assert recompiling == ["The signature centred compiles for each new size of x axis 0."]
    wide = {"x": source.inputs()["x"].astype(np.int64)}
    answers, compiled = call(*[(None, source.inputs()), ("int64_serving", wide)] * 3)
    for answer in answers:
        assert_same(answer, source.outputs())
    assert compiled == 0


def test_op_that_xla_gets_wrong_stays_out_of_a_compiled_winner(tuned):
    report, call = tuned("upscaling", kinds=[WHOLE])
    assert report.winner == WHOLE
    (answer,), _ = call((None, exported("upscaling").inputs()))
    assert_same(answer, exported("upscaling").outputs())


def lengths_by(function, shortest, calls):
    def shapes_at(size):
        calls.append(size)
        if size < shortest:
            raise TfxlaError("It is too short.", "")
        return {"fixed": (1, 7), "y": (1, function(size))}

    return shapes_at


def test_any_strided_length_is_found_exactly_and_in_few_calls():
    random = np.random.default_rng(0)
    for _ in range(300):
        scale, divisor = random.choice([1, 1, 2, 3, 256]), random.choice([1, 2, 3, 160, 320])
        if scale > 1 and divisor > 3:
            continue
        window = int(random.integers(1, 500))
        length = Length(int(scale), int(divisor - scale * window), int(divisor))
        least = window + int(random.integers(2000))
        most, calls = least + int(random.integers(320, 20_000)), []
        (found,) = trimmed_outputs(lengths_by(length.at, window, calls), least, most)
        sizes = range(window, most + 1)
        assert (found.name, found.axis) == ("y", 1)
        assert list(map(getattr(found, "length", Length()).at, sizes)) == [*map(length.at, sizes)]
        assert len(calls) < 100


@pytest.mark.parametrize(
    "function", [lambda n: n * n, lambda n: min(n, 64), lambda n: n // 2 * 2, lambda n: 200 - n]
)
def test_any_other_length_is_refused(function):
    with pytest.raises(TfxlaError, match="length of the output y on axis 1"):
        trimmed_outputs(lengths_by(function, 1, []), 8, 128)
