"""cross-encoder/ms-marco-MiniLM-L6-v2, as `save_pretrained` exports it, tuned and served."""

import numpy as np
import pytest

from support.children import reuse_children
from support.jvms import compilations
from support.tuning import AMPLE_BUDGET, rig
from testbed import driving
from testbed.models import exported
from tfxla.cli.main import main
from tfxla.commands.tune.variants import IN_PARTS
from tfxla.jvm import driver

pytestmark = pytest.mark.slow


def score(folder, pairs):
    before = compilations()
    with driver.java("dev.tfxla.XlaModel").load(driver.java_path(folder)) as model:
        loaded = compilations()
        scores = [driving.call(model, pair)["logits"][0] for pair in pairs]
        wide = [{name: ids.astype(np.int64) for name, ids in pair.items()} for pair in pairs]
        others = [driving.call(model, pair, "int64_serving")["logits"][0] for pair in wide]
        assert driving.compiled_parts(model, pairs[0])
        assert not model.stats().fallbacks()
        return scores, others, loaded - before, compilations() - loaded


@pytest.mark.long
def test_is_tuned_and_scores_pairs_with_no_compilation_after_load(
    jvms, tmp_path, monkeypatch, capsys
):
    rig(monkeypatch, IN_PARTS)
    reuse_children(monkeypatch, jvms)
    source, tuned = exported("cross_encoder"), tmp_path / "tuned"
    lengths = "input_ids,attention_mask,token_type_ids:1=8..128"
    command = ["tune", source.folder, "--range", lengths, "--budget", AMPLE_BUDGET, "-o", tuned]
    assert main(list(map(str, command))) == 0
    shown = capsys.readouterr().out
    assert "Winner: compiled in parts." in shown, shown
    assert "not compared" not in shown

    padded = source.inputs()
    pairs = [
        {name: ids[None, row, :length].astype(np.int32) for name, ids in padded.items()}
        for row, length in enumerate(padded["attention_mask"].sum(1))
    ]
    assert [pairs[end]["input_ids"].size for end in (0, -1)] == [8, 128]
    scores, others, at_load, afterwards = jvms.cpu().call(score, tuned, pairs)

    expected = source.outputs()["logits"]
    assert expected[-2] > 0 > expected[-1]  # the passage that answers the question, and the other
    np.testing.assert_allclose(scores, expected, atol=1e-3)
    np.testing.assert_allclose(others, expected, atol=1e-3)
    assert (at_load > 0, afterwards) == (True, 0)
