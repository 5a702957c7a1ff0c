"""Each finding on a real export, with the failure that it predicts where this machine has it."""

import sys

import numpy as np
import pytest

from support.commands import BIN, report, run
from support.jvms import observe
from support.models import editing, nodes, snapshot
from support.sessions import call, soft_placement, stock_bundle
from tfxla import TfxlaError, inspect, rewrite
from tfxla.jvm.process import ChildError

X = {"x": np.ones((2, 4), np.float32)}


def findings(folder, **options):
    return {(f.kind, f.severity) for f in inspect(folder, **options).findings}


@pytest.mark.parametrize(
    "name",
    ["plain", "flat", "stateful", "resaved", "portable_lstm", "text", "words_to_label", "ragged"],
)
def test_healthy_model_has_no_findings(models, name):
    assert not findings(models(name).folder)


def test_marks_come_with_path_layer_and_origin(models):
    folder = models("speech").folder
    before = snapshot(folder)
    (graph,) = inspect(folder).graphs
    assert {mark.holder for mark in graph.marks} == {"call", "function"}
    for mark in graph.marks:
        assert mark.path[0] == "signature serving_default"
        assert mark.path[-1] == "model/pos_conv_embed/PartitionedCall"
        assert (mark.layer, mark.origin) == ("model/pos_conv_embed", "a Keras grouped convolution")
    edits = rewrite(folder, dry_run=True).edits
    assert len(graph.marks) + graph.unreached_marks == sum(e.kind == "mark_removed" for e in edits)
    assert graph.strippable
    assert snapshot(folder) == before

    rewrite(folder)
    assert not findings(folder)
    rewrite(folder, add=True)
    assert {mark.origin for mark in inspect(folder).graphs[0].marks} == {"tfxla-rewrite --add"}


@pytest.mark.parametrize(
    ("name", "origin"),
    [
        ("keras3", "Keras grouped"),
        ("marked_everywhere", "author's jit_compile"),
        ("marked_everywhere", "auto-clustering"),
        ("jit_scope", "jit_scope"),
        ("xla_compile", "xla.compile"),
    ],
)
def test_origins(models, name, origin):
    assert any(origin in mark.origin for mark in inspect(models(name).folder).graphs[0].marks)


def test_add_refuses_on_the_same_findings(models):
    folder = models("stateful").folder
    signatures = inspect(folder).graphs[0].signatures
    assert [s.name for s in signatures if s.compilable] == ["serving_default"]
    assert [s.name for s in signatures if s.compilable_in_parts] == ["note"]
    assert rewrite(folder, add=True, signatures=["note"], dry_run=True).edits
    for signature in (s for s in signatures if not (s.compilable or s.compilable_in_parts)):
        with pytest.raises(TfxlaError) as refusal:
            rewrite(folder, add=True, signatures=[signature.name])
        assert refusal.value.details == tuple(map(str, signature.compile_blockers))


@pytest.mark.parametrize("name", ["plain", "flat", "irreplaceable", "jax_module", "jax_for_both"])
def test_it_knows_which_releases_run_a_model(java, release, models, name):
    folder = models(name).folder
    (graph, *_) = inspect(folder, target=release).graphs
    try:
        java.call(
            observe, folder, X if name != "irreplaceable" else {"x": np.ones((1, 5, 5, 2), "f4")}
        )
    except ChildError as error:
        runs = "No OpKernel" in error.message and bool(graph.no_cpu_kernel)
        loads = runs or "could not load" not in error.message
    else:
        loads = runs = True
    assert graph.loads == loads
    assert any(finding.severity == "error" for finding in graph.findings) != runs


def test_remedy_says_whether_target_helps(models):
    for name, remedy in [
        ("plain", "Run tfxla-rewrite --target 0.4.0"),
        ("irreplaceable", "cannot"),
    ]:
        (finding,) = inspect(models(name).folder, target="0.4.2").findings
        assert remedy in finding.remedy


@pytest.mark.gpu
def test_kernels_that_need_libdevice_are_named_after_stripping_too(cli, models):
    folder = models("speech").folder
    rewrite(folder)
    needing = {
        target: {kernel.op for kernel in inspect(folder, target=target).graphs[0].need_libdevice}
        for target in ("0.4.0", "1.0.0", "1.1.0")
    }
    assert needing == {"0.4.0": set(), "1.0.0": {"Erf"}, "1.1.0": {"Erf"}}
    assert "even without XLA: 2 x Erf" in cli("tfxla", "inspect", folder, "--verbose").out


def test_missing_kernels_by_device(models):
    (graph,) = inspect(models("irreplaceable").folder).graphs
    assert [kernel.op for kernel in graph.no_cpu_kernel] == ["FFTND"]
    (graph,) = inspect(models("stateful").folder).graphs
    assert "LookupTableFindV2" in {kernel.op for kernel in graph.no_gpu_kernel}
    assert not graph.no_cpu_kernel
    assert ("no_kernel", "error") in findings(models("replaceable").folder)


@pytest.mark.parametrize(
    ("name", "expected", "failure"),
    [
        ("jax_for_tpu", ("jax_platform", "error"), "platform"),
        ("marked_in_vain", ("cannot_compile", "error"), "AsString"),
        ("cudnn_rnn", ("cudnn_rnn", "warning"), "CudnnRNN"),
        ("lost_initialiser", ("uninitialised_table", "error"), "Table not initialized"),
        ("value_sized", ("value_sized", "error"), "compile-time constant"),
        ("python_function", ("python_function", "error"), "EagerPyFunc"),
        ("keras3_saved", ("unrestored_variables", "error"), "Could not find variable"),
    ],
)
def test_trap_fails_as_predicted(jvms, models, name, expected, failure):
    folder = models(name).folder
    assert expected in findings(folder)
    (spec,) = inspect(folder).graphs[0].signatures[0].inputs
    inputs = {spec.name: np.ones([abs(size) for size in spec.shape], np.float32)}
    with pytest.raises(ChildError, match=failure):
        jvms.cpu().call(observe, folder, inputs)


def test_jax_modules(models):
    marked = ("xla_marks", "warning")
    assert ("needs_xla", "warning") in findings(models("jax_linear_algebra").folder)
    assert findings(models("jax_module").folder) == {marked, ("jax_platform", "warning")}
    folder = models("jax_for_both").folder
    assert findings(folder) == {marked}
    assert findings(folder, target="1.0.0") == {marked, ("jax_version", "error")}
    assert inspect(folder).graphs[0].strippable
    assert not inspect(models("jax_linear_algebra").folder).graphs[0].strippable
    assert inspect(folder).oldest_release == "1.1.0"

    with editing(folder) as saved:
        for node in (node for node in nodes(saved) if node.op == "XlaCallModule"):
            node.attr["version"].i = 10
    assert ("jax_version", "error") in findings(folder)


def test_int32_variable_matters_under_xla_only(models):
    folder = models("int32_variable").folder
    (finding,) = (it for it in inspect(folder).findings if it.kind == "int32_variable")
    assert {it.reason for it in finding.evidence} == {"uses the int32 variable scale"}
    rewrite(folder)
    assert not findings(folder)
    rewrite(folder, add=True)
    assert "int32_variable" not in {it.kind for it in inspect(folder).findings}


def test_python_code_is_not_sent_to_add(models):
    (finding,) = inspect(models("python_function").folder).findings
    assert "--add" not in finding.remedy


def test_graph_without_tags_or_signatures(models):
    folder = models("flat").folder
    with editing(folder) as saved:
        del saved.meta_graphs[0].meta_info_def.tags[:]
        saved.meta_graphs[0].signature_def.clear()
    assert findings(folder) == {("no_signatures", "warning"), ("no_tags", "warning")}


def call_stock(folder, inputs):
    with stock_bundle(folder, soft_placement().toBuilder().clear().build()) as bundle:
        call(bundle, inputs)


def test_pinned_nodes_need_soft_placement(jvms, models):
    model = models("pinned")
    assert findings(model.folder) == {("pinned_to_gpu", "warning")}
    with pytest.raises(ChildError, match="GPU:0"):
        jvms.cpu().call(call_stock, model.folder, model.inputs)
    model.check(jvms.cpu().call(observe, model.folder, model.inputs).outputs)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("", 0),
        ("--fail-on error", 0),
        ("--fail-on warning", 1),
        ("--fail-on xla_marks", 1),
        ("--fail-on cudnn_rnn", 0),
        ("--fail-on error --target 0.4.0", 1),
    ],
)
def test_findings_can_fail_a_job(cli, models, arguments, status):
    shown = cli("tfxla", "inspect", models("speech").folder, *arguments.split(), status=status)
    assert "in   audio: float32[?, ?]" in shown.out
    assert "model/pos_conv_embed: probably from a Keras grouped convolution" in shown.out


def test_json_fields(models):
    result = report("tfxla", "inspect", models("speech").folder)
    assert result.keys() == {"model", "target", "oldest_release", "warnings", "graphs"}
    (graph,) = result["graphs"]
    assert graph.keys() == {
        *("tags", "tensorflow", "signatures", "marks", "unreached_marks", "strippable", "loads"),
        *("no_cpu_kernel", "no_gpu_kernel", "need_libdevice", "cures", "findings"),
    }
    assert graph["signatures"][0]["inputs"] == [
        {"name": "audio", "dtype": "float32", "shape": [-1, -1]}
    ]
    assert graph["findings"][0].keys() == {"kind", "severity", "message", "remedy", "evidence"}


def test_needs_no_java_and_keeps_names_as_text(models):
    folder = models("hostile_name").folder
    result = run(
        sys.executable, "-X", "importtime", BIN / "tfxla", "inspect", folder, env={"PATH": ""}
    )
    assert r"\x1b[2Jwiped\nline" in result.stdout
    assert "jpype" not in result.stderr
