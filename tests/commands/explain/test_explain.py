"""`tfxla explain` on models that are slow for one known reason."""

import json
import os
import re
import zipfile
from unittest.mock import MagicMock

import numpy as np
import pytest

from support.commands import report
from support.jvms import skipping_where_unavailable
from support.models import snapshot
from testbed import stand_in_gpu
from testbed.models import exported
from tfxla import rewrite
from tfxla.commands.explain import experiments, hlo, indexing, slow_compilation, trial
from tfxla.commands.explain.experiments import Attempt
from tfxla.commands.explain.report import Cause, Timing
from tfxla.commands.explain.trial import Trial


@pytest.fixture(autouse=True)
def clock_that_counts_work(shared_children, monkeypatch):
    """Every experiment really runs, but its seconds are counted from the size of the work."""
    real_compilations, real_measure = Trial.compilations, Trial.measure

    def compilations(it):
        names = [name for name, _ in real_compilations(it)]
        programs = hlo.programs(it.dump)[::-1][: len(names)][::-1]  # start-up may have dumped one
        sizes = (len(list(hlo.instructions(file))) for file in programs)
        return [(name, size / 500) for name, size in zip(names, sizes, strict=True)]

    def measure(it, subject):
        timing = real_measure(it, subject)
        if timing.stopped:
            return timing
        ops = [op for file in hlo.programs(it.dump) for op in hlo.instructions(file)]
        call = 1e-4 + sum(indexing._count(op) for op in ops if len(op.operands) > 1) / 1e5
        load = (subject.folder / "saved_model.pb").stat().st_size / 1e7
        return Timing(load, timing.compilation + call, timing.compilation, call)

    monkeypatch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=0")  # nothing needs speed
    monkeypatch.setattr(Trial, "compilations", compilations)
    monkeypatch.setattr(Trial, "measure", measure)
    monkeypatch.setattr(trial, "_STEADY_SECONDS", 0)
    monkeypatch.setattr(experiments, "_SPARE_SECONDS", 600)


@pytest.fixture
def explain(cli_report):
    return lambda folder, *options: cli_report("tfxla", "explain", folder, *options)


def kinds(result):
    return [cause["kind"] for cause in result["causes"]]


def inputs_option(path, **arrays):
    np.savez(path, **arrays)
    return "--inputs", path


def test_model_that_only_recompiles_has_no_cause_and_is_left_alone(cli, models):
    folder = models("speech").folder
    before = snapshot(folder)
    result = cli("tfxla", "explain", folder, "--verbose")
    assert "Each new shape compiles" in result.out.splitlines()[0]
    assert "Healthy" not in result.out
    assert "Compiled parts: 1" in result.out
    assert "pos_conv_embed" in result.out
    assert "nothing marks it for XLA" in result.out
    assert "Running the model as it is" in result.err
    assert snapshot(folder) == before


@pytest.mark.parametrize(
    ("name", "kind", "where", "detail", "remedy"),
    [
        pytest.param(
            "normalised_constant",
            "constant",
            "l2_normalize",
            "19.0 MB",
            "--add",
            marks=pytest.mark.long,
        ),
        pytest.param(
            "summed_constant", "constant", "Sum", "80.0 MB", "--add", marks=pytest.mark.long
        ),
        ("block_scatter", "scatter", "TensorScatterUpdate", "640,000 constant", "--add"),
        ("window_scatter", "scatter", "paste", "20,000 indices", "tf.slice"),
        ("unrolled", "unrolled", "step/", "repeat 150 times", "tf.while_loop"),
        ("jax_captured", "constant", "XlaCallModule", "4.2 MB", "Export again"),
        ("shape_from_value", "recompilation", "input count", "new value", "fix it at export"),
    ],
)
def test_cause_is_named(explain, name, kind, where, detail, remedy):
    (cause,) = explain(exported(name).folder)["causes"]
    assert cause["kind"] == kind
    assert where in cause["where"]
    assert detail in cause["detail"]
    assert remedy in cause["remedy"]
    assert cause["seconds"] > 0


def test_gather_with_indices_from_the_caller_is_timed_alone(explain, tmp_path):
    ids = np.ones((40, 50), np.int32)
    names = ("input_ids", "attention_mask", "token_type_ids")
    inputs = inputs_option(tmp_path / "inputs.npz", **dict.fromkeys(names, ids))
    result = explain(exported("text").folder, "--mode", "compile", *inputs)
    assert kinds(result) == ["gather", "gather"]
    for cause, experiment in zip(result["causes"], result["experiments"], strict=True):
        assert "Gather" in cause["where"]
        assert cause["detail"].startswith("2,000 indices")
        assert "tf.slice" in cause["remedy"]
        assert experiment["name"] == "a gather of that size alone"
        assert (cause["seconds"], cause["per"]) == (pytest.approx(0.0201), "call")


def test_advice_for_jax_works(explain):
    result = explain(exported("jax_with_variables").folder)
    assert [part["kind"] for part in result["compiled"]] == ["op"]
    assert not result["causes"]


@pytest.mark.slow
@pytest.mark.long
def test_frozen_encoder_on_audio_of_varying_length(explain, tmp_path):
    options = [
        word
        for length in (8000, 12_000)
        for word in inputs_option(tmp_path / f"{length}.npz", audio=np.ones((1, length), "f"))
    ]
    result = explain(exported("frozen_hubert").folder, *options)
    causes = {cause["kind"]: cause for cause in result["causes"]}
    assert causes["recompilation"]["where"] == "input audio"
    assert "[1, 12000]" in causes["recompilation"]["detail"]
    assert "large ones" in causes["constant"]["detail"]
    assert not result["warnings"]


@pytest.mark.slow
@pytest.mark.long
def test_runaway_code_generation_is_narrowed_down(explain, tmp_path, monkeypatch):
    def measure(it, subject):  # as it is, it would compile for minutes
        if it.dump.parent.name == "1-the-model-as-it-is":
            it.stopped = "time"
            return Timing(load=1, first_call=120, stopped="time")
        flags.append(it.java.call(os.getenv, "XLA_FLAGS"))
        return counted(it, subject)

    counted, flags = Trial.measure, []
    monkeypatch.setattr(Trial, "measure", measure)
    rewrite(
        exported("minilm").folder, add=True, target="0.4.0", output=tmp_path / "model", verify=False
    )
    ids = np.ones((1, 33), np.int32)
    inputs = inputs_option(tmp_path / "inputs.npz", input_ids=ids, attention_mask=ids)
    result = explain(tmp_path / "model", *inputs, "--tf-java", "0.4.0")
    (cause,) = result["causes"]
    assert cause["kind"] == "codegen"
    assert "cheapCodeGeneration" in cause["remedy"]
    assert re.search(r"in \d+ parts .* the slowest being \S+/encoder/layer_", cause["detail"])
    assert [each["name"] for each in result["experiments"]] == [
        "in parts",
        "with cheaper LLVM passes",
    ]
    assert [slow_compilation.CHEAP_CODE in each for each in flags] == [False, True]
    assert not result["warnings"]


def test_call_that_never_ends_is_stopped_and_no_remedy_is_claimed(explain, monkeypatch):
    def call(it, inputs):
        it.java.timeout = 0.2  # after the load, which takes as long as it takes
        return real_call(it, inputs)

    real_call = Trial.call
    monkeypatch.setattr(Trial, "call", call)
    result = explain(exported("steady_but_endless").folder)
    timings = [each["timing"] for each in (result, *result["experiments"])]
    assert [timing["stopped"] for timing in timings] == ["time"] * 3
    assert kinds(result) == ["compilation"]


@pytest.mark.parametrize(
    ("compiling", "cheaper", "unfolded", "expected"),
    [
        (4.9, 1, 1, []),
        (10, 5, 1, ["codegen"]),
        (10, 6, 5, ["constant"]),
        (10, 6, 6, ["compilation"]),
    ],
)
def test_remedy_must_halve_a_slow_compilation(compiling, cheaper, unfolded, expected):
    def taking(seconds):
        return Timing(0, seconds, seconds, 0.01)

    def run(name, flags):
        return Attempt(name, taking(cheaper if flags == slow_compilation.CHEAP_CODE else unfolded))

    runner = MagicMock(baseline=taking(compiling), run=run, compiled_sites=list)
    found = slow_compilation.investigate(runner, explained=0)
    assert [each.kind for each in found if isinstance(each, Cause)] == expected


def test_model_that_hits_the_memory_limit_is_not_healthy(explain, monkeypatch):
    monkeypatch.setattr("tfxla.jvm.process._WATCH_SECONDS", 0.001)  # however quick the load
    result = explain(exported("plain").folder, "--memory-limit", "0.05")
    assert result["timing"]["stopped"] == "memory"
    assert kinds(result) == ["limit"]


def test_clusters_are_counted_and_a_new_shape_is_blamed(explain, tmp_path):
    model = exported("plain")
    x = model.inputs()["x"]
    options = [*inputs_option(tmp_path / "a.npz", x=x), *inputs_option(tmp_path / "b.npz", x=x[:1])]
    result = explain(model.folder, "--mode", "auto", *options)
    assert {part["kind"] for part in result["compiled"]} == {"cluster"}
    assert [(cause["kind"], cause["where"]) for cause in result["causes"]] == [
        ("recompilation", "input x")
    ]


def test_ops_that_fall_back_from_a_gpu_are_listed(explain):
    with skipping_where_unavailable():
        plugin = stand_in_gpu.build()
    result = explain(exported("plain").folder, "--plugin", plugin)
    assert not result["compiled"]
    assert any("MatMul" in op["op"] and op["fell_back_to_cpu"] for op in result["uncompiled"])


def test_bundle_holds_dumps_and_nothing_private(cli, tmp_path):
    model, bundle = exported("speech"), tmp_path / "bug.zip"
    audio = np.full_like(model.inputs()["audio"], 0.7654321)
    inputs = inputs_option(tmp_path / "inputs.npz", audio=audio)
    env = {**os.environ, "API_TOKEN": "hunter2", "TF_ENABLE_ONEDNN_OPTS": "0"}
    result = report("tfxla", "explain", model.folder, *inputs, "--bundle", bundle, env=env)
    assert "may hold the model's constants" in result["warnings"][-1]
    with zipfile.ZipFile(bundle) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert json.loads(files["report.json"])["compiled"] == result["compiled"]
    assert json.loads(files["system.json"])["environment"]["TF_ENABLE_ONEDNN_OPTS"] == "0"
    assert any(b"convolution" in text for name, text in files.items() if "/hlo/" in name)
    assert all(name.endswith((".json", ".txt")) for name in files)
    for secret in (b"hunter2", b"0.76543", audio.tobytes()[:16]):
        assert secret not in b"".join(files.values())

    shown = cli("tfxla", "explain", model.folder, "--bundle", bundle, status=1).err
    assert "exists already" in shown


def test_bad_input_is_refused(cli, tmp_path):
    folder = exported("plain").folder
    wrong = inputs_option(tmp_path / "wrong.npz", y=np.ones(1))
    assert "The file lacks x" in cli("tfxla", "explain", folder, *wrong, status=1).err
    assert "no signature" in cli("tfxla", "explain", folder, "--signature", "x", status=1).err
    cli("tfxla", "explain", folder, "--time-limit", "0", status=2)
