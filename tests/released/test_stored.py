"""The released code stores things, and today's code opens them."""

import json
import math

import numpy as np
import pytest

from support.jvms import compilations, observe
from support.models import Copy, assert_same, snapshot
from support.serving import compiling, load
from support.sessions import logged, xla
from testbed.driving import call, compiled_parts
from testbed.models import exported
from testbed.released.checkout import COMMITS
from tfxla import inspect, rewrite, undo
from tfxla.jvm.classpath import classpath
from tfxla.jvm.driver import java, java_path
from tfxla.jvm.process import JavaProcess
from tfxla.runtimes.releases import RELEASES

pytestmark = pytest.mark.slow

WITH_ASSETS = ("--add", "--cure", "variables")


@pytest.mark.parametrize("rewritten_again", [False, True])
@pytest.mark.parametrize(("name", "options"), [("speech", ()), ("large_constants", WITH_ASSETS)])
def test_undo_data(old, models, name, options, rewritten_again):
    folder = models(name).folder
    before = snapshot(folder)
    old.run("tfxla-rewrite", folder, *options)
    assert snapshot(folder)["saved_model.pb"] != before["saved_model.pb"]
    if rewritten_again:
        assert rewrite(folder, add=not options).changed
    undo(folder)
    assert snapshot(folder) == before


def test_weights_as_assets(old, models, jvms):
    model = models("large_constants")
    old.run("tfxla-rewrite", model.folder, *WITH_ASSETS, "--target", RELEASES[0].version)
    assert len(list(model.folder.glob("assets/tfxla-*.tensor"))) == 4
    assert all(graph.loads for graph in inspect(model.folder).graphs)
    for release in RELEASES:
        result = jvms.cpu(release.version).call(observe, model.folder, model.inputs)
        model.check(result.outputs)
        assert result.used_xla
    for mode in ("OFF", "COMPILE"):
        model.check(jvms.cpu().call(observe, model.folder, model.inputs, mode=mode).outputs)
    assert rewrite(model.folder).changed
    result = jvms.cpu().call(observe, model.folder, model.inputs)
    model.check(result.outputs)
    assert not result.used_xla


# Timing would let the machine choose the winner. This one has no setting at its default.
CHOOSE_IN_THE_FIRST = """
from tfxla.measure.tuning.candidates import Candidate
from tfxla.measure.tuning.contest import Contest
from tfxla.measure.tuning.forms import WHOLE, Form
from tfxla.model.plan import ProcessSettings, SessionSettings

winner = Candidate(Form(WHOLE), SessionSettings(-1, 1, False), ProcessSettings(False, True, False))
Contest.run = lambda _: None
Contest.confirm = lambda _: (winner, None)
"""
CHOOSE_IN_LATER_ONES = """
from tfxla.commands.tune import confirmation, search
from tfxla.commands.tune.candidates import Candidate
from tfxla.commands.tune.forms import WHOLE, Form
from tfxla.model.plan import ProcessSettings, SessionSettings
from tfxla.running.paired_timing import PairedTiming

winner = Candidate(Form(WHOLE), SessionSettings(-1, 1, False), ProcessSettings(False, True, False))
search.Search._candidates = lambda _: [winner]
search.Search._finalists = lambda it: [t for t in it._timed.values() if t.candidate == winner]
PairedTiming.is_won = lambda *_: True
"""


@pytest.fixture(scope="module")
def tuned(old, tmp_path_factory):
    """The model, and the plan as the release reported it."""
    folder = tmp_path_factory.mktemp("tuned") / "model"
    ranges = ("--range", "ids,mask:0=1..2", "--range", "ids,mask:1=3..20")
    command = ("tfxla", "tune", exported("wasteful").folder, *ranges, "-o", folder, "--json")
    prelude = CHOOSE_IN_THE_FIRST if old.root.name == COMMITS[0] else CHOOSE_IN_LATER_ONES
    report = json.loads(old.run(*command, prelude=prelude))
    return Copy(folder, "wasteful"), report["plan"]


def settings_in_plan(folder):
    options = xla().fromPlan(java_path(folder)).build()
    config = options.toConfig()
    return {
        "mode": options.mode().name(),
        "inter_op": int(config.getInterOpParallelismThreads()),
        "intra_op": int(config.getIntraOpParallelismThreads()),
        "remapping": config.getGraphOptions().getRewriteOptions().getRemapping().name(),
        **java("dev.tfxla.XlaFlags").fromPlan(java_path(folder)).toEnvironment(),
    }


def test_plan(tuned, jvms):
    settings = jvms.cpu().call(settings_in_plan, tuned[0].folder)
    assert settings == {
        "mode": "AS_SAVED",
        "inter_op": -1,
        "intra_op": 1,
        "remapping": "OFF",
        "TF_ENABLE_ONEDNN_OPTS": "0",
        "TF_OVERRIDE_GLOBAL_THREADPOOL": "true",  # so that intra_op is this model's alone
        "XLA_FLAGS": "--xla_cpu_use_thunk_runtime=false",
    }


def serve_by_plan(folder, calls):
    before = compilations()
    with logged() as log, java("dev.tfxla.XlaModel").load(java_path(folder)) as model:
        at_load = compilations()
        answers = [call(model, inputs) for inputs in calls]
        (parts,) = {len(compiled_parts(model, inputs)) for inputs in calls}
        assert (compilations(), model.stats().fallbackCalls()) == (at_load, 0), log()
        return answers, parts, at_load - before


def test_tuned_model(tuned, jvms):
    model, plan = tuned
    buckets = [plan["batch_buckets"], *(axis["buckets"] for axis in plan["axis_buckets"])]
    assert [sizes[-1] for sizes in buckets] == [2, 20]
    ids = [np.arange(1, 1 + r * n, dtype=np.int32).reshape(r, n) for r, n in [(1, 3), (2, 19)]]
    calls = [model.inputs, *({"ids": each, "mask": np.ones_like(each)} for each in ids)]

    answers, parts, warmed_up = jvms.cpu().call(serve_by_plan, model.folder, calls)

    assert warmed_up == parts * math.prod(map(len, buckets)) > 0
    model.check(answers[0])
    for inputs, answer in zip(calls[1:], answers[1:], strict=True):
        assert_same(answer, jvms.cpu().call(observe, exported("wasteful").folder, inputs).outputs)
    assert all(graph.loads for graph in inspect(model.folder).graphs)


def serve_with_cache(model, cache, dump):
    flags = java("dev.tfxla.XlaFlags").builder().diskCache(java_path(cache))
    flags.dumpTo(java_path(dump)).build().apply()
    with load(compiling().batchBuckets(2, 4).strict(True), model) as served:
        model.check(call(served, model.inputs))
        assert compiled_parts(served, model.inputs)


def test_disk_cache(old, models, tmp_path):
    model, cache = models("plain"), tmp_path / "cache"

    def programs_built(library, dump):
        jars = [library, *classpath()[1:]]
        with JavaProcess(jars, env={"XLA_FLAGS": "", "TF_XLA_FLAGS": ""}) as child:
            child.call(serve_with_cache, model, cache, dump)
        return sum("probe" not in file.name for file in dump.glob("*after_optimizations.txt"))

    assert programs_built(old.jar("tf1"), tmp_path / "before") == 2
    stored = snapshot(cache)
    assert programs_built(classpath()[0], tmp_path / "now") == 0
    assert stored.items() <= snapshot(cache).items()
