"""The fuzzer's first cases, and what it has found. `./dev fuzz` goes on from there."""

import json
import pickle
from dataclasses import replace

import pytest

from support.models import editing, nodes
from testbed.cache import ROOT
from testbed.fuzzing.cases import READ, REFUSED, run_cases
from testbed.fuzzing.differential.judging import SAME
from testbed.fuzzing.differential.recipes import Recipe, Step, numbered, smallest
from testbed.fuzzing.differential.routes import NAMES
from testbed.fuzzing.differential.tester import ANSWERED, COMPILED, PADDED, Tester, faults_in
from testbed.fuzzing.python_readers import MODELS
from testbed.models import exported
from testbed.released.checkout import released
from tfxla import TfxlaError, rewrite
from tfxla.analysis.defects import defects
from tfxla.graph.index import Graph
from tfxla.graph.reading import read_model
from tfxla.model.folder import locate
from tfxla.passes.cures import CURES
from tfxla.passes.speed.linear import Linear

CASES = {"graph": 80, "files": 100, "manifest": 60, "inputs": 2000, "plan": 200, "java_graph": 60}
MODEL_CASES, ROUTES_TO_A_CASE = range(30), 4
FOLDS_A_SCALE_INTO_A_BIAS = 210
CONVOLVES_AND_NORMALISES = 1070
BEFORE_THE_TABLE = "e580c67ea5c3e653353328a828bbfd49f9ccfd56"


def one(kind, seed=0, **options):
    return Recipe((Step(kind, seed),), **options)


# They need windows, slices, products, cached weights, an empty image, and several cures at once.
RARE = (
    one("windows", 2865, shape=(3, 4, 1, 3)),
    one("gather", 1),
    one("dense", free_axes=(0,), bucket_mode="COMPILE"),
    Recipe((Step("convolution", 2525, marked=True),), shape=(3, 4, 6), is_tf1=True),
    one("convolution", 1, shape=(3, 5, 6, 4), free_axes=(0,)),
    one("convolution", 3884, shape=(3, 5, 2), free_axes=(1,), other_size=0, is_tf1=True),
    Recipe(
        (
            Step("constant_work", 1725),
            Step("large_constant", 2676),
            Step("branch", 1427, marked=True, inner=(Step("convolution", 2806, marked=True),)),
        ),
        shape=(3, 5, 2),
        free_axes=(0,),
        other_size=0,
        bucket_mode="COMPILE",
    ),
)
# What long runs found, with the routes that had it wrong.
FOUND = {
    "NaN at a Relu6 that oneDNN fuses": (1179, "add", "enable"),
    "a fence before a call": (21252, "add"),
    "NaN at a loop's Relu that oneDNN fuses": (9165, "add", "COMPILE"),
    "a branch that fails for sizes that it does not record": (4684, "add", "COMPILE"),
    "NaN through a float64 convolution in groups": (3321, "AUTO", "add"),
    "a constant that Grappler takes for a bias": (4601, "COMPILE", "add", "AUTO"),
    "a part behind a dead call": (43405, "add"),
    "infinity in a fused bfloat16 layer": (50391, "add"),
    "such a constant further down a sum": (5263, "add"),
    "an assertion in a branch that hands its argument on": (61, "folded", "whole"),
    "an assertion whose branch gives only an unused result": (275, "whole"),
}
_MUST_FAIL = "answers, but must fail"
# What that commit gets wrong: a recipe, a route, and words of the fault.
ONCE_WRONG = {
    "size of a mask": (one("kept", 1), "add", "whole numbers [3, 4], changes exact0"),
    "size of distinct values": (one("distinct", dtype="int32"), "COMPILE", "gives exact0 as"),
    "size of chosen boxes": (one("boxes"), "AUTO", "changes exact0"),
    "size that kills the JVM": (one("kept"), "add", "The Java process died"),
    "error of a lookup": (one("lookup", 1, dtype="int32"), "enable", _MUST_FAIL),
    "error of a scatter": (one("tally", dtype="int32"), "add", _MUST_FAIL),
    "error of a divisor": (one("quotient", dtype="int32"), "add", _MUST_FAIL),
    "error of a product": (one("mismatched"), "add", _MUST_FAIL),
    "error in a loop": (one("recurrent", dtype="int32"), "COMPILE", _MUST_FAIL),
    "error in a loop's condition": (one("walk", dtype="int32"), "add", _MUST_FAIL),
    "NaN in the input": (one("extremes"), "AUTO", "differ in being NaN"),
    "NaN that arises": (one("ranks"), "add", "a constant [3, 4], changes exact0"),
    "range of a cast": (one("narrowed", 1), "add", "changes exact0"),
    "last bit of a quotient": (one("bands", 1), "add", "multiples of the divisor"),
    "last bit of a product": (one("bins", 2, divisor=10), "add", "fractions of the divisor"),
    "last bit in silence": (one("rescaled", shape=(3, 4, 6)), "add", "on zeros"),
    "mask on 0.4.0": (one("masked_softmax", 1), "add on target", "past the tolerance"),
    "lost updates": (Recipe((Step("counter"), Step("activation"))), "enable", "of counts"),
    "lost sequence": (one("seeded_draws"), "enable", "past the tolerance"),
    "stops at a squeeze": (one("hits", 1), "enable", "fails:"),
    "stops at three loops": (one("three_loops"), "add", "fails:"),
    "stops at uneven branches": (one("uneven", 1), "add", "fails:"),
    "stops at an invalid branch": (one("invalid_branch"), "add", "fails:"),
    "stops at a shuffle": (one("shuffled", 1), "add", "fails:"),
    "stops loading": (Recipe((Step("assertion"), Step("dense", 5))), "add in Python", "not load"),
}
# Today's tester on that commit's tfxla, which has other names for the tuner's modules.
_TESTING = """
import json, pathlib, pickle, sys
from tfxla.commands.tune import forms
from tfxla.passes import speed
forms.Variant, forms.Variants, speed.algorithms = forms.Form, forms.Forms, speed.ways
sys.modules["tfxla.commands.tune.variants"] = forms
sys.path.insert(0, sys.argv[1])
from testbed.fuzzing.differential.tester import Tester
cases = pickle.loads(pathlib.Path(sys.argv[2]).read_bytes())
with Tester() as tester:
    found = {name: tester.faults(recipe, [route]) for name, (recipe, route, _) in cases.items()}
print(json.dumps(found))
"""


@pytest.mark.parametrize(("reader", "count"), CASES.items())
def test_damaged_files_are_read_or_refused(jvms, reader, count):
    for name in (*MODELS, "text"):
        exported(name)  # here, where no timeout runs
    outcomes = jvms.cpu().call(run_cases, reader, range(count))
    assert {n: outcome for n, outcome in outcomes.items() if outcome not in (READ, REFUSED)} == {}
    assert set(outcomes.values()) == {READ, REFUSED}


@pytest.fixture(scope="module")
def tester(jvms):
    with Tester(jvms.cpu) as tester:
        yield tester


@pytest.mark.long
def test_rare_models_keep_their_answers_on_every_route(tester):
    assert {recipe: faults for recipe in RARE if (faults := tester.faults(recipe))} == {}
    for route in ("add", "COMPILE", "AUTO", "enable", "XlaModel", "buckets"):
        assert tester.counts[route][COMPILED], route


@pytest.mark.long
def test_generated_models_keep_their_answers_as_programs(tester):
    # The last three need Eigen's convolutions, and have a loop whose variable grows.
    found = {n: tester.faults(numbered(n), ["build"]) for n in (*range(40), 53, 57, 91)}
    assert {case: faults for case, faults in found.items() if faults} == {}
    assert tester.counts["build"][SAME] >= 10


@pytest.mark.parametrize("name", FOUND)
def test_what_long_runs_found_is_mended(tester, name):
    number, *routes = FOUND[name]
    assert tester.faults(numbered(number), routes) == {}


@pytest.mark.slow
@pytest.mark.long
def test_generated_models_keep_their_answers_on_every_route(tester):
    found = {n: tester.faults(numbered(n), most=ROUTES_TO_A_CASE) for n in MODEL_CASES}
    assert {case: faults for case, faults in found.items() if faults} == {}
    counts = tester.counts
    assert [route for route in NAMES if not counts[route][SAME]] == []
    compiling = {"add", "all cures", *CURES, "add on target", "in parts", "whole"}
    compiling |= {"COMPILE", "AUTO", "enable", "XlaModel", "buckets", "build"}
    assert {route for route in NAMES if counts[route][COMPILED]} == compiling
    assert counts["buckets"][PADDED]


@pytest.mark.slow
@pytest.mark.long
def test_the_tester_finds_each_kind_of_fault_that_a_release_had(tmp_path):
    (cases := tmp_path / "cases").write_bytes(pickle.dumps(ONCE_WRONG))
    found = json.loads(released(BEFORE_THE_TABLE).python("-c", _TESTING, ROOT, cases))
    missed = {
        name: found[name]
        for name, (_, route, words) in ONCE_WRONG.items()
        if words not in found[name].get(route, "")
    }
    assert missed == {}


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("name", ONCE_WRONG)
def test_what_a_release_had_wrong_is_right_on_every_route(tester, name):
    results = tester.results(ONCE_WRONG[name][0])
    assert results[0].verdict.kind == ANSWERED
    assert faults_in(results) == {}


def test_a_fault_that_is_planted_in_a_pass_is_found_and_shrunk(tester, monkeypatch):
    def scale_the_weights_alone(linear, scale):
        return replace(times(linear, scale), bias=linear.bias)

    times, recipe = Linear.times, numbered(FOLDS_A_SCALE_INTO_A_BIAS)
    assert tester.faults(recipe, ["folded"]) == {}
    monkeypatch.setattr(Linear, "times", scale_the_weights_alone)
    assert "past the tolerance" in tester.faults(recipe, ["folded"])["folded"]
    assert tester.shrunk(FOLDS_A_SCALE_INTO_A_BIAS, "folded", most_tries=4) != recipe


def test_shrinking_leaves_only_the_steps_that_a_fault_needs():
    needed = {"convolution", "batch_norm"}
    assert numbered(CONVOLVES_AND_NORMALISES).kinds() > needed
    assert smallest(CONVOLVES_AND_NORMALISES, lambda it: it.kinds() >= needed).kinds() == needed


@pytest.mark.parametrize("name", MODELS)
def test_sound_models_have_no_defects_that_could_hide_a_fault_of_ours(name):
    graphs = map(Graph, read_model(locate(exported(name).folder)).meta_graphs)
    assert [defect for graph in graphs for defect in defects(graph)] == []


@pytest.mark.parametrize(
    ("name", "op", "add"), [("half_mean", "Mean", False), ("indexing", "GatherNd", True)]
)
def test_a_node_without_its_inputs_is_named(models, name, op, add):
    folder = models(name).folder
    with editing(folder) as model:
        for node in (node for node in nodes(model) if node.op == op):
            del node.input[1:]
    with pytest.raises(TfxlaError, match=f"(?s)is malformed.*has 1 inputs, where a {op} takes 2"):
        rewrite(folder, add=add)
