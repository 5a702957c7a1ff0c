"""A rewrite that changes more than attributes compares the answers without being asked."""

import pytest

from support.models import ops, snapshot
from tfxla import Runtime, TfxlaError, rewrite
from tfxla.jvm import runtime
from tfxla.passes.lowering import widening


@pytest.fixture
def faulty(monkeypatch):
    """Widening swaps a running sum for a running product."""
    copy_attrs = widening.copy_attrs

    def swapping(wide, node, **options):
        wide.op = wide.op.replace("Cumsum", "Cumprod")
        copy_attrs(wide, node, **options)

    monkeypatch.setattr(widening, "copy_attrs", swapping)


def test_a_wrong_result_is_not_written(cli, models, faulty, tmp_path):
    folder = models("narrow_sums").folder
    before = snapshot(tmp_path)
    with pytest.raises(TfxlaError, match=r"(?s)answers otherwise.*_running: .*--accept-diff"):
        rewrite(folder)
    assert snapshot(tmp_path) == before

    shown = cli("tfxla-rewrite", folder, "--accept-differences", "-o", tmp_path / "accepted").out
    assert "The answers differ, as you accepted" in shown
    assert "Running" not in cli("tfxla-rewrite", folder, "--no-verify").err
    assert "Cumprod" in ops(folder)


def test_the_comparison_is_in_the_report(models):
    assert rewrite(models("depthwise").folder).verification.passed


def test_a_plain_strip_starts_no_java(models, monkeypatch):
    monkeypatch.delattr(runtime, "JavaProcess")
    monkeypatch.delattr(Runtime, "is_at_hand")
    report = rewrite(models("speech").folder)
    assert (report.changed, report.verification, report.warnings) == (True, None, ())


@pytest.mark.parametrize(
    ("name", "why"), [("half_sum_of_five", "Give --inputs"), ("noisy_half_sum", "it is random")]
)
def test_what_cannot_be_compared_is_written_unless_verify_was_given(
    cli, models, shared_children, name, why
):
    folder = models(name).folder
    assert "Nothing was written" in cli("tfxla-rewrite", folder, "--verify", status=1).out
    shown = cli("tfxla-rewrite", folder).out
    assert "were not compared" in shown
    assert why in shown
    assert "Rewrote" in shown


def test_nothing_is_fetched_for_it(models, monkeypatch):
    def fetch(*_, **__):
        pytest.fail("a release was asked for")

    monkeypatch.setattr(runtime, "is_fetched", lambda version, gpu: version != "0.5.0")
    monkeypatch.setattr(runtime, "classpath", fetch)
    (warning,) = rewrite(models("depthwise").folder, target="0.5.0").warnings
    assert "0.5.0 is not on this machine" in warning


@pytest.mark.parametrize("arguments", ["--verify", "--rtol 0.1"])
def test_no_verify_excludes_the_options_of_verify(cli, arguments):
    assert "usage:" in cli("tfxla-rewrite", "a", "--no-verify", *arguments.split(), status=2).err
