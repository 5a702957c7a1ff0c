"""What `tfxla build` makes of a model, against TensorFlow Java's own kernels."""

import importlib.util
import platform
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

from support.models import assert_same
from testbed.driving import run_model
from testbed.models import exported
from tfxla import Building, TfxlaError, build
from tfxla.jvm import program
from tfxla.passes import program as program_pass

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it builds for AVX2")

NAN, INF = np.nan, np.inf


@pytest.fixture
def call(builder):
    """Gives the outputs, or the message of the exception."""
    return lambda report, **inputs: builder.java.call(
        program.answers, Path(report.output), "", [inputs]
    )[0]


@pytest.fixture
def source(jvms):
    def answer(report, **inputs):
        folder = Path(report.model)
        return jvms.cpu().call(run_model, folder, inputs, signature=report.signature).outputs

    return answer


@pytest.mark.parametrize(
    "name",
    [
        "simulation",
        "keras3_recurrent",
        "streaming_audio",
        "flax_encoder",
        *(
            pytest.param(it, marks=pytest.mark.long)
            for it in ("deep_and_cross", "bidirectional_lstm", "flax_mobile", "flax_recurrent")
        ),
    ],
)
def test_program_answers_as_the_export_for_any_rows(built, call, name):
    model = exported(name)
    report = built(name, inputs=[model.folder.with_name("inputs.npz")])
    assert [it for it in report.warnings if "odd inputs" not in it] == []
    assert report.jar_bytes - report.weight_bytes < 2e6
    for rows in (1, 2, 32, 67):

        def resized(arrays, rows=rows):
            return {k: np.resize(it, (rows, *it.shape[1:])) for k, it in arrays.items()}

        assert_same(call(report, **resized(model.inputs())), resized(model.outputs()))


def test_nan_infinity_and_overflow_are_tensorflows(built, call, source):
    report = built("odd_programs", "extremes")
    x = np.float32(
        [
            [1, NAN, 3, 2],
            [NAN] * 4,
            [NAN, -5, -7, NAN],
            [INF, -INF, 3e9, -3e9],
            [-INF] * 4,
            [99] * 4,
        ]
    )
    got = call(report, x=x)
    assert_same(got, source(report, x=x) | {"overflowed": got["overflowed"]})
    assert got["best"].tolist() == [2, 0, 1, 0, 0, 0]
    assert np.isnan(got["relu"][0]).all()
    assert got["overflowed"][-1].tolist() == [INF] * 4


def test_arithmetic_that_feeds_a_floor_is_exact(built, call):
    report, x = built("odd_programs", "bands"), np.arange(4000, dtype=np.float32).reshape(-1, 4)
    assert call(report, x=x * 41)["y"].tolist() == x.tolist()
    assert (
        call(report, x=x)["z"].tolist() == np.floor(x * np.float32(0.1) + np.float32(0.7)).tolist()
    )


@pytest.mark.parametrize(
    ("signature", "good", "bad", "said"),
    [
        ("serving_default", [4, 5, 6, 7], [5, 0, 0, 0], "an index is out of range at .*Gather"),
        ("quotient", [1, 2, -5, 7], [1, 0, 1, 1], "an integer is divided by zero"),
        ("checked", [1, 2, 3, 99], [1, 2, 3, 100], r"assertion of the model fails at small"),
        ("walk", [0, 1, 2, 0], [0, 1, 3, 0], "an index is out of range at .*while"),
    ],
)
def test_what_tensorflow_rejects_throws(built, call, source, tmp_path, signature, good, bad, said):
    dtype = np.float32 if signature == "checked" else np.int32
    np.savez(tmp_path / "x.npz", x=np.array([good], dtype))
    report = built("odd_programs", signature, inputs=[tmp_path / "x.npz"])
    x = np.array([good] * 33, dtype)
    assert_same(call(report, x=x), source(report, x=x))
    for row in (0, 32):  # in the code for many rows, and in that for one
        odd = x.copy()
        odd[row] = bad
        with pytest.raises(TfxlaError):
            source(report, x=odd)
        assert re.search(said, call(report, x=odd))


@pytest.mark.parametrize(("signature", "least"), [("pick", -3), ("tally", -9)])
def test_a_negative_index_that_tensorflow_takes_is_taken(built, call, source, signature, least):
    report = built("odd_programs", signature)
    for index in (least, -1, 0, 2):
        x = np.int32([[index, 0, 1, 1]])
        assert_same(call(report, x=x), source(report, x=x))
    for index in [3] + [least - 1] * (signature == "pick"):
        assert "out of range" in call(report, x=np.int32([[index, 0, 1, 1]]))


def test_no_index_reads_outside_its_table(built, call):
    report = built("odd_programs")
    for index in (-1, -(2**31), 2**31 - 1, 8):
        for column in range(4):
            x = np.zeros((1, 4), np.int32)
            x[0, column] = index
            assert "out of range" in call(report, x=x)


def test_top_k_orders_zeros_as_tensorflow_and_refuses_nan(built, call, source):
    report, x = built("odd_programs", "top"), np.float32([[-0.0, 0, -1, 0], [1, 3, 2, 3]])
    assert_same(call(report, x=x), source(report, x=x))
    assert "NaN" in call(report, x=np.float32([[1, NAN, 3, 2]]))


def test_every_type_goes_in_and_comes_out(built, call, source):
    report = built("odd_programs", "types")
    inputs = {
        "f": np.float64([[1 + 2**-40, 2], [3, 4]]),
        "n": np.int64([2**40, -1]),
        "u": np.uint8([[0, 128, 255], [1, 2, 3]]),
        "b": np.array([True, False]),
    }
    got, wanted = call(report, **inputs), source(report, **inputs)
    assert {k: it.tolist() for k, it in got.items()} == {k: it.tolist() for k, it in wanted.items()}


def test_rows_that_mix_are_fixed(built, call, source, tmp_path):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    np.savez(tmp_path / "x.npz", x=x)
    report = built("odd_programs", "centred", inputs=[tmp_path / "x.npz"])
    assert "Mean" in report.warnings[0]
    assert_same(call(report, x=x), source(report, x=x))
    assert "has 8 values. Give 12." in call(report, x=x[:2])


def test_a_free_length_comes_from_the_requests(built, call, tmp_path):
    files = [tmp_path / f"{n}.npz" for n in (3, 5)]
    for file in files:
        np.savez(file, x=np.ones((2, int(file.stem)), np.float32))
    for inputs, said in [([], "has free sizes"), (files, "has 2 in the requests")]:
        with pytest.raises(TfxlaError, match=f"(?s){said}.*Give --inputs"):
            built("odd_programs", "any_length", inputs=inputs)
    report = built("odd_programs", "any_length", inputs=files[:1])
    assert call(report, x=np.ones((1, 3), np.float32))["y"].tolist() == [[1, 2, 3]]
    assert call(report, x=np.ones((0, 3), np.float32))["y"].shape == (0, 3)
    assert "Give 3 for each row" in call(report, x=np.ones((1, 5), np.float32))


@pytest.mark.parametrize(
    ("name", "signature", "said"),
    [
        ("odd_programs", "text", r"x: string\["),
        ("odd_programs", "table", "is a lookup table"),
        ("odd_programs", "distinct", r"\(Unique\)"),
        ("odd_programs", "rounded", r"\(Sin\): a later op makes a difference in its last bit"),
        ("kinds_of_state", None, "changes state"),
    ],
)
def test_what_cannot_be_compiled_safely_is_refused_by_name(built, tmp_path, name, signature, said):
    with pytest.raises(TfxlaError, match=f"(?s){said}.*tfxla tune"):
        built(name, signature)
    assert list(tmp_path.iterdir()) == []


def test_a_program_that_answers_otherwise_is_not_written(built, monkeypatch, tmp_path):
    monkeypatch.setattr(program_pass, "keep_exact", lambda _: None)
    with pytest.raises(TfxlaError, match=r"answers otherwise|cannot be built"):
        built("odd_programs", "extremes")
    monkeypatch.setattr(program_pass.ProgramPolicy, "needs_guard", lambda *_: False)
    with pytest.raises(TfxlaError, match=r"(?s)answers otherwise.*where the source fails"):
        built("odd_programs")
    assert list(tmp_path.iterdir()) == []


def test_only_the_runtime_that_is_used_is_linked_with_its_licences(built):
    def names(report):
        return {Path(name).name for name in zipfile.ZipFile(report.output).namelist()}

    plain = {"weights", "avx2.so", "host-x86_64.so", "program.properties"}
    assert names(built("simulation")) == plain
    assert names(built("ranker")) - plain == {"LICENSE-Eigen.txt", "LICENSE-XLA-and-Abseil.txt"}


def test_only_an_earlier_program_is_overwritten(built, tmp_path):
    first = Path(built("simulation").output).read_bytes()
    assert Path(built("simulation").output).read_bytes() == first
    with zipfile.ZipFile(tmp_path / "ranker.jar", "w") as jar:
        jar.writestr("Mine.class", "kept")
    with pytest.raises(TfxlaError, match="exists, and is no program"):
        built("ranker")
    assert zipfile.ZipFile(tmp_path / "ranker.jar").read("Mine.class") == b"kept"


def test_a_dense_model_is_sent_to_tune(built, builder, monkeypatch):
    monkeypatch.setattr(builder, "source_seconds", 1e-6)
    assert "tfxla tune serves it better" in built("simulation").warnings[0]


def test_missing_tools_are_named(monkeypatch, tmp_path):
    folder, find = exported("simulation").folder, importlib.util.find_spec
    with pytest.raises(TfxlaError, match="let one --cpu name that machine's CPU"):
        build(folder, Building(cpus=["arm64"]), output=tmp_path / "a.jar")
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(TfxlaError, match=r"apt-get install g\+\+"):
        build(folder, output=tmp_path / "a.jar")
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda it: None if it == "tensorflow" else find(it)
    )
    with pytest.raises(TfxlaError, match=r"pip install 'tfxla\[build\]'"):
        build(folder, output=tmp_path / "a.jar")
