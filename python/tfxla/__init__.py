"""Turns XLA on and off in TensorFlow SavedModels that are served from the JVM."""

from importlib import import_module
from typing import TYPE_CHECKING

# Each name is imported when it is first used, so that a strip does not wait for NumPy, nor a
# pytest run for any of it.
if TYPE_CHECKING:
    from tfxla.commands.build.command import build
    from tfxla.commands.build.report import BuildReport
    from tfxla.commands.build.settings import Building
    from tfxla.commands.doctor.command import doctor
    from tfxla.commands.doctor.report import DoctorReport
    from tfxla.commands.explain.command import explain
    from tfxla.commands.explain.report import ExplainReport
    from tfxla.commands.explain.settings import Explanation
    from tfxla.commands.inspect.command import inspect
    from tfxla.commands.inspect.report import InspectReport
    from tfxla.commands.rewrite.command import rewrite, undo
    from tfxla.commands.rewrite.report import RewriteReport
    from tfxla.commands.tune.command import tune
    from tfxla.commands.tune.report import TuneReport
    from tfxla.commands.tune.settings import SizeRange, Tuning
    from tfxla.commands.verify.command import verify
    from tfxla.commands.verify.report import VerifyReport
    from tfxla.commands.verify.settings import Verification
    from tfxla.errors import TfxlaError
    from tfxla.jvm.runtime import Runtime
    from tfxla.running.results import Trace
    from tfxla.serving.model import Model, Signature, serve
    from tfxla.serving.results import JavaError, Stats
else:
    _NAMES = {
        "commands.build.command": "build",
        "commands.build.report": "BuildReport",
        "commands.build.settings": "Building",
        "commands.doctor.command": "doctor",
        "commands.doctor.report": "DoctorReport",
        "commands.explain.command": "explain",
        "commands.explain.report": "ExplainReport",
        "commands.explain.settings": "Explanation",
        "commands.inspect.command": "inspect",
        "commands.inspect.report": "InspectReport",
        "commands.rewrite.command": "rewrite undo",
        "commands.rewrite.report": "RewriteReport",
        "commands.tune.command": "tune",
        "commands.tune.report": "TuneReport",
        "commands.tune.settings": "SizeRange Tuning",
        "commands.verify.command": "verify",
        "commands.verify.report": "VerifyReport",
        "commands.verify.settings": "Verification",
        "errors": "TfxlaError",
        "jvm.runtime": "Runtime",
        "running.results": "Trace",
        "serving.model": "Model Signature serve",
        "serving.results": "JavaError Stats",
    }

    def __getattr__(name):
        for module, names in _NAMES.items():
            if name in names.split():
                return getattr(import_module(f"tfxla.{module}"), name)
        raise AttributeError(f"module 'tfxla' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "BuildReport",
    "Building",
    "DoctorReport",
    "ExplainReport",
    "Explanation",
    "InspectReport",
    "JavaError",
    "Model",
    "RewriteReport",
    "Runtime",
    "Signature",
    "SizeRange",
    "Stats",
    "TfxlaError",
    "Trace",
    "TuneReport",
    "Tuning",
    "Verification",
    "VerifyReport",
    "build",
    "doctor",
    "explain",
    "inspect",
    "rewrite",
    "serve",
    "tune",
    "undo",
    "verify",
]
