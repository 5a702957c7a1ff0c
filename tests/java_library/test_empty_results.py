"""A convolution that leaves XLA keeps its shape where it has no values. oneDNN's would not."""

import pytest

from support.serving import floats, load
from support.sessions import call as call_bundle
from support.sessions import runner, stock_bundle, trace, xla
from testbed.driving import call, compiled_parts
from tfxla.jvm.driver import builder, java, java_path

# No rows, and then rows that are shorter than some of the windows.
INPUTS = [floats(0, 9, 4), floats(2, 1, 4)]


def shapes(run):
    return [{name: value.shape for name, value in run(inputs).items()} for inputs in INPUTS]


def check_routes(model):
    with stock_bundle(model.folder) as bundle:
        expected = shapes(lambda inputs: call_bundle(bundle, inputs))
        assert expected[0]["grouped"] == (0, 4, 6)
        xla().disable(bundle.session())
        assert shapes(lambda inputs: call_bundle(bundle, inputs)) == expected
        model.check(call_bundle(bundle, model.inputs))
    with builder("OFF").build().loadBundle(java_path(model.folder)) as bundle:
        assert shapes(lambda inputs: call_bundle(bundle, inputs)) == expected
        traced = trace(runner(bundle, model.inputs))
        assert not traced.usedXla()
        assert "BiasAdd" not in traced.opsOutsideXla(), "it is still fused"
    merging = builder("OFF").mergeCalls(java("java.time.Duration").ZERO)
    for options in (builder("OFF"), builder("AS_SAVED").maxCompiledShapes(0), merging):
        with load(options, model) as served:
            assert shapes(lambda inputs: call(served, inputs)) == expected
            model.check(call(served, model.inputs))
            assert not compiled_parts(served, model.inputs)


@pytest.mark.parametrize("onednn", [False, True])
def test_every_route_gives_xlas_shapes(jvms, release, loadable, onednn):
    jvms.cpu(release, onednn=onednn).call(check_routes, loadable("marked_convolutions"))


def shape_without_xla(model):
    with builder("OFF").build().loadBundle(java_path(model.folder)) as bundle:
        return call_bundle(bundle, floats(0, 16, 16, 3))["y"].shape


def test_grappler_keeps_the_step_where_only_the_batch_is_free(jvms, release, loadable):
    child = jvms.cpu(release, onednn=True)
    assert child.call(shape_without_xla, loadable("strided")) == (0, 8, 8, 8)
