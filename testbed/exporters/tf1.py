"""Small TF1 graphs, with reference variables and no functions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf

from testbed.exporters.saving import normal, save_reference


def flat(folder: Path) -> None:
    _save(folder, lambda x, weights: tf.tanh(tf.sin(x @ weights) * 2 + tf.cos(x)))


def relu_layer(folder: Path) -> None:
    def build(x: Any, weights: Any) -> Any:
        return tf.tanh(tf.nn.relu(tf.nn.bias_add(x @ weights, normal(4))) * 2 + 1)

    _save(folder, build)


def cancelling_terms(folder: Path) -> None:
    """Grappler merges the two constants, which decides the floor of a whole number."""
    _save(folder, lambda x, weights: tf.floor(tf.abs(x) + 0.1 - 0.1) + tf.tanh(x @ weights))


def jit_scope(folder: Path) -> None:
    """`_XlaCompile` on, around a grouped convolution, and off."""

    def build(x: Any, weights: Any) -> Any:
        with tf.xla.experimental.jit_scope():
            image = tf.reshape(tf.sin(x @ weights), [1, 2, 1, 4])
            image = tf.nn.conv2d(image, normal(2, 1, 1, 4), 1, "SAME", name="convolution")
        with tf.xla.experimental.jit_scope(compile_ops=False):
            return tf.cos(image, name="opted_out")

    _save(folder, build)


def xla_compile(folder: Path) -> None:
    def build(x: Any, weights: Any) -> Any:
        return tf.xla.experimental.compile(lambda a, b: tf.sin(a @ b), [x, weights.value()])[0]

    _save(folder, build)


def frozen(folder: Path) -> None:
    """Large constants, one of which is worked on, and a block that is gathered."""

    def build(x: Any, weights: Any) -> Any:
        wide = x @ weights @ tf.math.l2_normalize(normal(4, 20_000), 1) * normal(4, 20_000)[0]
        return tf.gather(wide @ normal(20_000, 5), [1, 2, 3], axis=1)

    _save(folder, build)


def transposed_twice(folder: Path) -> None:
    """The fetched Transpose undoes one that ends a compiled call."""

    def build(x: Any, weights: Any) -> Any:
        turned = tf.function(lambda x: tf.transpose(tf.sin(x), [1, 0]), jit_compile=True)
        return tf.transpose(turned(x @ weights), [1, 0])

    _save(folder, build)


def asserting_flat(folder: Path) -> None:
    def build(x: Any, weights: Any) -> Any:
        with tf.control_dependencies([tf.assert_less(x, 9.0, message="too large")]):
            return tf.tanh(x @ weights * 2 + 1)

    _save(folder, build)


def pinned(folder: Path) -> None:
    def build(x: Any, weights: Any) -> Any:
        with tf.device("/GPU:0"):
            return tf.tanh(x @ weights)

    _save(folder, build)


def _save(folder: Path, build: Callable[[Any, Any], Any]) -> None:
    """Saves the graph twice, under two sets of tags."""
    config = tf.ConfigProto(allow_soft_placement=True)
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        x = tf.placeholder(tf.float32, [2, 4], name="x")
        y = build(x, tf.Variable(normal(4, 4), use_resource=False))
        session.run(tf.global_variables_initializer())
        signatures = {"serving_default": tf.saved_model.predict_signature_def({"x": x}, {"y": y})}
        builder = tf.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.add_meta_graph(["serve", "gpu"], signatures)
        builder.save()
        save_reference(folder, {"x": normal(2, 4)}, {"y": session.run(y, {x: normal(2, 4)})})
