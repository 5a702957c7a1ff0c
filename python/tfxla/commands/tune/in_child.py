"""What the tuner asks of a served `XlaModel`. These functions run inside a `JavaProcess`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfxla.commands.tune.lengths import Shapes
from tfxla.errors import TfxlaError
from tfxla.jvm.driver import Arrays, bridge, java, java_path
from tfxla.passes.speed.layers import layer_named_in
from tfxla.running.served import Loaded


def require_no_fallback(it: Loaded) -> None:
    if why := it.model.xla_model.stats().fallbacks().get(it.signature):
        raise TfxlaError(f"it fell back from XLA: {why}", "Strip it.")


def output_shapes(it: Loaded, inputs: Arrays) -> Shapes:
    """It does not compile for these inputs."""
    with it.tensors(inputs) as fed:
        shapes = bridge().outputShapes(it.model.xla_model, it.signature, fed)
    return {name: tuple(map(int, shape)) for name, shape in shapes.items()}


def time_callers(it: Loaded, callers: int, seconds: float) -> tuple[float, float]:
    """The seconds from one answer to the next, and the 99th percentile of a call's."""
    calls = java("java.util.ArrayList")(it.fed)
    test = bridge().loadTest(it.model.xla_model, it.signature, calls, callers, float(seconds))
    return test.seconds / len(test.calls), float(np.percentile(np.array(test.calls), 99))


def time_layers(it: Loaded) -> Counter[int | None]:
    """The microseconds of each layer of a `Bundle`, over the calls that were fed."""
    micros = Counter[int | None]()
    for step in (step for fed in it.fed for step in it.model.steps(fed, it.signature)):
        micros[layer_named_in(step.getNodeName())] += int(step.getAllEndRelMicros())
    return micros


def check_padding(it: Loaded, folder: Path, samples: Sequence[Arrays], siblings: list[str]) -> None:
    """Raises where the library refuses the buckets of the folder's plan, given these inputs."""
    path, names = java_path(folder), [it.signature, *siblings]
    options = java("dev.tfxla.XlaOptions").fromPlan(path).signatures(*names)
    for name in {repr(it.types[name]): name for name in names}.values():
        for sample in samples:
            with it.tensors(sample, name) as fed:
                options = options.warmUp(fed)
    bridge().checkPadding(options.build(), path)
