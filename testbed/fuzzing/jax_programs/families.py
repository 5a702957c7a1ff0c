"""Each function here draws its inputs, and gives a program over them."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp

from testbed.fuzzing.jax_programs.drawing import ANY, FLOATS, INTEGERS, NUMBERS, Draw

_OF_FLOATS = (
    *(lax.exp, lax.expm1, lax.log, lax.log1p, lax.tanh, lax.sqrt, lax.rsqrt, lax.cbrt, lax.erf),
    *(lax.erfc, lax.logistic, lax.floor, lax.ceil, lax.round, jnp.round, lax.is_finite, lax.sign),
    *(jax.nn.relu, jax.nn.relu6, jax.nn.silu, jax.nn.gelu, jax.nn.softplus, jax.nn.elu, lax.abs),
    *(partial(jax.nn.gelu, approximate=False), jax.nn.hard_swish, jax.nn.leaky_relu, jnp.signbit),
    partial(lax.reduce_precision, exponent_bits=5, mantissa_bits=2),
)
_OF_PLAIN_FLOATS = (lax.sin, lax.cos, lax.tan, lax.asin, lax.atan, lax.sinh, lax.asinh, lax.lgamma)
_OF_INTEGERS = (lax.neg, lax.sign, jnp.abs, lax.bitwise_not, lax.clz, lax.population_count)
_OF_TWO = (lax.add, lax.sub, lax.mul, lax.div, lax.rem, lax.max, lax.min, lax.eq, lax.lt, lax.ge)
_OF_TWO_INTEGERS = (
    *(lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic, jnp.floor_divide),
    *(lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, jnp.mod),
)


def unary(draw: Draw) -> Any:
    kinds = [(_OF_FLOATS, FLOATS, "odd")] * 3 + [(_OF_PLAIN_FLOATS, FLOATS, "plain")]
    functions, dtypes, values = draw.one(*kinds, (_OF_INTEGERS, INTEGERS, "odd"))
    draw.input(draw.shape(), draw.one(*dtypes), values)
    return draw.one(*functions)


def binary(draw: Draw) -> Any:
    shape, dtype = draw.shape(0, 7 if draw.chance(0.1) else 3), draw.one(*NUMBERS, "bool")
    for _ in range(2):
        draw.input([1 if draw.chance(0.3) else size for size in shape], dtype, "odd")
    own = _OF_TWO_INTEGERS if "int" in dtype else (lax.pow, lax.atan2, jnp.copysign)
    function = (
        draw.one(jnp.logical_xor, jnp.maximum, lax.lt)
        if dtype == "bool"
        else draw.one(*_OF_TWO, *own)
    )
    if draw.chance(0.15):
        return lambda a, b: (jnp.where(a > b, a, b), jnp.clip(a, b, jnp.ones_like(b)))
    return lambda a, b: function(*jnp.broadcast_arrays(a, b))


def conversion(draw: Draw) -> Any:
    source, target = draw.one(*NUMBERS, "bool"), draw.one(*NUMBERS, "bool")
    if draw.chance(0.2):
        draw.input([*draw.shape(), *[4] * draw.chance(0.5)], draw.one(*INTEGERS), "odd")
        return partial(lax.bitcast_convert_type, new_dtype=draw.one(*INTEGERS))
    draw.input(draw.shape(), source, "odd")
    constant = np.array([1.5, -np.inf, 0, 3] * draw.one(1, 40)).astype(
        jnp.dtype(draw.one(*FLOATS, "bool", "complex64"))
    )
    return lambda x: (
        lax.convert_element_type(x, target),
        jnp.asarray(constant)[: 2 + x.ndim :][::-1],
        jnp.asarray(constant),
    )


def rearranging(draw: Draw) -> Any:
    draw.input(shape := draw.shape(1), draw.one(*ANY), "odd")
    axes = range(len(shape))
    order, turned, axis = draw.some(axes, len(shape)), draw.some(axes), draw.one(*axes)
    start, stride = draw.between(0, 2), draw.between(1, 3)
    steps = (
        lambda x: jnp.transpose(x, order),
        lambda x: lax.rev(x, turned),
        lambda x: jnp.concatenate([x, x[(slice(None),) * axis + (slice(1),)], x], axis),
        lambda x: x[(slice(None),) * axis + (slice(start, None, stride),)],
        lambda x: x.reshape(x.size, *[1] * (x.ndim - 1)),
        lambda x: jnp.expand_dims(x, axis).swapaxes(0, axis + 1)[..., 0],
        lambda x: jnp.where(
            lax.broadcasted_iota("int32", x.shape, axis) % 2 == 0, x, jnp.zeros_like(x)
        ),
        lambda x: jnp.tile(x, (2,)),
        lambda x: jnp.roll(x, start, axis),
        lambda x: jnp.repeat(x, 2, axis),
    )
    first, second, third = (draw.one(*steps) for _ in range(3))
    return lambda x: third(second(first(x)))


def padding(draw: Draw) -> Any:
    draw.input(shape := draw.shape(1), dtype := draw.one(*ANY), "odd")
    draw.input([], dtype)
    amounts = [(draw.between(-1, 3), draw.between(-1, 3), draw.one(0, 0, 1, 2)) for _ in shape]
    if draw.chance(0.3):
        mode = draw.one("constant", "edge", "reflect", "wrap")
        return lambda x, _: jnp.pad(x, [(abs(low), abs(high)) for low, high, _ in amounts], mode)
    return partial(lax.pad, padding_config=amounts)


def slicing(draw: Draw) -> Any:
    draw.input(shape := draw.shape(1), dtype := draw.one(*ANY), "odd")
    draw.input([len(shape)], draw.one("int32", "int32", "int8", "int64", "uint32"), "index")
    part = [
        draw.one(it, draw.between(0, it) if isinstance(it, int) else int(it != "e")) for it in shape
    ]
    draw.input(part, dtype)
    fixed = [draw.between(-3, 6) for _ in shape] if draw.chance(0.3) else None

    def program(x: Any, starts: Any, update: Any) -> Any:
        at = fixed or list(starts)
        return lax.dynamic_slice(x, at, update.shape), lax.dynamic_update_slice(x, update, at)

    return program


def product(draw: Draw) -> Any:
    counts = {
        "batch": draw.between(0, 2),
        "sum": draw.between(0, 2),
        "a": draw.between(0, 2),
        "b": draw.between(0, 2),
    }
    sizes = {(kind, n): draw.size(1, 4) for kind, count in counts.items() for n in range(count)}
    sides = [[it for it in draw.some(sizes, len(sizes)) if it[0] != other] for other in "ba"]
    dtype = draw.one(*ANY)
    for side in sides:
        draw.input([sizes[it] for it in side], dtype)
    numbers = [
        [[side.index((kind, n)) for n in range(counts[kind])] for side in sides]
        for kind in ("sum", "batch")
    ]
    wider = {"int8": "int32", "bfloat16": "float32"}.get(dtype) if draw.chance(0.5) else None
    return partial(lax.dot_general, dimension_numbers=numbers, preferred_element_type=wider)


def convolution(draw: Draw) -> Any:
    rank, groups = draw.one(0, 1, 1, 2, 2, 2, 3), draw.one(1, 1, 1, 2, 3)
    # Without a spatial axis, XLA mixes the groups up, unlike with one of size 1.
    groups = groups if rank else 1
    spatial, depth, outputs = "XYZ"[:rank], draw.one(1, 1, 2, 3), draw.between(1, 3)
    layouts = [
        "".join(draw.some(it, len(it))) for it in (f"NC{spatial}", f"IO{spatial}", f"NC{spatial}")
    ]
    layouts = layouts if draw.chance(0.4) else [f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"]
    by_batch = groups > 1 and draw.chance(0.15)
    image = {
        "N": 2 * groups if by_batch else draw.size(1, 2),
        "C": depth * (1 if by_batch else groups),
    }
    image |= {it: draw.size(1, 8) for it in spatial}
    weights = {"I": depth, "O": outputs * groups, **{it: draw.between(1, 3) for it in spatial}}
    dtype = draw.one(*FLOATS, "float32", "float32", "int8", "int32", "complex64")
    draw.input([image[it] for it in layouts[0]], dtype)
    draw.input([weights[it] for it in layouts[1]], dtype)
    draw.input([outputs * groups], dtype)
    strides, spread, rates = (
        [draw.between(1, 3) if used else 1 for _ in spatial]
        for used in (draw.chance(0.5), draw.chance(0.3), draw.chance(0.3))
    )
    least = -1 if groups == 1 else 0  # with both, XLA gives uninitialised memory
    pads = [(draw.between(least, 3), draw.between(least, 3)) for _ in spatial]
    pads = draw.one(pads, "SAME", "VALID") if max(spread, default=1) == 1 else pads
    counts = (1, groups) if by_batch else (groups, 1)

    def program(x: Any, filters: Any, bias: Any) -> Any:
        y = lax.conv_general_dilated(
            x, filters, strides, pads, spread, rates, tuple(layouts), *counts
        )
        return y + bias.reshape([-1 if it == "C" else 1 for it in layouts[2]])

    return program


def reduction(draw: Draw) -> Any:
    shape = draw.shape(1)
    axes, axis = tuple(draw.some(range(len(shape)))), draw.between(0, len(shape) - 1)

    def pairs(x: Any) -> Any:
        starts = jnp.zeros((), x.dtype), jnp.ones((), x.dtype)
        return lax.reduce((x, x), starts, lambda a, b: (a[0] + b[0], a[1] * b[1]), axes)

    function, dtypes, values = draw.one(
        *((partial(it, axis=axes), NUMBERS, "plain") for it in (jnp.sum, jnp.mean, jnp.var)),
        (partial(jnp.prod, axis=axes), INTEGERS, "plain"),
        *(
            (partial(it, axis=axes), (*NUMBERS, "bool"), "odd")
            for it in (jnp.max, jnp.min, jnp.any, jnp.all)
        ),
        (partial(jnp.max, axis=axes, initial=1), NUMBERS, "odd"),
        *(
            (partial(it, axis=axis), (*NUMBERS, "bool"), "odd")
            for it in (jnp.argmax, jnp.argmin) * 2
        ),
        *((partial(it, axis=axis), FLOATS, "odd") for it in (jax.nn.softmax, jax.nn.log_softmax)),
        (jax.nn.softmax, ["float32"], "odd"),
        (lambda x: jax.nn.softmax(x) @ jnp.ones((x.shape[-1], 2), x.dtype), ["float32"], "odd"),
        (lambda x: lax.reduce(x, np.zeros((), x.dtype), lax.bitwise_xor, axes), INTEGERS, "odd"),
        (pairs, INTEGERS, "plain"),
    )
    draw.input(shape, draw.one(*dtypes), values)
    return function


def accumulation(draw: Draw) -> Any:
    function, dtypes, values = draw.one(
        *[(lax.cumsum, NUMBERS, "plain")] * 2,
        (lax.cumprod, INTEGERS, "plain"),
        *((it, NUMBERS, "odd") for it in (lax.cummax, lax.cummin)),
        (lax.cumlogsumexp, ["float32"], "plain"),
    )
    draw.input(shape := draw.shape(1, 3), draw.one(*dtypes), values)
    return partial(function, axis=draw.between(0, len(shape) - 1), reverse=draw.chance(0.4))


def pooling(draw: Draw) -> Any:
    function, dtype = draw.one(lax.add, lax.max, lax.min), draw.one(*NUMBERS, "float32", "float32")
    shape = [draw.size(1, 12) for _ in range(draw.between(1, 4))]
    draw.input(shape, dtype, "plain" if function is lax.add else "odd")
    is_image = len(shape) > 2 and draw.chance(0.6)
    slides = [not is_image or 0 < n < len(shape) - 1 for n in range(len(shape))]
    sizes = [draw.one(1, 2, 2, 3, 3, 5, 7, 11) if it else 1 for it in slides]
    strides = [draw.one(1, 2, 3, size) if it else 1 for it, size in zip(slides, sizes, strict=True)]
    spread, rates = (
        [draw.between(1, 2) if used and it else 1 for it in slides]
        for used in (draw.chance(0.2), draw.chance(0.2))
    )
    pads = draw.one(
        "SAME",
        "VALID",
        [(draw.between(0, 2), draw.between(0, 2)) if it else (0, 0) for it in slides],
    )
    limits = (-np.inf, np.inf) if "float" in dtype else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    start = np.array(0 if function is lax.add else limits[function is lax.min], jnp.dtype(dtype))
    return lambda x: lax.reduce_window(x, start, function, sizes, strides, pads, spread, rates)


def _windows(draw: Draw, index_values: str) -> tuple[list[Any], list[Any], Any]:
    """Draws an operand and indices. Gives the window, the batch's sizes and a gather's numbers."""
    shape = draw.shape(1)
    draw.input(shape, draw.one(*NUMBERS, "bool"), "odd" if index_values == "index" else "plain")
    axes = range(len(shape))
    indexed = draw.some(axes, draw.between(1, len(shape)))
    window = [draw.one(it, 1, 1, draw.between(0, it) if isinstance(it, int) else 1) for it in shape]
    window = [size if size in (0, "e") else own for size, own in zip(shape, window, strict=True)]
    dropped = [n for n in axes if window[n] == 1 and draw.chance(0.7)]
    batch = draw.shape(0, 2)
    draw.input(
        [*batch, len(indexed)], draw.one("int32", "int32", "int16", "int64", "uint32"), index_values
    )
    kept = len(shape) - len(dropped)
    offsets = sorted(draw.some(range(kept + len(batch)), kept))
    own, others = iter(it for n, it in enumerate(window) if n not in dropped), iter(batch)
    result = [next(own if n in offsets else others) for n in range(kept + len(batch))]
    return window, result, (tuple(offsets), tuple(dropped), tuple(indexed))


def _mapped(draw: Draw, program: Any) -> Any:
    """vmap brings the batching dimensions."""
    if not draw.chance(0.25):
        return program
    size = draw.size()
    for it in draw.inputs:
        it.shape, it.repeated_axis = [size, *it.shape], None
    return jax.vmap(program)


def gather(draw: Draw) -> Any:
    window, _, numbers = _windows(draw, "index")
    mode = draw.one("clip", "fill", "promise_in_bounds")

    def program(x: Any, indices: Any) -> Any:
        sizes = [
            size if isinstance(it, str) else it for it, size in zip(window, x.shape, strict=True)
        ]
        return lax.gather(x, indices, lax.GatherDimensionNumbers(*numbers), sizes, mode=mode)

    return _mapped(draw, program)


def scatter(draw: Draw) -> Any:
    _, shape, numbers = _windows(draw, "index")
    operand, mode = draw.inputs[0], draw.one("clip", "drop")
    function = draw.one(
        lax.scatter_add, lax.scatter_min, lax.scatter_max, lax.scatter_mul, lax.scatter
    )
    is_exact = function in (lax.scatter_min, lax.scatter_max) or "int" in operand.dtype
    operand.values = "odd" if is_exact else "plain"
    draw.input(shape, operand.dtype, operand.values)

    def program(x: Any, indices: Any, updates: Any) -> Any:
        if function is lax.scatter and indices.ndim > 1:  # which of two updates wins is open
            updates = jnp.ones_like(updates)
        return function(x, indices, updates, lax.ScatterDimensionNumbers(*numbers), mode=mode)

    return _mapped(draw, program)


def indexing(draw: Draw) -> Any:
    draw.input(shape := [draw.size(), draw.size(), draw.size()], draw.one(*NUMBERS), "odd")
    draw.input([shape[0], draw.size()], "int32", "index")
    return draw.one(
        lambda x, i: (x[i], x[:, i], x[i, :, i], x[i[:, 0], 1:]),
        lambda x, i: (jnp.take(x, i, 1), jnp.take_along_axis(x, i[:, :, None], 1)),
        lambda x, i: (x.at[i].set(1), x.at[:, 0].max(1), x.at[..., -1:].set(x[..., :1])),
        lambda x, i: (
            jax.nn.one_hot(i, x.shape[2]),
            jnp.tril(x),
            jnp.bincount(i.ravel(), length=4),
        ),
    )


def sorting(draw: Draw) -> Any:
    shape = draw.shape(1, 3)
    for _ in range(3):
        draw.input(shape, draw.one(*NUMBERS, "bool"), "odd")
    axis, keys, count = draw.between(0, len(shape) - 1), draw.between(1, 3), draw.between(0, 3)
    return draw.one(
        lambda *given: lax.sort(given, axis, num_keys=keys),
        lambda x, *_: (jnp.argsort(x, axis), jnp.sort(x, axis, descending=True)),
        lambda x, *_: lax.top_k(x, count),
    )


def fourier(draw: Draw) -> Any:
    count = draw.between(1, 3)
    draw.input([*draw.shape(0, 2), *(draw.between(2, 7) for _ in range(count))], "float32")
    axes, lengths = range(-count, 0), [draw.between(2, 9) for _ in range(count)]
    function = draw.one(jnp.fft.fftn, jnp.fft.ifftn, jnp.fft.rfftn, jnp.fft.irfftn)
    spectrum = lambda x: function(x if function is jnp.fft.rfftn else x + 1j * x * x, lengths, axes)  # noqa: E731
    return lambda x: (spectrum(x), jnp.abs(spectrum(x)))


def control_flow(draw: Draw) -> Any:
    draw.input(shape := draw.shape(1, 3), dtype := draw.one(*INTEGERS, "float32"))
    draw.input(shape[1:], dtype)
    draw.input([], "int32", "index")
    backwards = draw.chance(0.5)

    def scanned(x: Any, first: Any, n: Any) -> Any:
        def step(carry: Any, row: Any) -> Any:
            return lax.cond(n > 2, jnp.add, jnp.subtract, row, carry), (carry, row.sum() + first)

        return lax.scan(step, first, x, reverse=backwards)

    def looped(x: Any, first: Any, n: Any) -> Any:
        def inner(i: Any, total: Any) -> Any:
            return lax.fori_loop(0, i, lambda _, it: it + first, total)

        return lax.fori_loop(0, n % 4, inner, x)

    def switched(x: Any, first: Any, n: Any) -> Any:
        branches = [lambda: x + first, lambda: x[::-1], lambda: jnp.zeros_like(x), lambda: x]
        return lax.switch(n, branches), lax.cond(n > 1, lambda: x[1:], lambda: x[:-1])

    def until(x: Any, first: Any, n: Any) -> Any:
        return lax.while_loop(
            lambda it: it[0] < n % 9, lambda it: (it[0] + 2, it[1] + first, it[2]), (0, x, first)
        )

    return draw.one(scanned, scanned, looped, switched, until)


def random_numbers(draw: Draw) -> Any:
    draw.input([], "int32", "index")
    shape = [draw.between(1, 4) for _ in range(draw.between(0, 2))]
    function = draw.one(jax.random.uniform, jax.random.normal, jax.random.bits)
    return lambda seed: function(jax.random.split(jax.random.PRNGKey(seed))[1], shape)


FAMILIES = (
    *(unary, binary, product, convolution, reduction, pooling, gather, scatter) * 4,
    *(conversion, rearranging, padding, slicing, accumulation, indexing, sorting, control_flow) * 2,
    *(fourier, random_numbers),
)
WITH_XLA_OPS = (product, convolution, reduction, pooling, gather, scatter, accumulation, sorting)
"""Those whose older exports have ops of XLA's."""
