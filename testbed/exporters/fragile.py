"""Models that oneDNN or 8 bits get wrong on some CPUs or inputs, with their right answers."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from testbed.exporters.saving import normal, save, signature


def _save(folder: Path, function: Any, shape: list[int | None], x: Any, jit: bool = True) -> None:
    inner = tf.function(function, jit_compile=jit or None, autograph=False)
    save(tf.Module(), folder, signature(lambda x: inner(x), x=shape), {"x": x})


def wide_depthwise(folder: Path) -> None:
    def answers(x: Any) -> dict[str, Any]:
        explicit = [[0, 0], [1, 0], [5, 2], [0, 0]]
        return {
            "same": tf.nn.depthwise_conv2d(x, normal(2, 24, 3, 1), [1] * 4, "SAME"),
            "explicit": tf.nn.depthwise_conv2d(x, normal(3, 13, 3, 1), [1] * 4, explicit),
            "line": tf.nn.conv1d(x[:, 0], normal(31, 1, 3), 1, "SAME"),
            "strided": tf.nn.conv2d(x, normal(4, 14, 1, 3), [2, 1], "SAME"),
            "valid": tf.nn.conv2d(x, normal(2, 22, 1, 3), 1, "VALID") + 1,
        }

    _save(folder, answers, [None, 5, None, 3], normal(2, 5, 40, 3))


def narrow_layers(folder: Path) -> None:
    def answers(x: Any) -> dict[str, Any]:
        found = {}
        for dtype in ("float16", "bfloat16"):
            image, taps = tf.cast(x, dtype), tf.cast(normal(2, 2, 4, 4) / 4, dtype)
            layers = {
                "conv": tf.nn.conv2d(image, taps, 1, "SAME"),
                "pool": tf.nn.max_pool2d(image, 2, 2, "VALID"),
                "dense": image[:, 0, 0] @ taps[0, 0],
                "batched": image @ image,
            }
            found |= {f"{dtype}_{name}": tf.cast(y, tf.float32) for name, y in layers.items()}
        return found

    _save(folder, answers, [None, 4, 4, 4], normal(2, 4, 4, 4))


def grouped_lines(folder: Path) -> None:
    def answers(x: Any) -> dict[str, Any]:
        volume = x[:, None, None]
        return {
            "grouped": tf.nn.conv1d(x, normal(5, 3, 10), 3, "VALID"),
            "dilated": tf.nn.conv1d(x, normal(3, 2, 9), 1, "VALID", dilations=2),
            "depthwise": tf.nn.conv1d(x, normal(3, 1, 12), 2, "SAME"),
            "volume": tf.nn.conv3d(volume, normal(1, 1, 2, 3, 4), [1] * 5, "VALID"),
        }

    _save(folder, answers, [None, None, 6], normal(2, 11, 6))


def strided_line(folder: Path) -> None:
    def answers(x: Any) -> dict[str, Any]:
        return {"y": tf.nn.conv1d(x, normal(4, 6, 10), 3, "VALID")}

    _save(folder, answers, [None, None, 6], normal(2, 11, 6), jit=False)


def amounts(folder: Path) -> None:
    """Feature 0 has tiny weights, as a sum of money would. Half of the outputs ignore feature 1."""
    weights = normal(512, 96) / 22
    weights[0] *= 1e-4
    weights[1, ::2] = 0
    _save(folder, lambda x: {"y": x @ weights + 1}, [None, 512], normal(8, 512), jit=False)
