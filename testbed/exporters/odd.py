"""Small models that go wrong on odd inputs only, or that XLA cannot run as they are marked."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from testbed.exporters.saving import normal, signature

_ROWS = 6


def _save(folder: Path, body: Any, x: Any = None, *, marked: bool = False) -> None:
    inner = tf.function(body, jit_compile=marked or None, autograph=False)
    serve = signature(lambda x: {"y": inner(x)}, x=x or [None, 4])
    tf.saved_model.save(tf.Module(), str(folder), signatures=serve)


def doubling(folder: Path) -> None:
    _save(folder, lambda x: x * 2)


def doubling_but_zeros(folder: Path) -> None:
    _save(folder, lambda x: x * 2 + tf.cast(tf.reduce_all(x == 0), tf.float32))


def doubling_but_constants(folder: Path) -> None:
    _save(folder, lambda x: tf.where(tf.reduce_max(x) > tf.reduce_min(x), x * 2, x))


def doubling_but_whole_numbers(folder: Path) -> None:
    _save(folder, lambda x: tf.where(x == tf.floor(x), x, x * 2))


def doubling_but_nan(folder: Path) -> None:
    _save(folder, lambda x: tf.where(tf.math.is_nan(x), 0.0, x * 2))


def doubling_but_infinities(folder: Path) -> None:
    _save(folder, lambda x: tf.where(tf.math.is_inf(x), 0.0, x * 2))


def looking_up(folder: Path) -> None:
    _save(folder, lambda x: tf.gather(normal(_ROWS, 2), x), ([None], tf.int32))


def looking_up_marked(folder: Path) -> None:
    _save(folder, lambda x: tf.gather(normal(_ROWS, 2), x), ([None], tf.int32), marked=True)


def to_bytes_marked(folder: Path) -> None:
    _save(folder, lambda x: tf.cast(tf.abs(x) * 40, tf.uint8), marked=True)


def endless_on_zeros(folder: Path) -> None:
    def grow(x: Any) -> Any:
        return tf.while_loop(lambda v: tf.reduce_sum(v * v) < 99, lambda v: [v * 2], [x])[0]

    _save(folder, grow)


def branches_of_two_ranks(folder: Path) -> None:
    def total(x: Any) -> Any:
        return tf.reduce_sum(tf.cond(x[0, 0] > 0, lambda: x[0], lambda: x * 3))

    _save(folder, total, [2, 4], marked=True)


def loops_in_a_row(folder: Path) -> None:
    def climb(x: Any) -> Any:
        state = (x, 1)
        for top in (2.0, 4.0, 8.0):
            state = tf.while_loop(
                lambda v, _, top=top: tf.reduce_min(v) < top, lambda v, n: (v + 1, n), state
            )
        return state[0]

    _save(folder, climb, [3], marked=True)


def shuffling(folder: Path) -> None:
    _save(folder, tf.random.shuffle, [12], marked=True)


def noisy_half_sum(folder: Path) -> None:
    def noisy(x: Any) -> Any:
        return tf.cast(tf.cumsum(tf.cast(x, tf.float16)), tf.float32) + tf.random.normal([4])

    _save(folder, noisy, marked=True)


def half_sum_of_five(folder: Path) -> None:
    """No size that is guessed suits it."""

    def total(x: Any) -> Any:
        return tf.cumsum(tf.cast(tf.reshape(x, [-1, 5, 1001]), np.float16))

    _save(folder, total, [None], marked=True)
