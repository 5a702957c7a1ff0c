"""XlaModel compares compiled answers with the source's: at load, at a first call, and later."""

import numpy as np
import pytest

from support.jvms import compilations
from support.models import assert_same
from support.serving import compiling, load, open_tensors, wait_until
from support.sessions import call as call_bundle
from support.sessions import logged, newest, refusal, stock_bundle
from testbed.driving import call, compiled_parts
from tfxla.jvm.driver import builder, java, java_path, tensors

pytestmark = pytest.mark.usefixtures("tfxla_jvm")
NATIVE = "java.lang.RuntimeException"
HUGE = {"x": np.full((2, 4), 1e8, np.float32)}
CALLS_TO_AN_AUDIT = 64


def uncompiled(model, inputs):
    with builder("OFF").build().loadBundle(java_path(model.folder)) as bundle:
        return call_bundle(bundle, inputs)


def reason(served, signature="serving_default"):
    return served.stats().fallbacks().get(signature)


@newest
@pytest.mark.parametrize("mode", ["AS_SAVED", "COMPILE"])
def test_difference_at_a_first_call_falls_back(models, mode):
    model, options, huge = models("overflows"), builder(mode), {"x": HUGE["x"][:1]}
    expected = uncompiled(model, huge)
    with load(options.checkAnswers(False), model) as unchecked:
        assert (call(unchecked, huge)["y"] != expected["y"]).all()
    with logged() as log, load(options, model) as served:
        assert compiled_parts(served, model.inputs)
        for _ in range(4):
            assert_same(call(served, huge), expected)
        assert not compiled_parts(served, model.inputs)
        assert "XLA changes the output y" in reason(served)
        assert log().count("Going on without XLA") == 1
    with tensors(huge) as sample:
        with refusal("XLA changes the output y", kind="ANSWERS_DIFFER"):
            load(options.strict(True).warmUp(sample), model)
        with load(options.strict(True), model) as strict:
            with refusal("XLA changes"):
                strict.call(sample).close()
            before = open_tensors()
            with refusal("XLA changes"):
                call(strict, {"x": huge["x"].repeat(5000, 0)})
            assert open_tensors() <= before


@newest
def test_authors_marks_set_what_is_right(models):
    model, large = models("overflows_beside_marked"), {"x": np.full((1, 4), 1e4, np.float32)}
    with stock_bundle(model.folder) as bundle:
        marked = [call_bundle(bundle, inputs)["marked"] for inputs in (large, HUGE)]
    with load(compiling(), model) as served:
        assert (call(served, large)["marked"] == marked[0]).all()
        assert not reason(served), "only the author's part overflows"
        assert_same(call(served, HUGE), {**uncompiled(model, HUGE), "marked": marked[1]})
        assert reason(served)
        assert compiled_parts(served, HUGE), "the author's part"


@newest
@pytest.mark.parametrize("strict", [False, True])
def test_input_that_the_twin_rejects_is_rejected(models, strict):
    model = models("ignores_bad_input")
    with load(builder("AS_SAVED").strict(strict), model) as served:
        for signature, x, message in [
            ("serving_default", [0, 1], "division by zero"),
            ("serving_default", [-1, 1], "is not in"),
            ("checked", [0, 1], "no inverse"),
        ]:
            with refusal(message, NATIVE):
                call(served, {"x": np.array(x, np.int32)}, signature)
        model.check(call(served, model.inputs))
        assert compiled_parts(served, model.inputs)


@newest
def test_a_bad_id_does_not_turn_xla_off(models):
    model = models("clamped_rows")
    with load(builder("COMPILE").strict(True), model) as served:
        for _ in range(2):  # as the shape's first call, and once it is compiled
            with refusal("77 is not in", NATIVE):
                call(served, {"ids": np.int32([77])})
            assert compiled_parts(served, model.inputs)


def test_load_tries_regular_values_and_compiles_no_more(loadable):
    model, start = loadable("overflows_on_regular_values"), compilations()
    with load(builder("AS_SAVED").batchBuckets(2), model) as served:
        found = dict(served.stats().fallbacks())
        assert compilations() - start == served.stats().compilations() == 7
        assert compiled_parts(served, model.inputs)
    assert {name: text.split(" in {")[0] for name, text in found.items()} == {
        "zeros": "for zeros",
        "constant": "for a constant",
        "whole": "for whole numbers",
        "nan": "for a NaN",
        "infinite": "for infinities",
    }


@newest
def test_load_compares_errors_too(models):
    model = models("ignores_bad_input")
    with tensors(model.inputs) as sample:
        options = builder("AS_SAVED").warmUp(sample).signatures("serving_default")
        with refusal("for zeros.*the model rejects.*division by zero", kind="ANSWERS_DIFFER"):
            load(options.strict(True), model)
        with load(options.checkAnswers(False), model) as served:
            assert compiled_parts(served, model.inputs)


@newest
@pytest.mark.parametrize("in_background", [False, True])
def test_comparing_only_nan_leaves_the_shape_unchecked(models, in_background):
    model = models("overflows_or_is_nan")
    with load(builder("AS_SAVED").compileInBackground(in_background), model) as served:
        served.warmedUp().get()
        negative = {"x": -model.inputs["x"]}
        wait_until(lambda: compiled_parts(served, negative))
        assert np.isnan(call(served, negative)["y"]).all()
        assert_same(call(served, HUGE), uncompiled(model, HUGE))
        assert "XLA changes" in reason(served)


@newest
def test_check_that_could_not_run_is_made_again(models):
    model = models("beyond_the_twin")
    with logged() as log, load(builder("AS_SAVED"), model) as served:
        assert call(served, {"x": -model.inputs["x"]})["y"].shape == (2, 4)
        assert "could not be checked" in log()
        assert_same(call(served, HUGE), uncompiled(model, HUGE))
        assert "XLA changes" in reason(served)


def call_until_audited(served, inputs):
    """The first audit is of a known call, since no earlier one has used the budget."""
    with tensors(inputs) as fed:
        for _ in range(CALLS_TO_AN_AUDIT):
            served.call(fed).close()
    wait_until(lambda: served.stats().auditedCalls() == 1)


def test_audit_finds_a_difference_in_a_shape_that_has_passed(loadable):
    model = loadable("overflows")
    with load(builder("AS_SAVED"), model) as served:
        model.check(call(served, model.inputs))
        call_until_audited(served, HUGE)
        assert "for an earlier call with {x=[2, 4]}, XLA changes the output y" in reason(served)
        assert_same(call(served, HUGE), uncompiled(model, HUGE))
        assert not compiled_parts(served, model.inputs)


@newest
def test_audit_under_strict_makes_later_calls_throw(models):
    model = models("ignores_bad_input")
    with load(builder("AS_SAVED").strict(True), model) as served:
        model.check(call(served, model.inputs))
        call_until_audited(served, {"x": np.array([-1, 1], np.int32)})
        with refusal("an input that the model rejects.*is not in", kind="ANSWERS_DIFFER"):
            call(served, model.inputs)


@newest
def test_audits_go_on_and_leave_right_answers_alone(models):
    model = models("overflows")
    with load(builder("AS_SAVED"), model) as served, tensors(model.inputs) as fed:

        def audits():
            for _ in range(CALLS_TO_AN_AUDIT):
                served.call(fed).close()
            return served.stats().auditedCalls()

        wait_until(lambda: audits() >= 3)
        assert served.stats().auditedCalls() <= served.stats().calls() / CALLS_TO_AN_AUDIT
        assert compiled_parts(served, model.inputs)


def background_threads():
    threads = java("java.lang.Thread").getAllStackTraces().keySet()
    return [thread for thread in threads if thread.getName() == "tfxla-compiler"]


@newest
@pytest.mark.parametrize(
    ("name", "checks", "audits"),
    [("overflows", True, True), ("overflows", False, False), ("kinds_of_state", True, False)],
)
def test_no_audit_without_checks_or_beside_changing_state(models, name, checks, audits):
    model = models(name)
    wait_until(lambda: not background_threads())
    with load(compiling().checkAnswers(checks), model) as served, tensors(model.inputs) as fed:
        for _ in range(CALLS_TO_AN_AUDIT + 1):
            served.call(fed).close()
        wait_until(lambda: not background_threads())
        assert served.stats().auditedCalls() == audits
