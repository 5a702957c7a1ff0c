"""Writes numbered programs as the signatures of models. Many mix their rows or positions."""

import random
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf

Tensor = Any
_IDS = 6
_MOST_RANK = 4
# Each signature's first call takes time in proportion to the whole model.
_PROGRAMS_TO_A_MODEL = 5
# One unproven step hides all the others, so most programs are short.
_STEPS = (1, 1, 2, 2, 2, 3, 3, 5)


class Program:
    """Each step takes the latest tensor, and perhaps an earlier one."""

    def __init__(self, number: int, x: Tensor, ids: Tensor, mask: Tensor) -> None:
        self.random = random.Random(number)
        self.x, self.ids, self.mask = x, ids, mask
        self.earlier = [x, tf.gather(self.weights(_IDS, 4), ids)]

    def result(self) -> Tensor:
        x = self.pick(*self.earlier)
        for _ in range(self.pick(*_STEPS)):
            x = self.step(x)
            self.earlier.append(x)
        with suppress(ValueError):  # a mask at the end shows what became of the padding
            x = self.one_of(lambda: x, lambda: x, lambda: self.masked(x))
        return x

    def step(self, x: Tensor, *, nests: bool = True) -> Tensor:
        ways = [self.pointwise, self.combined, self.reduced, self.along, self.laid_out, self.folded]
        ways += [self.sliced, self.multiplied, self.indexed, self.windowed, self.masked]
        ways += [self.masked, self.sized, self.sparse, *[self.checked, self.controlled] * nests]
        with suppress(ValueError, TypeError, IndexError):  # the step does not fit this shape
            y = tf.cast(self.pick(*ways)(x), tf.float32)
            if y.shape.rank is not None and y.shape.rank <= _MOST_RANK:
                return y
        return x

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def one_of(self, *ways: Callable[[], Tensor]) -> Tensor:
        return self.pick(*ways)()

    def axis(self, x: Tensor) -> int:
        """Mostly a late one, so that many programs keep their rows apart."""
        return int(max(self.pick(*range(x.shape.rank)) for _ in range(2)))

    def weights(self, *shape: int) -> Tensor:
        values = np.random.default_rng(self.random.randrange(1 << 30)).integers(-4, 5, shape)
        return tf.constant(values / 4, tf.float32)

    def pointwise(self, x: Tensor) -> Tensor:
        ways = [tf.tanh, tf.nn.relu, tf.abs, tf.square, tf.sigmoid, tf.negative, tf.exp, tf.sqrt]
        ways += [tf.math.log, tf.math.reciprocal, tf.math.is_nan, tf.ones_like, tf.nn.gelu]
        return self.pick(*ways, lambda v: v + 1, lambda v: v * 2, lambda v: v - 2e4)(x)

    def combined(self, x: Tensor) -> Tensor:
        other = self.one_of(
            lambda: self.pick(*self.earlier),
            lambda: self.reduced(x),
            lambda: self.laid_out(x),
            lambda: self.weights(self.pick(1, 3, 4), *[1] * self.axis(x)),
        )
        ways = [tf.add, tf.subtract, tf.multiply, tf.divide, tf.maximum, tf.greater]
        return self.pick(*ways, lambda a, b: tf.where(a > 0, a, b))(x, tf.cast(other, tf.float32))

    def reduced(self, x: Tensor) -> Tensor:
        axes = self.pick(self.axis(x), self.axis(x), [self.axis(x), -1], None)
        op = self.pick(tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod)
        return op(x, axes, keepdims=self.pick(True, True, False))

    def along(self, x: Tensor) -> Tensor:
        axis = self.axis(x)
        return self.one_of(
            lambda: tf.nn.softmax(x, axis),
            lambda: tf.cumsum(x, axis, self.pick(False, True), self.pick(False, True)),
            lambda: tf.reverse(x, [axis]),
            lambda: tf.roll(x, 1, axis),
            lambda: tf.sort(tf.where(tf.math.is_nan(x), 0.0, x), axis),
            lambda: tf.nn.l2_normalize(x, axis),
        )

    def laid_out(self, x: Tensor) -> Tensor:
        axis, rank = self.axis(x), x.shape.rank
        edges = [self.pick([0, 1], [1, 0], [1, 1]) if n == axis else [0, 0] for n in range(rank)]
        return self.one_of(
            lambda: tf.transpose(x, self.random.sample(range(rank), rank)),
            lambda: tf.expand_dims(x, axis),
            lambda: tf.squeeze(x, [axis]),
            lambda: tf.tile(x, [1 + (n == axis) for n in range(rank)]),
            lambda: tf.concat([x, tf.cast(self.pointwise(x), tf.float32)], axis),
            lambda: tf.stack([x, -x], axis),
            lambda: tf.pad(x, edges, constant_values=self.pick(0, 1)),
            lambda: tf.pad(x, edges, "SYMMETRIC"),
        )

    def folded(self, x: Tensor) -> Tensor:
        """Merges two axes, works on that, and takes them apart in the same or another order."""
        sizes, at = tf.unstack(tf.shape(x)), self.pick(*range(x.shape.rank - 1))
        merged = self.pick(-1, sizes[at] * sizes[at + 1])
        y = tf.reshape(x, [*sizes[:at], merged, *sizes[at + 2 :]])
        y = self.pick(tf.tanh, tf.tanh, self.along, lambda v: tf.concat([v, -v], at))(y)
        first, second = sizes[at : at + 2]
        pair = self.pick([first, -1], [-1, second], [second, -1], [-1, first], [2, first, -1])
        y = tf.reshape(y, [*sizes[:at], *pair, *sizes[at + 2 :]])
        return self.pick(y, y, tf.reshape(y, [sizes[0], -1]), tf.reshape(y, [-1, 2]))

    def sliced(self, x: Tensor) -> Tensor:
        axis = self.axis(x)
        parts = [0, 1, -1, np.s_[1:], np.s_[:-1], np.s_[:2], np.s_[::2], np.s_[::-1], np.s_[-1:]]
        return self.one_of(
            lambda: x[(*[np.s_[:]] * axis, self.pick(*parts))],
            lambda: x[..., self.pick(*parts), None],
            lambda: tf.split(x, 2, axis)[1],
            lambda: tf.slice(x, [int(n == axis) for n in range(x.shape.rank)], [-1] * x.shape.rank),
        )

    def multiplied(self, x: Tensor) -> Tensor:
        letters, axis = "abcd"[: x.shape.rank], self.axis(x)
        other, summed = letters.replace(letters[axis], "z"), letters.replace(letters[axis], "")
        return self.one_of(
            lambda: tf.tensordot(x, self.weights(x.shape[-1], 4), 1),
            lambda: tf.matmul(x, x, transpose_b=True),
            lambda: tf.matmul(x, self.pointwise(x), transpose_a=True),
            lambda: tf.einsum(f"{letters},{other}->{letters}", x, x),
            lambda: tf.einsum(f"{letters},{letters}->{summed}", x, tf.sigmoid(x)),
        )

    def indexed(self, x: Tensor) -> Tensor:
        first, rows = self.ids[:, 0], tf.range(tf.shape(x)[0])
        return self.one_of(
            lambda: tf.gather(x, self.pick(0, [1, 0], first), axis=self.axis(x)),
            lambda: tf.gather(x, first, axis=self.axis(x), batch_dims=1),
            lambda: tf.gather(x, self.pick(rows, rows // 2, rows[::-1])),
            lambda: tf.gather_nd(x, tf.stack(self.random.sample([rows, first], 2), 1)),
            lambda: tf.gather(tf.reshape(x, [-1]), first + rows * tf.size(x[0])),
            lambda: x * tf.one_hot(self.ids, 4),
        )

    def windowed(self, x: Tensor) -> Tensor:
        x = self.pick(x, x, x, tf.transpose(x, [1, 0, 2]))
        size, stride, padding = self.pick(1, 2, 3), self.pick(1, 1, 2), self.pick("SAME", "VALID")
        # Wide enough for any window, since TensorFlow's kernels disagree on a shorter input.
        x = tf.pad(x, [[0, 0], [2 * size * (padding == "VALID"), 0], [0, 0]])
        taps = self.weights(size, x.shape[-1], 4)
        ones = tf.ones(tf.shape(x)[-1:])
        return self.one_of(
            lambda: tf.nn.conv1d(x, taps, stride, padding),
            lambda: tf.nn.convolution(x, taps, 1, padding, dilations=2),
            lambda: tf.nn.avg_pool1d(x, size, stride, padding),
            lambda: tf.nn.max_pool1d(tf.where(tf.math.is_nan(x), 0.0, x), size, stride, padding),
            lambda: tf.compat.v1.nn.fused_batch_norm(x[:, None], ones, ones)[0][:, 0],
        )

    def masked(self, x: Tensor) -> Tensor:
        mask = self.pick(self.mask, self.mask, tf.cast(self.ids != 0, tf.int32), 1 - self.mask)
        mask = tf.cast(mask, tf.float32)
        keys, each = mask[:, None], mask[..., None]
        penalty = self.pick(-1e4, -1e9, -1e9, -5.0)

        def attended(hide: Callable[[Tensor], Tensor]) -> Tensor:
            return tf.nn.softmax(hide(tf.matmul(x, x, transpose_b=True))) @ x

        return self.one_of(
            lambda: x * each,
            lambda: tf.reduce_sum(x * each, 1) / tf.reduce_sum(each, 1),
            lambda: tf.reduce_sum(tf.where(each > 0, x, 0.0), 1),
            lambda: tf.reduce_max(x + (1 - each) * penalty, 1),
            lambda: tf.reduce_max(tf.where(each > 0, x, penalty), 1),
            lambda: attended(lambda scores: scores + (1 - self.pick(keys, keys, each)) * penalty),
            lambda: attended(lambda scores: tf.where((keys > 0) & (each > 0), scores, penalty)),
        )

    def sized(self, x: Tensor) -> Tensor:
        axis = self.axis(x)
        size, after = tf.shape(x)[axis], (..., *[None] * (x.shape.rank - axis - 1))
        return self.one_of(
            lambda: x / tf.cast(size, tf.float32),
            lambda: x + tf.cast(tf.range(size), tf.float32)[after],
            lambda: x + self.weights(32)[:size][after],
            lambda: x + tf.fill(tf.shape(x), 2.0),
            lambda: tf.broadcast_to(self.reduced(x), tf.shape(x)),
        )

    def sparse(self, x: Tensor) -> Tensor:
        places = tf.where(x > 0)
        found = tf.gather_nd(x, places)
        found = self.pick(found * 2, found * 2, tf.cumsum(found), found[::-1])
        return self.one_of(
            lambda: tf.tensor_scatter_nd_update(x, places, found),
            lambda: tf.sparse.to_dense(tf.SparseTensor(places, found, tf.shape(x, tf.int64))),
            lambda: tf.math.bincount(self.ids, minlength=4, maxlength=self.pick(4, None), axis=-1),
        )

    def checked(self, x: Tensor) -> Tensor:
        extreme = self.pick(tf.reduce_max, tf.reduce_min, tf.reduce_sum, tf.identity, tf.size)
        check = self.pick(tf.debugging.assert_less, tf.debugging.assert_greater)
        with tf.control_dependencies([check(extreme(self.ids), self.pick(0, 2, 4))]):
            return tf.identity(x)

    def controlled(self, x: Tensor) -> Tensor:
        def inner(v: Tensor) -> Tensor:
            return self.step(v, nests=False)

        def scanned(state: Tensor, item: Tensor) -> Tensor:
            return tf.tanh(state + item)

        steer = self.one_of(
            lambda: tf.reduce_max(x) > 2,
            lambda: tf.shape(x)[self.axis(x)] > 2,
            lambda: tf.reduce_all(self.ids < 4),
        )
        steps = self.pick(2, tf.shape(x)[self.axis(x)])
        turned = self.pick(x, tf.experimental.numpy.swapaxes(x, 0, 1))
        return self.one_of(
            lambda: tf.function(inner, autograph=False)(x),
            lambda: tf.cond(steer, lambda: inner(x), lambda: x),
            lambda: tf.while_loop(lambda i, _: i < steps, lambda i, v: (i + 1, inner(v)), (0, x))[
                1
            ],
            lambda: tf.map_fn(inner, turned),
            lambda: tf.scan(scanned, turned, tf.zeros_like(turned[0])),
        )


def _traced(number: int) -> Any:
    specs = [
        tf.TensorSpec([None, None, 4], tf.float32, "x"),
        *(tf.TensorSpec([None, None], tf.int32, name) for name in ("ids", "mask")),
    ]
    function = tf.function(lambda *fed: {"y": Program(number, *fed).result()}, autograph=False)
    return function.get_concrete_function(*specs)


if __name__ == "__main__":
    folder, *numbers = sys.argv[1:]
    for first in range(0, len(numbers), _PROGRAMS_TO_A_MODEL):
        some = numbers[first : first + _PROGRAMS_TO_A_MODEL]
        programs = {number: _traced(int(number)) for number in some}
        tf.saved_model.save(tf.Module(), f"{folder}/{first}", signatures=programs)
