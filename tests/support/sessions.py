"""Short ways to use TensorFlow Java from inside a child JVM."""

from contextlib import contextmanager

import jpype
import numpy as np
import pytest

from tfxla.jvm.driver import java, proto, to_array, to_tensor
from tfxla.runtimes.releases import DEFAULT_VERSION

newest = pytest.mark.parametrize("release", [DEFAULT_VERSION])


def xla():
    return java("dev.tfxla.XlaOptions")


def behind(facade):
    """The settings of an XlaOptions, or the ScheduledModel of an XlaModel."""
    return java("dev.tfxla.internal.Facade$Access").behind(facade)


def stock_bundle(folder, config=None):
    loader = java("org.tensorflow.SavedModelBundle").loader(str(folder))
    return (loader.withConfigProto(config) if config else loader).load()


def soft_placement():
    return proto("ConfigProto").newBuilder().setAllowSoftPlacement(True).build()


def runner(bundle, inputs, signature="serving_default"):
    definition = bundle.metaGraphDef().getSignatureDefMap()[signature]
    prepared = bundle.session().runner()
    for name, info in definition.getInputsMap().items():
        prepared.feed(info.getName(), to_tensor(np.asarray(inputs[name])))
    for info in definition.getOutputsMap().values():
        prepared.fetch(info.getName())
    return prepared


def fetch(prepared):
    result = prepared.run()
    return [to_array(result.get(index)) for index in range(result.size())]


def call(bundle, inputs, signature="serving_default"):
    names = bundle.metaGraphDef().getSignatureDefMap()[signature].getOutputsMap().keySet()
    return dict(zip(names, fetch(runner(bundle, inputs, signature)), strict=True))


def trace(prepared):
    return java("dev.tfxla.XlaTrace").of(prepared)


def kinds(traced):
    return {part.kind().name() for part in traced.parts()}


def refusal(match, error="dev.tfxla.XlaException", *, kind=None):
    """`kind` is the name of an `XlaException.Kind`."""
    return pytest.raises(java(error), match=match, check=kind and (lambda e: str(e.kind()) == kind))


def tensor_type(name):
    return java(f"org.tensorflow.types.{name}").class_


def shape(*sizes):
    return java("org.tensorflow.ndarray.Shape").of(jpype.JArray(jpype.JLong)(sizes))


def placeholder(tf, *sizes, dtype="TFloat32"):
    return tf.placeholder(
        tensor_type(dtype), java("org.tensorflow.op.core.Placeholder").shape(shape(*sizes))
    )


@contextmanager
def logged():
    """Yields a function that returns what the library has logged."""
    text = java("java.io.ByteArrayOutputStream")()
    formatter = java("java.util.logging.SimpleFormatter")()
    handler = java("java.util.logging.StreamHandler")(text, formatter)
    logger = java("java.util.logging.Logger").getLogger("dev.tfxla")
    logger.addHandler(handler)
    try:
        yield lambda: handler.flush() or text.toString()
    finally:
        logger.removeHandler(handler)


def claiming(version, parent):
    """An entry that, first on a class path, makes TensorFlow Java seem to be of this version."""
    folder = parent / version / "META-INF/maven/org.tensorflow/tensorflow-core-native"
    folder.mkdir(parents=True)
    (folder / "pom.properties").write_text(f"version={version}\n")
    return parent / version
