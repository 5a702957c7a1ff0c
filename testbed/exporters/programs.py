"""Signatures that a program must answer exactly as TensorFlow does, or must refuse."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from testbed.exporters.saving import normal, save, save_reference, signature

_FLOATS, _IDS = [None, 4], ([None, 4], tf.int32)


def _extremes(x: Any) -> Any:
    image = tf.reshape(x, [-1, 2, 2, 1])
    return {
        "relu": tf.nn.relu(x @ tf.eye(4) + 1),
        "clipped": tf.clip_by_value(x, -1, 1),
        "largest": tf.reduce_max(x, 1),
        "best": tf.argmax(x, 1),
        "worst": tf.argmin(x, 1),
        "pooled": tf.nn.max_pool2d(image, 2, 2, "VALID"),
        "whole": tf.cast(x, tf.int32),
        "bucket": tf.raw_ops.Bucketize(input=x, boundaries=[-1.0, 0.0, 2.0]),
        "overflowed": tf.math.log(tf.exp(x)),
    }


def _types(f: Any, n: Any, u: Any, b: Any) -> Any:
    return {"f": f * 2, "n": n + 1, "u": tf.reverse(u, [1]), "b": ~b, "fixed": tf.constant([1, 2])}


def _checked(x: Any) -> Any:
    with tf.control_dependencies([tf.Assert(tf.reduce_all(x < 100), ["too large"], name="small")]):
        return {"y": x + 1}


def _walk(x: Any) -> Any:
    """Each step looks up where the last one led."""
    for _ in tf.range(3):
        x = tf.gather([1, 2, 3, 4, 5], x)
    return {"y": x}


def odd_programs(folder: Path) -> None:
    root = tf.Module()
    root.tables = [tf.Variable(normal(5 + n, 3, seed=n)) for n in range(4)]
    root.words = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2]), 0)

    def embed(x: Any) -> Any:
        return {"y": tf.concat([tf.gather(it, x[:, n]) for n, it in enumerate(root.tables)], 1)}

    specs = {"f": ([None, 2], tf.float64), "n": ([None], tf.int64), "u": ([None, 3], tf.uint8)}
    signatures = {
        "extremes": signature(_extremes, x=_FLOATS),
        "bands": signature(lambda x: {"y": x // 41.0, "z": tf.floor(x * 0.1 + 0.7)}, x=_FLOATS),
        "quotient": signature(lambda x: {"y": 12 // x}, x=_IDS),
        "checked": signature(_checked, x=_FLOATS),
        "walk": signature(_walk, x=_IDS),
        "pick": signature(lambda x: {"y": tf.constant([5, 6, 7])[x[0, 0]] + x[:1]}, x=_IDS),
        "tally": signature(
            lambda x: {"y": tf.math.unsorted_segment_sum(tf.ones_like(x), x, 3)}, x=_IDS
        ),
        "top": signature(lambda x: {"y": tf.math.top_k(x, 2).indices}, x=_FLOATS),
        "types": signature(_types, **specs, b=([2], tf.bool)),
        "centred": signature(lambda x: {"y": x - tf.reduce_mean(x, 0)}, x=_FLOATS),
        "any_length": signature(lambda x: {"y": tf.cumsum(x, 1)}, x=[None, None]),
        "text": signature(lambda x: {"y": tf.strings.length(x)}, x=([None], tf.string)),
        "table": signature(lambda x: {"y": root.words.lookup(x)}, x=_IDS),
        "distinct": signature(lambda x: {"y": tf.unique(x[0]).y}, x=_IDS),
        "rounded": signature(lambda x: {"y": tf.floor(tf.sin(x) * 2)}, x=_FLOATS),
    }
    ids = {"x": np.int32([[4, 5, 6, 7], [0, 1, 2, 3]])}
    save(root, folder, signature(embed, x=_IDS), ids, **signatures)


def keras3_recurrent(folder: Path) -> None:
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input([6], dtype="int32", name="ids"),
            layers.Embedding(20, 8, mask_zero=True),
            layers.GRU(8, return_sequences=True, bias_initializer="random_normal"),
            layers.Bidirectional(layers.LSTM(8)),
            layers.Dense(2),
        ]
    )
    model.export(str(folder), verbose=False)
    ids = np.int32([[3, 19, 7, 0, 0, 0], [1, 2, 3, 4, 5, 6]])
    save_reference(folder, {"ids": ids}, {"output_0": model(ids)})
