"""One model with a signature for each way in which XLA would change an outcome."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from testbed.exporters.saving import save, signature


def _whole(x: Any) -> Any:
    return tf.cast(x, tf.int32)


def _three_loops(x: Any) -> Any:
    state = x, 7
    for limit in (2.0, 4.0, 6.0):
        state = tf.while_loop(lambda v, _, at=limit: v[0] < at, lambda v, c: (v + 1, c), state)
    return state[0]


def _rescaled(x: Any) -> Any:
    level = tf.math.log(x * x + 1e-9) * 4.3
    level -= tf.reduce_min(level)
    return tf.math.divide_no_nan(level, tf.reduce_max(level))


def _chased(x: Any) -> Any:
    """Follows a chain of indices through a table."""
    table, at = tf.constant([2, 3, 1, 0]), _whole(x)
    for _ in tf.range(2):
        at = tf.gather(table, at)
    return at


def _either(x: Any) -> Any:
    return tf.reduce_sum(tf.cond(x[0] > 0, lambda: x, lambda: tf.tile(x[None], [2, 1])))


def hazards(folder: Path) -> None:
    root = tf.Module()
    root.table = tf.Variable(np.arange(8, dtype=np.float32).reshape(4, 2))
    root.scale, root.shift, root.total = tf.Variable(3.0), tf.Variable(0.5), tf.Variable(0.0)

    def checked(x: Any) -> Any:
        tf.debugging.assert_greater(x, -50.0)
        return x * root.scale + root.shift

    bodies = {
        "last_positive": lambda x: tf.sort(tf.boolean_mask(x, x > 0))[-1],
        "last_two_positive": lambda x: tf.boolean_mask(x, x > 0)[-2:],
        "distinct": lambda x: tf.unique(tf.boolean_mask(x, x > 0))[0] * 2,
        "places": lambda x: tf.squeeze(tf.where(x > 0)),
        "counted_up": lambda x: tf.reduce_sum(tf.range(_whole(x[0]) % 8)),
        "looked_up": lambda x: tf.gather(root.table, _whole(x)),
        "gathered": lambda x: tf.gather(tf.sin(x), _whole(x)),
        "unused": lambda x: (tf.unique(tf.gather(tf.sin(x), _whole(x))), tf.unique(x)[0])[1],
        "from_nothing": lambda x: tf.gather_nd(tf.stack([x, x])[:, 3:], [[1]]),
        "tallied": lambda x: tf.scatter_nd(_whole(x)[:, None], x, [4]),
        "divided": lambda x: 12 // _whole(x),
        "multiplied": lambda x: tf.matmul(x[None, None], tf.ones([1, 4, 2])),
        "spread": lambda x: tf.broadcast_to(x, [2, 4]),
        "mapped": lambda x: tf.map_fn(tf.tanh, x) + tf.reduce_sum(tf.scan(tf.add, x, 0.0)),
        "mapped_rest": lambda x: tf.map_fn(tf.tanh, tf.sin(x)[1:]),
        "chased": _chased,
        "checked": checked,
        "largest": lambda x: tf.reduce_max(x) + tf.nn.relu(x) + tf.maximum(0.0, x),
        "best": lambda x: tf.argmax(x / x[::-1]),
        "narrowed": lambda x: _whole(tf.cast(x, tf.uint8)),
        "banded": lambda x: x // 41.0,
        "binned": lambda x: tf.floor(x * 10.0 - 7.0),
        "rescaled": _rescaled,
        "masked": lambda x: tf.nn.softmax(x / 7 + (1 - tf.cast(x != 0, tf.float32)) * -1e9),
        "logged": lambda x: tf.math.log(tf.exp(x)),
        "three_loops": _three_loops,
        "either": _either,
        "counter": lambda x: root.total.assign_add(tf.reduce_sum(tf.abs(x))),
    }

    def serving(body: Any) -> Any:
        return signature(lambda x: {"y": body(x), "beside": tf.tanh(x) * 2}, x=[None])

    others = {name: serving(body) for name, body in bodies.items()}
    save(root, folder, serving(checked), {"x": np.array([1, 2, 3, 1], np.float32)}, **others)


def narrow_mean(folder: Path) -> None:
    """The CPU's own kernel adds these up in 16 bits."""
    pool = signature(
        lambda x: {"y": tf.nn.avg_pool2d(tf.abs(x), 64, 64, "VALID")},
        x=([1, 64, 64, 1], tf.float16),
    )
    save(tf.Module(), folder, pool, {"x": np.full((1, 64, 64, 1), 1.5, np.float16)})
