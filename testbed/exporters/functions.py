"""Small models written with tf.function."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from testbed.exporters.saving import normal, save, signature

_X = {"x": normal(2, 4)}


def _module() -> Any:
    module = tf.Module()
    module.weights = tf.Variable(normal(4, 4), name="weights")
    return module


def _chain(x: Any, weights: Any) -> Any:
    """Long enough for auto-clustering, which wants four ops."""
    return tf.tanh(tf.sin(x @ weights) * 2 + tf.cos(x)) - x


def plain(folder: Path) -> None:
    """No marks. Two signatures, and a named inner function."""
    module = _module()

    @tf.function
    def encode(x: Any) -> Any:
        return _chain(x, module.weights)

    serve = signature(lambda x: {"y": encode(x) + 1}, x=[None, 4])
    fixed = signature(lambda x: {"y": tf.exp(x) * 2}, x=[2, 4])
    save(module, folder, serve, _X, fixed=fixed)


def control_flow(folder: Path) -> None:
    """No marks. A loop and a branch."""
    module = _module()

    def serve(x: Any) -> Any:
        for _ in tf.range(3):
            x = _chain(x, module.weights)
        if tf.reduce_sum(x) > -100:
            x = tf.tanh(x)
        return {"y": x}

    save(module, folder, signature(serve, x=[None, 4]), _X)


def marked_everywhere(folder: Path) -> None:
    """Marks in a loop, a branch, a function that is not inlined, and every call's config."""
    module = _module()
    module.compiled = tf.function(lambda x: _chain(x, module.weights), jit_compile=True)
    module.opted_out = tf.function(lambda x: x * 3, jit_compile=False)
    apart = {"_noinline": True}
    outer = tf.function(lambda x: module.compiled(x) / 2, experimental_attributes=apart)
    unmarked = tf.function(lambda x: tf.cos(x) @ module.weights, experimental_attributes=apart)

    def serve(x: Any) -> Any:
        x = outer(x) + unmarked(x) + module.opted_out(x)
        for _ in tf.range(2):
            x = module.compiled(x)
        if tf.reduce_sum(x) > -100:
            x = module.compiled(x)
        return {"y": x}

    tf.config.optimizer.set_jit("autoclustering")
    save(module, folder, signature(serve, x=[None, 4]), _X)
    tf.config.optimizer.set_jit(False)


def stateful(folder: Path) -> None:
    """Variables of types that Java can and cannot map, both kinds of table, and an asset."""
    module = _module()
    words = folder.with_name("words.txt")
    words.write_text("apple\npear\n")
    module.words = tf.saved_model.Asset(words)
    index = tf.lookup.TextFileIndex
    module.vocabulary = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(
            module.words, tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
        ),
        -1,
    )
    module.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    module.calls = tf.Variable(0, dtype=tf.int64)
    module.seed = tf.Variable([7], dtype=tf.uint32)
    module.last = tf.Variable("")

    def remember(word: Any) -> Any:
        previous = module.last.read_value()
        module.last.assign(word)
        return {"previous": previous}

    def note(word: Any) -> Any:
        module.seen.insert(word, module.seen.lookup(word) + 1)
        module.seed.assign(tf.bitwise.left_shift(module.seed, np.uint32(1)))
        # XLA reads and writes a variable apart, so a compiled counter can lose updates.
        with tf.xla.experimental.jit_scope(compile_ops=False):
            calls = module.calls.assign_add(1)
        return {
            "id": module.vocabulary.lookup(word),
            "times": module.seen.lookup(word),
            "calls": calls,
            "seed": tf.cast(module.seed[0], tf.int64),
        }

    save(
        module,
        folder,
        signature(lambda x: {"y": _chain(x, module.weights)}, x=[None, 4]),
        _X,
        note=signature(note, word=([], tf.string)),
        remember=signature(remember, word=([], tf.string)),
        read_asset=signature(lambda: {"text": tf.io.read_file(module.words)}),
    )


def resaved(folder: Path) -> None:
    """`stateful`, loaded and saved again, which moves its tables into functions."""
    first = folder.with_name("first") / "model"
    first.parent.mkdir()
    stateful(first)
    module = tf.saved_model.load(str(first))
    tf.saved_model.save(module, str(folder), signatures=dict(module.signatures))
    for name in ("inputs.npz", "outputs.npz"):
        first.with_name(name).rename(folder.with_name(name))


def _eigenvalues(x: Any, name: str | None = None) -> Any:
    return xla.gen_xla_ops.xla_self_adjoint_eig(x, True, 15, 1e-6, name=name).w


def xla_only(folder: Path) -> None:
    module = _module()

    @tf.function(jit_compile=True)
    def product(x: Any) -> Any:
        y = x @ module.weights
        return _eigenvalues(y @ tf.transpose(y), name="product")

    save(module, folder, signature(lambda x: {"y": product(x)}, x=[2, 4]), _X)


def xla_only_unused(folder: Path) -> None:
    module = _module()
    module.unused = tf.function(
        lambda x: _eigenvalues(x),
        jit_compile=True,
        input_signature=[tf.TensorSpec([4, 4])],
    )
    save(module, folder, signature(lambda x: {"y": x @ module.weights}, x=[2, 4]), _X)


def jax_module(folder: Path) -> None:
    from jax import numpy as jnp
    from jax.experimental import jax2tf

    converted = jax2tf.convert(lambda x: jnp.tanh(x) * 2, with_gradient=False)
    save(tf.Module(), folder, signature(lambda x: {"y": converted(x)}, x=[2, 4]), _X)


def half_mean(folder: Path) -> None:
    """The sum overflows float16."""
    mean = tf.function(lambda x: tf.reduce_mean(x, axis=1), jit_compile=True)
    serve = signature(lambda x: {"y": mean(x)}, x=([None, None], tf.float16))
    save(tf.Module(), folder, serve, {"x": (normal(2, 70_000) + 3).astype(np.float16)})


def hostile_name(folder: Path) -> None:
    """A signature name that would clear a terminal."""
    serve = signature(lambda x: {"y": x * 2}, x=[None, 4])
    save(tf.Module(), folder, serve, _X, **{"\x1b[2Jwiped\nline": serve})
