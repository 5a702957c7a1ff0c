"""Small models whose inputs and outputs take care to generate, pad or compare."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from testbed.exporters.saving import normal, save, signature

_TOKENS = ([None, None], tf.int32)


def text(folder: Path) -> None:
    """BERT's interface: a tiny vocabulary, masked attention, and outputs by token and by row."""
    module = tf.Module()
    module.words = tf.Variable(normal(7, 8))
    module.kinds = tf.Variable(normal(2, 8))

    def serve(input_ids: Any, attention_mask: Any, token_type_ids: Any) -> Any:
        x = tf.gather(module.words, input_ids) + tf.gather(module.kinds, token_type_ids)
        mask = tf.cast(attention_mask, tf.float32)
        scores = tf.matmul(x, x, transpose_b=True) + (mask[:, None] - 1) * 1e9
        hidden = tf.tanh(tf.nn.softmax(scores) @ x)
        return {"hidden": hidden, "pooled": tf.reduce_sum(hidden * mask[..., None], 1)}

    names = ("input_ids", "attention_mask", "token_type_ids")
    values = ([[1, 6, 3]], [[1, 1, 0]], [[0, 1, 1]])
    inputs = dict(zip(names, map(tf.constant, values), strict=True))
    save(module, folder, signature(serve, **dict.fromkeys(names, _TOKENS)), inputs)


def every_type(folder: Path) -> None:
    """Hands each input back, beside a sum that gives XLA something to do."""
    names = ("float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8", "bool")
    specs = {f"a_{name}": ([None, None], tf.as_dtype(name)) for name in names}

    def echo(*inputs: Any) -> Any:
        total = sum(tf.cast(value, tf.float32) for value in inputs)
        return {"total": total, **dict(zip(names, inputs, strict=True))}

    def words(words: Any) -> Any:
        return {"upper": tf.strings.upper(words), "length": tf.strings.length(words)}

    def measured(given: Any) -> Any:
        return words(given) | {"length": tf.abs(tf.strings.length(given))}

    signatures = {
        "measured_words": signature(measured, words=([None, None], tf.string)),
        "numbers": signature(echo, **specs),
        "words": signature(words, words=([None, None], tf.string)),
    }
    tf.saved_model.save(tf.Module(), str(folder), signatures=signatures)


def long_window(folder: Path) -> None:
    """Fails on short input, as an audio model does."""
    window = normal(400, 1, 2)
    serve = signature(
        lambda x: {"y": tf.nn.conv1d(x[..., None], window, 160, "VALID")}, x=[None, None]
    )
    save(tf.Module(), folder, serve, {"x": normal(1, 800)})


def logarithm(folder: Path) -> None:
    _save_function(folder, lambda x: {"y": tf.math.log(x)})


def logarithm_without_nans(folder: Path) -> None:
    _save_function(folder, lambda x: {"y": tf.where(x < 0, 0.0, tf.math.log(x))})


def logarithm_nudged(folder: Path) -> None:
    _save_function(folder, lambda x: {"y": tf.math.log(x) * 1.01})


def logarithm_widened(folder: Path) -> None:
    _save_function(folder, lambda x: {"y": tf.cast(tf.math.log(x), tf.float64)})


def logarithm_flattened(folder: Path) -> None:
    _save_function(folder, lambda x: {"y": tf.reshape(tf.math.log(x), [-1])})


def logarithm_renamed(folder: Path) -> None:
    _save_function(folder, lambda x: {"z": tf.math.log(x)})


def empty_output(folder: Path) -> None:
    _save_function(folder, lambda x: {"y": x[:0]})


def random_output(folder: Path) -> None:
    _save_function(folder, lambda x: {"y": x + tf.random.normal(tf.shape(x))})


def clamped_gather(folder: Path) -> None:
    """XLA clamps an index that is out of range, where the CPU's kernel fails."""
    _save_function(folder, tf.function(lambda x: {"y": tf.gather(x, [0, 99])}, jit_compile=True))


def mixes_rows(folder: Path) -> None:
    _save_function(folder, lambda x: {"y": x - tf.reduce_mean(x, 0)})


def mixes_large_rows(folder: Path) -> None:
    """Only for values that no generated input has, and in a branch, which hides it in the graph."""

    def serve(x: Any) -> Any:
        return {"y": tf.cond(x[0, 0] > 100, lambda: tf.cumsum(x), lambda: x)}

    _save_function(folder, serve)


def with_total(folder: Path) -> None:
    """One output has no batch axis, and one that looks as if it had."""
    _save_function(folder, lambda x: {"y": tf.tanh(x), "top": tf.reduce_max(x, 0)})


def clamped_rows(folder: Path) -> None:
    serve = signature(lambda ids: {"y": tf.gather(normal(3, 2), ids)}, ids=([None], tf.int32))
    save(tf.Module(), folder, serve, {"ids": tf.constant([2])})


def running_total(folder: Path) -> None:
    module = tf.Module()
    module.total = tf.Variable(0.0)
    serve = signature(
        lambda x: {"total": module.total.assign_add(tf.reduce_sum(tf.abs(x)))}, x=[None, 4]
    )
    tf.saved_model.save(module, str(folder), signatures=serve)


def _save_function(folder: Path, function: Any) -> None:
    save(tf.Module(), folder, signature(lambda x: function(x), x=[None, 4]), {"x": normal(2, 4)})
