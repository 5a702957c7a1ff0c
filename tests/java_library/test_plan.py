"""How the library follows a plan, and which plans it refuses."""

import json

import pytest

from support.plans import PLAN, with_plan
from support.platforms import needs_one_dnn
from support.serving import text
from support.sessions import logged, newest, refusal, xla
from testbed.driving import call, compiled_parts
from tfxla.jvm.driver import java, java_path
from tfxla.runtimes.releases import release_of

pytestmark = pytest.mark.usefixtures("tfxla_jvm")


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
    has_thunks = release_of(release).thunk_switch
    thunks = {"XLA_FLAGS": "--xla_cpu_use_thunk_runtime=false"} if has_thunks else {}
    assert variables == {"TF_ENABLE_ONEDNN_OPTS": "1", **thunks}


def test_plan_that_does_not_fit_is_refused_and_can_be_ignored(loadable):
    model = loadable("text")
    huge = [{"x": {"dtype": "DT_FLOAT", "shape": [1 << 30, 1 << 30]}}]
    for changes, message in [
        ({"format": 3}, "has format 3"),
        ({"format": 2}, "is damaged: signatures is missing"),
        ({"format": 0}, "is damaged: there is no format 0"),
        ({"batch_buckets": [1.5]}, "is damaged: batch_buckets is not a whole number"),
        ({"warm_up": [{"x" * 5000: 1}]}, r"is damaged: x+\.\.\. is not an object"),
        ({"graph": "0" * 64}, "is stale"),
        ({"measured": {"device": "GPU"}}, "measured on a GPU, and this process uses a CPU"),
        ({"measured": {"device": "cpu "}}, 'is damaged: device is "cpu ", and not CPU or GPU'),
        ({"precision": {"type": "int8", "max_error_ppm": 0}}, "is damaged: max_error_ppm"),
        ({"mode": "FAST"}, "is damaged"),
        ({"batch_buckets": [0]}, "is damaged"),
        ({"session": None}, "session is missing, or null"),
        ({"session": 1}, "session is not an object"),
        ({"warm_up": huge}, "shape of x is impossible"),
    ]:
        with_plan(model, **changes)
        with refusal(f"{message}.*XlaOptions of your own", kind="BAD_PLAN"):
            load(model)
    with_plan(model, needs=["teleport"])
    with refusal("needs teleport, which this CPU.*Tune the original", kind="BAD_PLAN"):
        load(model)
    with xla().builder().build().load(java_path(model.folder)) as served:
        model.check(call(served, model.inputs))


@newest
def test_options_from_a_plan_load_only_the_version_that_it_is_for(models, tmp_path):
    (root := tmp_path / "versions").mkdir()
    first, second = models("text"), models("plain")
    with_plan(first)
    first.folder.rename(root / "1")
    planned = xla().fromPlan(java_path(root)).build()
    planned.load(java_path(root)).close()
    second.folder = second.folder.rename(root / "2")
    for loading in (planned.load, planned.loadBundle):
        with refusal("versions/2 is another model or version.*fromPlan again", kind="BAD_PLAN"):
            loading(java_path(root))
    unplanned = xla().fromPlan(java_path(root)).build()
    with_plan(second, needs=["teleport"])
    with refusal("needs teleport", kind="BAD_PLAN"):
        unplanned.load(java_path(root))


@needs_one_dnn
def test_plan_for_the_onednn_kernels_of_another_release_is_refused(loadable, release):
    model = loadable("text")
    with_plan(model, {"tf_java": "1.1.0"}, needs=["oneDNN"], mode="AS_SAVED")
    if release_of(release).is_0x:
        with refusal(f"oneDNN kernels of TensorFlow Java 1.1.0, and this is {release}"):
            load(model)
    else:
        load(model).close()


@newest
def test_text_that_is_no_plan_is_refused_and_a_byte_order_mark_is_not(models):
    model = models("text")
    file = with_plan(model)
    sound = file.read_bytes()
    for contents, cause in [
        (b"", "empty"),
        (sound[:-9], "ends early"),
        (b"[" * 100_000, "nested too deeply"),
        (b"\xff\xfe{}", "not JSON"),
        (sound.decode().encode("utf-16"), "not text in UTF-8"),
        (sound + b"\r\n\r\n}", "not JSON at line 3"),
        (b" " * (17 << 20) + sound, "larger than 16 MB"),
    ]:
        file.write_bytes(contents)
        with refusal(f"is damaged: it .*{cause}", kind="BAD_PLAN"):
            load(model)
    file.write_bytes(b"\xef\xbb\xbf" + sound)
    assert xla().fromPlan(java_path(model.folder)).build().mode().name() == "COMPILE"


@newest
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


def with_format_2(model, **signatures):
    """Each signature's fields are those of `PLAN`, with these changes."""
    file = with_plan(model, format=2)
    plan = json.loads(file.read_text())
    shaping = {key: plan.pop(key) for key in ("batch_buckets", "axis_buckets", "warm_up")}
    plan["signatures"] = {name: shaping | changes for name, changes in signatures.items()}
    file.write_text(json.dumps(plan))


def frames(**length):
    outputs = [{"name": "y", "axis": 1, "length": length}]
    inputs = [{"name": "x", "axis": 1, "fill": 0}]
    axis = {"buckets": [2000], "inputs": inputs, "outputs": outputs}
    return {"batch_buckets": [], "axis_buckets": [axis], "warm_up": []}


def test_format_2_trims_an_output_to_a_function_of_the_length(loadable):
    model = loadable("framed")
    with_format_2(model, serving_default=frames(scale=1, offset=-80, divisor=320))
    with load(model) as served:
        model.check(call(served, model.inputs))
        assert (served.stats().compilations(), served.stats().paddingWaste() > 0) == (1, True)
    with_format_2(model, serving_default=frames(scale=1, offset=0, divisor=0))
    with refusal("is damaged: the scale and divisor"):
        load(model)


@newest
def test_format_2_gives_each_signature_its_own_buckets(models):
    model = models("twice_served")
    rows = {"axis_buckets": [], "warm_up": []}
    sample = [{"x": {"dtype": "DT_INT64", "shape": [1, 4]}}]
    narrow, wide = (
        rows | {"batch_buckets": [4]},
        rows | {"batch_buckets": [2, 6], "warm_up": sample},
    )
    for signatures, at_load, afterwards in [
        ({"serving_default": narrow, "int64_serving": wide}, 3, 3),
        ({"int64_serving": wide}, 2, 3),
    ]:
        with_format_2(model, **signatures)
        with load(model) as served:
            assert served.stats().compilations() == at_load
            model.check(call(served, model.inputs))
            model.check(call(served, {"x": model.inputs["x"].astype("int64")}, "int64_serving"))
            assert served.stats().compilations() == afterwards
    with_format_2(model, **dict.fromkeys("abc", rows | {"batch_buckets": list(range(1, 400))}))
    with refusal("too many or too large"):
        load(model)


@newest
def test_newer_plan_is_called_newer_whatever_it_holds(models):
    model = models("text")
    file = with_plan(model)
    values = ["0.5", "-1e999", "9" * 400, "null", "NaN", "[" * 100_000 + "]" * 100_000]
    values += [json.dumps("x" * (3 << 20)), '{"format": 1}', r'"\"format\": 1, {[\\"', '"format"']
    plans = [f'{{"format": {number}}}' for number in ("3", "2.5", "3e0", "9" * 30, '"3"')]
    plans += [f'{{"format": 3, "graph": {value}}}' for value in values]
    plans += [f'\ufeff{{"graph": {value},\r\n"format" : 3}}' for value in values]
    for plan in [*plans, r'{"form\u0061t": 3}']:
        file.write_text(plan, "utf-8")
        for reader in (xla().fromPlan, java("dev.tfxla.XlaFlags").fromPlan):
            with refusal("is newer than this tfxla: it has format .* Upgrade tfxla"):
                reader(java_path(model.folder))
