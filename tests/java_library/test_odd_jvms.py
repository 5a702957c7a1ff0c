"""The library in a JVM with a small heap, and on a TensorFlow Java that it does not know."""

import zipfile

from support.serving import floats, load
from support.sessions import logged
from testbed.driving import call
from tfxla.jvm.classpath import classpath
from tfxla.jvm.driver import builder, java
from tfxla.jvm.process import JavaProcess


def serve(model):
    """Returns the log."""
    with logged() as log, load(builder("COMPILE").strict(True), model) as served:
        model.check(call(served, model.inputs))
        assert call(served, floats(5000, 4))["y"].shape[0] == 5000
        return str(log())


def memory():
    return int(java("org.bytedeco.javacpp.Pointer").physicalBytes())


def test_a_process_may_take_more_than_four_times_its_heap(models):
    with JavaProcess(classpath(), jvm_options=["-Xmx32m"]) as child:
        assert "WARNING" not in child.call(serve, models("plain"))
        assert child.call(memory) > 4 * (32 << 20)


def test_calls_take_the_public_path_if_a_private_member_is_renamed(models, tmp_path):
    member = b"asTypedTensor"
    (api,) = (jar for jar in classpath() if jar.name.startswith("tensorflow-core-api"))
    with zipfile.ZipFile(api) as source, zipfile.ZipFile(tmp_path / "renamed.jar", "w") as renamed:
        for name in (it for it in source.namelist() if "/op/" not in it):
            if member in (code := source.read(name)):
                renamed.writestr(name, code.replace(member, member[:-1] + b"_"))
    with JavaProcess([tmp_path / "renamed.jar", *classpath()]) as child:
        assert child.call(serve, models("plain")).count("Calls go through Session.Runner") == 1
