"""Calls with Java's arrays and buffers."""

import re

import numpy as np
import pytest
from jpype import JArray, JBoolean, JByte, JDouble, JFloat, JInt, JLong, JShort

from support.models import assert_same
from support.serving import arrays, compiling, floats, inputs, load, text, tokens
from support.sessions import newest, refusal
from testbed.driving import call
from tfxla.jvm.driver import builder, java, to_array, to_tensor

pytestmark = pytest.mark.usefixtures("tfxla_jvm")

WRONG = "java.lang.IllegalArgumentException"
READERS = {"float16": "floats", "bfloat16": "floats", "float32": "floats", "float64": "doubles"}
READERS |= {"int32": "ints", "int64": "longs", "uint8": "ints", "bool": "booleans"}


def of(*arguments):
    return java("dev.tfxla.XlaInputs").of(*arguments)


def for_every_type(values, **others):
    shape = np.shape(values)
    given = {f"a_{name}": values for name in READERS} | {"a_bool": np.ones(shape, bool)}
    return inputs(given | others)


@pytest.mark.parametrize("columns", [3, 17_000], ids=["on the heap", "native"])
def test_whole_numbers_become_each_type_and_come_back_as_arrays(loadable, columns):
    values = np.arange(2 * columns, dtype=np.int32).reshape(2, -1) % 200
    with load(builder("AS_SAVED"), loadable("every_type")) as served:
        result = served.call("numbers", for_every_type(values))
    with result:
        for name, reader in READERS.items():
            got = np.reshape(getattr(result, reader)(name), tuple(result.shape(name)))
            np.testing.assert_array_equal(got, values if name != "bool" else True)
            np.testing.assert_array_equal(got, to_array(result.get(name)))
        assert list(result.longs("uint8")) == list(result.doubles("float16"))
        for reader, name in [("ints", "int64"), ("floats", "float64"), ("strings", "bool")]:
            with refusal(f"Read it with {READERS[name]}", WRONG):
                getattr(result, reader)(name)
    with refusal("close", "java.lang.IllegalStateException"):
        result.floats("total")


@newest
def test_nested_flat_buffered_and_tensor_inputs_give_one_answer(models):
    x = floats(2, 4)["x"]
    heap = java("java.nio.FloatBuffer").wrap(JFloat[:]([9, *x.ravel(), 9]), 1, 8)
    direct = java("java.nio.ByteBuffer").allocateDirect(32).asFloatBuffer()  # big-endian
    direct.put(JFloat[:](x.ravel())).flip()
    with load(builder("AS_SAVED"), models("plain")) as served, to_tensor(x) as tensor:
        expected = call(served, {"x": x})
        for given in [
            *((each, 2, 4) for each in (JFloat[:](x.ravel()), heap, heap, direct)),
            *((each,) for each in (JArray.of(x), tensor)),
        ]:
            assert_same(arrays(served.call(of("x", *given))), expected)
        with served.call(of("x", JFloat[:, :](0))) as result:
            assert result.shape(result.names().iterator().next())[0] == 0


@newest
def test_a_tokenizers_longs_are_padded_and_compiled(models):
    model, given = models("text"), text(3, 5)
    with load(compiling().batchBuckets(4).axisBuckets(tokens(8)), model) as served:
        longs = inputs({name: values.astype(np.int64) for name, values in given.items()})
        assert_same(arrays(served.call(longs)), call(served, given))
        assert served.trace(longs).parts()
        signature = served.signatures()["serving_default"]
        assert list(signature.inputs()) == sorted(given)
        hidden = signature.outputs()["hidden"]
        assert (str(hidden.dataType()), list(hidden.shape().asArray())) == ("DT_FLOAT", [-1, -1, 8])
        assert "gives {hidden DT_FLOAT [-1, -1, 8]; pooled" in str(signature)


@newest
def test_strings_are_text_or_bytes_and_a_single_value_is_a_scalar(models):
    with load(builder("AS_SAVED"), models("every_type")) as served:
        as_bytes = JByte[:, :, :]([[b"caf\xc3\xa9", b""]])
        for given in (inputs({"words": np.array([["café", ""]])}), of("words", as_bytes)):
            with served.call("words", given) as result:
                assert list(result.strings("upper")) == ["CAFé", ""]
    with load(builder("AS_SAVED"), models("stateful")) as served:
        assert arrays(served.call("note", of("word", "pear")))["calls"] == 1


@newest
def test_what_does_not_fit_is_answered_with_what_the_signature_wants(models):
    row = JFloat[:](4)
    with load(builder("AS_SAVED"), models("plain")) as served:
        for given, cause in [
            (of("x", row), "x is float [4]"),
            (of("x", row, 2, 2), "x is float [2, 2]"),
            (of("x", JDouble[:](4)), "x is double [4]"),
            (of("x", JBoolean[:](4), 1, 4), "x is boolean [1, 4]"),
            (of("x", row, 2, 4), "x has 4 values, but the shape [2, 4]"),
            (of("x", row, 1 << 62, 4), "x has 4 values"),
            (of("x", row, -1, 4), "x has 4 values"),
            (of("x", JFloat[:, :]([[1] * 4, [1] * 3])), "x holds arrays of 4 and of 3"),
            (of("x", JFloat[:, :]([[1] * 4, None])), "x holds a null"),
            (of("x", JByte[:]([1, 2, 3, -1]), 1, 4), "may mean -1 or 255"),
        ]:
            with refusal(re.escape(cause), WRONG) as caught:
                served.call(given)
            assert "expects DT_FLOAT [-1, 4]" in str(caught.value)
        assert served.stats().calls() == 0
        served.call(of("x", JShort[:](4), 1, 4)).close()
    with load(builder("AS_SAVED"), models("clamped_rows")) as served:
        with refusal("holds 4294967296, where the model takes -2147483648 to", WRONG):
            served.call(of("ids", JLong[:]([1 << 32])))
        with refusal("ids is float .* expects DT_INT32", WRONG):
            served.call(of("ids", JFloat[:]([1])))
    with refusal("x is a HashMap. Give an array", WRONG):
        of("x", java("java.util.HashMap")())
    with refusal("x is given twice", WRONG):
        of("x", JInt[:](1)).and_("x", JInt[:](1))


@pytest.mark.parametrize("rows", [2, 5000], ids=["on the heap", "native"])
def test_closing_a_tensor_leaves_its_result_whole(loadable, rows):
    model, given = loadable("logarithm"), {"x": np.full((rows, 4), np.e, np.float32)}
    with load(builder("OFF"), model) as served, served.call(inputs(given)) as result:
        for _ in range(2):
            result.get("y").close()
            for _ in range(8):  # which would take over memory that was freed
                call(served, {"x": given["x"] * 7})
            np.testing.assert_allclose(result.floats("y"), 1, 1e-6)
            np.testing.assert_allclose(to_array(result.get("y")), 1, 1e-6)
