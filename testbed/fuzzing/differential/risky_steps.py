"""The steps whose outcome XLA is known to change: its values, its shape or its error.

They keep the rules of steps.py. So whatever jumps reads the model's input through cheap arithmetic
alone, and no heavy op's rounding can excuse a difference. Ordinary inputs give valid indices and
divisors, and the odd ones do not.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from testbed.fuzzing.differential.context import Context, Tensor, first_value, of_rank, sizes_of
from testbed.fuzzing.differential.recipes import CONSTANT, HIGHEST, LOWEST

_Op = Callable[[Tensor], Tensor]
_ops = tf.raw_ops
_IDS = HIGHEST - LOWEST + 1
_EDGES = [-1.0, 0.0, 1.0, 2.0, 4.0]


def bands(c: Context, x: Tensor) -> Tensor:
    width = float(c.recipe.divisor)
    band = c.pick(lambda v: v // width, lambda v: v // width, lambda v: v % width)
    return _with_exact(c, x, _apart(c, tf.abs, band))


def bins(c: Context, x: Tensor) -> Tensor:
    """Cheap arithmetic, and then a step that makes its last bit large."""
    d = float(c.recipe.divisor)
    arithmetic = c.pick(
        lambda v: tf.abs(v) * d - 7,
        lambda v: v * d - 3,
        lambda v: v / d,
        lambda v: v / d * d,
        lambda v: (v + 0.1) - 0.1,
        lambda v: v * 0.1 * 10,
        lambda v: tf.math.log(tf.abs(v) + 1) / math.log(d + 1),
        lambda v: tf.cast(tf.cast(v, tf.float16) * d - 7, v.dtype),
    )
    step = c.pick(
        tf.floor,
        tf.math.ceil,
        tf.round,
        tf.sign,
        lambda v: tf.cast(v, tf.int32),
        lambda v: v >= 0,
        lambda v: tf.equal(v, 1),
        lambda v: tf.math.divide_no_nan(v, v),
        lambda v: tf.argmax(tf.stack([tf.ones_like(v), v], -1), -1),
        _searched,
        _bucketized,
    )
    return _with_exact(c, x, _apart(c, arithmetic, step))


def rescaled(c: Context, x: Tensor) -> Tensor:
    """Decibels from 0 to 1, which are all 0 if the input is constant."""

    def levels(v: Tensor) -> Tensor:
        level = 10 * tf.math.log(tf.square(v) + 1e-10) / math.log(10)
        return level - tf.reduce_min(level, 1, keepdims=True)

    def scaled(level: Tensor) -> Tensor:
        return tf.math.divide_no_nan(level, tf.reduce_max(level, 1, keepdims=True))

    return _with(x, _apart(c, levels, scaled))


def extremes(c: Context, x: Tensor) -> Tensor:
    """Ops that may keep or drop a NaN. They are continuous, so they can follow a heavy op."""
    dtype, x = x.dtype, tf.cast(x, tf.float32)
    if c.pick(False, False, True):
        factor = of_rank(tf.cast(_undefined(_values(c)), x.dtype)[:, -1:], x.shape.rank)
        x = tf.ensure_shape(x * factor, x.shape)  # a width of 1 would be lost
    ways = [
        lambda: x * 2 - tf.reduce_max(x, -1, keepdims=True),
        lambda: x * 2 - tf.reduce_min(x, -1, keepdims=True),
        lambda: tf.nn.relu(x),
        lambda: tf.nn.relu6(x),
        lambda: tf.maximum(0.0, x),
        lambda: tf.minimum(x, x[..., ::-1]),
        lambda: tf.clip_by_value(x, 0, 1),
        lambda: tf.math.top_k(x, min(2, x.shape[-1])).values,
        lambda: tf.gather(x, tf.argmax(x, -1)[..., None], batch_dims=x.shape.rank - 1),
        lambda: tf.reshape(
            tf.nn.max_pool1d(tf.reshape(x, [-1, x.shape[-1], 1]), 2, 1, "SAME"), sizes_of(x)
        ),
    ]
    # Two side by side, since XLA's Relu keeps a NaN alone and drops it beside a Maximum.
    return tf.cast(tf.concat([way() for way in c.random.sample(ways, 2)], -1), dtype)


def ranks(c: Context, x: Tensor) -> Tensor:
    """Positions among values that may be NaN, or equal."""
    prepare = c.pick(lambda v: v * 2, lambda v: v * _undefined(v), lambda v: v / v[:, ::-1])
    rank = c.pick(
        lambda v: tf.argmax(v, 1)[:, None],
        lambda v: tf.argmin(v, 1)[:, None],
        lambda v: tf.math.top_k(tf.concat([v, -v], 1), 2).indices,
        _searched,
        _bucketized,
    )
    return _with_exact(c, x, _apart(c, prepare, rank))


def narrowed(c: Context, x: Tensor) -> Tensor:
    """A cast that only the ordinary inputs fit."""
    dtype = c.pick(tf.uint8, tf.uint8, tf.int8, tf.int16, tf.int32, tf.int64)
    codes = _apart(c, lambda v: v - LOWEST, lambda v: tf.cast(tf.cast(v, dtype), tf.int64))
    return _with_exact(c, x, codes)


def masked_softmax(c: Context, x: Tensor) -> Tensor:
    scores = tf.tanh(tf.cast(x, tf.float32))
    keep = tf.cast(tf.range(x.shape[-1]) != _few(c), tf.float32)
    penalty = c.pick(-1e9, -1e9, -1e4, float(tf.float32.min))
    return tf.cast(tf.nn.softmax(scores + (1 - keep) * penalty), x.dtype)


def lookup(c: Context, x: Tensor) -> Tensor:
    ids, table = _ids(c), c.weights(tf.zeros(()), _IDS, around=1)

    def from_array() -> Tensor:
        array = tf.TensorArray(tf.float32, _IDS, element_shape=()).unstack(table)
        return tf.reshape(array.gather(tf.reshape(ids, [-1])), tf.shape(ids))

    found = c.pick(
        lambda: tf.gather(table, ids),
        lambda: tf.gather(table, tf.cast(ids, tf.int64)),
        lambda: tf.gather_nd(table, ids[..., None]),
        lambda: tf.gather(tf.tile(table[None], [sizes_of(ids)[0], 1]), ids, batch_dims=1),
        from_array,
    )()
    return _with_exact(c, x, found)


def tally(c: Context, x: Tensor) -> Tensor:
    ids = tf.reshape(_ids(c), [-1])
    ones, zeros = tf.ones_like(ids), tf.zeros([_IDS], tf.int32)
    counts = c.pick(
        lambda: tf.scatter_nd(ids[:, None], ones, [_IDS]),
        lambda: tf.tensor_scatter_nd_add(zeros, ids[:, None], ones),
        lambda: tf.tensor_scatter_nd_max(zeros, ids[:, None], ids),
        lambda: tf.math.unsorted_segment_sum(ones, ids, _IDS),
    )()
    return _with_all(c, x, counts)


def quotient(c: Context, x: Tensor) -> Tensor:
    ids = tf.cast(_ids(c), c.pick(tf.int32, tf.int64))
    op = c.pick(tf.math.floordiv, tf.math.floormod, tf.truncatediv, tf.truncatemod)
    return _with_exact(c, x, op(ids[:, ::-1] % 16 - 5, ids + 1))


def mismatched(c: Context, x: Tensor) -> Tensor:
    """Weights that fit only the ordinary size of the input."""
    v = _values(c)
    if v.shape[1] is not None:  # so its values choose its size
        v = v[:, tf.cast(first_value(v) > HIGHEST, tf.int32) :]
    weights = c.weights(v, math.prod(c.recipe.shape[1:]), 1, how="shapeless")
    return _with(x, tf.ensure_shape(tf.matmul(v, weights), [None, 1]))


def recurrent(c: Context, x: Tensor) -> Tensor:
    """A layer that looks up a token in each turn, and collects its states."""
    ids, width = tf.transpose(_ids(c)[:, -4:]), x.shape[-1]
    table, weights = c.weights(x, _IDS, width), c.weights(x, width, width)
    start, turns = of_rank(x, 2), sizes_of(ids)[0]
    tokens = tf.TensorArray(tf.int32, turns, element_shape=ids.shape[1:]).unstack(ids)

    def turn(n: Tensor, state: Tensor, states: Tensor) -> Tensor:
        new = tf.tanh(state @ weights + tf.gather(table, tokens.read(n)))
        return n + 1, tf.ensure_shape(new, start.shape), states.write(n, new)

    states = tf.TensorArray(x.dtype, turns, element_shape=start.shape)
    _, last, states = tf.while_loop(lambda n, *_: n < turns, turn, (0, start, states))
    return x + of_rank(last + tf.reduce_sum(states.stack(), 0) / 4, x.shape.rank)


def walk(c: Context, x: Tensor) -> Tensor:
    """A loop whose condition holds the index or the divisor that may be bad."""
    ids = tf.concat([tf.reshape(_ids(c), [-1]), [0, 1, 2]], 0)
    table = tf.constant(np.arange(_IDS) % 5, tf.int32)
    stops = tf.stack([ids[0], tf.reduce_max(ids), tf.reduce_min(ids), 0])
    test = c.pick(lambda at: tf.gather(table, at) != 4, lambda at: 20 // (at + 1) != 4)

    def goes_on(n: Tensor, _: Tensor) -> Tensor:
        return test(stops[n]) & (n < 3)

    total = tf.while_loop(goes_on, lambda n, total: (n + 1, total + stops[n] % 3 + 1), (0, 0))[1]
    return _with_all(c, x, total)


def three_loops(c: Context, x: Tensor) -> Tensor:
    """They carry a constant from one to the next."""
    state = (tf.cast(_few(c), tf.float32), 2)
    for limit in (3.0, 6.0, 9.0):
        goes_on = partial(lambda limit, v, _: v < limit, limit)
        state = tf.while_loop(goes_on, lambda v, same: (v + 2, same), state)
    return _with_all(c, x, state[0])


def kept(c: Context, x: Tensor) -> Tensor:
    v = tf.reshape(_values(c), [-1])
    some = tf.boolean_mask(v, v > c.pick(-2.0, -1.0, 0.0))
    use = c.pick(
        lambda: tf.sort(some)[-1],
        lambda: some[-1],
        lambda: some[-2:],
        lambda: some[::-1],
        lambda: tf.concat([some, -v], 0)[:4],
        lambda: tf.size(some) * 2 + 1,
        lambda: tf.cumsum(tf.sign(some), reverse=True),
        lambda: tf.reduce_max(some * 2),
    )
    return _with_all(c, x, use())


def distinct(c: Context, x: Tensor) -> Tensor:
    ids = tf.reshape(_ids(c), [-1])
    if c.pick(True, True, False):
        ids = tf.boolean_mask(ids, tf.not_equal(ids, -LOWEST))
    found = tf.unique(ids)[0]
    return _with_all(c, x, c.pick(lambda: found, lambda: found * 2 + tf.size(found))())


def hits(c: Context, x: Tensor) -> Tensor:
    places = tf.where(tf.reshape(_values(c), [-1]) * 2 > 0)
    return _with_all(c, x, tf.cast(c.pick(tf.squeeze, tf.transpose)(places), tf.float32) + 1)


def boxes(c: Context, x: Tensor) -> Tensor:
    corners = tf.constant([[0, 0, 1, 1], [0, 0, 1, 1.1], [2, 2, 3, 3]], tf.float32)
    scores = tf.pad(tf.cast(_values(c), tf.float32), [[0, 0], [0, 3]])[:, :3]

    def best(scores: Tensor) -> Tensor:
        chosen = tf.image.non_max_suppression(corners, scores, 3, 0.5, -1.0)
        return tf.ensure_shape(tf.concat([chosen, -tf.ones([3], tf.int32)], 0)[:3], [3])

    if c.pick(False, True):
        return _with_all(c, x, best(scores[0]))
    return _with_exact(c, x, tf.map_fn(best, scores, fn_output_signature=tf.int32))


def top_few(c: Context, x: Tensor) -> Tensor:
    wide = tf.pad(_values(c), [[0, 0], [0, 2]])
    return _with_exact(c, x, tf.math.top_k(wide * 2, _few(c)).values)


def counted(c: Context, x: Tensor) -> Tensor:
    count = _few(c)
    made = c.pick(
        lambda: tf.range(count),
        lambda: tf.fill([count - 1], 3),
        lambda: tf.tile([1, 2], [count]),
        lambda: tf.repeat([1, 2], [count, 1]),
        lambda: tf.cast(tf.sequence_mask([count, 1]), tf.int32),
    )()
    return _with_all(c, x, tf.cast(made, tf.float32) * 2 + 1)


def growing(c: Context, x: Tensor) -> Tensor:
    turns = c.pick(2, _few(c))
    grown = tf.while_loop(
        lambda n, _: n < turns,
        lambda n, so_far: (n + 1, tf.concat([so_far, so_far[-1:] + n], 0)),
        (0, _few(c)[None]),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None])),
    )[1]
    return _with_all(c, x, grown)


def uneven(c: Context, x: Tensor) -> Tensor:
    """Branches that differ in rank or in size."""
    v = tf.reshape(_values(c), [-1])
    other = c.pick(lambda: tf.repeat(v[None], 3, axis=0), lambda: v[1:], lambda: tf.tile(v, [2]))
    return _with_all(c, x, tf.cond(first_value(v) > 0, lambda: v, other) * 2)


def invalid_branch(c: Context, x: Tensor) -> Tensor:
    """It would fail for the shape at hand, and only an odd input takes it."""
    v = tf.reshape(_values(c), [-1])
    any_length = [tf.TensorSpec([None], v.dtype)]  # or the export would fail
    hidden = tf.function(lambda it: it + 1, input_signature=any_length, autograph=False)(v)
    # After a reshape straight to [7], Grappler would take that for the size in both branches.
    rows, length = tf.constant([7, -1]), tf.constant([7])  # out here, the export cannot see them
    invalid = c.pick(
        lambda: tf.reshape(hidden, rows)[:, 0], lambda: hidden + tf.tile(v[:1], length)
    )
    is_taken = c.pick(lambda: first_value(v) > HIGHEST, lambda: tf.equal(tf.size(hidden), 7))()
    return _with_all(c, x, tf.cond(is_taken, invalid, lambda: v * 2))


def shuffled(c: Context, x: Tensor) -> Tensor:
    """It has no seed, so only what the order cannot change is used."""
    v = tf.cast(tf.reshape(_ids(c), [-1]) % 3, c.pick(tf.float32, tf.float32, tf.int32))
    return _with_all(c, x, tf.reduce_sum(tf.random.shuffle(v)))


def seeded_draws(c: Context, x: Tensor) -> Tensor:
    """Each call takes the next numbers of a sequence."""
    return x + tf.cast(tf.random.uniform([x.shape[-1]], seed=c.random.randrange(1, 99)), x.dtype)


def _rows(c: Context) -> Tensor:
    rows, *others = sizes_of(c.fed)
    return tf.reshape(c.fed, [rows, math.prod(others)])


def _values(c: Context) -> Tensor:
    """Each row of the input, flat, in a type for which every release has kernels."""
    return tf.cast(_rows(c), tf.float64 if c.fed.dtype == tf.float64 else tf.float32)


def _ids(c: Context) -> Tensor:
    """For an ordinary input, they are at least 0 and under `_IDS`."""
    return tf.cast((_rows(c) if c.fed.dtype.is_integer else _values(c)) - LOWEST, tf.int32)


def _few(c: Context) -> Tensor:
    """A number from 0 to 3 that the input's values choose."""
    return tf.reduce_sum(tf.reshape(_ids(c), [-1])[:1]) % 4


def _undefined(v: Tensor) -> Tensor:
    """Ones, but 0 / 0 for the constant input."""
    return (v - CONSTANT) / (v - CONSTANT)


def _searched(v: Tensor) -> Tensor:
    found = tf.searchsorted(tf.constant(_EDGES, v.dtype), tf.reshape(v, [-1]), side="right")
    return tf.reshape(found, sizes_of(v))


def _bucketized(v: Tensor) -> Tensor:
    return _ops.Bucketize(input=v, boundaries=_EDGES)


def _apart(c: Context, prepare: _Op, decide: _Op) -> Tensor:
    """Both, on the input. A call, a branch or a loop may hide the one from the other."""
    v = _values(c)
    called = partial(tf.function, autograph=False)

    def in_branch() -> Tensor:
        ready = prepare(v)
        return tf.cond(first_value(v) > 0, lambda: decide(ready), lambda: decide(ready[:, ::-1]))

    def after_loop() -> Tensor:
        def turn(n: Tensor, newest: Tensor, _: Tensor) -> Tensor:
            return n + 1, tf.ensure_shape(prepare(v), v.shape), newest

        turns = 2 + tf.cast(first_value(v) > 0, tf.int32)
        return decide(tf.while_loop(lambda n, *_: n < turns, turn, (0, v, v))[2])

    return c.pick(
        *[lambda: decide(prepare(v))] * 4,
        lambda: called(lambda ready: decide(ready))(prepare(v)),
        lambda: decide(called(lambda v: prepare(v))(v)),
        in_branch,
        after_loop,
    )()


def _with(x: Tensor, rows: Tensor) -> Tensor:
    """`x` with one more channel, which sums up each row. Added to `x`, a NaN could hide it."""
    rows = tf.cast(rows, tf.float64 if x.dtype == tf.float64 else tf.float32)
    width = tf.cast(sizes_of(rows)[1], rows.dtype)
    weights = tf.range(1, width + 1) / width**1.5  # so that the order counts
    column = tf.reduce_sum(tf.tanh(rows / 8) * weights * 4, 1, keepdims=True)
    column = tf.cast(column, x.dtype)
    return tf.concat([x, tf.zeros_like(x[..., :1]) + of_rank(column, x.shape.rank)], -1)


def _with_exact(c: Context, x: Tensor, rows: Tensor) -> Tensor:
    return tf.identity(x) if c.show(rows) else _with(x, rows)


def _with_all(c: Context, x: Tensor, value: Tensor) -> Tensor:
    """For an exact value of any shape, which belongs to no one row."""
    return tf.identity(x) if c.show(value) else _with(x, tf.reshape(value, [1, -1]))
