"""Seeded random convolutions, against the answers that XLA gave for them."""

import re
from collections import Counter

import pytest

from support.jvms import observe
from support.models import editing, nodes, ops, read
from tfxla import TfxlaError, rewrite

# XLA takes long to compile so many convolutions, and its answers are stored with the model.
UNCOMPARED = {"accept_differences": True, "verify": False}


def test_lowered_convolutions_give_xlas_answers(jvms, release, models):
    model = models("convolutions")
    # The table goes by attributes, so it names 3D pools with a stride of 3 whatever their sizes.
    ordinary, odd = rewrite(model.folder, target=release, **UNCOMPARED).warnings
    assert "saved to run under XLA, where AvgPool3D" in ordinary
    assert "NaN in" in odd
    for onednn in (False, True):
        run = jvms.cpu(release, onednn=onednn).call(observe, model.folder, model.inputs)
        assert not run.used_xla
        model.check(run.outputs)
    assert not rewrite(model.folder).changed


def test_the_cases_need_every_rule(jvms, models):
    model = models("convolutions")
    kinds = Counter(edit.kind for edit in rewrite(model.folder, dry_run=True, **UNCOMPARED).edits)
    for kind in ("transposed", "depthwise", "grouped", "undilated", "split", "kept_apart"):
        assert kinds[kind] >= 5, kinds

    warnings = " ".join(rewrite(model.folder, lower=False, **UNCOMPARED).warnings)
    for lack in ("no channels-first kernel", "not support dilation", "not support groups"):
        assert warnings.count(lack) >= 5, lack
    with pytest.raises(TfxlaError, match=r'No OpKernel was registered .*data_format="NCHW"'):
        jvms.cpu().call(observe, model.folder, model.inputs)


def test_undilated_depthwise_conv1d_is_native_at_any_stride(models):
    folder = models("convolutions").folder
    names = read(folder).meta_graphs[0].signature_def["serving_default"].inputs
    assert any(re.search(r"conv1d.*(same|valid)_g[234]i1_k._s[23]_d1", name) for name in names)
    rewrite(folder, **UNCOMPARED)
    strides = {
        tuple(node.attr["strides"].list.i)
        for node in nodes(read(folder))
        if node.op == "DepthwiseConv2dNative"
    }
    assert strides == {(1, 1, 1, 1), (1, 2, 2, 1), (1, 3, 3, 1)}


def test_depthwise_convolution_becomes_the_native_op(models):
    folder = models("depthwise").folder
    rewrite(folder)
    assert "DepthwiseConv2dNative" in ops(folder)
    assert "Conv2D" not in ops(folder)


def test_grouped_convolution_stays_one_op_because_it_is_pinned(jvms, models):
    model = models("speech")
    before = ops(model.folder)
    rewrite(model.folder)
    assert ops(model.folder) == before

    with editing(model.folder) as saved:
        for node in nodes(saved):
            node.attr.pop("_grappler_do_not_remove", None)
    with pytest.raises(TfxlaError, match="Fused conv implementation does not support grouped"):
        jvms.cpu().call(observe, model.folder, model.inputs)


def forget_shapes(folder):
    with editing(folder) as saved:
        for node in nodes(saved):
            node.attr.pop("_output_shapes", None)
        for function in saved.meta_graphs[0].graph_def.library.function:
            function.ClearField("arg_attr")


def test_conv2d_without_recorded_shapes_still_runs(jvms, models):
    model = models("depthwise")
    forget_shapes(model.folder)
    rewrite(model.folder)
    model.check(jvms.cpu().call(observe, model.folder, model.inputs).outputs)


def test_conv3d_without_recorded_shapes_is_a_warning(models):
    folder = models("grouped_3d").folder
    forget_shapes(folder)
    assert "number of channels" in rewrite(folder).warnings[0]


def test_forms_that_only_xla_takes_give_its_answers(java, release, models):
    model = models("xla_forms")
    assert not rewrite(model.folder, target=release).warnings
    run = java.call(observe, model.folder, model.inputs)
    assert not run.used_xla
    model.check(run.outputs)
    assert not rewrite(model.folder).changed


def test_newer_ops_without_a_cpu_kernel_become_older_ones(jvms, models):
    model = models("replaceable")
    with editing(model.folder) as saved:
        for node in saved.meta_graphs[0].graph_def.node:
            if node.op == "PartitionedCall":
                node.attr["_XlaMustCompile"].b = True
    (warning,) = rewrite(model.folder).warnings
    assert "were not compared, since XLA refuses the original" in warning
    assert {"Conv2DBackpropInput", "Conv2DBackpropFilter", "UnsortedSegmentMax"} < {
        *ops(model.folder)
    }
    model.check(jvms.cpu().call(observe, model.folder, model.inputs).outputs)
