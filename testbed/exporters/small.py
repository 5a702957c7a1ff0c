"""Models of many small ops, as JVM services run them in process. `./dev bench small` times them."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras import layers

from testbed.exporters.saving import normal, save, signature

_BIASED = {"bias_initializer": "random_normal"}


def _ids(most: int, *shape: int) -> Any:
    return np.random.default_rng(0).integers(most, size=shape, dtype=np.int32)


def deep_and_cross(folder: Path) -> None:
    """26 tables of 20,000 x 16, beside 13 numbers, through three cross layers and two deep ones."""
    tf_keras.utils.set_random_seed(0)
    ids, dense = tf_keras.Input([26], dtype="int32"), tf_keras.Input([13])
    first = layers.Concatenate()(
        [*(layers.Embedding(20_000, 16)(ids[:, n]) for n in range(26)), dense]
    )
    crossed = deep = first
    for _ in range(3):
        crossed = first * layers.Dense(1, **_BIASED)(crossed) + crossed
    for units in (256, 128):
        deep = layers.Dense(units, "relu", **_BIASED)(deep)
    model = tf_keras.Model([ids, dense], layers.Dense(1, "sigmoid")(tf.concat([crossed, deep], 1)))
    serve = signature(
        lambda ids, dense: {"y": model([ids, dense])}, ids=([None, 26], tf.int32), dense=[None, 13]
    )
    save(model, folder, serve, {"ids": _ids(20_000, 3, 26), "dense": normal(3, 13)})


def bidirectional_lstm(folder: Path) -> None:
    """A bidirectional LSTM of 128 over 48 tokens."""
    tf_keras.utils.set_random_seed(0)
    model = tf_keras.Sequential(
        [
            layers.Embedding(5000, 64),
            layers.Bidirectional(layers.LSTM(128, return_sequences=True)),
            layers.Dense(9, "softmax", **_BIASED),
        ]
    )
    model.build([None, 48])
    serve = signature(lambda ids: {"y": model(ids)}, ids=([None, 48], tf.int32))
    save(model, folder, serve, {"ids": _ids(5000, 3, 48)})


def simulation(folder: Path) -> None:
    """200 steps of 64 damped pendulums."""

    def swing(angle: Any) -> Any:
        speed = tf.zeros_like(angle)
        for _ in tf.range(200):
            speed += 0.01 * (-9.81 * tf.sin(angle) - 0.1 * speed)
            angle += 0.01 * speed
        return {"y": angle}

    save(tf.Module(), folder, signature(swing, angle=[None, 64]), {"angle": normal(3, 64) / 2})


def streaming_audio(folder: Path) -> None:
    """Hears a keyword in 10 new frames of 40 bands. The caller keeps its state between calls."""
    tf_keras.utils.set_random_seed(0)
    frames, state = tf_keras.Input([10, 40]), tf_keras.Input([64])
    x = layers.Conv1D(64, 3, padding="causal", activation="relu", **_BIASED)(frames)
    for _ in range(2):
        x = layers.SeparableConv1D(64, 3, padding="same", **_BIASED)(x)
        x = layers.ReLU()(layers.BatchNormalization()(x))
    after = layers.GRU(64)(x, initial_state=state)
    model = tf_keras.Model([frames, state], [layers.Dense(12, "softmax")(after), after])
    serve = signature(
        lambda frames, state: dict(zip(("y", "next"), model([frames, state]), strict=True)),
        frames=[None, 10, 40],
        state=[None, 64],
    )
    save(model, folder, serve, {"frames": normal(3, 10, 40), "state": normal(3, 64) / 2})
