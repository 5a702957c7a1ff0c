"""The bound on compiled shapes, the uncompiled twin, fallback, and the life cycle."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.jvms import compilations
from support.models import assert_same
from support.serving import compiling, floats, load
from support.sessions import logged, newest, refusal
from testbed.driving import call, compiled_parts
from tfxla import rewrite
from tfxla.jvm.driver import builder, java

pytestmark = pytest.mark.usefixtures("tfxla_jvm")


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *((name, "COMPILE") for name in ("plain", "flat", "control_flow", "stateful")),
        *(
            (name, "AS_SAVED")
            for name in ("speech", "marked_everywhere", "jit_scope", "xla_compile")
        ),
    ],
)
def test_twin_gives_the_same_answers_without_xla(loadable, name, mode):
    model, before = loadable(name), compilations()
    with load(builder(mode).maxCompiledShapes(0), model) as served:
        model.check(call(served, model.inputs))
        assert not compiled_parts(served, model.inputs)
    assert compilations() == before


@newest
def test_past_the_bound_calls_run_without_xla_and_each_compilation_names_its_cause(models):
    before = compilations()
    with logged() as log, load(compiling().maxCompiledShapes(2), models("plain")) as served:
        used = [bool(compiled_parts(served, floats(rows, 4))) for rows in (1, 2, 3, 4, 2)]
        assert used == [True, True, False, False, True]
        stats = served.stats()
        assert compilations() - before == stats.compilations() == stats.pastBoundCalls() == 2
        assert "because x axis 0 is 2, not 1" in log()
        assert log().count("bound on compiled shapes") == 1


@newest
def test_there_is_a_bound_by_default(models):
    with load(compiling(), models("logarithm")) as served:
        for rows in range(1, 36):
            call(served, floats(rows, 4))
        assert (served.stats().compilations(), served.stats().pastBoundCalls()) == (32, 3)


@newest
def test_both_paths_share_their_variables(models):
    with load(compiling().maxCompiledShapes(1), models("running_total")) as served:
        totals = [call(served, {"x": np.ones((rows, 4), "f4")})["total"] for rows in (1, 2, 1, 3)]
        assert totals == [4, 12, 16, 28]
        assert served.stats().pastBoundCalls() == 2


def test_what_xla_cannot_compile_falls_back_unless_strict(loadable):
    model, inputs = loadable("marked_in_vain"), floats(2, 4)
    with logged() as log, load(builder("AS_SAVED"), model) as served:
        for _ in range(3):
            assert call(served, inputs)["y"].min() >= 8
        assert log().count("Going on without XLA") == 1
        stats = served.stats()
        assert (stats.fallbackCalls(), stats.compilations()) == (3, 0)
        assert "AsString" in stats.fallbacks()["serving_default"]
    with (
        load(builder("AS_SAVED").strict(True), model) as served,
        refusal("could not compile", kind="XLA_FAILED"),
    ):
        call(served, inputs)


@newest
def test_bad_input_is_not_blamed_on_xla(models):
    with load(compiling().maxCompiledShapes(1), models("plain")) as served:
        with refusal("(?i)matrix size|dimensions", "java.lang.RuntimeException"):
            call(served, floats(2, 5))
        assert not served.stats().fallbacks()
        assert compiled_parts(served, floats(2, 4))


@newest
def test_model_that_needs_xla_compiles_past_the_bound_unless_strict(models):
    model, options = models("channels_first"), builder("AS_SAVED").maxCompiledShapes(0)
    with logged() as log, load(options, model) as served:
        model.check(call(served, model.inputs))
        assert "It needs XLA" in log()
    with (
        load(options.strict(True), model) as served,
        refusal("cannot run without XLA", kind="TOO_MANY_SHAPES"),
    ):
        call(served, model.inputs)


@newest
def test_added_model_is_routed_as_saved(models):
    model = models("plain")
    rewrite(model.folder, add=True)
    with load(builder("AS_SAVED").batchBuckets(4), model) as served:
        assert served.stats().compilations() == 1
        model.check(call(served, model.inputs))
        assert compiled_parts(served, model.inputs, "fixed")


@newest
def test_threads_share_compilations_and_close_waits_for_them(models):
    model, before = models("plain"), compilations()
    with load(builder("OFF"), model) as plain:
        expected = {rows: call(plain, floats(rows, 4)) for rows in (1, 2, 3)}
    served, busy = load(compiling().maxCompiledShapes(2), model), threading.Barrier(7)

    def call_until_closed(number):
        for turn in range(10**6):
            if turn == 20:
                busy.wait(60)
            rows = (number + turn) % 3 + 1
            try:
                assert_same(call(served, floats(rows, 4)), expected[rows])
            except java("java.lang.IllegalStateException") as error:
                return str(error.getMessage())
        return None

    with ThreadPoolExecutor(6) as pool:
        endings = pool.map(call_until_closed, range(6))
        busy.wait(60)
        served.close()
        assert set(endings) == {"close() has been called on the XlaModel"}
    assert served.stats().compilations() == compilations() - before == 2
