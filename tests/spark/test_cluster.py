"""tfxla-spark through spark-submit, on two executor processes, against answers from one JVM."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from support.clusters import (
    BOTH_EXECUTORS_FIRST,
    TEXTS,
    assert_answers,
    each_alone,
    gpu_scheduling,
    libraries,
    read_rows,
    write_lines,
    write_texts,
)
from support.jvms import skipping_where_unavailable
from support.manual import examples
from support.serving import TEXT_INPUTS
from testbed import stand_in_cuda
from testbed.models import exported, tensorflow_text
from testbed.spark import SCALA, Spark
from tfxla import inspect
from tfxla.jvm.classpath import classpath, resolve
from tfxla.model.files import digest
from tfxla.model.folder import locate
from tfxla.model.plan import Hardware, Plan, ProcessSettings, SessionSettings
from tfxla.runtimes.releases import DEFAULT_VERSION

pytestmark = pytest.mark.slow

*OLDER, NEWEST = SCALA
VERSIONS = [*(pytest.param(each, marks=pytest.mark.long) for each in OLDER), NEWEST]
MODELS = ("text", "every_type", "mixes_rows", "with_total", "speech", "vocabulary")
CLIPS = [np.random.default_rng(n).normal(size=(1, 400 + n % 3 * 150)) for n in range(18)]
# The addresses of each of two workers, and a task's share.
GPUS = {"3.5.10": (["3"], ["1"], 0.5), "4.3.0": (["0", "1"], ["2", "3"], 1)}


def unverified(spark):
    """The JVM's verifier takes seconds over Spark's classes. It could reject ours only on a Spark
    that they were not compiled against, so it runs there."""
    sides = ("driver", "executor") if spark.version == "3.5.10" else ()
    options = "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
    return {f"spark.{side}.extraJavaOptions": options for side in sides}


@pytest.fixture(scope="module", params=VERSIONS)
def spark(request, tmp_path_factory):
    with skipping_where_unavailable():
        spark = Spark(request.param, tmp_path_factory.mktemp("spark"))
    for name in MODELS:
        (spark.folder / name).symlink_to(exported(name).folder)
    example = spark.folder / "Embed.scala"
    example.write_text(examples("docs/spark.md", "scala")[0])
    spark.build([Path(__file__).with_name("Scenarios.java"), example], libraries())

    write_texts(spark.folder / "text.json", "ids", "mask", "kinds")
    write_texts(spark.folder / "tokens.json", "ids", *TEXT_INPUTS[1:])
    write_lines(spark.folder / "speech.json", ({"audio": clip[0].tolist()} for clip in CLIPS))
    (spark.folder / "words").mkdir()
    (spark.folder / "words/0.txt").write_text(
        "\n".join(exported("vocabulary").inputs()["words"].astype(str))
    )
    return spark


@pytest.fixture(scope="module")
def shown(spark):
    # Its size spans several broadcasts, and the job reads it back.
    large = shutil.copytree(exported("mixes_rows").folder, spark.folder / "large")
    (large / "assets/deep").mkdir(parents=True)
    (large / "assets/deep/noise").write_bytes(np.random.default_rng(0).bytes(20 << 20))
    settings = {
        **unverified(spark),
        **BOTH_EXECUTORS_FIRST,
        **gpu_scheduling(spark.folder, *GPUS[spark.version]),
        "spark.executor.memory": "768m",
        "spark.executorEnv.XLA_FLAGS": "--xla_dump_to=dump",
    }
    application = ["--class", "Scenarios", "application.jar", "text", "tokens.json", "vectors"]
    printed = spark.submit("local-cluster[2,2,768]", libraries(), settings, *application)
    log = (spark.folder / "driver.log").read_text()
    return dict((line.partition(" ")[::2] for line in printed.splitlines()), log=log)


@pytest.fixture(scope="module")
def expected(jvms):
    return jvms.cpu().call(each_alone, exported("text").folder, TEXTS)


@pytest.mark.parametrize("job", ["text", "after_loss"])
def test_rows_keep_their_answers_their_columns_and_their_order(shown, expected, job):
    rows = json.loads(shown[job])
    assert_answers(rows, expected, hidden="hidden", pooled="pooled")
    assert [row["id"] for row in rows] == list(reversed(range(len(TEXTS))))
    assert rows[-2]["kept.name"] == {"day": "2020-02-29", "of": {"1": "x"}}
    assert '"twice":-1,"twice":2' in shown[job]
    assert shown["schema"].endswith("hidden:array<array<float>>,pooled:array<float>>")


def test_an_executor_was_lost_and_replaced(spark, shown):
    before, after = ({pid for pid, _ in json.loads(shown[n])} for n in ("dumped", "protobuf"))
    assert (spark.folder / "halted").exists()
    assert len(before - after) == len(after - before) == 1


def test_each_executor_loads_once_and_compiles_each_bucket_once(shown):
    assert json.loads(shown["counts"]) == json.loads(shown["counts_again"]) == [2, 8, 0]
    assert list(dict(json.loads(shown["dumped"])).values()) == ["4", "4"]


def test_close_frees_the_model_and_the_driver_never_loads_tensorflow(spark, shown):
    for moment, count in [("loaded", "1"), ("loaded_after_close", "0")]:
        assert list(dict(json.loads(shown[moment])).values()) == [count, count]
    loading = "Reading SavedModel"
    assert loading in next(spark.folder.glob("work/*/0/stderr")).read_text()
    assert loading not in shown["log"]


def test_close_or_else_the_executors_end_deletes_the_unpacked_model(spark, shown):
    for moment, count in [("unpacked", "1"), ("unpacked_after_close", "0"), ("unclosed", "1")]:
        assert list(dict(json.loads(shown[moment])).values()) == [count, count]
    left = [folder.parent.name for folder in spark.folder.glob("work/*/*/tfxla-*-*-*-*")]
    assert left == [(spark.folder / "halted").read_text()]  # which had no time to delete it


def test_a_large_file_arrives_whole(spark, shown):
    sent = digest(spark.folder / "large/assets/deep/noise")
    assert list(dict(json.loads(shown["large"])).values()) == [sent, sent]


@pytest.mark.gpu
def test_each_executor_keeps_to_one_gpu_of_its_own(spark, shown):
    chosen = sorted(card for _, card in json.loads(shown["cards"]))
    workers = sorted(GPUS[spark.version][:2])
    assert all(card in addresses for card, addresses in zip(chosen, workers, strict=True))
    assert ("on one GPU, and each has 2" in shown["warnings"]) == (len(workers[0]) == 2)


def test_without_buckets_or_xla_the_answers_are_the_same(shown, expected):
    assert_answers(json.loads(shown["uncompiled"]), expected, vector="pooled")
    assert json.loads(shown["uncompiled_counts"])[1] == 0


def test_clips_that_cannot_be_padded_keep_their_answers(jvms, shown):
    clips = [{"audio": clip.astype(np.float32)} for clip in CLIPS]
    rows = [{"id": number, **row} for number, row in enumerate(json.loads(shown["speech"]))]
    assert_answers(
        rows, jvms.cpu().call(each_alone, exported("speech").folder, clips), logits="logits"
    )


def test_every_type_goes_in_and_comes_out(shown):
    for number, row in enumerate(json.loads(shown["numbers"])):
        assert row["bool"] == [number > 1] * number
        for name in ("float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8"):
            assert row[name] == [60 * number] * number
    assert "float64:array<double>,int32:array<int>,int64:array<bigint>" in shown["numbers_schema"]
    assert json.loads(shown["words"])["length"] == [2, 2, 0]
    assert json.loads(shown["words"])["upper"][::2] == ["AB", ""]


def test_a_stream_runs_through_a_model_with_assets(shown):
    rows = [row["y"] for row in json.loads(shown["streamed"])]
    np.testing.assert_allclose(rows, exported("vocabulary").outputs()["y"], atol=1e-4)


def test_a_model_that_mixes_rows_runs_each_alone(shown):
    assert json.loads(shown["unproven"]) == json.loads(shown["alone"]) == [{"y": [0, 0, 0, 0]}] * 5
    # The rows may go to another executor than the one that loaded the model first.
    assert json.loads(shown["alone_counts"]) in ([1, 1, 0], [2, 2, 0])


REFUSALS = {
    "null": "In row 0 of partition 0, the column ids is null. Filter",
    "null_entry": "the column ids holds a null",
    "untied": "input_ids axis 1 is 3 and attention_mask axis 1 is 1",
    "too_large": "holds 4294967297",
    "wrong_size": r"In row 3 .* has 1 entries at depth 1, where the model takes \[4\]",
    "wrong_type": "ids is array<float>, but the input input_ids takes array<int>",
    "missing": "needs one column named mask, and the Dataset has 0",
    "taken": "The column hidden is taken",
    "wrong_fill": "Sharing a batch changes .* correct the XlaAxis",
    "mixes_rows": r"Sharing a batch changes a row's output y .*batchBuckets\(1\)",
    "no_model": "jars is no SavedModel",
    "no_rows": r"top DT_FLOAT \[4\] has no axis of rows",
    "no_input": "has no input z. It has: x",
}


def test_refusals_name_their_cause(shown):
    assert {
        name: shown[name] for name, cause in REFUSALS.items() if not re.search(cause, shown[name])
    } == {}


def test_the_manuals_scala_example(spark, shown, expected):
    assert_answers(read_rows(spark.folder / "vectors"), expected, vectors="hidden")
    assert shown["compilations"] in ("4", "8")


def test_spark_brings_no_protobuf_of_its_own(spark, shown):
    name = "com/google/protobuf/Message.class"
    assert [jar.name for jar in spark.jars if name in zipfile.ZipFile(jar).namelist()] == []
    (ours,) = (jar.name for jar in classpath() if "protobuf" in jar.name)
    assert {Path(origin).name for _, origin in json.loads(shown["protobuf"])} == {ours}


@pytest.mark.long
@pytest.mark.parametrize("spark", [NEWEST], indirect=True)
def test_op_libraries_travel_with_the_model(spark):
    model = exported("tokenizer_and_encoder")
    (finding,) = inspect(model.folder).findings
    files = [tensorflow_text() / it for it in re.findall(r"\S+\.so", finding.remedy)]
    (spark.folder / "texts.txt").write_text("\n".join(model.inputs()["text"].astype(str)))
    job = ["--class", "Scenarios", "application.jar", model.folder, *files]
    settings = {"spark.executor.memory": "768m"}
    rows = json.loads(spark.submit("local-cluster[1,1,768]", libraries(), settings, *job))
    np.testing.assert_allclose([it["pooled"] for it in rows], model.outputs()["pooled"], atol=1e-4)


def with_gpu_plan(parent):
    folder = locate(shutil.copytree(exported("mixes_rows").folder, parent / "planned"))
    settings = (SessionSettings(), ProcessSettings(one_dnn=True))
    hardware = Hardware(DEFAULT_VERSION, "GPU", "any", 1)
    plan = Plan(digest(folder.graph), hardware, ("serve",), "AS_SAVED", *settings, (), (), ())
    folder.plan.parent.mkdir()
    folder.plan.write_bytes(plan.to_bytes())
    return folder.path


@pytest.mark.long
@pytest.mark.gpu
@pytest.mark.parametrize("spark", ["3.5.10"], indirect=True)
def test_past_an_old_protobuf_two_executors_follow_a_plan_on_their_one_card(spark, tmp_path):
    """Each job takes long, so this one has the GPU natives too, on the stand-in driver."""
    (old,) = resolve("Hadoop's protobuf", ("com.google.protobuf", "protobuf-java", "2.5.0", ""))
    settings = {"spark.executor.extraClassPath": str(old), "spark.executor.memory": "768m"}
    settings |= unverified(spark)
    job = ["--class", "Scenarios", "application.jar", with_gpu_plan(tmp_path)]
    with pytest.raises(RuntimeError, match="own protobuf may hide") as failure:
        spark.submit("local-cluster[1,1,768]", libraries(), settings, *job)

    with skipping_where_unavailable():
        machine = {**stand_in_cuda.environment(), "TF_CPP_VMODULE": "process_state=2"}
    settings |= {
        re.search(r"Set (\S+)=true", str(failure.value))[1]: "true",
        **BOTH_EXECUTORS_FIRST,
        **gpu_scheduling(tmp_path, ["1"], ["1"], 0.5),
        **{f"spark.executorEnv.{name}": value for name, value in machine.items()},
    }
    printed = spark.submit("local-cluster[2,2,768]", libraries(gpu=True), settings, *job)
    assert printed == "loads 2\n"
    logs = [log.read_text() for log in max(spark.folder.glob("work/app-*")).glob("*/stderr")]
    assert [list(stand_in_cuda.claims(log)) for log in logs] == [[1], [1]]
    for log in logs:
        assert 0 < stand_in_cuda.claims(log)[1] < 100  # megabytes, of 8,192
        assert "oneDNN custom operations are on" in log  # the plan's flag
