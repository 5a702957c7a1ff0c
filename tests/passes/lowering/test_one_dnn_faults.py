"""What a strip keeps from oneDNN. Some faults need a certain CPU, so the graph is checked too."""

import numpy as np
import pytest

from support.jvms import observe
from support.models import nodes, read
from support.passes import tuned_variants
from support.platforms import needs_one_dnn
from testbed.driving import run_model
from testbed.models import exported
from tfxla import rewrite
from tfxla.commands.tune.variants import FOLDED, STRIPPED
from tfxla.graph.index import Graph
from tfxla.model.schema import dtype_name
from tfxla.passes.lowering.convolution import DEPTHWISE, Convolution
from tfxla.passes.speed.algorithms import CACHED, PLAIN


def depthwise_widths(folder):
    """Of the convolutions with one input channel in each group, on a stride of 1."""
    sites = Graph(read(folder).meta_graphs[0]).sites()
    found = filter(None, (Convolution.at(site, "Conv2D", DEPTHWISE) for site in sites))
    return [it.filter[1] for it in found if it.site.node.op == DEPTHWISE or it.filter[2] == 1]


@pytest.mark.parametrize("name", ["narrow_sums", "wide_depthwise"])
def test_no_depthwise_filter_is_too_wide_for_avx_512(models, name):
    folder = models(name).folder
    assert max(depthwise_widths(folder)) > 12
    rewrite(folder, verify=False)
    assert 0 < min(depthwise_widths(folder)) <= max(depthwise_widths(folder)) <= 12


@pytest.mark.parametrize("release", ["0.4.0", "1.0.0", "1.1.0"])
def test_strips_add_up_to_the_filter(jvms, models, release):
    model = models("wide_depthwise")
    assert not rewrite(model.folder, target=release, verify=False).warnings
    for onednn in (False, True):
        run = jvms.cpu(release, onednn=onednn).call(observe, model.folder, model.inputs)
        assert not run.used_xla
        model.check(run.outputs)
    assert not rewrite(model.folder).changed


@pytest.mark.parametrize("name", ["narrow_sums", "narrow_layers"])
def test_no_heavy_op_is_left_in_16_bits(models, name):
    def types():
        heavy = ("Conv", "Pool", "MatMul", "Einsum")
        found = (node for node in nodes(read(folder)) if any(it in node.op for it in heavy))
        return {dtype_name(node.attr["T"].type) for node in found}

    folder = models(name).folder
    assert types() == {"float16", "bfloat16"}
    assert rewrite(folder).verification.passed
    assert types() == {"float32"}


def shapes(java, folder, *shape):
    outputs = java.call(run_model, folder, {"x": np.ones(shape, np.float32)}).outputs
    return {name: it.shape for name, it in outputs.items()}


@pytest.mark.parametrize("release", ["0.4.0", "1.1.0"])
@pytest.mark.parametrize("first", [None, {"lower": False}], ids=["at once", "after no-lower"])
def test_an_empty_result_has_xlas_shape(jvms, models, release, first):
    model = models("grouped_lines")
    if first:
        rewrite(model.folder, **first)
    rewrite(model.folder, target=release, verify=False)
    for onednn in (False, True):
        java = jvms.cpu(release, onednn=onednn)
        model.check(java.call(run_model, model.folder, model.inputs).outputs)
        for shape in [(0, 11, 6), (1, 4, 6)]:
            expected = shapes(jvms.cpu(), exported(model.name).folder, *shape)
            assert shapes(java, model.folder, *shape) == expected
    assert not rewrite(model.folder).changed


@needs_one_dnn
@pytest.mark.parametrize(
    ("name", "variant"),
    [
        *(("grouped_lines", it) for it in [(STRIPPED, PLAIN), (FOLDED, PLAIN), (FOLDED, CACHED)]),
        ("strided_line", (FOLDED, CACHED)),
    ],
)
def test_tuned_variants_keep_the_shape_of_an_empty_batch(
    jvms, tmp_path_factory, shared_children, name, variant
):
    model = tuned_variants(tmp_path_factory)(name, *variant)
    expected = shapes(jvms.cpu(), exported(name).folder, 0, 11, 6)
    for java in (jvms.cpu(), jvms.cpu(onednn=True)):
        model.check(java.call(run_model, model.folder, model.inputs).outputs)
        assert shapes(java, model.folder, 0, 11, 6) == expected
