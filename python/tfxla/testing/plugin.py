"""The pytest plug-in. Every pytest run loads it, so it imports the rest only in its fixtures."""

import glob
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tfxla.jvm.process import JavaProcess
    from tfxla.jvm.runtime import Runtime
    from tfxla.jvm.shared import Jvms
    from tfxla.serving.model import Model


def pytest_addoption(parser: pytest.Parser) -> None:
    text = "run tfxla's fixtures on this release of TensorFlow Java; may be repeated"
    parser.getgroup("tfxla").addoption(
        "--tf-java", action="append", default=[], metavar="VERSION", help=text
    )
    parser.addini("tf_java", "the releases to run on without --tf-java", type="args")
    parser.addini("tfxla_jars", "your own jars and class folders; * may be used", type="args")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tfxla_fresh_jvm: give this test a JVM of its own")
    releases = list(dict.fromkeys(config.getoption("tf_java") or config.getini("tf_java")))

    class Releases:
        @pytest.fixture(scope="session", params=releases or None)
        def tf_java(self, request: pytest.FixtureRequest) -> str:
            """The version of TensorFlow Java that this test runs on."""
            from tfxla.runtimes.releases import DEFAULT_VERSION

            return str(getattr(request, "param", DEFAULT_VERSION))

    config.pluginmanager.register(Releases())


@pytest.fixture
def tfxla_runtime(tf_java: str, pytestconfig: pytest.Config) -> "Runtime":
    """What the test runs on. Override it to use a GPU, or your own TensorFlow Java."""
    from tfxla.jvm.runtime import Runtime

    root, jars = (pytestconfig.inipath or pytestconfig.rootpath / "_").parent, list[Any]()
    for pattern in pytestconfig.getini("tfxla_jars"):
        if not (found := sorted(glob.glob(pattern, root_dir=root))):  # noqa: PTH207
            pytest.fail(f"tfxla_jars names {pattern}, which {root} lacks. Build it first.", False)
        jars += (root / each for each in found)
    return Runtime(tf_java, extra_jars=tuple(jars))


@pytest.fixture(scope="session")
def tfxla_shared_jvms() -> "Iterator[Jvms]":
    """The JVMs that the tests of one pytest process share."""
    from tfxla.jvm.shared import Jvms

    with Jvms() as jvms:
        yield jvms


@pytest.fixture
def _tfxla_jvms(request: pytest.FixtureRequest, tfxla_shared_jvms: "Jvms") -> "Iterator[Jvms]":
    if request.node.get_closest_marker("tfxla_fresh_jvm"):
        with type(tfxla_shared_jvms)() as own:
            yield own
    else:
        yield tfxla_shared_jvms


@pytest.fixture
def tfxla_serve(_tfxla_jvms: "Jvms", tfxla_runtime: "Runtime") -> "Iterator[Callable[..., Model]]":
    """`tfxla.serve`, in a shared JVM. Its models are closed after the test."""
    from tfxla.serving.model import Model

    with ExitStack() as models:

        def serve(folder: Any, *, runtime: "Runtime" = tfxla_runtime, **options: Any) -> Model:
            return models.enter_context(Model(_tfxla_jvms, runtime, folder, **options))

        yield serve


@pytest.fixture
def tfxla_jvm(_tfxla_jvms: "Jvms", tfxla_runtime: "Runtime") -> "JavaProcess":
    """Runs the test's body in a child process with a JVM, where it can use JPype."""
    return _tfxla_jvms.get(tfxla_runtime)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    if "tfxla_jvm" not in pyfuncitem.funcargs:
        return None
    from tfxla.testing.in_jvm import run_in_child

    run_in_child(pyfuncitem)
    return True
