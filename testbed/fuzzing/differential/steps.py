"""The continuous steps that a recipe names, in Python's TensorFlow.

Each takes a tensor of any shape. It keeps the first axis, and leaves the last one's size known.
Each is continuous and keeps values near 1. Whatever decides reads the model's input, which no
rounding has touched.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from testbed.fuzzing.differential.context import (
    Context,
    Tensor,
    addable,
    first_value,
    of_rank,
    sizes_of,
)
from testbed.fuzzing.differential.recipes import BAD_VALUE

_ops = tf.raw_ops
FOR_INTEGERS = frozenset(
    {"affine", "combine", "dense", "reduce", "segments", "cast", "transpose", "reshape", "cut"}
    | {"gather", "scatter", "assertion", "counter", "call", "branch", "loop", "collect"}
)


def activation(c: Context, x: Tensor) -> Tensor:
    def chain(x: Tensor) -> Tensor:
        return tf.tanh(x * 1.125 + 0.25) + x * 0.5

    nn = tf.nn
    return c.pick(chain, chain, tf.tanh, tf.sigmoid, nn.relu, nn.relu6, nn.gelu, nn.softmax)(x)


def affine(c: Context, x: Tensor) -> Tensor:
    channels, rank = x.shape[-1], x.shape.rank
    shapes = [(), (1,), (channels,), (channels,), (1,) * (rank - 1) + (channels,)]
    shapes += [(x.shape[-2], 1)] if x.shape[-2] else []
    for _ in range(c.pick(1, 2, 3)):
        w = c.weights(x, *c.pick(*shapes), around=1)
        divide = tf.math.floordiv if x.dtype.is_integer else tf.realdiv
        op = c.pick(tf.multiply, tf.add, tf.subtract, divide)
        x = op(w, x) if op is not divide and c.pick(False, False, True) else op(x, w)
    return x


def combine(c: Context, x: Tensor) -> Tensor:
    return c.pick(tf.add, tf.subtract, tf.maximum)(x, addable(c.earlier, x))


def dense(c: Context, x: Tensor) -> Tensor:
    width, units = x.shape[-1], c.pick(1, 3, 4, x.shape[-1])
    if x.shape.rank == 2 and c.pick(False, False, True):
        y = tf.matmul(x, c.weights(x, units, width), transpose_b=True)
    else:
        y = c.pick(_product, _product, tf.matmul)(x, c.weights(x, width, units))
    return _finished(c, y)


def siblings(c: Context, x: Tensor) -> Tensor:
    rows = tf.reshape(x, [-1, x.shape[-1]])
    sizes = [c.pick(1, 2, 4) for _ in range(c.pick(2, 3))]
    layers = [tf.nn.bias_add(rows @ c.weights(x, x.shape[-1], n), c.weights(x, n)) for n in sizes]
    return tf.reshape(tf.concat(layers, 1), [*sizes_of(x)[:-1], sum(sizes)])


def attention(c: Context, x: Tensor) -> Tensor:
    x = tf.tanh(of_rank(x, 3))
    return tf.nn.softmax(tf.matmul(x, x, transpose_b=True)) @ dense(c, x)


def batch_norm(c: Context, x: Tensor) -> Tensor:
    if x.dtype == tf.float64:
        return affine(c, x)
    x, first = of_rank(x, 4), c.pick(False, False, True)
    stats = [c.weights(tf.zeros(()), x.shape[-1], around=1) for _ in range(4)]
    y = tf.compat.v1.nn.fused_batch_norm(
        _channels_first(x) if first else x,
        *stats,
        data_format="NCHW" if first else "NHWC",
        is_training=False,
    )[0]
    return _channels_last(y) if first else y


def layer_norm(c: Context, x: Tensor) -> Tensor:
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    beta, gamma = (c.weights(x, x.shape[-1], around=n) for n in (0, 1))
    return tf.nn.batch_normalization(x, mean, variance, beta, gamma, 0.125)


def convolution(c: Context, x: Tensor) -> Tensor:
    x = of_rank(x, 5 if x.shape.rank == 5 else 4)
    space, channels = x.shape.rank - 2, x.shape[-1]
    kind = c.pick("plain", "plain", "plain", "depthwise" if space == 2 else "plain", "general")
    groups = c.pick(1, 1, *(n for n in (2, channels) if channels % n == 0))
    first, taps = c.pick(False, False, False, True), [c.pick(1, 2, 3) for _ in range(space)]
    strides = _rates(c, space)
    rates = _rates(c, space) if space == 2 else [c.pick(1, 1, 2)] * 3
    fits = all(
        size and size > (n - 1) * rate
        for size, n, rate in zip(x.shape[1:-1], taps, rates, strict=True)
    )
    padding = c.pick("SAME", "VALID", "EXPLICIT" if space == 2 else "SAME") if fits else "SAME"
    values = {
        "strides": _by_axis(strides, first),
        "dilations": _by_axis(rates, first),
        "padding": padding,
        "data_format": _layout(space, first),
    }
    if padding == "EXPLICIT":
        pairs = _by_axis([[c.pick(0, 1), c.pick(0, 2)] for _ in taps], first, [0, 0])
        values["explicit_paddings"] = [pad for pair in pairs for pad in pair]
    is_dilated = max(rates) > 1
    if kind == "depthwise":
        op, shape = _ops.DepthwiseConv2dNative, (channels, c.pick(1, 2))
        only_xla = is_dilated or len(set(strides)) > 1
    else:
        op = _ops.Conv2D if space == 2 else _ops.Conv3D
        shape = (channels // groups, groups * c.pick(1, 2, 3))
        only_xla = groups > 1 or (is_dilated and space == 3)
    if kind == "general":
        op, only_xla = _ops.Conv, True
        values.pop("explicit_paddings", None)
        layout = "CHANNELS_FIRST" if first else "CHANNELS_LAST"
        values |= {"groups": groups, "padding": "SAME", "data_format": layout}
    weights = c.weights(x, *taps, *shape)
    run = _compiled_if(only_xla or first, lambda x, w: op(input=x, filter=w, **values))
    y = _channels_last(run(_channels_first(x), weights)) if first else run(x, weights)
    return _finished(c, y)


def transposed_convolution(c: Context, x: Tensor) -> Tensor:
    x = of_rank(x, 4)
    if None in x.shape[1:]:
        return convolution(c, x)
    stride, units, first = c.pick(1, 2), c.pick(1, 3), c.pick(False, False, True)
    rate = c.pick(1, 2) if stride == 1 else 1

    def transposed(x: Tensor, weights: Tensor) -> Tensor:
        shape = _by_axis([stride * size for size in x.shape[1:3]], first, units)
        y = _ops.Conv2DBackpropInput(
            input_sizes=[sizes_of(x)[0], *shape[1:]],
            filter=weights,
            out_backprop=_channels_first(x) if first else x,
            strides=_by_axis([stride] * 2, first),
            dilations=_by_axis([rate] * 2, first),
            padding="SAME",
            data_format=_layout(2, first),
        )
        return _channels_last(y) if first else y

    weights = c.weights(x, 2, 3, units, x.shape[-1])
    return _finished(c, _compiled_if(first or rate > 1, transposed)(x, weights))


def pool(c: Context, x: Tensor) -> Tensor:
    x = of_rank(x, 5 if x.shape.rank == 5 and x.dtype == tf.float32 else 4)
    space, first = x.shape.rank - 2, c.pick(False, True)
    op, window, stride = c.pick(tf.nn.max_pool, tf.nn.avg_pool), c.pick(2, 3), c.pick(1, 2)
    run = _compiled_if(first, lambda x: op(x, window, stride, "SAME", _layout(space, first)))
    return _channels_last(run(_channels_first(x))) if first else run(x)


def reduce(c: Context, x: Tensor) -> Tensor:
    """Over any axis, so that it may mix rows or times."""
    axis = c.random.randrange(x.shape.rank)
    op = c.pick(tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.cumsum)
    if op is tf.cumsum:
        return tf.cumsum(x, axis, reverse=c.pick(False, True))
    if 0 < axis < x.shape.rank - 1 and c.pick(False, True):
        return op(x, axis)
    return x * 2 - op(x, axis, keepdims=True)


def long_sum(c: Context, x: Tensor) -> Tensor:
    """Compiled, since TensorFlow's own kernels add up in 16 bits."""
    side, channels = 48, x.shape[-1]
    window = np.full((side, side, channels, 1), 1 / 2048)

    def rows(image: Tensor) -> Tensor:
        return tf.reshape(image, [-1, side * side, channels])

    total = c.pick(
        lambda image: tf.reduce_mean(image, [1, 2]),
        lambda image: tf.reduce_sum(image, [1, 2]) / 2048,
        lambda image: tf.nn.avg_pool2d(image, side, side, "VALID")[:, 0, 0],
        lambda image: tf.nn.depthwise_conv2d(image, tf.constant(window, x.dtype), [1] * 4, "VALID")[
            :, 0, 0
        ],
        lambda image: (tf.ones([1, side * side], x.dtype) @ rows(image))[:, 0] / 2048,
    )
    levels = 1.5 + tf.tanh(of_rank(x, 2))[:, None, None] / 2
    return _compiled_if(True, total)(tf.tile(levels, [1, side, side, 1]))


def segments(c: Context, x: Tensor) -> Tensor:
    ids = sorted(c.random.randrange(2) for _ in range(x.shape[-1]))
    ids = [each - ids[0] for each in ids]
    name = c.pick("SegmentSumV2", "SegmentMaxV2", "SegmentMinV2", "UnsortedSegmentSum")

    def join(data: Tensor) -> Tensor:
        return getattr(_ops, name)(data=data, segment_ids=ids, num_segments=ids[-1] + 1)

    return tf.transpose(_compiled_if(name.endswith("V2"), join)(tf.transpose(x)))


def cast(c: Context, x: Tensor) -> Tensor:
    integers = [tf.int32, tf.int64] * 2 if x.dtype.is_integer else []
    return tf.cast(x, c.pick(tf.float32, tf.float32, tf.float16, tf.bfloat16, *integers))


def transpose(c: Context, x: Tensor) -> Tensor:
    for _ in range(c.pick(1, 2)):
        order = c.random.sample(range(1, x.shape.rank), x.shape.rank - 1)
        x = tf.transpose(x, [0, *order]) if x.shape[order[-1]] else x
    return x


def reshape(c: Context, x: Tensor) -> Tensor:
    if None in x.shape[1:] or c.pick(False, True):
        return of_rank(x, c.pick(3, 4))
    size = math.prod(x.shape[1:])
    last = c.pick(*(n for n in range(1, 9) if size % n == 0))
    return tf.reshape(x, [c.pick(-1, tf.shape(x)[0]), size // last, last])


def cut(c: Context, x: Tensor) -> Tensor:
    return c.pick(
        lambda: x[:, ::2],
        lambda: x[:, ::-1],
        lambda: x[:, -1:],
        lambda: tf.concat([x, x[..., :1]], -1),
        lambda: tf.pad(x, [[0, 0], [1, 0]] + [[0, 0]] * (x.shape.rank - 2)),
    )()


def gather(c: Context, x: Tensor) -> Tensor:
    if c.pick(False, True):
        axis = c.pick(*(axis for axis in range(1, x.shape.rank) if x.shape[axis]))
        indices = _indices(c, [x.shape[axis]], flat=x.shape.rank > 3)[..., 0]
        return tf.gather(x, indices, axis=axis - c.pick(0, x.shape.rank))
    table = tf.transpose(x)
    return tf.transpose(tf.gather_nd(table, _indices(c, _leading(c, table), flat=True)))


def scatter(c: Context, x: Tensor) -> Tensor:
    is_turned = x.shape[0] is None or c.pick(False, True)
    target = tf.transpose(x) if is_turned else x
    sizes = _leading(c, target, spare=0)
    kind = c.pick("update", "update", "add", "sub", "min", "max", "new")
    indices = _indices(c, sizes, repeats=kind != "update")
    updates = tf.gather_nd(tf.reverse(target, [0]), indices) * 2
    if kind == "new":
        y = tf.scatter_nd(indices, updates, tf.shape(target, indices.dtype))
        y.set_shape(target.shape)
    else:
        op = getattr(tf, f"tensor_scatter_nd_{kind}")
        is_scalar = c.pick(False, False, True) and kind in ("update", "add")
        updates = c.weights(x) if is_scalar else updates  # which only XLA broadcasts
        y = _compiled_if(is_scalar, lambda t, u: op(t, indices, u))(target, updates)
    return tf.transpose(y) if is_turned else y


def windows(c: Context, x: Tensor) -> Tensor:
    """Each row reads a window at a start of its own, and adds it there again."""
    rows, width, index = of_rank(x, 2), c.pick(8, 9), c.pick(tf.int32, tf.int64)
    flat, length = tf.reshape(tf.tile(rows, [1, 12]), [-1]), 12 * x.shape[-1]
    starts = tf.cast(tf.abs(of_rank(c.fed, 2, pick=True)[:, 0]) * 2, tf.int32) % 4
    starts += tf.range(tf.shape(rows)[0]) * length
    indices = tf.cast(starts[:, None] + tf.range(width), index)
    values = tf.gather(flat, indices)
    added = c.pick(
        lambda: tf.math.unsorted_segment_sum(values, indices, tf.size(flat)),
        lambda: tf.scatter_nd(indices[..., None], values, tf.shape(flat, index)),
        lambda: tf.tensor_scatter_nd_add(flat, indices[..., None], values),
    )()
    return tf.reshape(added, [-1, length])[:, 1 : 1 + x.shape[-1]]


def embed(c: Context, x: Tensor) -> Tensor:
    ids = tf.cast(tf.abs(of_rank(c.fed, 2, pick=True)[:, 0]), c.pick(tf.int32, tf.int64)) % 5
    return x + addable(tf.gather(c.weights(x, 5, x.shape[-1], around=1), ids), x)


def constant_work(c: Context, x: Tensor) -> Tensor:
    """Enough of it for `precompute`. It is compiled where its answer needs XLA."""
    table = c.weights(x, 1, 116, 116, 4, around=1, how=c.pick("inline", "captured"))
    taps = c.weights(x, 2, 2, 2, 4, how="inline")
    only_xla, work = c.pick(
        (False, lambda: tf.reduce_max(tf.tanh(table), [1, 2])),
        (True, lambda: tf.reduce_mean(table, [1, 2])),
        (True, lambda: tf.nn.avg_pool2d(table, 58, 58, "VALID")),
        (True, lambda: tf.nn.conv2d(table, taps, 58, "SAME", dilations=c.pick(1, 2))),
        (True, lambda: tf.nn.max_pool2d(_channels_first(table), 2, 58, "SAME", "NCHW")),
        (False, lambda: tf.image.resize(table[:, :16, :16], [48, 48])[:, 1::23, 1::23]),
    )

    def shifted(x: Tensor) -> Tensor:
        values = tf.tile(tf.reshape(work(), [-1]), [x.shape[-1]])
        return x - tf.cast(values[: x.shape[-1]], x.dtype)

    return _compiled_if(only_xla, shifted)(x)


def large_constant(c: Context, x: Tensor) -> Tensor:
    """Large enough for the cure `variables`."""
    count = (1 << 18) // x.dtype.size // x.shape[-1] + 1
    table = c.weights(x, count, x.shape[-1], around=1, how=c.pick("inline", "captured"))
    return x * tf.gather(table, tf.size(c.fed) % count + tf.cast(first_value(c.fed) > 0, tf.int32))


def resize(c: Context, x: Tensor) -> Tensor:
    x = of_rank(x, 4)
    size = [c.pick(2, 3) * (n or 2) for n in x.shape[1:3]]
    return tf.cast(tf.image.resize(x, size, c.pick("bilinear", "bilinear", "nearest")), x.dtype)


def seeded_noise(c: Context, x: Tensor) -> Tensor:
    seed = [tf.cast(first_value(c.fed) > 0, tf.int32), 7]
    draw = c.pick(tf.random.stateless_normal, tf.random.stateless_uniform)
    return x + tf.cast(draw([x.shape[-1]], seed), x.dtype)


def masked(c: Context, x: Tensor) -> Tensor:
    """With a shape that depends on the input's values."""
    kept = tf.boolean_mask(x, of_rank(c.fed, 2, pick=True)[:, 0] > 0)
    return x + tf.reduce_sum(tf.tanh(kept * 0.5 + 1), 0) / 4


def assertion(c: Context, x: Tensor) -> Tensor:
    values = tf.cast(c.fed, tf.float32)
    check = c.pick(
        lambda: tf.debugging.Assert(tf.reduce_all(values < BAD_VALUE), ["bad value"]),
        lambda: tf.debugging.assert_less(values, float(BAD_VALUE), "bad value"),
    )()
    if tf.inside_function() and c.pick(False, True):  # only the function's end waits for it
        return x + 1
    with tf.control_dependencies([check]):
        return tf.identity(x)


def check_numerics(c: Context, x: Tensor) -> Tensor:
    root = tf.sqrt(BAD_VALUE - 1 - tf.cast(c.fed, x.dtype))
    if tf.inside_function() and c.pick(False, True):  # nothing uses its result
        tf.debugging.check_numerics(root, "bad value")
        return x + 1
    return tf.debugging.check_numerics(x + addable(root / 8, x), "bad value")


def counter(c: Context, x: Tensor) -> Tensor:
    count = c.stored(np.zeros(()), tf.float32, "counter")
    more = 1 + tf.cast(first_value(c.fed) > 0, tf.float32)
    return x + tf.cast(count.assign_add(more), x.dtype)


def call(c: Context, x: Tensor) -> Tensor:
    """One function, called once or twice, and perhaps once from inside a compiled one."""
    function = tf.function(c.inner, autograph=False)
    y = function(x, c.fed)
    if c.pick(False, True):
        is_marked = c.pick(False, False, True) and c.may_mark
        again = _compiled_if(is_marked, lambda x, fed: function(x, fed))
        with tf.control_dependencies([y] if c.recipe.keeps_state else []):  # TF1 orders nothing
            return y + again(x + 1, c.fed) * 2
    return y


def branch(c: Context, x: Tensor) -> Tensor:
    ways = [lambda: x + addable(c.inner(x, c.fed), x), lambda: x * 2]
    is_first = first_value(c.fed) > 0
    if c.pick(False, False, True):
        return tf.switch_case(tf.cast(is_first, tf.int32), ways)
    return tf.cond(is_first, *ways)


def loop(c: Context, x: Tensor) -> Tensor:
    turns = c.pick(2, 2 * tf.cast(first_value(c.fed) > 0, tf.int32))

    def turn(count: Tensor, x: Tensor) -> Tensor:
        return count + 1, tf.ensure_shape(addable(c.inner(x, c.fed), x) - x, x.shape)

    return tf.while_loop(lambda count, _: count < turns, turn, (0, x), parallel_iterations=1)[1]


def collect(c: Context, x: Tensor) -> Tensor:
    """Through a TensorArray, which may grow."""
    grows = c.pick(False, True)
    array = tf.TensorArray(x.dtype, 0 if grows else 2, dynamic_size=grows, element_shape=x.shape)

    def turn(count: Tensor, array: Tensor) -> Tensor:
        return count + 1, array.write(count, x + addable(c.inner(x, c.fed), x))

    array = tf.while_loop(lambda count, _: count < 2, turn, (0, array), parallel_iterations=1)[1]
    return tf.reduce_sum(array.stack(), 0)


def _compiled_if(needed: bool, function: Any) -> Any:
    return tf.function(function, jit_compile=True, autograph=False) if needed else function


def _finished(c: Context, y: Tensor) -> Tensor:
    """With what usually follows a layer, and may be fused or folded into it."""
    if c.pick(False, True, True):
        y = tf.nn.bias_add(y, c.weights(y, y.shape[-1]))
    followers = [affine] if y.dtype.is_integer else [affine, batch_norm, activation]
    return c.pick(*followers)(c, y) if c.pick(False, True) else y


def _product(x: Tensor, weights: Tensor) -> Tensor:
    """As Keras's Dense writes it."""
    return tf.tensordot(x, weights, [[x.shape.rank - 1], [0]])


def _rates(c: Context, space: int) -> list[int]:
    return c.pick([1] * space, [1] * space, [2] * space, [c.pick(1, 2, 3) for _ in range(space)])


def _by_axis(spatial: list[Any], first: bool, other: Any = 1) -> list[Any]:
    return [other, other, *spatial] if first else [other, *spatial, other]


def _layout(space: int, first: bool) -> str:
    return f"NC{'DHW'[-space:]}" if first else f"N{'DHW'[-space:]}C"


def _channels_first(x: Tensor) -> Tensor:
    return tf.transpose(x, [0, x.shape.rank - 1, *range(1, x.shape.rank - 1)])


def _channels_last(x: Tensor) -> Tensor:
    return tf.transpose(x, [0, *range(2, x.shape.rank), 1])


def _leading(c: Context, x: Tensor, spare: int = 1) -> list[int]:
    """The sizes of one or two first axes."""
    both = x.shape.rank - spare >= 2 and x.shape[1] and c.pick(False, True)
    return list(x.shape[: 2 if both else 1])


def _indices(c: Context, sizes: list[int], *, flat: bool = False, repeats: bool = True) -> Any:
    """A regular grid, or one that is spoiled. All are in range."""
    ranges = [range(c.pick(0, 0, n // 3), n, c.pick(1, 1, 2)) for n in sizes]
    grid = np.stack(np.meshgrid(*ranges, indexing=c.pick("ij", "xy")), -1)
    rows = grid.reshape(-1, len(sizes))
    flaw = c.pick(None, None, None, "reversed", "repeated" if repeats else None)
    if flaw == "reversed":
        rows[:] = rows[::-1].copy()
    elif flaw == "repeated":
        rows[-1] = rows[0]
    return (rows if flat else c.pick(rows, grid)).astype(c.pick("int32", "int64"))
