"""XlaOptions.compile."""

import jpype
import numpy as np
import pytest

from support.jvms import compilations
from support.sessions import fetch, kinds, placeholder, trace, xla
from tfxla.jvm.driver import java, tensors, to_array, to_tensor

pytestmark = pytest.mark.usefixtures("tfxla_jvm")

X = np.array([0.5, 1, 2], np.float32)


def function(build):
    body = jpype.JProxy("java.util.function.Function", {"apply": build})
    return java("org.tensorflow.ConcreteFunction").create(body)


def sine(key):
    """The eager cache is process-wide, so each test's function has a name of its own."""

    def build(tf):
        x = placeholder(tf, -1)
        signature = java("org.tensorflow.Signature").builder().key(key).methodName("waves")
        return signature.input("angle", x).output("wave", tf.math.sin(x)).build()

    return function(build)


def test_compiles_eagerly_and_the_original_does_not():
    with sine("eager") as original, xla().compile(original) as compiled:
        start = compilations()
        np.testing.assert_allclose(to_array(original.call(to_tensor(X))), np.sin(X), rtol=1e-6)
        assert compilations() == start
        for _ in range(2):
            np.testing.assert_allclose(to_array(compiled.call(to_tensor(X))), np.sin(X), rtol=1e-6)
        assert compilations() == start + 1


def test_compiles_in_a_graph_after_the_original_is_closed():
    with sine("graph") as original:
        compiled = xla().compile(original)
    java("java.lang.System").gc()
    with compiled, java("org.tensorflow.Graph")() as graph:
        tf = java("org.tensorflow.op.Ops").create(graph)
        x = placeholder(tf, -1)
        y = tf.call(compiled, x)
        with java("org.tensorflow.Session")(graph) as session:
            start = compilations()
            prepared = session.runner().feed(x, to_tensor(X)).fetch(y)
            np.testing.assert_allclose(fetch(prepared)[0], np.sin(X), rtol=1e-6)
            assert compilations() == start + 1
            traced = trace(prepared)
            assert kinds(traced) == {"CALL"}
            assert traced.parts().size() == 1
            assert "Sin" not in traced.opsOutsideXla()


def test_carries_the_marks_and_the_same_signature():
    with sine("marks") as original:
        before = original.getFunctionDef()
        with xla().compile(original) as compiled:
            marks = compiled.getFunctionDef().getAttrMap()
            assert marks["_XlaMustCompile"].getB()
            assert marks["_noinline"].getB()
            assert compiled.signature().toString() == original.signature().toString()
        assert "_XlaMustCompile" not in before.getAttrMap()
        start = compilations()
        original.call(to_tensor(X))
        assert compilations() == start


def test_several_inputs_and_outputs_and_a_nested_function():
    def build(tf):
        a, b = placeholder(tf, 3), placeholder(tf, 3, dtype="TInt32")
        signature = java("org.tensorflow.Signature").builder().key("outer")
        signature.input("z", a).input("compiled", b)
        return signature.output("y", tf.call(inner, a)).output("n", tf.math.neg(b)).build()

    with sine("inner") as inner, function(build) as outer:
        compiled = xla().compile(outer)
    with compiled, tensors({"compiled": np.arange(3, dtype=np.int32), "z": X}) as inputs:
        start = compilations()
        result = compiled.call(inputs)
        entries = result.entrySet() if hasattr(result, "entrySet") else result
        outputs = {entry.getKey(): to_array(entry.getValue()) for entry in entries}
        assert compilations() == start + 1
    np.testing.assert_allclose(outputs["y"], np.sin(X), rtol=1e-6)
    assert outputs["n"].tolist() == [0, -1, -2]


def test_compiling_again_and_again_compiles_once():
    start = compilations()
    for _ in range(10):
        with sine("handler") as original, xla().compile(original) as compiled:
            np.testing.assert_allclose(to_array(compiled.call(to_tensor(X))), np.sin(X), rtol=1e-6)
    assert compilations() == start + 1
