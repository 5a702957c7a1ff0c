"""On every route, a compiled model gives TensorFlow's values, shape or error."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.jvms import compilations
from support.models import assert_same
from support.platforms import needs_one_dnn
from support.sessions import call, kinds, newest, refusal, runner, stock_bundle, trace, xla
from tfxla import rewrite
from tfxla.jvm.driver import builder, java, java_path
from tfxla.runtimes.releases import DEFAULT_VERSION, RELEASES

ORDINARY = [1, 2, 3, 1]
# All of one shape, so that each is compiled once, and a cluster at its first run.
ODD = (
    *([0, 0, 0, 0], [3, -2, 3, 0], [1, 2, 99, 1], [-1, -60, 2, 3], [1, np.nan, 3, 2]),
    *([256.5, -1.5, 3e9, 1], [41, 82, 164, 0.7], [0.9, 0.7, 1, 200], [2, np.inf, -np.inf, 1]),
)
ANOTHER_WIDTH = {
    "multiplied": [1, 2, 3],
    "spread": [1, 2],
    "from_nothing": [1, 2],
    "mapped": [],
    "mapped_rest": [1],
}
ROUTES = [
    *((DEFAULT_VERSION, route) for route in ("enable", "COMPILE", "add")),
    *((RELEASES[0].version, route) for route in ("enable", "add")),
    pytest.param(DEFAULT_VERSION, "AUTO", marks=pytest.mark.long),
    *(
        pytest.param(it.version, "add", marks=pytest.mark.long)
        for it in RELEASES[1:]
        if it.version != DEFAULT_VERSION
    ),
]


def opened(folder, route):
    if route in ("AUTO", "COMPILE"):
        return builder(route).build().loadBundle(java_path(folder))
    bundle = stock_bundle(folder)
    if route == "enable":
        xla().enable(bundle.session())
    return bundle


def outcome(bundle, x, signature="serving_default"):
    """The outputs, or the kind of the error."""
    try:
        return call(bundle, {"x": x}, signature)
    except java("java.lang.RuntimeException") as error:
        return type(error).__name__


def assert_same_outcomes(plain, compiled, calls, signature="serving_default"):
    """Returns how many of the calls failed."""
    pairs = [(outcome(plain, x, signature), outcome(compiled, x, signature)) for x in calls]
    for x, (wanted, got) in zip(calls, pairs, strict=True):
        if isinstance(wanted, str) or isinstance(got, str):
            assert got == wanted, (signature, x)
        else:
            assert_same(got, wanted)
    assert trace(runner(compiled, {"x": calls[0]}, signature)).usedXla(), signature
    return sum(isinstance(wanted, str) for wanted, _ in pairs)


def compare_hazards(source, result, route):
    with stock_bundle(source) as plain, opened(result, route) as compiled:
        names = [it for it in plain.metaGraphDef().getSignatureDefMap() if not it.startswith("_")]
        failing = set()
        for name in sorted(names):
            odd = [x for x in ODD if name != "three_loops" or x[0] > -2]
            inputs = [ORDINARY, *odd, *[ANOTHER_WIDTH.get(name, ORDINARY)] * 3]
            if assert_same_outcomes(plain, compiled, list(map(np.float32, inputs)), name):
                failing.add(str(name))
        return failing


def prepared(copy_of, name, route):
    source, result = copy_of(name), copy_of(name)
    if route == "add":
        rewrite(result.folder, add=True, verify=False)
    return source, result


@pytest.mark.parametrize(("release", "route"), ROUTES)
def test_each_hazard_keeps_its_outcomes(java, loadable, route):
    source, result = prepared(loadable, "hazards", route)
    failing = java.call(compare_hazards, source.folder, result.folder, route)
    refusing = {"looked_up", "gathered", "tallied", "divided", "multiplied", "spread", "chased"}
    assert failing == {*refusing, "checked", "serving_default", "last_positive", "from_nothing"}


def compare_loops(source, result, route, x):
    bad = x.copy()
    bad.flat[1] = 99 if x.dtype.kind == "i" else np.nan
    with stock_bundle(source) as plain, opened(result, route) as compiled:
        failures = assert_same_outcomes(plain, compiled, [x, bad, x])
        traced = trace(runner(compiled, {"x": x}))
        return failures, set(map(str, traced.opsOutsideXla()))


@newest
@pytest.mark.parametrize("route", ["add", "COMPILE"])
@pytest.mark.parametrize(
    ("name", "failures", "inner_op"),
    [
        pytest.param("tagger", 1, "Sigmoid", marks=[pytest.mark.slow, pytest.mark.long]),
        ("lookups_in_a_loop", 1, "ResourceGather"),
        ("halving", 0, "Max"),
        ("tiny_generate", 1, "ArgMax"),
    ],
)
def test_loop_stays_compiled_with_its_guards(java, models, route, name, failures, inner_op):
    source, result = prepared(models, name, route)
    failed, outside = java.call(
        compare_loops, source.folder, result.folder, route, source.inputs["x"]
    )
    assert failed == failures
    assert not outside & {inner_op, "MatMul", "_FusedMatMul", "While", "StatelessWhile"}


@newest
@pytest.mark.parametrize("route", ["add", "COMPILE", "enable"])
def test_loop_that_grows_a_tensor_still_answers(java, models, route):
    source, result = prepared(models, "growing", route)
    assert java.call(compare_loops, source.folder, result.folder, route, source.inputs["x"])[0] == 0


@newest
@pytest.mark.usefixtures("tfxla_jvm")
@pytest.mark.parametrize("route", ["enable", "COMPILE"])
def test_threads_lose_no_update_and_values_bring_no_compilation(models, route):
    ones = {"x": np.ones(4, np.float32)}
    with opened(models("hazards").folder, route) as bundle, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: call(bundle, ones, "counter"), range(999)))
        assert call(bundle, ones, "counter")["y"] == 4000
        assert trace(runner(bundle, ones, "counter")).usedXla()

        call(bundle, ones, "counted_up")
        before = compilations()
        for n in (*range(8), *range(8)):
            assert call(bundle, {"x": ones["x"] * n}, "counted_up")["y"] == sum(range(n))
        assert compilations() == before


@newest
@pytest.mark.usefixtures("tfxla_jvm")
def test_guard_falls_back_only_for_the_call_that_needs_it(models):
    with opened(models("hazards").folder, "COMPILE") as bundle:
        for x, falls_back in [(ORDINARY, False), ([1, np.nan, 3, 2], True), (ORDINARY, False)]:
            traced = trace(runner(bundle, {"x": np.float32(x)}, "largest"))
            assert kinds(traced) == {"CALL"}
            assert ("Max" in traced.opsOutsideXla()) == falls_back


@newest
@pytest.mark.usefixtures("tfxla_jvm")
def test_enable_throws_where_it_can_compile_nothing(models):
    model = models("growing_list_alone")
    with stock_bundle(model.folder) as bundle:
        with refusal("nothing that it is known to compile.*TensorList", kind="XLA_FAILED"):
            xla().enable(bundle.session())
        model.check(call(bundle, model.inputs))


def compare_on_nan(source, result, route):
    x = np.float32([[1, np.nan, 2, 3], [1, 2, 3, 4]])
    with stock_bundle(source) as plain, opened(result, route) as compiled:
        assert_same_outcomes(plain, compiled, [x])
        return np.isnan(call(plain, {"x": x})["y"]).any()


@needs_one_dnn
@pytest.mark.parametrize("route", ["enable", "COMPILE", "add"])
def test_a_relu_that_cannot_be_guarded_treats_nan_as_it_did(jvms, models, route):
    source, result = prepared(models, "relu_layer", route)
    for onednn in (False, True):
        child = jvms.cpu(onednn=onednn)
        assert child.call(compare_on_nan, source.folder, result.folder, route) != onednn


def compare_on_whole_numbers(source, result, route):
    calls = np.arange(32, dtype=np.float32).reshape(-1, 2, 4)
    assert (np.floor(calls + np.float32(0.1) - np.float32(0.1)) != calls).any()
    with stock_bundle(source) as plain, opened(result, route) as compiled:
        assert_same_outcomes(plain, compiled, calls)


@pytest.mark.parametrize("release", ["0.4.0", "0.5.0", DEFAULT_VERSION])
@pytest.mark.parametrize("route", ["enable", "add"])
def test_arithmetic_beside_a_cluster_is_merged_as_it_was(java, loadable, route):
    source, result = prepared(loadable, "cancelling_terms", route)
    java.call(compare_on_whole_numbers, source.folder, result.folder, route)
