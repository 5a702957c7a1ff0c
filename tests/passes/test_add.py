import pytest

from support.jvms import observe
from support.models import snapshot
from tfxla import TfxlaError, rewrite


@pytest.mark.parametrize("name", ["plain", "control_flow", "flat"])
def test_added_model_compiles_and_a_strip_takes_it_back(java, loadable, name):
    model = loadable(name)
    assert not java.call(observe, model.folder, model.inputs).used_xla

    assert rewrite(model.folder, add=True).changed
    assert not rewrite(model.folder, add=True).changed
    run = java.call(observe, model.folder, model.inputs)
    assert run.used_xla
    model.check(run.outputs)

    rewrite(model.folder)
    run = java.call(observe, model.folder, model.inputs)
    assert not run.used_xla
    model.check(run.outputs)


@pytest.mark.parametrize("name", ["speech", "depthwise"])
def test_signature_with_inner_marks_compiles_as_one(java, loadable, name):
    model = loadable(name)
    rewrite(model.folder, add=True)
    run = java.call(observe, model.folder, model.inputs)
    assert (len(run.parts), run.compilations) == (1, 1)
    model.check(run.outputs)


def test_inner_marks_join_the_parts_around_a_branch_on_free_shapes(java, loadable):
    model = loadable("marked_everywhere")
    rewrite(model.folder, add=True)
    run = java.call(observe, model.folder, model.inputs)
    assert (len(run.parts), run.compilations) == (2, 2), "all before the branch, and its own mark"
    model.check(run.outputs)


def test_stripped_model_can_be_compiled_again(jvms, models):
    model = models("channels_first")
    rewrite(model.folder)
    rewrite(model.folder, add=True)
    run = jvms.cpu().call(observe, model.folder, model.inputs)
    assert run.used_xla
    model.check(run.outputs)


def test_only_the_chosen_signature_compiles(java, loadable):
    model = loadable("plain")
    rewrite(model.folder, add=True, signatures=["fixed"])
    assert java.call(observe, model.folder, model.inputs, signature="fixed").used_xla
    assert not java.call(observe, model.folder, model.inputs).used_xla


def test_named_function_compiles_inside_its_signature(java, loadable):
    model = loadable("plain")
    rewrite(model.folder, add=True, functions=["encode"])
    run = java.call(observe, model.folder, model.inputs)
    assert run.used_xla
    assert "/" in run.parts[0], "an inner call"
    model.check(run.outputs)


def test_free_dimensions_are_a_warning(models):
    folder = models("plain").folder
    (warning,) = rewrite(folder, add=True, dry_run=True).warnings
    assert "serving_default has free dimensions in x" in warning
    assert "free" in rewrite(folder, add=True, functions=["encode"], dry_run=True).warnings[0]
    assert not rewrite(folder, add=True, signatures=["fixed"]).warnings


@pytest.mark.parametrize(
    ("name", "choice", "expected"),
    [
        (
            "stateful",
            {"signatures": ["read_asset"]},
            "ReadFile stays outside XLA, since XLA cannot compile it.*: signature read_asset >",
        ),
        ("plain", {"signatures": ["absent"]}, "no signature absent.\n  fixed\n  serving_default"),
        ("plain", {"functions": ["absent"]}, "no function absent"),
    ],
)
def test_what_cannot_compile_is_refused_by_name(models, name, choice, expected):
    folder = models(name).folder
    before = snapshot(folder)
    with pytest.raises(TfxlaError, match=expected):
        rewrite(folder, add=True, **choice)
    assert snapshot(folder) == before
