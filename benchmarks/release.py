"""Today's code against the last release: in the modes, and with each model's tuned form."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from benchmarks.rivals import MODELS
from benchmarks.table import print_head, print_row
from benchmarks.timing import ratio, take_turns
from testbed.models import exported
from testbed.released.checkout import COMMITS, TODAY, Checkout, released
from tfxla import Runtime
from tfxla.jvm.bundle import Bundle
from tfxla.jvm.classpath import classpath
from tfxla.jvm.driver import java
from tfxla.jvm.library_model import LibraryModel
from tfxla.running.served import ServedModel

_ROUNDS = 30
_IN_MODES = ("minilm", "resnet50")
# A search would let noise choose, so each release writes the winner of `./dev bench rivals`:
# its kind, its algorithm, whether oneDNN is on, and whether the caller works too.
_WINNERS = {
    "minilm": ("folded", "cached weights", True, True),
    "convnext": ("folded", "cached weights", True, False),
    "wav2vec2": ("compiled in parts", "plain", None, False),
    "resnet50": ("folded", "cached weights", True, False),
    "bert": ("compiled in parts", "cached weights", True, True),
    "efficientnet": ("compiled in parts", "cached weights", True, True),
    "mobilenet": ("folded", "cached weights", True, True),
    "resnext": ("folded", "cached weights", False, False),
}
_CHOOSE = """
from tfxla.commands.tune import by_layer, caveats, command, search
from tfxla.commands.tune.candidates import Candidate
from tfxla.commands.tune.confirmation import Verdict
from tfxla.model.plan import ProcessSettings, SessionSettings

def choose(self):
    name, (kind, algorithm, one_dnn, caller_works) = {!r}
    process = ProcessSettings(one_dnn=one_dnn, caller_works=caller_works)
    variant = type(next(iter(vars(self._baseline.candidate).values())))  # by any name
    winner = Candidate(variant(kind, algorithm), SessionSettings(-1), process)
    if name == "resnet50" and hasattr(by_layer, "with_winograd"):
        winner = by_layer.with_winograd(winner, self._runner.forms.layers)
    return Verdict((), None, winner=self._runner.start(winner, 600))

search.Search.run, command.confirm = choose, lambda baseline, verdict, budget: verdict
caveats.of_search = lambda verdict: ()
"""
_Loader = tuple[Callable[[], Any], Path | None]
"""What loads a model in the child, and the folder whose plan that child starts with."""


def run() -> None:
    checkouts = released(COMMITS[-1]), TODAY
    print_head("Model", "Served by", f"{COMMITS[-1][:7]}, ms", "Today, ms", "Today's time over it")
    for name in _IN_MODES:
        folder = exported(name).folder
        _race(name, "COMPILE", checkouts, [(partial(Bundle, folder, "COMPILE"), None)] * 2)
        _race(name, "enable", checkouts, [(partial(_Enabled, folder), None)] * 2)
    ratios = [_race_tuned(name, checkouts) for name in _WINNERS]
    print_row("Mean of the tuned", "", "", "", f"{geometric_mean(ratios):.3f}")


def _race_tuned(name: str, checkouts: Sequence[Checkout]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(inputs := Path(scratch, "inputs.npz"), **MODELS[name][1])
        folders = [Path(scratch, str(number)) for number in range(len(checkouts))]
        for checkout, folder in zip(checkouts, folders, strict=True):
            command = "tfxla", "tune", exported(name).folder, "--inputs", inputs, "-o", folder
            checkout.run(*command, "--json", prelude=_CHOOSE.format((name, _WINNERS[name])))
        return _race(name, "tuned", checkouts, [(partial(LibraryModel, it), it) for it in folders])


def _race(name: str, way: str, checkouts: Sequence[Checkout], loaders: Sequence[_Loader]) -> float:
    title, inputs = MODELS[name]
    with ExitStack() as stack:
        models = []
        for checkout, (load, planned) in zip(checkouts, loaders, strict=True):
            runtime = WithJar(classpath=str(checkout.jar("tf1")))
            models.append(ServedModel(stack.enter_context(runtime.start(planned=planned)), load))
            models[-1].feed(inputs).time(passes=3)
        (wanted,), (got,) = (model.answer(inputs).values() for model in models)
        np.testing.assert_allclose(got.values, wanted.values, atol=1e-3 * abs(wanted.values).max())
        before, now = take_turns([partial(_seconds, model) for model in models], _ROUNDS)
    times = (f"{median(rounds) * 1000:.1f}" for rounds in (before, now))
    print_row(title.partition(",")[0], way, *times, f"{ratio(now, before):.3f}")
    return ratio(now, before)


def _seconds(model: ServedModel, seconds: float) -> list[float]:
    return list(model.time(seconds)[:, 0])


class WithJar(Runtime):
    """A `Runtime` would put today's library first. Here it only adds the bridge to Python."""

    def jars(self) -> list[Path]:
        return [Path(str(self.classpath)), *classpath()]


class _Enabled(Bundle):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        java("dev.tfxla.XlaOptions").enable(self._bundle.session())
