"""Padding, trimming and splitting, and the check that they keep the answers."""

import jpype
import numpy as np
import pytest

from support.jvms import compilations
from support.models import assert_same
from support.serving import axis, compiling, floats, load, open_tensors, oversize, text, tokens
from support.sessions import logged, newest, refusal
from testbed.driving import call, compiled_parts
from tfxla.jvm.driver import builder, tensors, to_array

pytestmark = pytest.mark.usefixtures("tfxla_jvm")
WRONG = "java.lang.IllegalArgumentException"


def test_any_shape_is_answered_without_compiling_again(loadable, release):
    model, before = loadable("text"), compilations()
    with (
        load(compiling().batchBuckets(4, 1).axisBuckets(tokens(8, 16)), model) as served,
        load(builder("OFF"), model) as plain,
    ):
        warm = served.stats()
        parts = 2 if release == "0.4.0" else 1  # there the mask's large factor stays outside XLA
        assert (compilations() - before, warm.compilations()) == (4 * parts, 4)
        assert warm.calls() == 0
        assert warm.compileTime().toNanos() > 0
        shapes = [
            (1, 8),
            (4, 16),
            (9, 16),
            (8, 3),
            *np.random.default_rng(0).integers(1, 17, (20, 2)),
        ]
        for shape in shapes:
            assert_same(call(served, text(*shape)), call(plain, text(*shape)))
        assert compiled_parts(served, text(6, 5))
        assert compilations() - before == 4 * parts
        since = served.stats().minus(warm)
        assert (since.calls(), since.compilations()) == (len(shapes) + 1, 0)

        warm = served.stats()
        call(served, text(3, 6))
        assert served.stats().minus(warm).paddingWaste() == pytest.approx(1 - 18 / 32)


@newest
@pytest.mark.parametrize("choice", ["UNCOMPILED", "COMPILE", "THROW"])
def test_oversize_input(models, choice):
    options = compiling().axisBuckets(tokens(8)).batchBuckets(1)
    with load(
        options.oversize(oversize(choice)) if choice != "UNCOMPILED" else options, models("text")
    ) as served:
        if choice == "THROW":
            with refusal("input_ids axis 1 is 9, past the largest bucket, 8", WRONG):
                call(served, text(1, 9))
            return
        before = compilations()
        assert call(served, text(1, 9))["hidden"].shape == (1, 9, 8)
        assert compilations() - before == (choice == "COMPILE")
        assert served.stats().oversizeCalls() == 1


def test_every_type_is_padded_and_trimmed(loadable):
    model = loadable("every_type")
    names = ("float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8", "bool")
    tied = axis(4).output("total", 1)
    for name in names:
        tied = tied.input(f"a_{name}", 1, 1).output(name, 1)
    words = axis(4).input("words", 1, "pad").output("upper", 1).output("length", 1)
    with load(compiling().batchBuckets(2).axisBuckets(tied).axisBuckets(words), model) as served:
        for shape in [(1, 3), (5, 2), (2, 4), (0, 3), (2, 0)]:
            values = np.arange(np.prod(shape)).reshape(shape)
            arrays = {f"a_{n}": values.astype(n.replace("bfloat16", "f4")) for n in names}
            with (
                tensors(arrays, {"a_bfloat16": "bfloat16"}) as fed,
                served.call("numbers", fed) as out,
            ):
                for name in names:
                    np.testing.assert_array_equal(
                        to_array(out.get(name)), arrays[f"a_{name}"], strict=True
                    )
        assert list(served.stats().fallbacks()) == ["words"], "XLA has no strings"

    with load(
        builder("AUTO").signatures("measured_words").batchBuckets(2).axisBuckets(words), model
    ) as served:
        given = np.array([[b"a", b"", b"\xff\x00b"]] * 3, object)
        assert call(served, {"words": given})["upper"].tolist() == [[b"A", b"", b"\xff\x00B"]] * 3
        assert served.stats().paddingWaste() > 0


@newest
def test_output_length_can_be_a_function_of_the_inputs(models):
    model = models("long_window")
    samples = axis(800, 1600).input("x", 1, 0.0)

    def frames(function):
        length = jpype.JProxy("java.util.function.LongUnaryOperator", {"applyAsLong": function})
        return compiling().axisBuckets(samples.output("y", 1, length))

    with (
        load(frames(lambda n: (n - 400) // 160 + 1), model) as served,
        load(builder("OFF"), model) as plain,
    ):
        for length in (400, 799, 1000):
            assert_same(call(served, floats(1, length)), call(plain, floats(1, length)))
    with refusal("the output y, which XlaAxis.output must trim to its real length"):
        load(frames(lambda n: n // 160).strict(True), model)
    with refusal("after padding, but its axis 1 should be 5"):
        load(frames(lambda n: n // 160).paddingTolerance(1e-3), model)
    with refusal("from the shape .* Have XlaAxis.output trim it"):
        load(compiling().axisBuckets(samples).acceptPaddingDifference(), model)


@newest
def test_padding_that_changes_answers_is_refused_before_anything_compiles(models):
    model, before = models("text"), compilations()
    unmasked = compiling().axisBuckets(tokens(8, mask_fill=1))
    with refusal(r"input_ids axis 1 cannot be padded, since Softmax \(Softmax\)"):
        load(unmasked.strict(True), model)
    with refusal(
        "Padding input_ids axis 1 from 6 to 8 changes the output.*acceptPaddingDifference"
    ):
        load(unmasked.paddingTolerance(1e-3), model)
    assert compilations() == before
    load(unmasked.acceptPaddingDifference(), model).close()
    load(unmasked.paddingTolerance(100), model).close()


@newest
@pytest.mark.parametrize(("buckets", "step"), [((1, 8), "Padding x axis 0"), ((1, 2), "Splitting")])
def test_model_that_mixes_rows_is_refused_even_with_a_one_row_sample(models, buckets, step):
    with tensors(floats(1, 4)) as sample:
        options = compiling().batchBuckets(*buckets).warmUp(sample).assumeIndependentRows()
    with refusal(f"{step}.*mixes rows", kind="ANSWERS_DIFFER"):
        load(options, models("mixes_rows"))


@newest
def test_batch_with_an_output_that_cannot_be_joined_is_not_split(models):
    with load(compiling().batchBuckets(4), models("with_total")) as served:
        for rows in (3, 6):
            inputs = floats(rows, 4)
            assert_same(
                call(served, inputs), {"y": np.tanh(inputs["x"]), "top": inputs["x"].max(0)}
            )
        assert served.stats().oversizeCalls() == 1


@newest
def test_sample_sets_the_axes_that_have_no_buckets(models):
    with tensors(text(1, 5)) as sample:
        options = compiling().batchBuckets(2).warmUp(sample)
    with logged() as log, load(options, models("text")) as served:
        assert "each new size of attention_mask axis 1" in log()
        call(served, text(1, 5))
        assert served.stats().compilations() == 1


@newest
def test_auto_pads_and_leaves_the_rest_to_tensorflow(models):
    with load(builder("AUTO").batchBuckets(4, 8), models("plain")) as served:
        before = compilations()
        for rows in (3, 7, 2):
            assert compiled_parts(served, floats(rows, 4))
        assert compilations() == before


@newest
def test_settings_that_fit_nothing_are_refused(models):
    model = models("text")
    for options, expected in [
        (
            compiling().axisBuckets(axis(8).input("ids", 1, 0)),
            "fit no signature: ids axis 1.*takes",
        ),
        (compiling().axisBuckets(tokens(8).output("logits", 1)), "fit no signature: logits"),
        (compiling().axisBuckets(axis(8).input("input_ids", 2, 0)), "not a free axis"),
        (compiling().axisBuckets(axis(8).input("input_ids", 1, 0.5)), "cannot be filled with 0.5"),
        (compiling().axisBuckets(axis(8).input("input_ids", 1, 2**40)), "cannot be filled"),
        (compiling().batchBuckets(2).axisBuckets(axis(8).input("input_ids", 0, 0)), "two sets"),
    ]:
        with refusal(expected, kind="BAD_OPTIONS"):
            load(options, model)
    with refusal("more shapes than", kind="TOO_MANY_SHAPES"):
        load(compiling().batchBuckets(1, 2).maxCompiledShapes(1), model)
    with refusal("need a free first axis"):
        load(compiling().batchBuckets(2), models("flat"))
    for mistake in (
        lambda: compiling().batchBuckets(4, 0),
        lambda: axis(),
        lambda: compiling().paddingTolerance(float("nan")),
    ):
        with refusal("unlike", WRONG):
            mistake()


@newest
def test_signature_that_changes_state_is_not_warmed_up(models):
    word = {"word": np.array("pear")}
    with tensors(word) as sample:
        options = compiling().batchBuckets(2).warmUp(sample)
    with logged() as log, load(options, models("stateful")) as served:
        assert call(served, word, "note")["calls"] == 1
        assert "Warm-up leaves out the signature note" in log()


@newest
def test_failed_calls_leak_nothing(models):
    model = models("text")
    with (
        load(builder("AUTO").batchBuckets(5000), models("clamped_rows")) as failing,
        load(compiling().batchBuckets(600).axisBuckets(tokens(8)), model) as served,
        tensors({"ids": np.array([0] * 5000 + [9], np.int32)}) as bad_second_piece,
        tensors({**text(2, 5), "input_ids": text(2, 6)["input_ids"]}) as untied,
        tensors(text(700, 5)) as good,
    ):
        before = open_tensors()
        for _ in range(20):
            served.call(good).close()
            with refusal("is not in", "java.lang.RuntimeException"):
                failing.call(bad_second_piece)
            with refusal("input_ids axis 1 is 6 and attention_mask axis 1 is 5", WRONG):
                served.call(untied)
        assert open_tensors() <= before
        with served.call(good):
            assert open_tensors() > before
