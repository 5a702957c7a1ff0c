"""Warm-up leaves no trace, and samples catch a user who vouches for padding in error."""

import numpy as np
import pytest

from support.jvms import compilations
from support.models import assert_same
from support.serving import axis, compiling, floats, load
from support.sessions import logged, refusal
from testbed.driving import call, compiled_parts
from tfxla.jvm.driver import builder, tensors


@pytest.fixture
def tfxla_jvm(jvms):
    return jvms.cpu(onednn=True)


pytestmark = pytest.mark.usefixtures("tfxla_jvm")


def vouched():
    return compiling().assumeIndependentRows().paddingTolerance(1e-3)


def test_sample_does_not_run_a_signature_that_changes_state(models):
    with tensors(floats(3, 4)) as sample:
        options = compiling().warmUp(sample)
    for each in (
        options.signatures("counts"),
        options.batchBuckets(1, 4).signatures("counts", "serving_default"),
    ):
        with logged() as log, load(each, models("kinds_of_state")) as served:
            assert "Warm-up leaves out the signature counts" in log()
            assert call(served, floats(2, 4), "counts")["y"] == 2


def test_rows_of_one_id_are_told_apart(models):
    model = models("centred_ids")
    with refusal("Padding x axis 0 from 2 to 4 changes.*mixes rows"):
        load(vouched().batchBuckets(1, 4, 16), model)


def test_values_of_one_sign_show_a_wrong_fill(models):
    model = models("peak")
    with tensors(model.inputs) as sample:
        options = vouched().warmUp(sample)
    with refusal("Padding x axis 1 from .* changes the output y"):
        load(options.axisBuckets(axis(200, 400).input("x", 1, 0.0)), model)
    with load(options.axisBuckets(axis(200, 400).input("x", 1, -1e9)), model) as served:
        assert call(served, {"x": np.full((1, 2, 4), -4, np.float32)})["y"].max() == -4


def test_negated_sample_takes_another_branch(models):
    model = models("mean_if_rising")
    with tensors(model.inputs) as sample:
        options = vouched().warmUp(sample).axisBuckets(axis(8).input("x", 1, 0.0))
    with refusal("Padding x axis 1 from .* changes the output y"):
        load(options, model)


@pytest.mark.parametrize("name", ["follows_first_row", "gated_by_first_row"])
def test_rows_past_the_largest_batch_are_unlike_the_first(models, name):
    with refusal("Splitting a batch of 5 changes the output y"):
        load(vouched().batchBuckets(4), models(name))


def test_neighbouring_lengths_show_what_a_stride_does(models):
    with refusal("Padding x axis 1 from 2 to 7 changes the output y"):
        load(vouched().axisBuckets(axis(7).input("x", 1, 0.0)), models("first_frame"))


def test_all_axes_are_padded_at_once(models):
    rows, columns = (axis(8).input("x", number, 0.0) for number in (1, 2))
    with refusal("axis 1 from 6 to 8 and padding x axis 2 from 6 to 8 changes"):
        load(vouched().axisBuckets(rows).axisBuckets(columns), models("corner"))


@pytest.mark.parametrize(("name", "op"), [("peak_of_embeddings", "Max"), ("rare_mixing", "Mean")])
def test_graph_shows_what_the_samples_do_not(models, name, op):
    model, options = models(name), compiling().batchBuckets(4).strict(True)
    if name == "peak_of_embeddings":
        options = options.axisBuckets(axis(8).input("x", 1, 0))
    with refusal(rf"since .*\({op}\).* may let", kind="ANSWERS_DIFFER"):
        load(options, model)
    with load(options.acceptPaddingDifference(), model) as served:
        assert compiled_parts(served, model.inputs)
        assert served.stats().paddingWaste() > 0


def test_masked_keras_model_is_padded(models):
    model = models("masked_pooling")
    options = compiling().batchBuckets(4).axisBuckets(axis(8).input("x", 1, 0)).strict(True)
    with logged() as log, load(options, model) as served:
        model.check(call(served, model.inputs))
        assert "WARNING" not in log()


@pytest.mark.parametrize("order", [1, -1])
def test_each_axis_has_its_own_fill(models, order):
    model, options = models("summed_peaks"), compiling().strict(True)
    for each in [axis(8).input("x", 1, 0.0), axis(8).input("x", 2, -1e9)][::order]:
        options = options.axisBuckets(each)
    with load(options, model) as served:
        model.check(call(served, model.inputs))
        assert served.stats().paddingWaste() == pytest.approx(1 - 10 / 64)


@pytest.mark.parametrize("mode", ["AS_SAVED", "COMPILE"])
def test_empty_batch_has_the_outputs_shape(models, mode):
    model, empty = models("strided"), floats(0, 16, 16, 3)
    expected = {"y": np.zeros((0, 8, 8, 8), np.float32)}
    with load(builder(mode).batchBuckets(1, 4), model) as served:
        before = compilations()
        assert_same(call(served, empty), expected)
        assert compilations() == before
    with load(builder(mode), model) as served:
        assert_same(call(served, empty), expected)
        assert compiled_parts(served, model.inputs)


def test_empty_batch_has_the_outputs_shape_without_xla(models):
    with load(builder("OFF"), models("strided")) as served:
        assert call(served, floats(0, 16, 16, 3))["y"].shape == (0, 8, 8, 8)


def test_guessed_length_is_not_at_the_edge_of_a_window(models):
    model = models("speech")
    with load(builder("AS_SAVED").batchBuckets(1, 4), model) as served:
        model.check(call(served, model.inputs))
