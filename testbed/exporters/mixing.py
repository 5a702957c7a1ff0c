"""Models that let one row or the padding change an answer, and everyday ones that do not."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from testbed.exporters.saving import normal, save_reference, signature

_IDS, _TEXT = ([None, None], tf.int32), ([None], tf.string)


def mixing_rows(folder: Path) -> None:
    """No signature mixes the rows that a check by sample would try."""

    def stable_softmax(x: Any) -> Any:
        weights = tf.exp(x - tf.reduce_max(x))
        return weights / tf.reduce_sum(weights, 1, keepdims=True)

    def imputed(x: Any) -> Any:
        is_missing = tf.math.is_nan(x)
        return tf.where(is_missing, tf.reduce_max(tf.where(is_missing, 0.0, x), 0), x)

    def flat_gather(x: Any) -> Any:
        starts = tf.range(tf.shape(x)[0]) * 2
        return tf.gather(tf.reshape(x, [-1]), starts + tf.cast(abs(x[:, 1]) > 50, tf.int32) * 2)

    def counted(x: Any) -> Any:
        _, back, counts = tf.unique_with_counts(x[:, 0])
        return tf.where(x[:, 0] > 100, tf.gather(counts, back), 1)

    def checked_together(x: Any) -> Any:
        with tf.control_dependencies([tf.debugging.Assert(tf.reduce_any(x < 100), [x])]):
            return x * 2

    ways = [stable_softmax, imputed, flat_gather, counted, checked_together]
    named = {way.__name__: way for way in ways}
    named["rescaled"] = lambda x: tf.cond(tf.reduce_max(x) > 16, lambda: x / 255, lambda: x * 1)
    _save(folder, named, x=[None, 2])


def unmasked_lengths(folder: Path) -> None:
    def stretched(x: Any) -> Any:
        length = tf.shape(x)[1]
        positions = tf.cast(tf.range(length), tf.float32) * tf.where(length > 6, 0.25, 1.0)
        return x[:, 0] + positions[1]

    named = {
        "rarely_summed": lambda x: tf.reduce_sum(tf.sigmoid(x), 1) * tf.nn.relu(x[:, 0] - 10),
        "last": lambda x: tf.reduce_sum(x, 1) + tf.cast(x[:, -1] == 63, tf.float32),
        "stretched": stretched,
        "loud": lambda x: tf.where(x[:, 0] > 10, tf.reduce_mean(x, 1), x[:, 0]),
    }
    _save(folder, named, x=[None, None])


def masked_lengths(folder: Path) -> None:
    """Each ignores its padding for most inputs, and not for all."""

    def attended(x: Any, mask: Any) -> Any:
        return tf.reduce_sum(tf.nn.softmax(x + tf.cast(1 - mask, tf.float32) * -1e4) * x, 1)

    def looked_up(x: Any, mask: Any) -> Any:
        return tf.gather([1.0, 2.0], mask - tf.cast(x[:, :1] > 5, tf.int32))[:, 0]

    named = {"attended": attended, "looked_up": looked_up, "third": lambda x, _: x[:, 2] * 2}
    _save(folder, named, x=[None, None], mask=_IDS)


def one_by_one(folder: Path) -> None:
    """Each row is right in any batch that does not fail."""

    def lengths(text: Any) -> Any:
        return tf.map_fn(lambda it: tf.io.decode_raw(it, tf.uint8), text, tf.uint8)

    serve = signature(lambda text: {"y": tf.reduce_max(lengths(text), 1)}, text=_TEXT)
    tf.saved_model.save(tf.Module(), str(folder), signatures=serve)


def masked_lstm(folder: Path) -> None:
    tf_keras.utils.set_random_seed(0)
    layers = tf_keras.layers
    model = tf_keras.Sequential([layers.Embedding(9, 4, mask_zero=True), layers.LSTM(3)])
    model.build([None, None])
    serve = signature(lambda x: {"y": model(x)}, x=_IDS)
    tf.saved_model.save(model, str(folder), signatures=serve)
    ids = np.array([[3, 4, 0], [1, 2, 8], [0, 0, 0]], np.int32)
    save_reference(folder, {"x": ids}, serve(ids))


def tabular(folder: Path) -> None:
    """Keras 3's preprocessing, with a signature for columns and one for tf.Example."""
    keras.utils.set_random_seed(0)
    layers = keras.layers
    columns = {
        "city": np.array([[b"Oslo by night"], [b"Lima"], [b""]], object),
        "job": np.array([[3], [7], [-5]], np.int64),
        "age": normal(3, 1),
    }
    types = {name: tf.as_dtype(values.dtype) for name, values in columns.items()}
    inputs = {name: keras.Input([1], dtype=types[name].name, name=name) for name in columns}
    city, job, age = inputs.values()
    words = layers.TextVectorization(vocabulary=["by", "night"], output_sequence_length=3)(city)
    features = [
        layers.Embedding(4, 2)(words),
        layers.StringLookup(vocabulary=["Lima"], output_mode="multi_hot")(city),
        layers.IntegerLookup(vocabulary=[3, 7], output_mode="one_hot")(job),
        layers.HashedCrossing(5, output_mode="one_hot")((city, job)),
        layers.Normalization(mean=1.0, variance=2.0)(age),
    ]
    flat = [layers.Flatten()(keras.ops.cast(it, "float32")) for it in features]
    model = keras.Model(inputs, layers.Dense(1)(layers.Concatenate()(flat)))
    features_of = {name: tf.io.FixedLenFeature([1], types[name]) for name in columns}
    by_column = signature(
        lambda *given: {"y": model(dict(zip(columns, given, strict=True)))},
        **{name: ([None, 1], types[name]) for name in columns},
    )
    by_example = signature(lambda x: {"y": model(tf.io.parse_example(x, features_of))}, x=_TEXT)
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", by_column, by_column.input_signature)
    archive.add_endpoint("examples", by_example, by_example.input_signature)
    archive.write_out(str(folder), verbose=False)
    save_reference(folder, columns, by_column(*columns.values()))
    for row in range(3):
        example = tf.train.Example()
        fields = example.features.feature
        fields["city"].bytes_list.value.extend(columns["city"][row])
        fields["job"].int64_list.value.extend(columns["job"][row])
        fields["age"].float_list.value.extend(columns["age"][row])
        (folder / f"example{row}").write_bytes(example.SerializeToString())


def _save(folder: Path, named: dict[str, Any], **inputs: Any) -> None:
    def served(way: Any) -> Any:
        return signature(lambda *given: {"y": way(*given)}, **inputs)

    signatures = {name: served(way) for name, way in named.items()}
    tf.saved_model.save(tf.Module(), str(folder), signatures=signatures)
