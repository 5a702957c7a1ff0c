"""XlaOptions.enable and disable."""

import threading
import time
from concurrent import futures
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import jpype
import numpy as np
import pytest

from support.jvms import compilations
from support.serving import floats
from support.sessions import (
    call,
    fetch,
    kinds,
    logged,
    newest,
    placeholder,
    refusal,
    runner,
    shape,
    soft_placement,
    stock_bundle,
    tensor_type,
    trace,
    xla,
)
from tfxla.jvm.driver import builder, java, java_path, proto, to_tensor

pytestmark = pytest.mark.usefixtures("tfxla_jvm")


@pytest.mark.parametrize("name", ["plain", "flat", "seeded_initialiser"])
def test_enable_compiles_and_disable_stops_it(loadable, name):
    model = loadable(name)
    with stock_bundle(model.folder) as bundle:
        start = compilations()
        assert not trace(runner(bundle, model.inputs)).usedXla()

        xla().enable(bundle.session())
        model.check(call(bundle, model.inputs))
        assert kinds(trace(runner(bundle, model.inputs))) == {"CLUSTER"}
        enabled = compilations()
        assert enabled > start

        xla().disable(bundle.session())
        model.check(call(bundle, model.inputs))
        assert not trace(runner(bundle, model.inputs)).usedXla()
        assert compilations() == enabled


def note(bundle, word):
    return {key: value.item() for key, value in call(bundle, {"word": word}, "note").items()}


@pytest.mark.parametrize("name", ["stateful", "resaved"])
def test_variables_and_tables_keep_their_current_values(loadable, name):
    model = loadable(name)
    with stock_bundle(model.folder) as bundle:
        note(bundle, "pear")
        note(bundle, "plum")
        call(bundle, {"word": "fig"}, "remember")
        (model.folder / "assets/words.txt").unlink()  # so the table cannot be built anew

        xla().enable(bundle.session())
        expected = {"id": 1, "times": 2, "calls": 3, "seed": 56}
        assert note(bundle, "pear") == expected
        assert call(bundle, {"word": "date"}, "remember")["previous"] == b"fig"
        assert trace(runner(bundle, model.inputs)).usedXla()

        size = bundle.graph().toGraphDef().getNodeCount()
        xla().disable(bundle.session())
        assert note(bundle, "pear")["times"] == 3
        assert bundle.graph().toGraphDef().getNodeCount() == size


@contextmanager
def new_graph():
    with java("org.tensorflow.Graph")() as graph:
        yield graph, java("org.tensorflow.op.Ops").create(graph)


def test_graph_built_in_java_keeps_its_state_and_does_not_initialise_again():
    with new_graph() as (graph, tf):
        counter = tf.variable(tf.constant(jpype.JFloat(10)))
        step = tf.assignAdd(counter, tf.constant(jpype.JFloat(1)))
        unset = tf.variable(shape(), tensor_type("TFloat32"))
        tf.hashTable(tensor_type("TString"), tensor_type("TInt64"))
        with java("org.tensorflow.Session")(graph) as session:
            assert fetch(session.runner().fetch(step)) == [11]
            xla().enable(session)
            assert fetch(session.runner().fetch(step)) == [12]
            assert fetch(session.runner().fetch(tf.isVariableInitialized(unset))) == [False]


def test_busy_threads_lose_no_update_and_do_not_starve_the_switch(loadable):
    with stock_bundle(loadable("stateful").folder) as bundle:
        stop = threading.Event()

        def work(word):
            count = 0
            while not stop.is_set():
                count += 1
                assert note(bundle, word)["times"] == count
            return count

        with ThreadPoolExecutor(4) as pool:
            workers = [pool.submit(work, f"word{n}") for n in range(4)]
            try:
                for switch in (xla().enable, xla().disable) * 3:
                    switch(bundle.session())
            finally:
                stop.set()
            counts = [worker.result() for worker in workers]
        assert min(counts) > 0
        assert note(bundle, "last")["calls"] == sum(counts) + 1


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def private(owner, name):
    field = owner.getClass().getDeclaredField(name)
    field.setAccessible(True)
    return field.get(owner)


@contextmanager
def session_with_a_run_under_way():
    """Holds a run open as a Runner does, so that no test depends on how long an op takes."""
    with new_graph() as (graph, tf), ThreadPoolExecutor(3) as pool:
        seven = tf.constant(jpype.JInt(7))
        session = java("org.tensorflow.Session")(graph)
        token = java("org.tensorflow.Session$Runner$Reference").class_.getDeclaredConstructors()[0]
        token.setAccessible(True)
        run = token.newInstance(session.runner())
        yield session, lambda: fetch(session.runner().fetch(seven)), pool, run.close
        session.close()


def is_switching(session):
    return "Gate" in private(session, "nativeHandle").getClass().getName()


def test_new_runs_wait_while_the_switch_waits_for_a_running_one():
    with session_with_a_run_under_way() as (session, run, pool, finish):
        switching = pool.submit(xla().enable, session)
        wait_for(lambda: is_switching(session))
        late = pool.submit(run)
        with pytest.raises(futures.TimeoutError):
            late.result(timeout=0.3)
        finish()
        switching.result()
        assert late.result() == [7]


def test_the_wait_is_bounded_and_leaves_the_session_as_it_was():
    with session_with_a_run_under_way() as (session, run, _, finish):
        address = private(session, "nativeHandle").address()
        options = builder("AUTO").switchTimeout(java("java.time.Duration").ofMillis(50)).build()
        with refusal("still running after 50 ms. The Session is as it was", kind="SWITCH_FAILED"):
            options.applyTo(session)
        assert private(session, "nativeHandle").address() == address
        assert not is_switching(session)
        assert run() == [7]
        finish()


def test_close_during_a_switch_is_safe():
    with session_with_a_run_under_way() as (session, run, pool, finish):
        switching = pool.submit(xla().enable, session)
        wait_for(lambda: is_switching(session))
        closing = pool.submit(session.close)
        finish()
        closing.result()
        error = switching.exception()  # either may win
        assert error is None or "close()" in str(error)
        with refusal("close", "java.lang.IllegalStateException"):
            run()
        with refusal("close", "java.lang.IllegalStateException"):
            xla().enable(session)


def test_state_that_cannot_move_is_refused_by_name():
    with new_graph() as (graph, tf):
        types = java("java.util.Arrays").asList([tensor_type("TInt32")])
        queue = tf.withName("backlog").io.fifoQueue(types)
        put = tf.io.queueEnqueue(
            queue, java("java.util.Arrays").asList([tf.constant(jpype.JInt(5))])
        )
        with java("org.tensorflow.Session")(graph) as session:
            session.run(put)
            with refusal(r"cannot be carried over: backlog \(FIFOQueueV2\)"):
                xla().enable(session)
            assert fetch(session.runner().fetch(tf.io.queueSize(queue))) == [1]


def test_seeded_sequence_is_refused_and_goes_on(loadable):
    model = loadable("seeded_noise")
    with stock_bundle(model.folder) as bundle:
        expected = [call(bundle, model.inputs)["y"].tolist() for _ in range(3)]
    with stock_bundle(model.folder) as bundle:
        assert call(bundle, model.inputs)["y"].tolist() == expected[0]
        for switch, answer in zip((xla().enable, xla().disable), expected[1:], strict=True):
            with refusal("sequences again: .*RandomUniform.*as it was", kind="SWITCH_FAILED"):
                switch(bundle.session())
            assert call(bundle, model.inputs)["y"].tolist() == answer


def test_seeded_initialiser_does_not_block_the_switch():
    with new_graph() as (graph, tf):
        seed = java("org.tensorflow.op.random.RandomUniform").seed(jpype.JLong(3))

        def noise(ops):
            sizes = ops.constant(jpype.JInt[:]([2]))
            return ops.random.randomUniform(sizes, tensor_type("TFloat32"), seed)

        weights = tf.variable(noise(tf.withInitScope()))
        with java("org.tensorflow.Session")(graph) as session:
            (before,) = fetch(session.runner().fetch(weights))
            xla().enable(session)
            assert fetch(session.runner().fetch(weights))[0].tolist() == before.tolist()
            tf.assign(weights, noise(tf))
            with refusal("sequences again", kind="SWITCH_FAILED"):
                xla().disable(session)


@pytest.mark.parametrize("name", ["upscaling", "upscaling_flat"])
def test_enable_compiles_around_what_xla_would_change(loadable, name):
    model = loadable(name)
    with stock_bundle(model.folder) as bundle:
        model.check(call(bundle, model.inputs))
        xla().enable(bundle.session())
        for _ in range(3):
            model.check(call(bundle, model.inputs))
        traced = trace(runner(bundle, model.inputs))
        assert traced.usedXla()
        assert "ResizeBilinear" in traced.opsOutsideXla()


@pytest.mark.parametrize("name", ["speech", "marked_everywhere", "jit_scope", "xla_compile"])
def test_disable_removes_marks_and_the_graph_keeps_them(loadable, name):
    model = loadable(name)
    with stock_bundle(model.folder) as bundle:
        library = bundle.graph().toGraphDef().getLibrary().getFunctionList()
        start = compilations()
        xla().disable(bundle.session())
        model.check(call(bundle, model.inputs))
        assert not trace(runner(bundle, model.inputs)).usedXla()
        assert compilations() == start
        assert set(bundle.graph().toGraphDef().getLibrary().getFunctionList()) == set(library)

        xla().enable(bundle.session())
        model.check(call(bundle, model.inputs))
        assert trace(runner(bundle, model.inputs)).usedXla()


@pytest.mark.parametrize("mode", ["AUTO", "COMPILE"])
def test_bundle_that_was_loaded_with_xla_switches_both_ways(loadable, mode):
    model = loadable("upscaling")
    with builder(mode).build().loadBundle(java_path(model.folder)) as bundle:
        for switch, compiles in [(xla().disable, False), (xla().enable, True)]:
            switch(bundle.session())
            model.check(call(bundle, model.inputs))
            assert trace(runner(bundle, model.inputs)).usedXla() == compiles


@newest
def test_disable_refuses_what_off_refuses(models):
    with (
        stock_bundle(models("half_pool").folder) as bundle,
        refusal("AvgPool.*Run tfxla-rewrite", kind="NEEDS_XLA"),
    ):
        xla().disable(bundle.session())
    model = models("upscaling_marked")
    with stock_bundle(model.folder) as bundle:
        with refusal("ResizeBilinear.*acceptDifferences", kind="ANSWERS_DIFFER"):
            xla().disable(bundle.session())
        with refusal("ResizeBilinear", kind="ANSWERS_DIFFER"):
            builder("OFF").build().newSession(bundle.graph())
        model.check(call(bundle, model.inputs))
        builder("OFF").acceptDifferences().build().applyTo(bundle.session())
        assert not trace(runner(bundle, model.inputs)).usedXla()


def enlarged(tf, x):
    centres = java("org.tensorflow.op.image.ResizeBilinear").halfPixelCenters(True)
    y = tf.image.resizeBilinear(x, tf.constant(jpype.JInt[:]([48, 48])), centres)
    for op in (tf.math.sin, tf.math.cos, tf.math.tanh, tf.math.sin):
        y = tf.math.add(op(y), y)
    return y


def test_ops_that_are_added_later_run_and_are_kept_out_too(tmp_path):
    image = floats(1, 16, 16, 1)["x"]
    with new_graph() as (graph, tf):
        x = placeholder(tf, 1, 16, 16, 1)
        scale = tf.variable(tf.constant(jpype.JFloat(2)))
        with (
            builder("AUTO").build().newSession(graph) as session,
            java("org.tensorflow.Session")(graph) as stock,
        ):
            y = enlarged(tf, tf.math.mul(x, scale))
            prepared = [it.runner().feed(x, to_tensor(image)).fetch(y) for it in (session, stock)]
            np.testing.assert_allclose(*map(fetch, prepared), atol=1e-4)
            traced = trace(prepared[0])
            assert traced.usedXla()
            assert "ResizeBilinear" in traced.opsOutsideXla()

            session.save(str(tmp_path / "saved"))
            step = tf.assignAdd(scale, tf.constant(jpype.JFloat(1)))
            after = tf.withControlDependencies(step).identity(scale)
            assert fetch(session.runner().fetch(after)) == [3]
            session.restore(str(tmp_path / "saved"))
            xla().disable(session)
            assert fetch(session.runner().fetch(scale)) == [2]


def test_marks_that_are_added_later_go_unless_that_changes_the_answer():
    def compiled(body):
        def build(tf):
            x = placeholder(tf, 1, 16, 16, 1)
            signature = java("org.tensorflow.Signature").builder().input("x", x)
            return signature.output("y", body(tf, x)).build()

        maker = jpype.JProxy("java.util.function.Function", {"apply": build})
        with java("org.tensorflow.ConcreteFunction").create(maker) as function:
            return xla().compile(function)

    image = floats(1, 16, 16, 1)["x"]
    with (
        new_graph() as (graph, tf),
        compiled(lambda tf, x: tf.math.sin(x)) as sine,
        compiled(lambda tf, x: tf.math.cos(x)) as cosine,
    ):
        x = placeholder(tf, 1, 16, 16, 1)
        first = tf.call(sine, x)
        with builder("OFF").build().newSession(graph) as session, logged() as log:

            def uses_xla(y):
                return trace(session.runner().feed(x, to_tensor(image)).fetch(y)).usedXla()

            assert not uses_xla(first)
            second = tf.call(cosine, first)
            assert not uses_xla(second)

            size = tf.constant(jpype.JInt[:]([48, 48]))
            resize = graph.opBuilder("ResizeBilinear", "resize", tf.scope())
            resize.addInput(tf.call(sine, x).asOutput()).addInput(size.asOutput())
            resize.setAttr("half_pixel_centers", True).setAttr("_XlaCompile", True)
            assert uses_xla(resize.build().output(0))
            assert "keep their marks" in log()
            assert not uses_xla(second)


def test_each_copy_is_freed_by_the_next_switch_or_by_close(loadable):
    def is_open(graph):
        return private(graph, "nativeHandle") is not None

    copies = []
    with stock_bundle(loadable("speech").folder) as bundle:
        for switch in (xla().enable, xla().disable, xla().enable):
            switch(bundle.session())
            assert not any(map(is_open, copies))
            copies.append(private(private(bundle.session(), "nativeHandle"), "copy"))
        xla().enable(bundle.session())
        assert is_open(copies[-1]), "there was nothing to switch"
    assert not is_open(copies[-1])


def devices(session):
    return [
        name.split("device:")[1]
        for name in java("dev.tfxla.internal.natives.NativeSession").devices(session)
    ]


def test_unknown_config_keeps_the_devices_and_is_logged(loadable):
    two_cpus = proto("ConfigProto").newBuilder().putDeviceCount("CPU", 2).build()
    with stock_bundle(loadable("plain").folder, two_cpus) as bundle, logged() as log:
        xla().enable(bundle.session())
        assert devices(bundle.session()) == ["CPU:0", "CPU:1"]
        assert "assumed its devices [CPU:0, CPU:1], soft placement" in log()


def test_given_and_remembered_configs_are_used(loadable):
    model = loadable("plain")
    three_cpus = soft_placement().toBuilder().putDeviceCount("CPU", 3).build()
    with stock_bundle(model.folder) as bundle, logged() as log:
        xla().enable(bundle.session(), three_cpus)
        xla().disable(bundle.session())
        assert len(devices(bundle.session())) == 3
        with builder("AS_SAVED").build().loadBundle(java_path(model.folder)) as ours:
            xla().enable(ours.session())
            assert trace(runner(ours, model.inputs)).usedXla()
        assert log() == ""
