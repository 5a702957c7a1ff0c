"""Small models that XLA answers otherwise, in a way that only a comparison can find.

Each has a marked call that counts as tfxla's own by its name, as those that `--add` writes do. The
library leaves such a call as it is, and takes the model without that mark for the right one.
"""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from testbed.exporters.saving import normal, save_reference, signature

_X = normal(2, 4)


def _ours(body: Any) -> Any:
    def tfxla_part(x: Any) -> Any:
        return body(x)

    return tf.function(tfxla_part, jit_compile=True, autograph=False)


def _save(folder: Path, example: Any, **bodies: Any) -> None:
    spec = ([None, *example.shape[1:]], tf.as_dtype(example.dtype))

    def serving(body: Any) -> Any:
        part = _ours(body)
        return signature(lambda x: {"y": part(x)}, x=spec)

    signatures = {name: serving(body) for name, body in bodies.items()}
    tf.saved_model.save(tf.Module(), str(folder), signatures=signatures)
    save_reference(folder, {"x": example}, {"y": bodies["serving_default"](tf.constant(example))})


def _overflow(x: Any) -> Any:
    """Past the range of int32, the CPU wraps around and XLA saturates."""
    return tf.cast(x * 1e3, tf.int32) // 4096


def _overflow_in_rows(chosen: Any) -> Any:
    def body(x: Any) -> Any:
        rows = tf.reduce_all(chosen(x), 1)
        return _overflow(tf.cast(rows, tf.float32) * 1e8)

    return body


def overflows(folder: Path) -> None:
    _save(folder, _X, serving_default=_overflow)


def overflows_beside_marked(folder: Path) -> None:
    marked = tf.function(lambda x: tf.cast(x * 1e6, tf.int32), jit_compile=True)
    ours = _ours(lambda x: tf.cast(x * x * 1e-3, tf.int32))
    serve = signature(lambda x: {"marked": marked(x), "ours": ours(x)}, x=[None, 4])
    tf.saved_model.save(tf.Module(), str(folder), signatures=serve)
    save_reference(folder, {"x": _X}, serve(_X))


def overflows_on_regular_values(folder: Path) -> None:
    """Each signature but the default one differs for one kind of input.

    `touchy` differs for a constant, where the least noise changes its own answer too.
    """

    def varies(x: Any) -> Any:
        return tf.reduce_any(~(abs(x - x[:, :1]) < 1e-3), 1, keepdims=True)

    def some(test: Any) -> Any:
        return lambda x: tf.reduce_any(test(x), 1, keepdims=True)

    _save(
        folder,
        _X,
        serving_default=lambda x: x * 2 + 1,
        zeros=_overflow_in_rows(lambda x: x == 0),
        constant=_overflow_in_rows(lambda x: ~varies(x) & (x != 0)),
        touchy=_overflow_in_rows(lambda x: (x == x[:, :1]) & (x != 0)),
        whole=_overflow_in_rows(lambda x: varies(x) & (x == tf.floor(x)) & tf.math.is_finite(x)),
        nan=_overflow_in_rows(some(tf.math.is_nan)),
        infinite=_overflow_in_rows(some(tf.math.is_inf)),
    )


def overflows_or_is_nan(folder: Path) -> None:
    """A negative input gives only NaN."""
    _save(folder, abs(_X), serving_default=lambda x: tf.cast(_overflow(x), x.dtype) + tf.sqrt(x))


def ignores_bad_input(folder: Path) -> None:
    """Compiled, it takes any index, divisor or number."""
    _save(
        folder,
        np.array([1, 3], np.int32),
        serving_default=lambda x: tf.gather(tf.range(9) * 2, 8 // x),
        checked=lambda x: tf.debugging.check_numerics(1 / tf.cast(x, tf.float32), "no inverse"),
    )


def beyond_the_twin(folder: Path) -> None:
    """For a negative input it takes a branch that the CPU's own kernels have not implemented."""

    def pad(x: Any) -> Any:
        deep = tf.reshape(x[:, :3], [-1, 3] + [1] * 8)
        return tf.reshape(tf.pad(deep, [[0, 0], [0, 1]] + [[0, 0]] * 8), [-1, 4])

    def body(x: Any) -> Any:
        return _overflow(tf.cond(x[0, 0] < 0, lambda: pad(x), lambda: x))

    _save(folder, abs(_X), serving_default=body)
