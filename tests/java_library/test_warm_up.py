"""Warming up with a model's own requests, and with plain Java values."""

import jpype
import numpy as np
import pytest

from support.jvms import compilations
from support.serving import arrays, compiling, load
from support.sessions import logged, newest, refusal
from testbed.records import classify_log, framed, predict_log
from tfxla.jvm.driver import builder, java
from tfxla.model.folder import WARM_UP_FILE
from tfxla.model.schema import TensorProto
from tfxla.samples.examples import serialised

pytestmark = pytest.mark.usefixtures("tfxla_jvm")

WRONG = "java.lang.IllegalArgumentException"


def of(name, values):
    return java("dev.tfxla.XlaInputs").of(name, values)


def listed(value):
    if isinstance(value, list):
        return java("java.util.ArrayList")([listed(each) for each in value])
    return value


def with_records(model, *logs):
    (model.folder / WARM_UP_FILE).parent.mkdir(exist_ok=True)
    (model.folder / WARM_UP_FILE).write_bytes(framed(logs))
    return model


def request(name, *shape, dtype=1, signature="", **values):
    tensor = TensorProto(dtype=dtype, tensor_shape={"dim": [{"size": n} for n in shape]}, **values)
    return predict_log({name: tensor.SerializeToString()}, signature)


def compiled_at_load(options, model):
    before = compilations()
    with logged() as log, load(options, model) as served:
        assert served.stats().compilations() == compilations() - before
        return served.stats().compilations(), log()


def test_loading_compiles_each_recorded_shape(loadable):
    logs = [request("x", rows, 4, float_val=[1, 2]) for rows in (3, 5, 3)]
    model = with_records(loadable("plain"), *logs, request("x", 2, 4, signature="gone"))
    assert compiled_at_load(compiling(), model)[0] == 2
    assert compiled_at_load(compiling().maxCompiledShapes(1), model)[0] == 1
    own = compiling().signatures("serving_default").warmUp(of("x", jpype.JFloat[:, :]([[1] * 4])))
    assert compiled_at_load(own, model)[0] == 1


def test_recorded_examples_fill_the_buckets(loadable):
    model, options = loadable("by_examples"), compiling().batchBuckets(1, 16)
    assert compiled_at_load(options, model)[0] == 2
    shared = serialised({"city": np.array([b"Oslo"], object), "visits": np.int64([1])})
    with_records(model, classify_log([serialised({"price": np.float32([2])})], shared))
    assert compiled_at_load(options, model)[0] == 2
    (model.folder / WARM_UP_FILE).unlink()
    with refusal("Generated inputs do not suit"):
        load(options, model)


@newest
def test_a_model_loads_whatever_its_file_holds(models):
    model, sound = models("clamped_rows"), framed([request("ids", 2, dtype=3)])
    for content, said in [
        (sound[:-1], "record 1 is damaged"),
        (sound.replace(b"ids", b"idz"), "record 1 is damaged"),
        (framed([b"\xff"]), "Warm-up leaves out"),
        (framed([request("ids", 2)]), "does not fit its signature"),
        (framed([request("ids", 1 << 40, dtype=3)]), "too large"),
        (framed([request("ids", 2, dtype=3, tensor_content=b"1")]), "do not fit its shape"),
        (framed([request("ids", 2, dtype=3, int_val=[10**6])]), "refuses one"),
    ]:
        with_records(model)
        (model.folder / WARM_UP_FILE).write_bytes(content)
        assert said in compiled_at_load(builder("OFF").strict(True), model)[1]


@newest
def test_a_sample_of_java_values_is_copied_and_checked(models):
    ids = jpype.JLong[:]([0, 1])
    options = (
        builder("OFF")
        .warmUp(of("ids", ids))
        .warmUp(of("ids", java("java.nio.LongBuffer").wrap(ids)))
    )
    ids[0] = 10**6
    load(options, models("clamped_rows")).close()
    with refusal("Warm-up failed"):
        load(options.warmUp(of("ids", ids)), models("clamped_rows"))
    with refusal("fits no signature.* has no input id", kind="BAD_OPTIONS"):
        load(options.warmUp(of("id", ids)), models("clamped_rows"))


@newest
def test_lists_and_doubles_are_taken(models):
    with load(builder("AS_SAVED"), models("plain")) as served:
        expected = arrays(served.call(of("x", jpype.JFloat[:, :]([[1, 2.5, 0, -3]]))))["y"]
        for same in (
            jpype.JDouble[:, :]([[1, 2.5, 0, -3]]),
            listed([[1, 2.5, 0, -3]]),
            listed([jpype.JFloat[:]([1, 2.5, 0, -3])]),
            java("java.lang.Double")[:, :]([[1.0, 2.5, 0.0, -3.0]]),
        ):
            assert (arrays(served.call(of("x", same)))["y"] == expected).all()
        with refusal("holds arrays of 4 and of 1", WRONG):
            served.call(of("x", listed([[1, 2, 3, 4], [1]])))
    with load(builder("AS_SAVED"), models("every_type")) as served:
        upper = arrays(served.call("words", of("words", listed([["a", "b"]]))))["upper"]
        assert upper.tolist() == [[b"A", b"B"]]
        assert arrays(served.call("words", of("words", listed([[]]))))["upper"].shape == (1, 0)
    with load(builder("OFF"), models("clamped_rows")) as served:
        served.call(of("ids", listed([1.0, 0.0]))).close()  # as Gson reads whole numbers
        with refusal("ids is double", WRONG):
            served.call(of("ids", listed([1.5])))
    (circle := java("java.util.ArrayList")()).add(circle)
    for wrong, cause in [
        (listed([1, "a"]), "mixes values"),
        (listed([1, [2]]), "different depths"),
        (listed([None]), "holds a null"),
        (circle, "nested more than"),
    ]:
        with refusal(cause, WRONG):
            of("x", wrong)
