"""Trains a deep and cross network on made-up clicks, and exports it as `model`.

Usage: python train.py [SECONDS]
"""

import sys
import time
from typing import Any

import keras
import numpy as np

_FIELDS, _IDS, _NUMBERS = 8, 1000, 4
_random = np.random.default_rng(0)
_tastes = _random.normal(size=(_FIELDS, _IDS))


def clicks(rows: int) -> tuple[dict[str, Any], Any]:
    ids = _random.integers(_IDS, size=(rows, _FIELDS), dtype=np.int32)
    stats = _random.normal(size=(rows, _NUMBERS)).astype(np.float32)
    liking = _tastes[np.arange(_FIELDS), ids]
    odds = np.exp(liking.sum(1) / 2 + liking[:, 0] * stats[:, 0] - 1)
    return {"ids": ids, "stats": stats}, _random.random(rows) < odds / (1 + odds)


def network() -> Any:
    ids = keras.Input([_FIELDS], dtype="int32", name="ids")
    stats = keras.Input([_NUMBERS], name="stats")
    embedded = [keras.layers.Embedding(_IDS, 16)(ids[:, field]) for field in range(_FIELDS)]
    first = crossed = deep = keras.layers.Concatenate()([*embedded, stats])
    for units in (128, 64):
        crossed = first * keras.layers.Dense(first.shape[1])(crossed) + crossed
        deep = keras.layers.Dense(units, "relu")(deep)
    click = keras.layers.Dense(1, "sigmoid")(keras.layers.Concatenate()([crossed, deep]))
    return keras.Model({"ids": ids, "stats": stats}, {"click": click})


def main(seconds: str = "60") -> None:
    model, end = network(), time.monotonic() + float(seconds)
    model.compile("adam", "binary_crossentropy", metrics={"click": "auc"})
    while time.monotonic() < end:
        inputs, clicked = clicks(100_000)
        model.fit(inputs, {"click": clicked}, batch_size=512, verbose=2)
    model.export("model", verbose=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
