"""What a step is given, and the helpers that all steps share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
import tensorflow as tf

from testbed.fuzzing.differential.recipes import Recipe

Tensor = Any


@dataclass
class Context:
    recipe: Recipe
    random: Random
    fed: Tensor
    """The model's input."""
    earlier: Tensor
    """Another value of the graph."""
    stored: Callable[[Any, Any, str], Tensor]
    """An array of a type as an `inline` or a `captured` constant, or as a `variable`.

    A `counter` and a `shapeless` one are variables too.
    """
    inner: Callable[[Tensor, Tensor], Tensor]
    """The nested steps, on a value and the model's input."""
    show: Callable[[Tensor], bool]
    """Makes a value an output that must match exactly. Inside a function it cannot, and says so."""
    may_mark: bool

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def weights(self, like: Tensor, *shape: int, around: float = 0, how: str = "") -> Tensor:
        random = np.random.default_rng(self.random.getrandbits(32))
        if like.dtype.is_integer:
            array = random.integers(-2, 3, shape) + 3 * around
        else:
            array = around + random.uniform(-1, 1, shape) * (
                0.4 if around else 1.5 / math.sqrt(math.prod(shape[:-1]))
            )
        return self.stored(array, like.dtype, how or self.pick("inline", "captured", "variable"))


def sizes_of(x: Tensor) -> list[Any]:
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]


def first_value(x: Tensor) -> Tensor:
    """Zero, if it is empty."""
    return tf.reduce_sum(tf.cast(tf.reshape(x, [-1])[:1], tf.float32))


def of_rank(x: Tensor, rank: int, *, pick: bool = False) -> Tensor:
    """With `pick`, each value is one of the tensor's own, and so is not rounded."""
    while x.shape.rank < rank:
        x = tf.expand_dims(x, 1)
    while x.shape.rank > rank:
        x = tf.reduce_sum(x[:, :1] if pick else x[:, :3], 1)
    return x


def addable(value: Tensor, x: Tensor) -> Tensor:
    """What can be added to `x`: the value itself, or else some of each of its rows."""
    if value.dtype.is_floating and x.dtype.is_integer:  # rounding would decide the integer
        return x
    value = tf.cast(value, x.dtype)
    if value.shape[1:] == x.shape[1:] and None not in x.shape[1:]:
        return value
    rows = of_rank(value, 2)
    return of_rank(rows if rows.shape[1] == x.shape[-1] else rows[:, -1:], x.shape.rank)
