"""Calls that share a batch, and calls that wait in the queue."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.jvms import compilations
from support.merging import assert_as_if_alone, busy, failure, hidden, merging, together
from support.serving import (
    arrays,
    compiling,
    floats,
    inputs,
    load,
    open_tensors,
    text,
    tokens,
    wait_until,
)
from support.sessions import behind, logged, newest, refusal
from testbed.driving import call, compiled_parts
from tfxla.jvm.driver import builder, java, java_path, tensors

pytestmark = pytest.mark.usefixtures("tfxla_jvm")


def interrupted(model, given):
    """A call on a thread that runs no Python, since JPype takes interrupts for its own."""
    method = model.getClass().getMethod("call", given.getClass())
    handle = java("java.lang.invoke.MethodHandles").publicLookup().unreflect(method)
    task = java("java.util.concurrent.FutureTask")(
        java("java.lang.invoke.MethodHandleProxies").asInterfaceInstance(
            java("java.util.concurrent.Callable").class_, handle.bindTo(model).bindTo(given)
        )
    )
    (thread := java("java.lang.Thread")(task)).start()
    wait_until(lambda: str(thread.getState()) == "WAITING")
    thread.interrupt()
    return task


def test_calls_of_one_bucket_run_as_one_compiled_batch_and_each_gets_its_own_rows(loadable):
    model = loadable("text")
    calls = [text(1, 3), text(2, 7), text(2, 4), text(1, 8), text(1, 9), text(5, 2), text(0, 2)]
    with load(merging(compiling().batchBuckets(4).axisBuckets(tokens(4, 8))), model) as served:
        before = compilations()
        assert_as_if_alone(model, calls, together(served, calls))
        stats = served.stats()
        # The last three are too long, too many and too few to be merged.
        assert (dict(stats.batchSizes()), stats.calls(), stats.queuedCalls()) == ({3: 2}, 7, 7)
        assert (compilations() - before, stats.compilations(), stats.oversizeCalls()) == (0, 2, 1)
        assert stats.paddingWaste() == pytest.approx(1 - 43 / 80)
        assert not stats.queueTime().isZero()


@newest
def test_without_an_axis_only_equal_lengths_share_a_batch_and_a_lone_call_does_not_wait(models):
    model, calls = models("text"), [text(1, 3), text(1, 4), text(2, 3)]
    with load(merging(), model) as served:
        assert_as_if_alone(model, calls, together(served, calls))
        assert dict(served.stats().batchSizes()) == {1: 1, 3: 1}
        model.check(call(served, model.inputs))
        model.check(arrays(served.callAsync(inputs(model.inputs)).join()))


@newest
def test_beside_a_running_batch_one_starts_when_it_is_full_or_due(models):
    model = models("plain")
    soon = builder("AS_SAVED").mergeCalls(java("java.time.Duration").ofMillis(1))
    for options, rows in [(merging().batchBuckets(2), [1, 1]), (soon, [1])]:
        with load(options, model) as served, busy(served):
            calls = [floats(each, 4) for each in rows]
            assert_as_if_alone(model, calls, [served.callAsync(inputs(each)) for each in calls])


@newest
def test_a_bad_input_fails_its_own_call_alone(models):
    model, calls = models("clamped_rows"), [{"ids": np.int32([n % 3])} for n in range(6)]
    with load(merging(), model) as served:
        futures = together(served, [*calls[:3], {"ids": np.int32([77])}, *calls[3:], {"x": 1}])
        assert "indices[0] = 77 is not in" in failure(futures.pop(3)).getMessage()
        assert "has no input x. Its inputs are: ids" in failure(futures.pop()).getMessage()
        assert_as_if_alone(model, calls, futures)
        assert max(served.stats().batchSizes()) > 1


@newest
@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("mixes_rows", "ANSWERS_DIFFER", "Leave mergeCalls out"),
        ("follows_first_row", "ANSWERS_DIFFER", "Leave mergeCalls out"),
        ("random_output", "ANSWERS_DIFFER", "or is random"),
        ("running_total", "BAD_OPTIONS", "mergeCalls, which needs .* may change state"),
        ("with_total", "BAD_OPTIONS", "a free first axis in every input and output"),
    ],
)
def test_a_model_that_the_user_vouches_for_in_error_is_refused(models, name, kind, cause):
    with refusal(cause, kind=kind):
        load(merging().assumeIndependentRows().acceptPaddingDifference(), models(name))


@newest
def test_options_that_could_merge_nothing_are_refused(models):
    model = models("plain")
    with refusal("a batch bucket above 1", kind="BAD_OPTIONS"):
        load(merging().batchBuckets(1), model)
    with refusal("mergeCalls cannot take effect in loadBundle"):
        merging().build().loadBundle(java_path(model.folder))


@newest
def test_mixing_that_only_real_rows_show_ends_the_merging_and_reaches_no_caller(models):
    model = models("mixes_large_rows")
    calls = [{"x": np.full((1, 4), value, np.float32)} for value in (500, 900)]
    vouched = merging().assumeIndependentRows()
    with logged() as log, load(vouched, model) as served:
        assert_as_if_alone(model, calls * 2, [*together(served, calls), *together(served, calls)])
        assert log().count("run alone from now on") == 1
    with load(vouched.strict(True), model) as served:
        assert {str(failure(each).kind()) for each in together(served, calls)} == {"ANSWERS_DIFFER"}


@newest
def test_a_full_queue_refuses_and_calls_that_are_given_up_leave_nothing_behind(models):
    model, large = models("text"), text(20, 210)  # so large that they are native tensors
    with load(merging().batchBuckets(128).maxQueuedCalls(3), model) as served:
        before = open_tensors()
        with busy(served):
            cancelled, late, kept, refused = (served.callAsync(inputs(large)) for _ in range(4))
            assert str(failure(refused).kind()) == "QUEUE_FULL"
            with refusal("bound of 3 calls", kind="QUEUE_FULL"):
                served.call(inputs(large))
            assert open_tensors() > before
            cancelled.cancel(False)
            late.orTimeout(1, java("java.util.concurrent.TimeUnit").MILLISECONDS)
            wait_until(lambda: open_tensors() <= before + len(large))
            with refusal("Cancellation.* given up", "java.util.concurrent.ExecutionException"):
                interrupted(served, inputs(large)).get()
        kept.join().close()
        assert open_tensors() <= before
        assert (served.stats().calls(), served.stats().refusedCalls()) == (1, 2)


@newest
def test_the_queue_is_bounded_in_bytes_and_takes_any_one_call(models):
    model, rows = models("plain"), [floats(n, 4) for n in (10, 4, 3, 2)]
    with load(merging().maxQueuedBytes(100), model) as served:
        for calls in (rows[:2], rows[1:3], rows[:2]):
            kept, refused = together(served, calls)
            assert str(failure(refused).kind()) == "QUEUE_FULL"
            assert_as_if_alone(model, calls[:1], [kept])
        assert_as_if_alone(model, rows[2:], together(served, rows[2:]))


@newest
def test_callbacks_that_block_hold_up_no_other_future(models):
    model, count = models("plain"), os.cpu_count() + 2
    all_began = java("java.util.concurrent.CountDownLatch")(count)
    seconds = java("java.util.concurrent.TimeUnit").SECONDS

    def block(result):
        result.close()
        all_began.countDown()
        return all_began.await_(100, seconds)

    with load(merging().batchBuckets(4 * count), model) as served:
        with busy(served):
            futures = [
                served.callAsync(inputs(floats(1, 4))).thenApply(block) for _ in range(count)
            ]
        assert all(future.join() for future in futures)


def before_compiling(model, listener):
    served = behind(model).loaded
    step_aside = hidden(served, "stepAside")
    served.beforeCompiling(lambda: listener(step_aside))


@newest
def test_new_shapes_that_compile_hold_up_no_compiled_one(models):
    model, compilers = models("text"), os.cpu_count() + 1
    began, may_end = (java("java.util.concurrent.CountDownLatch")(n) for n in (compilers, 1))
    seconds = java("java.util.concurrent.TimeUnit").SECONDS

    def slowly(step_aside):
        step_back = step_aside.get()
        began.countDown()
        may_end.await_()
        return step_back

    with load(compiling(), model) as served:
        call(served, text(1, 1))
        before_compiling(served, slowly)
        calls = [text(1, 2)] * compilers + [text(1, 1)]
        futures = [served.callAsync(inputs(each)) for each in calls]
        try:
            assert began.await_(100, seconds)
            futures[-1].get(100, seconds)
        finally:
            may_end.countDown()
        assert_as_if_alone(model, calls, futures)


@newest
def test_an_error_as_a_shape_compiles_gives_its_place_back(models):
    model, errors = models("plain"), [java("java.lang.OutOfMemoryError")("planted")]

    def failing_once(step_aside):
        if errors:
            raise errors.pop()
        return step_aside.get()

    with load(compiling().maxCompiledShapes(1), model) as served:
        before_compiling(served, failing_once)
        with refusal("planted", "java.lang.OutOfMemoryError"):
            call(served, floats(1, 4))
        assert compiled_parts(served, floats(2, 4))


@newest
def test_close_finishes_what_was_accepted_even_from_a_callback(models):
    model, calls = models("plain"), [floats(rows, 4) for rows in (1, 2, 3, 4)]
    served = load(merging().batchBuckets(16), model)
    with busy(served):
        futures = []
        for each in calls:
            with tensors(each) as fed:  # which are closed before the call runs
                futures.append(served.callAsync(fed))
        all_done = futures[0].thenApply(
            lambda _: served.close() or all(each.isDone() for each in futures)
        )
    assert all_done.join()
    assert_as_if_alone(model, calls, futures)
    assert "close() has been called" in failure(served.callAsync(inputs(calls[0]))).getMessage()
    with refusal("close", "java.lang.IllegalStateException"):
        call(served, calls[0])


@newest
def test_strings_are_merged_and_threads_get_their_own(models):
    def ask(number):
        with served.call("words", inputs({"words": np.array([[f"w{number}", "é"]])})) as result:
            return list(result.strings("upper"))

    with load(merging().signatures("words"), models("every_type")) as served:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(ask, range(64))) == [[f"W{n}", "é"] for n in range(64)]
        words = [{"words": np.array([[word]])} for word in ("a", "bcd")]
        futures = together(served, words, "words")
        assert [list(each.join().ints("length")) for each in futures] == [[1], [3]]
