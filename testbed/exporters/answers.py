"""Small models whose answers XLA, warm-up or padding would change."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from testbed.exporters.saving import normal, save, save_reference, signature

_X = {"x": normal(2, 4)}
_IMAGES = {"x": normal(2, 16, 16, 3)}


def _save(folder: Path, body: Any, example: Any, *shape: int | None, module: Any = None) -> None:
    serve = signature(lambda x: {"y": body(x)}, x=(list(shape), tf.as_dtype(example.dtype)))
    save(module or tf.Module(), folder, serve, {"x": example})


def _work(x: Any) -> Any:
    """Long enough for auto-clustering."""
    return tf.tanh(tf.sin(x) * 2 + tf.cos(x)) - x


def _upscale(x: Any, kernel: Any) -> Any:
    large = _work(tf.image.resize(_work(x), [48, 48]))
    return tf.nn.conv2d(large, kernel, 8, "SAME")


def upscaling(folder: Path) -> None:
    module = tf.Module()
    module.kernel = tf.Variable(normal(3, 3, 3, 2))
    inner = tf.function(lambda x: _upscale(x, module.kernel))
    _save(folder, lambda x: _work(inner(x)), _IMAGES["x"], None, 16, 16, 3, module=module)


def upscaling_marked(folder: Path) -> None:
    inner = tf.function(lambda x: _upscale(x, normal(3, 3, 3, 2)), jit_compile=True)
    _save(folder, lambda x: _work(inner(x)), _IMAGES["x"], None, 16, 16, 3)


def upscaling_flat(folder: Path) -> None:
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 16, 16, 3], name="x")
        y = _upscale(x, normal(3, 3, 3, 2))
        v1.saved_model.simple_save(session, str(folder), {"x": x}, {"y": y})
        save_reference(folder, _IMAGES, {"y": session.run(y, {x: _IMAGES["x"]})})


def _collect(x: Any) -> Any:
    rows = tf.TensorArray(tf.float32, size=0, dynamic_size=True, element_shape=[2, 4])
    for step in tf.range(3):
        x = tf.cos(x)
        rows = rows.write(step, x)
    return rows.stack()


def growing_list(folder: Path) -> None:
    _save(folder, lambda x: _work(_collect(_work(x))), _X["x"], 2, 4)


def growing_list_alone(folder: Path) -> None:
    _save(folder, _collect, _X["x"], 2, 4)


def noise_from_seed(folder: Path) -> None:
    def noisy(x: Any) -> Any:
        return _work(x + tf.random.stateless_normal([2, 4], tf.cast(x[0, :2] * 99, tf.int32)))

    _save(folder, noisy, _X["x"], 2, 4)


def self_checking(folder: Path) -> None:
    """An assertion before an update, and a check of numerics in an inner function."""
    module = tf.Module()
    module.accepted = tf.Variable(0.0)

    @tf.function
    def root(x: Any) -> Any:
        return _work(tf.debugging.check_numerics(tf.sqrt(x + 5), "no root"))

    def accept(x: Any) -> Any:
        with tf.control_dependencies([tf.debugging.assert_less(x, 5.0, "too large")]):
            return {"accepted": module.accepted.assign_add(tf.reduce_sum(tf.ones_like(x)))}

    def serve(x: Any) -> Any:
        tf.debugging.assert_less(x, 5.0, "too large")
        return {"y": root(x) * 2}

    save(module, folder, signature(serve, x=[None, 4]), _X, accept=signature(accept, x=[None, 4]))


def dividing(folder: Path) -> None:
    _save(folder, lambda x: tf.gather(tf.range(9) * 2, 8 // x), np.array([1, 3], np.int32), None)


def half_pool(folder: Path) -> None:
    pool = tf.function(lambda x: tf.nn.avg_pool2d(x, 64, 64, "VALID"), jit_compile=True)
    _save(folder, pool, np.full((1, 64, 64, 1), 1.5, np.float16), None, 64, 64, 1)


def kinds_of_state(folder: Path) -> None:
    """Every signature takes the same input, and only the default one leaves no trace."""
    module = tf.Module()
    module.rows = tf.Variable(0.0)
    module.generator = tf.random.Generator.from_seed(1)
    bodies = {
        "counts": lambda x: module.rows.assign_add(tf.cast(tf.shape(x)[0], tf.float32)),
        "generates": lambda x: x + module.generator.normal([4]),
        "iterates": lambda x: x + next(iter(tf.data.Dataset.from_tensors(1.0))),
        "seeded": lambda x: x + tf.random.normal([4], seed=1),
        "unseeded": lambda x: x + tf.random.normal([4]),
    }

    def serving(body: Any) -> Any:
        return signature(lambda x: {"y": body(x)}, x=[None, 4])

    others = {name: serving(body) for name, body in bodies.items()}
    save(module, folder, serving(lambda x: _work(x) + module.rows), _X, **others)


def centred_ids(folder: Path) -> None:
    def centre(x: Any) -> Any:
        rows = tf.gather(normal(50, 4), x[:, 0])
        # Divided by hand, so that it is the samples that must show it.
        return rows - tf.ones([1, tf.shape(x)[0]]) @ rows / tf.cast(tf.shape(x)[0], tf.float32)

    _save(folder, centre, np.array([[5], [17], [42]], np.int32), None, 1)


def peak(folder: Path) -> None:
    _save(folder, lambda x: tf.sort(x, 1)[:, -1], normal(1, 300, 4), 1, None, 4)


def peak_of_embeddings(folder: Path) -> None:
    """Padding shows only for an id that the check does not try, since the fill's row is lowest."""
    table = np.arange(40, dtype=np.float32)[:, None] + np.zeros(4, np.float32)
    table[30] = -1

    def pool(x: Any) -> Any:
        dense = tf.tensordot(tf.gather(table, x), np.eye(4, dtype=np.float32), 1)
        return tf.reduce_max(tf.transpose(dense, [0, 2, 1]), -1)

    _save(folder, pool, np.array([[30]], np.int32), None, None)


def rare_mixing(folder: Path) -> None:
    """Rows mix only when they are large."""
    _save(folder, lambda x: x + tf.nn.relu(tf.reduce_mean(x, 0) - 100), _X["x"], None, 4)


def constant_layer_norm(folder: Path) -> None:
    @tf.function(jit_compile=True)
    def normalise(x: Any) -> Any:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        return tf.nn.batch_normalization(x, mean, variance, normal(8), normal(8, seed=1), 1e-12)

    _save(folder, normalise, normal(2, 3, 8) / 30, None, 3, 8)


def mean_if_rising(folder: Path) -> None:
    def pool(x: Any) -> Any:
        rises = (x[0, 0] < 0) & (x[0, 1] > 0)
        return tf.cond(rises, lambda: tf.reduce_mean(x * x, 1), lambda: tf.reduce_sum(x, 1))

    _save(folder, pool, np.array([[1, -1]], np.float32), 1, None)


def follows_first_row(folder: Path) -> None:
    """Padding keeps its answers, and only splitting a batch changes them."""
    _save(folder, lambda x: x + tf.sign(tf.reshape(x, [-1])[0]), np.ones((3, 2), np.int32), None, 2)


def gated_by_first_row(folder: Path) -> None:
    """The same, but a row of zeros gives zeros whatever comes first."""
    _save(folder, lambda x: x * tf.sign(tf.reshape(x, [-1])[0]), np.ones((3, 4), np.int32), None, 4)


def first_frame(folder: Path) -> None:
    """Where its window starts depends on whether the length is odd."""
    taps = normal(3, 4, 2)
    _save(folder, lambda x: tf.nn.conv1d(x, taps, 2, "SAME")[:, 0], normal(1, 4, 4), 1, None, 4)


def masked_pooling(folder: Path) -> None:
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            layers.Embedding(20, 4, mask_zero=True),
            layers.Dense(4),
            layers.LayerNormalization(),
            layers.GlobalAveragePooling1D(),
        ]
    )
    model.build([None, None])
    _save(folder, model, np.array([[3, 4, 5]], np.int32), None, None, module=model)


def summed_peaks(folder: Path) -> None:
    _save(
        folder, lambda x: tf.reduce_sum(tf.reduce_max(x, 2), 1), normal(1, 5, 2), None, None, None
    )


def corner(folder: Path) -> None:
    """Changes only where both axes are padded at once."""

    def count(x: Any) -> Any:
        zeros = tf.cast(tf.equal(x, 0), tf.float32)
        return tf.reduce_sum(tf.reduce_min(zeros, 1), 1) * tf.reduce_sum(tf.reduce_min(zeros, 2), 1)

    _save(folder, count, normal(1, 5, 2), None, None, None)


def strided(folder: Path) -> None:
    convolve = tf.function(
        lambda x: tf.nn.conv2d(x, normal(3, 3, 3, 8), 2, "SAME"), jit_compile=True
    )
    _save(folder, convolve, _IMAGES["x"], None, 16, 16, 3)
