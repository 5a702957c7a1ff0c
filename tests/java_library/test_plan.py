"""How the library follows a plan, and which plans it refuses."""

import hashlib
import json
from dataclasses import asdict

import pytest

from support.serving import text
from support.sessions import logged, refusal, xla
from tfxla.jvm.driver import call, compiled_parts, java, java_path
from tfxla.measure.tuning.steps import hardware

pytestmark = pytest.mark.usefixtures("in_jvm")

# Format 1, which every later release must follow.
PLAN = """{
  "format": 1,
  "tags": ["serve"],
  "mode": "COMPILE",
  "session": {"inter_op_threads": -1, "intra_op_threads": 0, "remapping": false},
  "process": {"one_dnn": null, "pooled_memory": false, "thunk_runtime": true},
  "batch_buckets": [2],
  "axis_buckets": [{
    "buckets": [4, 8],
    "inputs": [
      {"name": "input_ids", "axis": 1, "fill": 0},
      {"name": "attention_mask", "axis": 1, "fill": 0},
      {"name": "token\\u005ftype_ids", "axis": 1, "fill": 0}
    ],
    "outputs": [{"name": "hidden", "axis": 1}]
  }],
  "warm_up": [{
    "input_ids": {"dtype": "DT_INT32", "shape": [1, 3]},
    "attention_mask": {"dtype": "DT_INT32", "shape": [1, 3]},
    "token_type_ids": {"dtype": "DT_INT32", "shape": [1, 3]}
  }]
}"""


def with_plan(model, measured=(), **changes):
    graph = hashlib.sha256((model.folder / "saved_model.pb").read_bytes()).hexdigest()
    fields = {"graph": graph, "measured_on": asdict(hardware()) | dict(measured)}
    plan = json.dumps(json.loads(PLAN) | fields | changes).replace("n_t", "n\\u005ft")
    file = model.folder / "assets.extra" / "tfxla.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text(plan)
    return file


def load(model):
    return java("dev.tfxla.XlaModel").load(java_path(model.folder))


def test_plan_is_followed(loadable):
    model = loadable("text")
    with_plan(model)
    with logged() as log, load(model) as served:
        assert served.stats().compilations() == 2
        assert compiled_parts(served, text(1, 6))
        assert served.stats().compilations() == 2
        model.check(call(served, model.inputs))
        assert "The plan" not in log()
    config = xla().fromPlan(java_path(model.folder)).build().toConfig()
    assert config.getInterOpParallelismThreads() == -1
    assert config.getGraphOptions().getRewriteOptions().getRemapping().name() == "OFF"


def test_other_cpu_and_missing_flags_are_logged(loadable, release):
    model = loadable("text")
    process = {"one_dnn": True, "pooled_memory": True, "thunk_runtime": False}
    with_plan(model, {"cpu": "Z80\x1b[2J"}, process=process, mode="AS_SAVED")
    with logged() as log, load(model) as served:
        model.check(call(served, model.inputs))
        assert "measured on Z80?[2J" in log()
        assert "TF_ENABLE_ONEDNN_OPTS=1" in log()
    variables = dict(java("dev.tfxla.XlaFlags").fromPlan(java_path(model.folder)).toEnvironment())
    thunks = {"XLA_FLAGS": "--xla_cpu_use_thunk_runtime=false"} if release == "1.1.0" else {}
    assert variables == {"TF_ENABLE_ONEDNN_OPTS": "1", "TF_CPU_ALLOCATOR_USE_BFC": "true", **thunks}


def test_plan_that_does_not_fit_is_refused_and_can_be_ignored(loadable):
    model = loadable("text")
    huge = [{"x": {"dtype": "DT_FLOAT", "shape": [1 << 30, 1 << 30]}}]
    for changes, message in [
        ({"format": 2}, "has format 2"),
        ({"graph": "0" * 64}, "is stale"),
        ({"measured": {"device": "GPU"}}, "measured on a GPU, and this process uses a CPU"),
        ({"mode": "FAST"}, "is damaged"),
        ({"batch_buckets": [0]}, "is damaged"),
        ({"session": None}, "session is not an object"),
        ({"warm_up": huge}, "shape of x is impossible"),
    ]:
        with_plan(model, **changes)
        with refusal(f"{message}.*XlaOptions of your own"):
            load(model)
    with xla().builder().build().load(java_path(model.folder)) as served:
        model.check(call(served, model.inputs))


@pytest.mark.parametrize("release", ["1.1.0"])
def test_text_that_is_no_plan_is_refused_and_a_byte_order_mark_is_not(models):
    model = models("text")
    file = with_plan(model)
    sound = file.read_bytes()
    for contents in (b"", b"[" * 100_000, b"\xff\xfe{}", sound + b"}", b" " * (2 << 20) + sound):
        file.write_bytes(contents)
        with refusal("is damaged"):
            load(model)
    file.write_bytes(b"\xef\xbb\xbf" + sound)
    assert xla().fromPlan(java_path(model.folder)).build().mode().name() == "COMPILE"


@pytest.mark.parametrize("release", ["1.1.0"])
def test_warm_up_that_does_not_fit_the_model_is_refused(models):
    model, sound = models("text"), json.loads(PLAN)
    (axis,), (call,) = sound["axis_buckets"], sound["warm_up"]
    shorter = {"attention_mask": {"dtype": "DT_INT32", "shape": [1, 1]}}
    for changes, message in [
        ({"warm_up": [call | shorter]}, "is damaged: .* must be equal"),
        ({"axis_buckets": [axis | {"inputs": axis["inputs"][:2]}], "mode": "AS_SAVED"}, "Warm-up"),
        ({"batch_buckets": [2**31 - 1]}, "too many or too large"),
        ({"batch_buckets": list(range(1, 1000))}, "too many or too large"),
    ]:
        with_plan(model, **changes)
        with refusal(message):
            load(model)
