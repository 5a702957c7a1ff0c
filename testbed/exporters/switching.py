"""Small models for turning XLA off, and for switching it in a live Session."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from testbed.exporters.saving import normal, save, save_reference, signature

_X = {"x": normal(2, 4)}


def _work(x: Any) -> Any:
    """Long enough for auto-clustering."""
    return tf.tanh(tf.sin(x) * 2 + tf.cos(x)) - x


def seeded_noise(folder: Path) -> None:
    serve = signature(lambda x: {"y": _work(x) + tf.random.uniform([4], seed=3)}, x=[None, 4])
    save(tf.Module(), folder, serve, _X)


def seeded_initialiser(folder: Path) -> None:
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 4], name="x")
        first = v1.Variable(tf.random.normal([4, 4], seed=3), use_resource=False)
        second = v1.get_variable("second", [4, 4], initializer=v1.orthogonal_initializer(seed=4))
        y = _work(x @ first @ second)
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder), {"x": x}, {"y": y})
        save_reference(folder, _X, {"y": session.run(y, {x: _X["x"]})})


def marked_resize_and_text(folder: Path) -> None:
    """XLA cannot compile the marked part, and the CPU's own kernel resizes otherwise."""

    def enlarge(x: Any) -> Any:
        return tf.strings.to_number(tf.as_string(tf.image.resize(x, [48, 48])))

    inner = tf.function(enlarge, jit_compile=True)
    serve = signature(lambda x: {"y": inner(x)}, x=[None, 16, 16, 1])
    tf.saved_model.save(tf.Module(), str(folder), signatures=serve)
    x = normal(1, 16, 16, 1)
    save_reference(folder, {"x": x}, {"y": enlarge(x)})


def marked_convolutions(folder: Path) -> None:
    """Each changes the length and the number of channels."""

    def convolve(x: Any) -> Any:
        image = tf.stack([x, x, x], 1)
        dense = tf.nn.conv2d(image, normal(2, 3, 4, 5), [1, 2], "SAME")
        pads = [[0, 0], [1, 0], [2, 1], [0, 0]]
        return {
            "grouped": tf.nn.conv1d(x, normal(3, 2, 6), 2, "VALID"),
            "biased": tf.nn.relu(tf.nn.bias_add(dense, normal(5))),
            "dilated": tf.nn.conv2d(image, normal(2, 3, 4, 3), 1, pads, dilations=2),
            "depthwise": tf.nn.depthwise_conv2d(image, normal(2, 2, 4, 2), [1, 2, 2, 1], "VALID"),
            "volume": tf.nn.conv3d(image[:, None], normal(1, 2, 2, 4, 3), [1] * 5, "VALID"),
        }

    inner = tf.function(convolve, jit_compile=True)
    serve = signature(lambda x: inner(x), x=[None, None, 4])
    save(tf.Module(), folder, serve, {"x": normal(2, 9, 4)})
