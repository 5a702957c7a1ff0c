"""What the natives run on. These functions run inside a `JavaProcess`."""

import os
from contextlib import suppress
from pathlib import Path

from tfxla.jvm.driver import bridge, builder, java, java_path
from tfxla.jvm.environment import with_flags
from tfxla.model.plan import Hardware


def set_up(planned: Path | None, plugin: str | None, op_libraries: list[Path]) -> None:
    """Applies the flags of a model's plan, and then loads the native libraries."""
    if planned:
        flags = java("dev.tfxla.XlaFlags").fromPlan(java_path(planned))
        if bridge().canSetEnvironment():
            flags.apply()
        else:  # as a user without JNA does
            for name, value in flags.toEnvironment().items():
                os.environ[name] = with_flags(name, value) if name.endswith("XLA_FLAGS") else value
    if plugin:
        bridge().loadPlugin(plugin)
    for library in op_libraries:
        bridge().loadOps(java_path(library))


def devices() -> list[str]:
    return list(bridge().devices())


def has_gpu() -> bool:
    return any(":GPU:" in device for device in devices())


def hardware() -> Hardware:
    release, cpu, cores, features = bridge().hardware()
    device = "GPU" if has_gpu() else "CPU"
    return Hardware(str(release), device, str(cpu), int(cores), features=tuple(map(str, features)))


def start_xla() -> None:
    """Pays XLA's own start-up, which no model is to blame for. A model may not need XLA."""
    with java("org.tensorflow.Graph")() as graph, suppress(java("dev.tfxla.XlaException")):
        builder("AUTO").build().newSession(graph).close()
