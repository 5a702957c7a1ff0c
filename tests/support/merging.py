"""Makes calls of an XlaModel share a batch, from inside a child JVM."""

from contextlib import contextmanager

from support.models import assert_same
from support.serving import arrays, inputs, load, wait_until
from support.sessions import behind
from testbed.driving import call
from tfxla.jvm.driver import builder, java


def merging(options=None):
    """With a wait that no test could sit out."""
    return (options or builder("AS_SAVED")).mergeCalls(java("java.time.Duration").ofDays(1))


def hidden(owner, *fields):
    for name in fields:
        field = owner.getClass().getDeclaredField(name)
        field.setAccessible(True)
        owner = field.get(owner)
    return owner


def call_hidden(owner, name):
    method = owner.getClass().getDeclaredMethod(name)
    method.setAccessible(True)
    return method.invoke(owner)


@contextmanager
def busy(model):
    """As if a call were running, so that others wait until their batch is full."""
    queue = hidden(behind(model), "queue")
    wait_until(lambda: call_hidden(queue, "beginAlone"))
    try:
        yield
    finally:
        call_hidden(queue, "end")


def together(model, calls, *signature):
    with busy(model):
        return [model.callAsync(*signature, inputs(each)) for each in calls]


def failure(future):
    return future.handle(lambda _, error: error).join()


def assert_as_if_alone(model, calls, futures, *signature):
    with load(builder("OFF"), model) as plain:
        for each, future in zip(calls, futures, strict=True):
            assert_same(arrays(future.join()), call(plain, each, *signature))
