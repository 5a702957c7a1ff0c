import os
import zipfile

import numpy as np
import pytest

from support.commands import joined, report
from support.jvms import skipping_where_unavailable
from support.models import assert_same, editing, intake_of, snapshot
from testbed import stand_in_gpu
from testbed.driving import run_model
from tfxla import Runtime, TfxlaError, Verification, rewrite, verify
from tfxla.jvm.classpath import classpath
from tfxla.running.comparison import Output, Tolerances, compare
from tfxla.samples.generated import candidates

pytestmark = pytest.mark.usefixtures("shared_children")


def problem(expected, actual, dtype="float32", **tolerances):
    pair = (Output(dtype, np.array(values, dtype)) for values in (expected, actual))
    return compare("y", *pair, Tolerances(**tolerances)).problem


@pytest.mark.parametrize(
    ("expected", "actual", "dtype", "same"),
    [
        ([1, np.nan, np.inf], [1.0005, np.nan, np.inf], "float32", True),
        ([1], [1.005], "float32", False),
        ([1], [1.005], "float16", True),
        ([1], [1 + 1e-8], "float64", False),
        ([1], [np.nan], "float32", False),
        ([np.inf], [-np.inf], "float32", False),
        ([5, 5, 0], [5, 5, 1e-4], "float32", True),
        ([-1e9, 1, 1], [-1e9, 1, 1.1], "float32", False),
        ([2**62], [2**62 + 1], "int64", False),
        ([-(2**63)], [2**63 - 1], "int64", False),
        ([True], [False], "bool", False),
    ],
)
def test_values_are_compared_by_type(expected, actual, dtype, same):
    assert (problem(expected, actual, dtype) is None) == same


def test_tolerances_can_be_set_by_type():
    assert not problem([1], [1.05], rtol={"float": 0.1})
    assert problem([1], [1.05], rtol={"float": 0.1, "float32": 0.01})
    assert problem([-1], [1], "int32", atol={"float": 5})
    assert not problem([-1], [1], "int32", atol={"int32": 2})


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ("logarithm_without_nans", "differ in being NaN"),
        ("logarithm_nudged", "past the tolerance; error"),
        ("logarithm_widened", "became float64[2, 4]"),
        ("logarithm_flattened", "became float32[8]"),
        ("logarithm_renamed", "is missing from the other model"),
    ],
)
def test_mismatch_exits_1(cli, models, other, expected):
    folders = models("logarithm").folder, models(other).folder
    assert expected in cli("tfxla", "verify", *folders, status=1).out


def test_tolerance_and_inputs_from_the_command_line(cli_report, models, tmp_path):
    np.savez(tmp_path / "one.npz", x=np.full((3, 4), 2.0))
    np.savez(tmp_path / "two.npz", x=np.full((1, 4), 5))
    folders = models("logarithm").folder, models("logarithm_nudged").folder
    files = [word for name in ("one", "two") for word in ("--inputs", tmp_path / f"{name}.npz")]
    result = cli_report(
        "tfxla", "verify", *folders, *files, "--rtol", "float32=0.02", "--atol", "0"
    )
    assert result["passed"]
    for case, x in zip(result["cases"], (2, 5), strict=True):
        (output,) = case["outputs"]
        assert output["error"] == pytest.approx(0.01 * np.log(x), rel=1e-3)
        assert output["tolerance"] == pytest.approx(0.02 * np.log(x), rel=1e-3)
        assert case["guessed_shapes"] == []


@pytest.mark.parametrize("name", ["text", "every_type", "long_window", "stateful"])
def test_generated_inputs_suit_the_model(models, name):
    folder = models(name).folder
    result = verify(folder, folder)
    assert result.passed
    assert {case.status for case in result.cases} == {"same"}


def test_generated_ids_cover_the_vocabulary_and_no_more(models):
    intake = intake_of(models("text").folder)
    first, again, other = (next(candidates(intake, seed)) for seed in (0, 0, 1))
    assert set(first["input_ids"].ravel()) == set(range(7))
    assert set(first["token_type_ids"].ravel()) == {0, 1}
    assert first["attention_mask"].sum(1).tolist() == [16, 12]
    assert (first["input_ids"] == again["input_ids"]).all()
    assert (first["input_ids"] != other["input_ids"]).any()


def test_guessed_audio_is_not_so_short_that_onednn_makes_an_answer_up(jvms, models):
    folder = models("speech").folder
    rewrite(folder)
    first = next(candidates(intake_of(folder), 0))
    off, on = (jvms.cpu(onednn=each).call(run_model, folder, first) for each in (False, True))
    assert off.outputs["logits"].size
    assert_same(on.outputs, off.outputs)


def test_nothing_to_compare_is_a_failure(cli, models):
    folder = models("empty_output").folder
    assert "Nothing could be compared" in cli("tfxla", "verify", folder, folder, status=1).out


def test_randomness_is_named(models):
    folder = models("random_output").folder
    result = verify(folder, folder)
    assert not result.passed
    assert "differs from itself" in result.warnings[0]


def test_mismatch_blocks_the_write(cli, models, tmp_path):
    folder = models("clamped_gather").folder
    before = snapshot(tmp_path)
    for extra in ([], ["-o", tmp_path / "out"]):
        shown = cli("tfxla-rewrite", folder, "--verify", *extra, status=1).out
        assert "is not in [0, 2)" in shown
        assert "Nothing was written" in shown
    assert snapshot(tmp_path) == before


def test_result_runs_on_the_target_and_the_original_where_it_loads(models):
    folder = models("speech").folder
    assert not verify(folder, folder, Verification(target="0.4.0")).passed
    result = report("tfxla-rewrite", folder, "--target", "0.4.0", "--verify")
    assert result["changed"]
    verification = result["verification"]
    assert verification["passed"]
    assert verification["model_runtime"] == "TensorFlow Java 1.1.0"
    assert verification["other_runtime"] == "TensorFlow Java 0.4.0"
    assert verification["cases"][0]["guessed_shapes"] == ["audio"]


def test_own_class_path(models, tmp_path):
    for jar in classpath("0.4.0")[1:]:
        (tmp_path / jar.name).symlink_to(jar)
    own = Verification(Runtime(classpath=f"{tmp_path}{os.sep}*"))
    folder = models("plain").folder
    rewrite(folder, target="0.4.0", output=tmp_path / "old")
    result = verify(folder, tmp_path / "old", own)
    assert result.passed
    assert "original fails on the given class path" in result.warnings[0]


@pytest.mark.gpu
def test_tolerance_follows_the_device_that_a_trace_shows(models):
    folder = models("plain").folder
    with skipping_where_unavailable():
        plugin = str(stand_in_gpu.build())
    on_cpu, on_gpu = (
        verify(folder, folder, Verification(runtime, signatures=["serving_default"])).cases[0]
        for runtime in (Runtime(), Runtime(plugin=plugin))
    )
    assert (on_cpu.device, on_gpu.device) == ("CPU", "GPU")
    assert on_gpu.outputs[0].tolerance > 9 * on_cpu.outputs[0].tolerance


@pytest.mark.gpu
@pytest.mark.parametrize("command", ["verify", "explain", "tune", "rewrite"])
def test_gpu_option_fails_without_a_gpu(cli, models, tmp_path, command):
    folder = models("speech").folder
    before = snapshot(tmp_path)
    words = {
        "verify": ["tfxla", "verify", folder, folder],
        "rewrite": ["tfxla-rewrite", folder, "--verify"],
    }.get(command, ["tfxla", command, folder])
    shown = cli(*words, "--gpu", "--classpath", joined(classpath()), status=1)
    assert "--gpu was given, and TensorFlow finds no GPU" in shown.err
    assert snapshot(tmp_path) == before


@pytest.mark.gpu
def test_gpu_option_fails_if_nothing_ran_there(models):
    folder = models("logarithm").folder
    with editing(folder) as model:
        for node in model.meta_graphs[0].graph_def.node:
            node.device = "/device:CPU:0"
        for function in model.meta_graphs[0].graph_def.library.function:
            for node in function.node_def:
                node.device = "/device:CPU:0"
    with skipping_where_unavailable():
        plugin = str(stand_in_gpu.build())
    runtime = Runtime(gpu=True, classpath=joined(classpath()), plugin=plugin)
    with pytest.raises(TfxlaError, match="ran all of the model on the CPU"):
        verify(folder, folder, Verification(runtime))


def write_bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("x.npy", "w") as file,
    ):
        for _ in range(1025):
            file.write(bytes(1 << 20))


BAD_INPUTS = {
    "missing": (lambda path: None, "does not exist"),
    "not a zip": (lambda path: path.write_text("x"), "not a readable"),
    "pickle": (lambda path: np.savez(path, x=np.array([{}])), "allow_pickle"),
    "wrong name": (lambda path: np.savez(path, z=[1]), r"fits no signature.\n.*takes x: float32"),
    "wrong shape": (lambda path: np.savez(path, x=np.ones((2, 5))), r"takes x: float32\[\?, 4\]"),
    "wrong type": (lambda path: np.savez(path, x=np.full((2, 4), "a")), "signature takes"),
    "bomb": (write_bomb, "unpacks to more"),
}


@pytest.mark.parametrize(("write", "expected"), BAD_INPUTS.values(), ids=BAD_INPUTS)
def test_bad_inputs_file_is_named(models, tmp_path, write, expected):
    folder = models("logarithm").folder
    write(tmp_path / "inputs.npz")
    with pytest.raises(TfxlaError, match=expected):
        verify(folder, folder, Verification(inputs=[tmp_path / "inputs.npz"]))


@pytest.mark.parametrize("arguments", ["--rtol -1", "--atol x=1", "--rtol nan", "--seed -1"])
def test_wrong_usage_exits_2(cli, arguments):
    assert "usage:" in cli("tfxla", "verify", "a", "b", *arguments.split(), status=2).err
