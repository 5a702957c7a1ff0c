import pytest

from support.jvms import observe
from support.models import editing, nodes, ops, read, snapshot, values_of
from tfxla import TfxlaError, rewrite
from tfxla.model.schema import ConfigProto

MARKED = [
    *("speech", "depthwise", "channels_first", "grouped_3d", "keras3"),
    *("marked_everywhere", "half_mean", "jit_scope", "xla_compile"),
]


@pytest.mark.parametrize("name", MARKED)
def test_stripped_model_gives_the_same_answers_without_xla(java, loadable, name):
    model = loadable(name)
    assert java.call(observe, model.folder, model.inputs).used_xla

    assert rewrite(model.folder).changed

    run = java.call(observe, model.folder, model.inputs)
    assert not run.used_xla
    model.check(run.outputs)


@pytest.mark.parametrize("name", MARKED)
def test_second_run_changes_nothing(models, name):
    folder = models(name).folder
    rewrite(folder)
    before = snapshot(folder)
    assert not rewrite(folder).changed
    assert snapshot(folder) == before


def jit_levels(folder):
    configs = [n.attr["config_proto"].s for n in nodes(read(folder)) if "config_proto" in n.attr]
    return {
        ConfigProto.FromString(c).graph_options.optimizer_options.global_jit_level for c in configs
    }


def jit_compile_values(folder):
    objects = read(folder).meta_graphs[0].object_graph_def.nodes
    return {saved.function.function_spec.jit_compile for saved in objects}


def test_requests_go_and_opt_outs_stay(models):
    folder = models("marked_everywhere").folder
    assert values_of("_XlaMustCompile", folder) == {True, False}
    assert 1 in jit_levels(folder)
    assert jit_compile_values(folder) == {0, 1, 2}

    rewrite(folder)

    assert values_of("_XlaMustCompile", folder) == {False}
    assert jit_levels(folder) == {0}
    assert jit_compile_values(folder) == {0, 2}
    functions = read(folder).meta_graphs[0].graph_def.library.function
    assert sum("_noinline" in function.attr for function in functions) == 2, "the author's own"


def test_every_meta_graph_is_stripped(models):
    folder = models("jit_scope").folder
    report = rewrite(folder)
    assert {edit.place.tags for edit in report.edits} == {("serve",), ("serve", "gpu")}
    assert values_of("_XlaCompile", folder) == {False}


def test_mark_inside_a_function_reference_is_removed(models):
    folder = models("plain").folder
    with editing(folder) as model:
        call = next(node for node in nodes(model) if "f" in node.attr)
        call.attr["f"].func.attr["_XlaMustCompile"].b = True
    assert len(rewrite(folder).edits) == 1
    assert b"_XlaMustCompile" not in (folder / "saved_model.pb").read_bytes()


def test_everything_else_survives(models):
    folder = models("jit_scope").folder
    (folder / "assets.extra").mkdir()
    (folder / "assets.extra" / "notes.txt").write_text("kept")
    unknown_field = b"\xfa\x7f\x0efrom a new TF!"  # field 2047, 14 bytes
    with editing(folder) as model:
        model.MergeFromString(unknown_field)
        next(n for n in nodes(model) if "_XlaCompile" in n.attr).MergeFromString(unknown_field)
    before, files = read(folder), snapshot(folder)

    rewrite(folder)

    after = read(folder)
    assert (folder / "saved_model.pb").read_bytes().count(unknown_field) == 2
    assert {node.name for node in nodes(before)} <= {node.name for node in nodes(after)}
    for old, new in zip(before.meta_graphs, after.meta_graphs, strict=True):
        old.ClearField("graph_def")
        new.ClearField("graph_def")
        assert old == new
    del files["saved_model.pb"]
    assert files.items() <= snapshot(folder).items()


def test_fingerprint_is_not_left_stale(models, tmp_path):
    folder = models("speech").folder
    assert (folder / "fingerprint.pb").exists()
    rewrite(folder, output=tmp_path / "copy")
    rewrite(folder)
    assert not (folder / "fingerprint.pb").exists()
    assert not (tmp_path / "copy" / "fingerprint.pb").exists()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("xla_only", r"XlaSelfAdjointEig .*signature serving_default > .* > product"),
        ("jax_linear_algebra", r"(?s)XlaCallModule.*(lapack_spotrf|cholesky).*whiten"),
    ],
)
def test_op_that_only_xla_runs_is_refused_with_the_way_to_it(models, name, expected):
    folder = models(name).folder
    before = snapshot(folder)
    with pytest.raises(TfxlaError, match=expected):
        rewrite(folder)
    assert snapshot(folder) == before


def test_such_an_op_outside_the_signatures_is_a_warning(models):
    report = rewrite(models("xla_only_unused").folder)
    assert report.changed
    assert "XlaSelfAdjointEig" in report.warnings[0]


@pytest.mark.parametrize("name", ["speech", "depthwise"])
def test_no_lower_changes_attributes_only_and_still_runs(java, loadable, name):
    model = loadable(name)
    before = ops(model.folder)
    assert not rewrite(model.folder, lower=False).warnings
    assert ops(model.folder) == before
    run = java.call(observe, model.folder, model.inputs)
    assert not run.used_xla
    model.check(run.outputs)


def test_no_lower_warns_and_a_later_strip_finishes_the_job(jvms, models):
    model = models("grouped_3d")
    assert "without --no-lower" in rewrite(model.folder, lower=False).warnings[0]
    with pytest.raises(TfxlaError, match="channels"):
        jvms.cpu().call(observe, model.folder, model.inputs)

    assert {edit.kind for edit in rewrite(model.folder).edits} == {"split"}
    model.check(jvms.cpu().call(observe, model.folder, model.inputs).outputs)
