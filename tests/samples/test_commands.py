"""What the commands make of real requests, and of a model's own tables."""

import base64
import json

import numpy as np
import pytest

import tfxla
from support.models import intake_of
from support.sessions import newest
from support.tuning import AMPLE_BUDGET, rig
from testbed.models import exported
from tfxla.commands.tune import runner, search
from tfxla.commands.tune.variants import WHOLE
from tfxla.model.folder import WARM_UP_FILE
from tfxla.samples.generated import candidates
from tfxla.samples.given import given_samples
from tfxla.testing import assert_nothing_compiles, assert_outputs_match, assert_used_xla

pytestmark = pytest.mark.usefixtures("shared_children")


def without_warm_up(model):
    (model.folder / WARM_UP_FILE).unlink()
    return model.folder


@pytest.mark.parametrize("name", ["by_columns", "by_examples"])
def test_verify_finds_two_swapped_words_without_any_request(models, name):
    folder, swapped = without_warm_up(models(name)), models(f"{name}_swapped").folder
    same = tfxla.verify(folder, folder)
    assert (same.passed, {case.status for case in same.cases}) == (True, {"same"})
    assert "different" in {case.status for case in tfxla.verify(folder, swapped).cases}


@newest
def test_generated_keys_are_in_every_kind_of_table(tfxla_serve):
    folder = exported("every_table").folder
    model = tfxla_serve(folder)
    found = model(next(candidates(intake_of(folder), 0)))
    assert {name: min(it) >= 0 for name, it in found.items()} == {
        "word": True,
        "seen": True,
        "id": True,
    }
    parsed = model.signatures["parse"](next(candidates(intake_of(folder, "parse"), 0)))
    assert (parsed["pair"].shape, set(parsed["tags"])) == ((2, 2), {0, 1, 2})


def test_verify_and_explain_use_the_warm_up_file(models):
    folder = models("by_examples").folder
    case = tfxla.verify(folder, folder).cases[0]
    assert (case.inputs_file, case.inputs[0].shape) == (str(folder / WARM_UP_FILE), (12,))
    report = tfxla.explain(folder)
    assert (report.inputs[0].shape, report.guessed_shapes) == ((12,), ())


@pytest.mark.parametrize("name", ["by_columns", "by_examples"])
def test_expected_outputs_are_compared(cli, name):
    folder, swapped = exported(name).folder, exported(f"{name}_swapped").folder
    options = [
        "--inputs",
        folder.with_name("requests.csv"),
        "--expect",
        folder.with_name("outputs.npz"),
    ]
    assert cli("tfxla", "verify", folder, *options).out.startswith("The answers are the same.")
    assert "4 of 12 values are past" in cli("tfxla", "verify", swapped, *options, status=1).out
    assert "either OTHER or" in cli("tfxla", "verify", folder, folder, *options, status=2).err


def test_expected_rows_follow_a_table_through_its_calls(tmp_path):
    model = exported("by_columns")
    header, *rows = model.folder.with_name("requests.csv").read_text("utf-8").splitlines()
    (tmp_path / "rows.csv").write_text("\n".join([header, *rows * 3]), "utf-8")
    scores = np.tile(model.outputs()["score"].astype(float), (3, 1))
    settings = tfxla.Verification(inputs=[tmp_path / "rows.csv"], expect=tmp_path / "y.npz")

    def statuses(*unnamed, **named):
        np.savez(tmp_path / "y.npz", *unnamed, **named)
        return [case.status for case in tfxla.verify(model.folder, settings=settings).cases]

    assert statuses(scores) == ["same", "same"]
    assert statuses(score=scores[:-1]) == statuses(score=[*scores, [0]]) == ["same", "different"]
    scores[33] += 0.01
    assert statuses(score=scores) == ["same", "different"]
    with pytest.raises(tfxla.TfxlaError, match="not the model's outputs"):
        statuses(score=scores, label=scores)


@pytest.fixture
def rigged(monkeypatch):
    rig(monkeypatch, WHOLE)
    monkeypatch.setattr(runner, "_LOAD_TEST_SECONDS", (0, 0))
    monkeypatch.setattr(runner, "_JIT_ROUNDS", 0)
    monkeypatch.setattr(search, "variations_for_callers", lambda _: [])


def stored_values(folder):
    plan = json.loads((folder / "assets.extra/tfxla.json").read_text())
    (call,) = plan["signatures"]["serving_default"]["warm_up"]
    return {name: list(map(base64.b64decode, it.get("values", ()))) for name, it in call.items()}


@newest
@pytest.mark.usefixtures("rigged")
@pytest.mark.parametrize("source", ["its warm-up file", "a table"])
def test_a_model_of_examples_is_tuned_for_callers(tfxla_serve, models, tmp_path, source):
    model, table = models("by_examples"), exported("by_examples").folder.with_name("requests.csv")
    inputs = [table] if source == "a table" and without_warm_up(model) else []
    settings = tfxla.Tuning(inputs=inputs, callers=2, budget=AMPLE_BUDGET)
    report = tfxla.tune(model.folder, settings, output=tmp_path / "tuned")
    assert report.plan.max_wait_us, report.warnings
    assert report.plan.batch_buckets[-1] == (2 if inputs else 32)
    served = tfxla_serve(tmp_path / "tuned")
    (samples,) = given(table, model.folder)
    with assert_nothing_compiles(served):
        answers = served.call_together(it.inputs for it in samples)
    model.check({"score": np.concatenate([it["score"] for it in answers])})
    assert_used_xla(served.trace(samples[0].inputs))
    real = {it.inputs["examples"].item() for it in samples}
    assert real.isdisjoint(stored_values(tmp_path / "tuned")["examples"])


def given(table, folder):
    return given_samples([table], folder, [intake_of(folder)], 1).samples.values()


@newest
@pytest.mark.usefixtures("rigged")
def test_a_plan_holds_a_real_request_only_if_asked(cli, tfxla_serve, models, tmp_path):
    folder = models("parsed_numbers").folder
    (table := tmp_path / "x.csv").write_text("text,scale\n1.5;2.5,3\n")
    command = ["tfxla", "tune", folder, "--inputs", table, "--budget", AMPLE_BUDGET, "-o"]
    assert "unless you add --keep-inputs" in cli(*command, tmp_path / "private").out
    assert "values" not in (tmp_path / "private/assets.extra/tfxla.json").read_text()

    assert "no warm-up" not in cli(*command, tmp_path / "kept", "--keep-inputs").out
    assert stored_values(tmp_path / "kept") == {
        "text": [b"1.5;2.5"],
        "scale": [np.float32(3).tobytes()],
    }
    served = tfxla_serve(tmp_path / "kept")
    with assert_nothing_compiles(served):
        assert_outputs_match(served(text=["1;2"], scale=[0]), {"y": [[1, 1]]})
    assert served.stats().compilations == 1
