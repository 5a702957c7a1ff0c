"""The benchmarks. Run them on an otherwise idle machine."""

import argparse
import os

from benchmarks import (
    callers,
    cures,
    jax_models,
    modes,
    narrow,
    release,
    release_serving,
    rivals,
    scale,
    serving,
    small,
    spark,
)
from tfxla import Runtime

_SUITES = {
    "modes": modes,
    "serving": serving,
    "callers": callers,
    "cures": cures,
    "rivals": rivals,
    "release": release,
    "release-serving": release_serving,
    "jax": jax_models,
    "small": small,
    "narrow": narrow,
    "scale": scale,
    "spark": spark,
}

parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
parser.add_argument("suite", nargs="*", help=f"any of {', '.join(_SUITES)} (default: all)")
chosen = parser.parse_args().suite or list(_SUITES)
if unknown := set(chosen) - set(_SUITES):
    parser.error(f"there is no suite {', '.join(unknown)}")
machine = Runtime().hardware()
print(f"{machine.cpu}, {machine.cores} cores, with {', '.join(machine.features)}")
print(f"oneDNN: {os.environ.get('TF_ENABLE_ONEDNN_OPTS', 'by default')}")
for name in chosen:
    print(f"\n{_SUITES[name].__doc__}\n", flush=True)
    _SUITES[name].run()
