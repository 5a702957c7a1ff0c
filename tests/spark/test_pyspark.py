"""`tfxla.spark` on a real Spark with two executor processes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.clusters import (
    BOTH_EXECUTORS_FIRST,
    TEXTS,
    assert_answers,
    each_alone,
    write_lines,
    write_texts,
)
from support.jvms import skipping_where_unavailable
from support.manual import examples
from support.serving import TEXT_INPUTS
from testbed.models import exported
from testbed.spark import SCALA, Spark

pytestmark = [pytest.mark.slow, pytest.mark.long]

*OLDER, NEWEST = SCALA
# The last is mostly zeros, which Spark keeps in a sparse vector.
NUMBERS = np.float32([[1, 2, 3, 4], [-1, 0.5, 0, 2], [0, 0, 0, 7]])


@pytest.fixture(
    scope="module", params=[*(pytest.param(it, marks=pytest.mark.long) for it in OLDER), NEWEST]
)
def shown(request, tmp_path_factory):
    with skipping_where_unavailable():
        spark = Spark(request.param, tmp_path_factory.mktemp("pyspark"))
    for name, model in [("model", "by_columns"), ("text", "text"), ("plain", "plain")]:
        (spark.folder / name).symlink_to(exported(model).folder)
    shutil.copy(exported("by_columns").folder.with_name("requests.csv"), spark.folder)
    write_texts(spark.folder / "tokens.json", "ids", *TEXT_INPUTS[1:])
    rows = (
        {"id": n, **dict(zip("abcd", row.tolist(), strict=True))} for n, row in enumerate(NUMBERS)
    )
    write_lines(spark.folder / "numbers.json", rows)
    settings = {
        **BOTH_EXECUTORS_FIRST,
        "spark.executor.memory": "768m",
        "spark.ui.enabled": "false",
    }
    arguments = json.dumps(settings), examples("docs/spark.md", "python")[0]
    printed = spark.run_python(Path(__file__).with_name("pipeline.py"), *arguments)
    return {
        name: json.loads(value) for name, value in (it.split(" ", 1) for it in printed.splitlines())
    }


def test_scalar_columns_feed_inputs_of_one_value(shown):
    np.testing.assert_allclose(
        [row["p"] for row in shown["example"]], exported("by_columns").outputs()["score"], rtol=1e-5
    )


def test_both_executors_compile_each_bucket_once(shown, jvms):
    expected = jvms.cpu().call(each_alone, exported("text").folder, TEXTS)
    assert_answers(shown["text"], expected, hidden="hidden", pooled="pooled")
    assert shown["counts"] == {"loads": 2, "compilations": 4, "fallbacks": 0}


def test_a_saved_pipeline_feeds_vectors_and_keeps_its_mode(shown, jvms):
    calls = [{"x": row[None]} for row in NUMBERS]
    expected = jvms.cpu().call(each_alone, exported("plain").folder, calls)
    assert_answers(shown["pipeline"], expected, answer="y")
    assert shown["pipeline_counts"]["compilations"] > 0
    assert "the column features has 3 entries, where the model takes [4]" in shown["short_vector"]
