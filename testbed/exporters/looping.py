"""Models whose loops must stay compiled, although ops in them need guards."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from testbed.exporters.saving import normal, save, signature

_IDS = np.array([[3, 1, 4, 1, 5], [9, 2, 6, 0, 0]], np.int32)


def _save(folder: Path, body: Any, example: Any, shape: list[Any], root: Any = None) -> None:
    serve = signature(lambda x: {"y": body(x)}, x=(shape, tf.as_dtype(example.dtype)))
    save(root or tf.Module(), folder, serve, {"x": example})


def tagger(folder: Path) -> None:
    tf_keras.utils.set_random_seed(0)
    layers = tf_keras.layers
    model = tf_keras.Sequential(
        [
            layers.Embedding(10, 4, mask_zero=True),
            layers.Bidirectional(layers.LSTM(6, return_sequences=True)),
            layers.GRU(5),
            layers.Dense(3, "relu"),
        ]
    )
    model.build([None, None])
    _save(folder, model, _IDS, [None, None], model)


def lookups_in_a_loop(folder: Path) -> None:
    root = tf.Module()
    root.table = tf.Variable(normal(10, 4))

    def walk(ids: Any) -> Any:
        state = tf.zeros([tf.shape(ids)[0], 4])
        for step in tf.range(5):
            state = tf.tanh(state @ normal(4, 4) + tf.gather(root.table, ids[:, step]))
            state = tf.reshape(state, [tf.shape(ids)[0], 4])
        return state

    _save(folder, walk, _IDS, [None, None], root)


def halving(folder: Path) -> None:
    """The loop's own test needs a guard."""

    def count(x: Any) -> Any:
        steps = 0
        while tf.reduce_max(x) > 1:
            x, steps = x @ (np.eye(3, dtype=np.float32) / 2), steps + 1
        return steps

    _save(folder, count, np.array([[5, 40, 1]], np.float32), [1, 3])


def growing(folder: Path) -> None:
    def grow(x: Any) -> Any:
        free = tf.TensorShape([]), tf.TensorShape([None])
        longer = lambda n, y: (n + 1, tf.concat([y, tf.sin(y[-1:])], 0))  # noqa: E731
        return tf.reshape(tf.while_loop(lambda n, _: n < 3, longer, (0, x), free)[1], [-1, 5])

    _save(folder, grow, normal(2), [None])


def tiny_generate(folder: Path) -> None:
    """Greedy decoding by a GPT-2 of random weights, which its author did not compile."""
    from transformers import GPT2Config, TFGPT2LMHeadModel

    tf_keras.utils.set_random_seed(0)
    sizes = {"vocab_size": 50, "n_positions": 16, "n_embd": 8, "n_layer": 1, "n_head": 2}
    config = GPT2Config(**sizes, eos_token_id=49, pad_token_id=48, initializer_range=1.0)
    model = TFGPT2LMHeadModel(config)
    model(tf.constant(_IDS))
    root = tf.Module()
    root.weights = list(model.variables)

    def generate(ids: Any) -> Any:
        return model.generate(ids, attention_mask=tf.ones_like(ids), max_new_tokens=4)

    _save(folder, generate, _IDS, [None, 5], root)
