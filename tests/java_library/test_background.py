"""With compileInBackground, no caller waits for the compiler."""

import threading
from contextlib import contextmanager

import numpy as np
import pytest

from support.jvms import compilations
from support.models import assert_same
from support.serving import compiling, floats, load, wait_until
from support.sessions import logged, newest, refusal
from testbed.driving import call, compiled_parts
from tfxla.jvm.driver import builder, java

pytestmark = pytest.mark.usefixtures("tfxla_jvm")


def in_background(options=None):
    return (options or compiling()).compileInBackground(True)


@contextmanager
def stalled():
    """Holds the compiler's thread as it logs its first compilation. Yields a wait for that."""
    arrived, released = threading.Event(), threading.Event()

    def hold(_):
        if java("java.lang.Thread").currentThread().getName() == "tfxla-compiler":
            arrived.set()
            released.wait()
        return True

    logger = java("java.util.logging.Logger").getLogger("dev.tfxla")
    logger.setFilter(hold)
    try:
        yield arrived.wait
    finally:
        released.set()
        logger.setFilter(None)


def test_load_returns_and_calls_are_answered_before_the_warm_up_ends(loadable):
    model, before = loadable("plain"), compilations()
    with stalled() as await_stall:
        served = load(in_background().batchBuckets(4, 8), model)
        await_stall()
        model.check(call(served, model.inputs))
        assert not compiled_parts(served, floats(8, 4))
        assert served.warmedUp().cancel(False)  # which is one probe's own affair
        assert (served.warmedUp().isDone(), compilations() - before) == (False, 1)
    with served:
        served.warmedUp().join()
        assert compiled_parts(served, floats(8, 4))
        model.check(call(served, model.inputs))
        assert compilations() - before == served.stats().backgroundCompilations() == 2


@newest
def test_new_shapes_run_plain_while_a_bounded_number_wait_to_compile(models):
    model = models("logarithm")
    with load(in_background(), model) as served:
        served.warmedUp().join()
        with stalled() as await_stall:
            for rows in [*range(1, 13), 1]:
                x = np.abs(floats(rows, 4)["x"])
                assert_same(call(served, {"x": x}), {"y": np.log(x)})
                await_stall()
            assert served.stats().compilations() == 1
        wait_until(lambda: compiled_parts(served, floats(9, 4)))
        assert served.stats().compilations() == served.stats().backgroundCompilations() == 9
        wait_until(lambda: compiled_parts(served, floats(12, 4)))  # it has to come again


@newest
@pytest.mark.parametrize("checks", [True, False])
def test_auto_clustering_has_compiled_before_a_caller_meets_it(models, checks):
    model = models("plain")
    with load(in_background(builder("AUTO")).checkAnswers(checks), model) as served:
        before = compilations()
        wait_until(lambda: compiled_parts(served, model.inputs))
        assert compilations() > before
        model.check(call(served, model.inputs))


@newest
def test_the_bound_holds_and_refused_inputs_cost_no_compilation(models):
    with load(in_background().maxCompiledShapes(1), models("clamped_rows")) as served:
        served.warmedUp().join()
        with refusal("is not in", "java.lang.RuntimeException"):
            call(served, {"ids": np.int32([9, 9])})
        wait_until(lambda: compiled_parts(served, {"ids": np.int32([1])}))
        call(served, {"ids": np.int32([1, 1])})
        assert (served.stats().compilations(), served.stats().pastBoundCalls()) == (1, 1)


@newest
def test_what_fails_in_the_background_falls_back_or_reaches_a_strict_caller(models):
    model, options = models("marked_in_vain"), in_background(builder("AS_SAVED"))

    def is_refused():
        try:
            call(served, floats(2, 4))
        except java("dev.tfxla.XlaException") as error:
            return str(error.kind()) == "XLA_FAILED"

    with load(options, model) as served:
        wait_until(lambda: call(served, floats(2, 4)) and served.stats().fallbacks())
    with load(options.strict(True), model) as served:
        wait_until(is_refused)
    with (
        load(in_background().batchBuckets(1, 2).maxCompiledShapes(1), models("plain")) as served,
        refusal("Warm-up needs more shapes", "java.util.concurrent.CompletionException"),
    ):
        served.warmedUp().join()


@newest
def test_a_signature_that_changes_state_runs_once_for_each_call(models):
    with logged() as log, load(in_background(), models("running_total")) as served:
        totals = [call(served, {"x": np.ones((rows, 4), "f4")})["total"] for rows in (1, 2, 1)]
        assert (totals, served.stats().backgroundCompilations()) == ([4, 12, 16], 0)
        assert "wait while it compiles, since it may change state" in log()


@newest
def test_close_ends_the_warm_up(models):
    with stalled() as await_stall:
        served = load(in_background().batchBuckets(*range(1, 9)), models("plain"))
        await_stall()
        probe, closing = served.warmedUp(), java("java.lang.Thread")(lambda: served.close())
        closing.start()
        wait_until(lambda: str(closing.getState()) == "WAITING")
    closing.join()
    assert (probe.isCompletedExceptionally(), served.stats().compilations()) == (True, 1)
