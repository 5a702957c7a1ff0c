"""`verify` on zeros, a constant, whole numbers, non-finite values and inputs that are rejected."""

import numpy as np
import pytest

from testbed.models import exported
from tfxla import Verification, rewrite, verify
from tfxla.commands.verify import runs

pytestmark = pytest.mark.usefixtures("shared_children")


def compared(model, other, **settings):
    return verify(exported(model).folder, exported(other).folder, Verification(**settings))


def statuses(case):
    return {odd.values: odd.status for odd in case.odd}


@pytest.mark.parametrize(
    ("other", "values"),
    [
        ("doubling_but_zeros", "zeros"),
        ("doubling_but_constants", "a constant"),
        ("doubling_but_whole_numbers", "whole numbers"),
        ("doubling_but_nan", "NaN"),
        ("doubling_but_infinities", "infinities"),
    ],
)
def test_a_difference_that_random_values_miss_is_found(cli, other, values):
    shown = cli("tfxla", "verify", exported("doubling").folder, exported(other).folder, status=1)
    assert "error 0," in shown.out
    assert f"different on {values}: y: " in shown.out


def test_a_healthy_model_gets_one_more_line(cli):
    folder = exported("doubling").folder
    lines = cli("tfxla", "verify", folder, folder, "--verbose").out.splitlines()
    assert lines[-1] == "  odd  the same on zeros, a constant, whole numbers, NaN, infinities"
    assert len(lines) == 6


def test_what_the_original_rejects_must_be_rejected():
    (case,) = compared("looking_up", "looking_up").cases
    assert (case.status, statuses(case)["an index out of range"]) == ("same", "same")
    report = compared("looking_up", "looking_up_marked")
    assert not report.passed
    assert "the original rejects it" in report.cases[0].odd[-1].problem


def test_a_rejected_file_is_an_outcome_but_proves_nothing_alone(tmp_path):
    good, bad = tmp_path / "good.npz", tmp_path / "bad.npz"
    np.savez(good, x=[1, 2])
    np.savez(bad, x=[1, 60])
    assert compared("looking_up", "looking_up", inputs=[good, bad]).passed
    assert not compared("looking_up", "looking_up", inputs=[bad]).passed
    assert compared("looking_up", "looking_up_marked", inputs=[bad]).cases[0].status == "different"


@pytest.mark.parametrize(
    ("name", "op", "values"),
    [
        ("looking_up_marked", "an index out of range in GatherV2", "an index out of range"),
        ("to_bytes_marked", "cannot hold in Cast", "whole numbers"),
    ],
)
def test_xlas_answer_to_an_odd_input_does_not_block_a_strip(models, name, op, values):
    report = rewrite(models(name).folder, verify=True)
    assert report.changed
    assert statuses(report.verification.cases[0])[values] == "skipped"
    assert "gives XLA's answer" in report.verification.warnings[0]
    assert op in report.warnings[0]


@pytest.mark.parametrize("name", ["branches_of_two_ranks", "loops_in_a_row", "shuffling"])
def test_a_strip_that_cures_a_model_is_verified(models, name):
    report = rewrite(models(name).folder, verify=True)
    assert report.changed
    assert report.verification.cases[0].outputs[0].error == 0
    assert "XLA refuses the original" in report.verification.warnings[0]


def test_an_input_that_never_ends_has_not_passed(monkeypatch):
    monkeypatch.setattr(runs, "_ODD_SECONDS", 1)
    report = compared("endless_on_zeros", "endless_on_zeros")
    assert report.passed
    assert statuses(report.cases[0]) == {"zeros": "skipped"}
