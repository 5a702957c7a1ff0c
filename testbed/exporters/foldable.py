"""Small models for the rewrites that `tfxla tune` tries."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from testbed.exporters.saving import normal, save, signature

layers = tf_keras.layers
_CASES = 60


def affine_chains(folder: Path) -> None:
    """Seeded layers with scales and shifts after them. Those named `folds` leave no arithmetic."""
    tf_keras.utils.set_random_seed(0)
    module, x = tf.Module(), normal(2, 6, 6, 4)
    module.kept = []
    cases = dict(_affine_case(np.random.default_rng(n), n, module.kept) for n in range(_CASES))

    def everything(x: Any) -> Any:
        return {name: case(x) for name, case in cases.items()}

    everything(x)
    random = np.random.default_rng(0)
    for weight in (w for layer in module.kept for w in layer.weights if w.shape.rank == 1):
        weight.assign_add(random.uniform(-0.4, 0.4, weight.shape).astype(np.float32))
    save(module, folder, signature(everything, x=[None, 6, 6, 4]), {"x": x})


def _affine_case(random: Any, seed: int, kept: list[Any]) -> tuple[str, Any]:
    bias = bool(random.integers(2))
    linear = [
        lambda: layers.Conv2D(6, 3, padding="same", use_bias=bias),
        lambda: layers.DepthwiseConv2D(3, depth_multiplier=2, padding="same", use_bias=bias),
        lambda: layers.Dense(6, use_bias=bias),
    ][seed % 3]()
    channels, norm = 8 if seed % 3 == 1 else 6, layers.BatchNormalization()
    kept += [linear, norm]
    vector = random.uniform(0.5, 2, channels).astype(np.float32)
    folding = [
        norm,
        lambda y: y * vector,
        lambda y: vector[None, None, None] * y,
        lambda y: y / 3,
        lambda y: y - vector,
        lambda y: 2 + y,
    ]
    traps = {
        "rows": lambda y: y * vector[:6, None],
        "rank": lambda y: y * vector[None, None, None, None],
        "shared": lambda y: y * vector + y,
        "reversed": lambda y: vector - y,
        "reshaped": lambda y: (
            tf.reshape(y, [-1, channels, 6]) * vector[:6] * 2
            if channels != 6
            else tf.reshape(y, [-1, 3]) * vector[:3]
        ),
        "activated": lambda y: tf.nn.relu(y) - vector,
    }
    trap = random.choice(["folds"] * 6 + list(traps))
    steps = [folding[i] for i in random.permutation(len(folding))[: random.integers(1, 4)]]
    steps += [traps[trap]] if trap in traps else []
    name = f"{trap}_{seed}"

    def case(x: Any) -> Any:
        with tf.name_scope(name):
            y = linear(x)
            for step in steps:
                y = step(y)
            return y

    return name, case


def attention(folder: Path) -> None:
    """Query, key and value, a layer norm, an assertion, and shapes that depend on values."""
    tf_keras.utils.set_random_seed(0)
    module = tf.Module()
    module.table = tf.Variable(normal(600, 32) / 30)
    module.dense = [layers.Dense(n, bias_initializer="random_normal") for n in (32, 32, 48)]
    module.norm = layers.LayerNormalization(
        epsilon=1e-12, gamma_initializer="random_normal", beta_initializer="random_normal"
    )

    def serve(ids: Any) -> Any:
        tf.debugging.assert_less(ids, 600, "an id is too large")
        x = module.norm(tf.gather(module.table, ids))
        query, key, value = (layer(x) for layer in module.dense)
        y = tf.nn.gelu(tf.nn.softmax(tf.matmul(query, key, transpose_b=True)) @ value)
        chosen = tf.boolean_mask(y, ids > 2)
        return {"x": x, "y": y, "chosen": tf.tanh(chosen * chosen + 1), "ids": ids}

    ids = np.arange(10, dtype=np.int32).reshape(2, 5)
    serve(ids)
    save(module, folder, signature(serve, ids=([None, None], tf.int32)), {"ids": ids})


def guarded(folder: Path) -> None:
    """Chains worth compiling, around checks and around ops whose answers XLA changes."""

    def chain(x: Any) -> Any:
        return tf.tanh(x * 1.1 + 0.1) + x * 0.5

    def serve(x: Any, n: Any) -> Any:
        tf.debugging.assert_less(x, 9.0, "asserted")
        tf.debugging.check_numerics(tf.sqrt(x + 8), "unused")
        tf.raw_ops.CheckNumericsV2(tensor=1 / (x - 7), message="second version")
        y = chain(tf.image.resize(chain(x), [48, 48]))
        y = chain(y + tf.random.stateless_normal([2], [n, 1]))
        return {"y": chain(y + tf.gather(y[0, 0], n) + tf.cast(7 // n, tf.float32))}

    serving = signature(serve, x=[None, 16, 16, 2], n=([], tf.int32))
    save(tf.Module(), folder, serving, {"x": normal(1, 16, 16, 2), "n": np.int32(3)})


def half_totals(folder: Path) -> None:
    """Compiled, so that float16 is added up in float32."""

    @tf.function(jit_compile=True)
    def totals(x: Any) -> Any:
        window = tf.fill([64, 64, 1, 1], np.float16(1 / 4096))
        x = tf.tanh(x * 0.5) * 0.5 + 1.5
        return {
            "mean": tf.reduce_mean(x, [1, 2]),
            "pool": tf.nn.avg_pool2d(x, 64, 64, "VALID"),
            "filter": tf.nn.depthwise_conv2d(x, window, [1, 1, 1, 1], "VALID"),
        }

    serving = signature(lambda x: totals(x), x=([None, 64, 64, 1], tf.float16))
    save(tf.Module(), folder, serving, {"x": normal(2, 64, 64, 1).astype(np.float16)})


def layered(folder: Path) -> None:
    """Each kind of layer with each activation, and some that only look like a known one."""
    activations = {
        "relu6": tf.nn.relu6,
        "swish": tf.nn.silu,
        "hard_swish": lambda x: x * (tf.nn.relu6(x + 3) * (1 / 6)),
        "gelu": tf.nn.gelu,
        "tanh_gelu": lambda x: tf.nn.gelu(x, approximate=True),
        "near_swish": lambda x: x * tf.sigmoid(1.01 * x),
    }
    kinds = {
        # Each has an input of its own, or they would be joined into one.
        "dense": lambda: tf_keras.Sequential([layers.Activation("tanh"), layers.Dense(32)]),
        "pointwise": lambda: layers.Conv2D(32, 1, strides=2),
        "line": lambda: layers.Conv2D(32, (1, 3), strides=(1, 2)),
        "grouped": lambda: layers.Conv2D(64, 3, padding="same", groups=8),
        "depthwise": lambda: layers.DepthwiseConv2D(3, padding="same"),
        "padded": lambda: tf_keras.Sequential(
            [layers.ZeroPadding2D(((0, 1), (0, 1))), layers.DepthwiseConv2D(3, 2)]
        ),
    }
    tf_keras.utils.set_random_seed(0)
    x = tf_keras.Input([6, 8, 32], name="x")
    outputs = {f"{k}_{a}": activations[a](kinds[k]()(x)) for k in kinds for a in activations}
    outputs["residual"] = tf.nn.relu(layers.Conv2D(32, 1)(x) + x)
    outputs["broadcast"] = layers.Conv2D(32, 1)(x) + x[:1, :1]
    outputs["shared"] = shared = layers.Conv2D(32, 3)(x)
    outputs["shared_relu"] = tf.nn.relu(shared)
    model = tf_keras.Model(x, outputs)
    model.set_weights([it + normal(*it.shape) / 20 for it in model.get_weights()])
    save(
        model, folder, signature(lambda x: model(x), x=[None, 6, 8, 32]), {"x": normal(3, 6, 8, 32)}
    )


def wide_dense(folder: Path) -> None:
    """Three layers. The second's input has one huge column, which 8 bits cannot hold."""
    module, outlier = tf.Module(), np.float32([3000] + [1] * 255)
    weights = [normal(256, 256, seed=n) / 16 for n in range(3)]
    weights[1][0] = 0
    module.weights = [tf.Variable(it) for it in weights]

    def serve(x: Any) -> Any:
        first, second, third = module.weights
        return {"logits": tf.tanh((tf.tanh(x @ first) * outlier) @ second) @ third}

    save(module, folder, signature(serve, x=[None, 256]), {"x": normal(16, 256)})


def vocabulary(folder: Path) -> None:
    """Words go through a table that the init op fills from an asset. It has a second signature."""
    module, words = tf.Module(), folder.with_name("words.txt")
    words.write_text("red\ngreen\nblue\n")
    source = tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1)
    module.ids = tf.lookup.StaticHashTable(source, 3)
    module.table = tf.Variable(normal(4, 8))

    def serve(words: Any) -> Any:
        x = tf.gather(module.table, module.ids.lookup(words))
        return {"y": tf.tanh(x * x + 1) - x}

    other = signature(lambda x: {"y": x + 1}, x=[2])
    serving = signature(serve, words=([None], tf.string))
    save(module, folder, serving, {"words": tf.constant(["blue", "pink", "red"])}, other=other)


def wasteful(folder: Path) -> None:
    """A masked text model that works hard on its weights in every call, so folding must win."""
    module = tf.Module()
    module.table, module.weights = tf.Variable(normal(50, 500)), tf.Variable(normal(500, 500) / 25)

    def serve(ids: Any, mask: Any) -> Any:
        weights = module.weights
        for _ in range(4):
            weights = tf.tanh(weights @ module.weights)
        keep = tf.cast(mask, tf.float32)[..., None]
        x = tf.tanh(tf.gather(module.table, ids) @ weights[:, :16]) * keep
        return {"hidden": x + tf.reduce_sum(x, 1, keepdims=True) / tf.reduce_sum(keep, 1, True)}

    shape = ([None, None], tf.int32)
    ids = np.arange(1, 13, dtype=np.int32).reshape(2, 6)
    save(module, folder, signature(serve, ids=shape, mask=shape), {"ids": ids, "mask": ids * 0 + 1})
