"""Runs a test's body beside a JVM, which pytest's own process may not be able to hold."""

import inspect
import linecache
import pickle
import traceback
from typing import Any

import pytest

from tfxla.jvm import driver, worker
from tfxla.jvm.compilations import Compilation, compilations_in
from tfxla.jvm.process import JavaProcess

_COPIED_CODE = "<dynamic-code>"  # the file that cloudpickle gives to what it copies


class Jvm:
    """What `tfxla_jvm` is in the body of a test."""

    java = staticmethod(driver.java)
    path = staticmethod(driver.java_path)
    to_tensor = staticmethod(driver.to_tensor)
    to_array = staticmethod(driver.to_array)

    @staticmethod
    def compilations() -> list[Compilation]:
        """All that XLA has compiled in this JVM, by XLA's own log."""
        return compilations_in(worker.own_log())


def run_in_child(item: pytest.Function) -> None:
    process = item.funcargs["tfxla_jvm"]
    assert isinstance(process, JavaProcess)
    wanted = inspect.signature(item.obj).parameters.keys() & item.funcargs.keys()
    arguments = {name: Jvm() if name == "tfxla_jvm" else item.funcargs[name] for name in wanted}
    outcome, text = process.call(_run, _packed(item, arguments), str(item.path))
    if outcome == "skipped":
        pytest.skip(text)
    elif outcome == "xfailed":
        pytest.xfail(text)
    elif outcome == "failed":
        pytest.fail(text, pytrace=False)


def _packed(item: pytest.Function, arguments: dict[str, Any]) -> bytes:
    """By value, so that the child need not import the test's module, which may import TensorFlow.
    Pytest's rewritten assertions come along too."""
    try:
        import cloudpickle
    except ImportError:
        pytest.fail("tfxla_jvm needs cloudpickle. Run: pip install 'tfxla[pytest]'", pytrace=False)
    module = inspect.getmodule(item.function)
    if module:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps((item.obj, arguments)))
    except (pickle.PicklingError, TypeError) as error:
        cause = f"The test, or a fixture that it takes, cannot be copied to the JVM: {error}"
    finally:
        if module:
            cloudpickle.unregister_pickle_by_value(module)
    pytest.fail(f"{cause}. Hand it only data, such as paths and arrays.", pytrace=False)


def _run(packed: bytes, file: str) -> tuple[str, str]:
    try:
        test, arguments = pickle.loads(packed)
        test(**arguments)
    except pytest.skip.Exception as skipped:
        return "skipped", str(skipped.msg)
    except pytest.xfail.Exception as xfailed:
        return "xfailed", str(xfailed.msg)
    except BaseException as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        lines = linecache.getlines(file)
        linecache.cache[_COPIED_CODE] = (len(lines), None, lines, file)
        text = "".join(traceback.format_exception(type(error), error, frames))
        text = text.replace(_COPIED_CODE, file)
        if isinstance(error, ImportError) and str(error.name).startswith("tensorflow"):
            text += "Python's TensorFlow cannot run beside a JVM. Use it in a fixture instead."
        return "failed", text + getattr(error, "stacktrace", str)()
    return "passed", ""
