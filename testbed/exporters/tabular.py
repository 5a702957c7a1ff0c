"""Models with lookup tables, and the files in which their users have requests."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from testbed.exporters.saving import normal, save_reference, signature
from testbed.records import predict_log

_CITIES = ["Oslo", "São Paulo", "NA", "007", "Washington, D.C.", "None"]
_ROWS = [{"city": _CITIES[n % 6], "visits": n % 5, "price": 1024.25 * (n % 3)} for n in range(12)]
_TYPES = {"city": tf.string, "visits": tf.int64, "price": tf.float32}


def _scorer(cities: list[str]) -> Any:
    root = tf.Module()
    root.lookup = tf.keras.layers.StringLookup(vocabulary=cities)
    root.table, root.weights = tf.Variable(normal(7, 4)), tf.Variable(normal(6, 1))

    def score(city: Any, visits: Any, price: Any) -> dict[str, Any]:
        embedded = tf.gather(root.table, root.lookup(city)[:, 0])
        x = tf.concat([embedded, tf.cast(visits, tf.float32) / 5, price / 2000], 1)
        return {"score": tf.sigmoid(tf.tanh(x) @ root.weights)}

    return root, score


def _columns() -> dict[str, Any]:
    return {name: tf.constant([[row[name]] for row in _ROWS], it) for name, it in _TYPES.items()}


def _examples() -> list[bytes]:
    examples = [tf.train.Example() for _ in _ROWS]
    for example, row in zip(examples, _ROWS, strict=True):
        features = example.features.feature
        features["city"].bytes_list.value.append(str(row["city"]).encode())
        features["visits"].int64_list.value.append(row["visits"])
        features["price"].float_list.value.append(row["price"])
    return [it.SerializeToString(deterministic=True) for it in examples]


def _write_records(path: Path, records: list[bytes]) -> None:
    path.parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(path)) as writer:
        for record in records:
            writer.write(record)


def _save(root: Any, folder: Path, serve: Any, inputs: dict[str, Any]) -> None:
    """With a warm-up file, and with the same requests in three files beside it."""
    tf.saved_model.save(root, str(folder), signatures=serve)
    save_reference(folder, {}, serve(*inputs.values()))
    tensors = {k: tf.make_tensor_proto(it.numpy()).SerializeToString() for k, it in inputs.items()}
    _write_records(folder / "assets.extra/tf_serving_warmup_requests", [predict_log(tensors)])
    _write_records(folder.with_name("requests.tfrecord"), _examples())
    folder.with_name("requests.json").write_text(
        json.dumps({"instances": _ROWS}, ensure_ascii=False), "utf-8"
    )
    with folder.with_name("requests.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(_TYPES))
        writer.writeheader()
        writer.writerows(_ROWS)


def _by_columns(folder: Path, cities: list[str]) -> None:
    root, score = _scorer(cities)
    specs = {name: ([None, 1], dtype) for name, dtype in _TYPES.items()}
    _save(root, folder, signature(score, **specs), _columns())


def _by_examples(folder: Path, cities: list[str]) -> None:
    root, score = _scorer(cities)
    features = {name: tf.io.FixedLenFeature([1], dtype) for name, dtype in _TYPES.items()}
    serve = signature(
        lambda examples: score(**tf.io.parse_example(examples, features)),
        examples=([None], tf.string),
    )
    _save(root, folder, serve, {"examples": tf.constant(_examples())})


def by_columns(folder: Path) -> None:
    _by_columns(folder, _CITIES)


def by_columns_swapped(folder: Path) -> None:
    _by_columns(folder, [*_CITIES[:4], *_CITIES[:3:-1]])


def by_examples(folder: Path) -> None:
    _by_examples(folder, _CITIES)


def by_examples_swapped(folder: Path) -> None:
    _by_examples(folder, [*_CITIES[:4], *_CITIES[:3:-1]])


def every_table(folder: Path) -> None:
    """A table from a file, a mutable one, one of ids, and features of every form."""
    root = tf.Module()
    folder.with_name("words.txt").write_text("ash\nbirch\ncedar\n")
    words = tf.lookup.TextFileInitializer(
        str(folder.with_name("words.txt")), tf.string, -2, tf.int64, -1
    )
    root.words = tf.lookup.StaticHashTable(words, -1)
    root.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    root.seen.insert(["elm", "fir"], np.int64([5, 6]))
    ids = tf.lookup.KeyValueTensorInitializer(np.int64([70001, 70002]), np.int64([1, 2]))
    root.ids = tf.lookup.StaticHashTable(ids, -1)
    features = {
        "pair": tf.io.FixedLenFeature([2], tf.float32),
        "age": tf.io.FixedLenFeature([], tf.int64, default_value=30),
        "tags": tf.io.VarLenFeature(tf.string),
        "steps": tf.io.RaggedFeature(tf.int64),
    }

    def look_up(text: Any, name: Any, user: Any) -> dict[str, Any]:
        word = root.words.lookup(tf.strings.lower(text))
        return {
            "word": word,
            "seen": root.seen.lookup(name),
            "id": root.ids.lookup(tf.cast(user, tf.int64)),
        }

    def parse(examples: Any) -> dict[str, Any]:
        parsed = tf.io.parse_example(examples, features)
        tags = root.words.lookup(parsed["tags"].values)
        return {
            "pair": parsed["pair"],
            "age": parsed["age"],
            "tags": tags,
            "steps": tf.reduce_sum(parsed["steps"], 1),
        }

    strings = ([None], tf.string)
    signatures = {
        "serving_default": signature(look_up, text=strings, name=strings, user=([None], tf.int32)),
        "parse": signature(parse, examples=strings),
    }
    tf.saved_model.save(root, str(folder), signatures=signatures)


def parsed_numbers(folder: Path) -> None:
    """It takes only texts like 1;2, which nothing would generate."""

    def serve(text: Any, scale: Any) -> dict[str, Any]:
        numbers = tf.stack(tf.io.decode_csv(text, [[0.0], [0.0]], field_delim=";"), 1)
        numbers = tf.reshape(numbers, [tf.shape(text)[0], 2])
        return {"y": tf.exp(tf.sin(tf.tanh(numbers) * scale[:, None]))}

    specs = signature(serve, text=([1], tf.string), scale=[1])
    tf.saved_model.save(tf.Module(), str(folder), signatures=specs)
