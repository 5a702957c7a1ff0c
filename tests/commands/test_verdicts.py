"""Each command starts with its verdict, is short for a healthy model, and gives sound advice."""

import re
import shutil

import numpy as np
import pytest

from support.jvms import compilations, observe
from support.models import editing
from support.serving import compiling, load
from support.sessions import newest
from support.tuning import AMPLE_BUDGET, rig
from testbed.driving import call, compiled_parts
from testbed.models import exported, run_tensorflow
from tfxla import TfxlaError, inspect, rewrite
from tfxla.commands.tune.variants import FOLDED, STRIPPED

SCREEN = 24


@pytest.mark.parametrize(
    ("command", "verdict", "detail"),
    [
        ("inspect {plain}", "No findings", "No GPU kernel"),
        ("rewrite {speech} --dry-run", "Would rewrite", "__inference_"),
        ("verify {plain} {plain}", "The answers are the same.", "tolerance"),
        ("explain {plain}", "XLA compiles nothing", "nothing marks it"),
        (f"tune {{plain}} --budget {AMPLE_BUDGET}", "Winner: folded.", "Skipped: stripped"),
    ],
)
def test_verdict_comes_first_and_detail_on_request(
    cli, shared_children, monkeypatch, command, verdict, detail
):
    rig(monkeypatch, STRIPPED, FOLDED)
    folders = {name: exported(name).folder for name in ("plain", "speech")}
    words = [word.format(**folders) for word in command.split()]
    short = cli("tfxla", *words).out
    assert short.startswith(verdict)
    assert len(short.splitlines()) <= SCREEN
    assert detail not in short
    assert detail in cli("tfxla", *words, "--verbose").out


def test_inspect_names_the_tensors_and_lists_equal_signatures_once(cli):
    shown = cli("tfxla", "inspect", exported("keras3").folder).out
    assert shown.count("Signature") == 1
    assert "Signature serving_default, also named serve " in shown
    assert "x: float32[?, 6, 6, 4]  (feed serving_default_x:0)" in shown
    (graph,) = inspect(exported("hazards").folder).graphs
    assert {it.name: it.same_as for it in graph.signatures if it.same_as} == {
        "checked": "serving_default"
    }


@newest
@pytest.mark.parametrize("is_rewritten", [False, True])
def test_equal_signatures_compile_once(java, models, is_rewritten):
    model = models("keras3")
    if is_rewritten:
        rewrite(model.folder, add=True, verify=False)
    java.call(serve_both, model)


def serve_both(model):
    with load(compiling().batchBuckets(2, 4), model) as served:
        before = compilations()
        for name in ("serve", "serving_default"):
            model.check(call(served, model.inputs, name))
            assert compiled_parts(served, model.inputs, name)
        assert (served.stats().compilations(), compilations()) == (2, before)


def test_inspect_quotes_no_shape_of_another_model(cli):
    shown = cli("tfxla", "inspect", exported("upscaling").folder, "--verbose").out
    assert "ResizeBilinear gives other values:" in shown


def test_missing_kernel_is_no_matter_of_inputs(cli, shared_children):
    folder = exported("irreplaceable").folder
    assert "does not run on a CPU" in cli("tfxla", "inspect", folder).out.splitlines()[0]
    assert not inspect(exported("replaceable").folder).graphs[0].loads
    for command in (["tune", folder], ["explain", folder], ["verify", folder, folder]):
        shown = "".join(cli("tfxla", *command, status=1))
        assert ("--inputs" in shown, "tfxla inspect" in shown) == (False, True), shown


def test_no_signature_is_offered_where_there_is_none(cli, models):
    with editing(folder := models("plain").folder) as saved:
        saved.meta_graphs[0].signature_def.clear()
    for command in (["tune"], ["explain"], ["rewrite", "--add", "--signature", "x"]):
        shown = cli("tfxla", *command, folder, status=1).err
        assert ("has no signatures" in shown, "Choose" in shown) == (True, False)


def test_folder_whose_name_is_a_pattern(cli, models, tmp_path, shared_children):
    folder = models("speech").folder.rename(tmp_path / "[v1]")
    assert "The answers are the same" in cli("tfxla-rewrite", folder, "--verify").out


def test_advice_on_differing_ops_is_enough(cli, models, jvms):
    folder = models("upscaling_marked").folder
    (finding,) = (it for it in inspect(folder).findings if it.kind == "xla_differs")
    cli(*re.search(r"tfxla-rewrite [\w-]+", finding.remedy)[0].split(), folder, "--no-verify")
    model = models("upscaling")
    model.check(jvms.cpu().call(observe, folder, model.inputs).outputs)


@pytest.mark.parametrize("name", ["marked_in_vain", "value_sized"])
def test_advice_to_strip_makes_the_model_run(models, jvms, name):
    folder = models(name).folder
    errors = [it for it in inspect(folder).findings if it.severity == "error"]
    assert errors
    assert all("tfxla-rewrite" in it.remedy for it in errors)
    rewrite(folder)
    assert inspect(folder).findings == ()
    (spec,) = inspect(folder).graphs[0].signatures[0].inputs
    inputs = {spec.name: np.ones([abs(size) for size in spec.shape], np.float32)}
    assert jvms.cpu().call(observe, folder, inputs).outputs


def test_advice_on_a_model_inside_a_folder_names_it(models, tmp_path):
    (outer := tmp_path / "download").mkdir()
    models("plain").folder.rename(outer / "model")
    with pytest.raises(TfxlaError) as refused:
        inspect(outer)
    assert inspect(refused.value.remedy.removeprefix("Give ").removesuffix(".")).findings == ()


FOLLOW_ADVICE = """
import keras
from transformers import TFAutoModel

for path, folder, code in {!r}:
    exec(code)
"""
WRITE_HUGGING_FACE_FOLDER = """
import sys
from transformers import BertConfig, TFBertModel

sizes = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
model = TFBertModel(BertConfig(vocab_size=9, **sizes))
model(model.dummy_inputs)
model.save_pretrained(sys.argv[1])
"""


@pytest.mark.slow
@pytest.mark.long
def test_advice_on_other_formats_gives_a_model(tmp_path):
    run_tensorflow("-c", WRITE_HUGGING_FACE_FOLDER, str(tmp_path / "bert"))
    keras_file = shutil.copy(exported("other_formats").folder / "model.keras", tmp_path)
    steps = []
    for path, folder in [(tmp_path / "bert", "a"), (keras_file, "b")]:
        with pytest.raises(TfxlaError) as refused:
            inspect(path)
        code = re.search(r"\S+\(path\).*?\)", refused.value.remedy)[0]
        steps.append((str(path), str(tmp_path / folder), code))
    run_tensorflow("-c", FOLLOW_ADVICE.format(steps))
    for folder in ("a/saved_model/1", "b"):
        assert inspect(tmp_path / folder).findings == ()
