"""Sparse and ragged signatures, strings in front of an encoder, and advice on a model's faults."""

import numpy as np
import pytest

from support.models import editing
from support.serving import load
from support.sessions import newest, refusal
from testbed.driving import call, compiled_parts
from tfxla.jvm.driver import builder, java_path, tensors

pytestmark = pytest.mark.usefixtures("tfxla_jvm")


@pytest.mark.parametrize("name", ["ragged", "sparse_input"])
def test_signature_is_served_by_its_components(loadable, name):
    model = loadable(name)
    for mode in ("AS_SAVED", "COMPILE"):
        with load(builder(mode), model) as served:
            model.check(call(served, model.inputs))


def test_bundle_keeps_its_ragged_and_sparse_outputs_as_saved(loadable):
    for mode in ("AS_SAVED", "COMPILE"):
        with builder(mode).build().loadBundle(java_path(loadable("ragged").folder)) as bundle:
            outputs = (
                bundle.metaGraphDef().getSignatureDefOrThrow("serving_default").getOutputsMap()
            )
            assert outputs["nested"].hasCompositeTensor()
            assert outputs["sparse"].hasCooSparse()


def test_what_lies_between_strings_and_tables_compiles(loadable):
    model = loadable("words_to_label")
    with load(builder("COMPILE").strict(True), model) as served:
        model.check(call(served, model.inputs))
        assert compiled_parts(served, model.inputs)
        with tensors(model.inputs) as fed:
            outside = set(served.trace(fed).opsOutsideXla().keySet())
    assert {"StringSplitV2", "LookupTableFindV2"} <= outside
    assert not outside & {"Tanh", "MatMul", "_MklMatMul"}


def test_only_graph_needs_no_tags_and_only_signature_no_name(loadable):
    model = loadable("sparse_input")
    with editing(model.folder) as saved:
        (meta,) = saved.meta_graphs
        del meta.meta_info_def.tags[:]
        meta.signature_def["other"].CopyFrom(meta.signature_def.pop("serving_default"))
    with load(builder("AS_SAVED"), model) as served:
        model.check(call(served, model.inputs))
    with refusal("has no tags, so leave XlaOptions.Builder.tags out"):
        load(builder("AS_SAVED").tags("serve"), model)

    with editing(model.folder) as saved:
        del saved.meta_graphs[0].signature_def["other"]
    with (
        refusal("has no signatures. Export it again", "java.lang.RuntimeException"),
        load(builder("AS_SAVED"), model) as served,
    ):
        call(served, model.inputs)


@newest
@pytest.mark.parametrize(
    ("name", "said", "advice"),
    [
        ("lost_initialiser", "Table not initialized", "tables_initializer"),
        ("python_function", "EagerPyFunc", "Replace tf.py_function"),
        ("value_sized", "must be a compile-time constant", "a size depends on values"),
        ("cudnn_rnn", "CudnnRNN", "use_cudnn=False"),
    ],
)
def test_failure_comes_with_advice(models, name, said, advice):
    model = models(name)
    with (
        refusal(f"(?s)(?=.*{said})(?=.*{advice})", "java.lang.RuntimeException"),
        load(builder("AS_SAVED").strict(True), model) as served,
    ):
        (spec,) = served.signatures()["serving_default"].inputs().values()
        call(served, {"x": np.ones([abs(size) for size in spec.shape().asArray()], np.float32)})


@pytest.mark.parametrize("release", ["1.0.0"])
def test_jax_module_that_is_too_new_fails_its_first_call_with_advice(models):
    model = models("jax_for_both")
    with (
        load(builder("AS_SAVED"), model) as served,
        refusal("jax2tf module is too new", "java.lang.RuntimeException"),
    ):
        call(served, {"x": np.ones((2, 4), np.float32)})
