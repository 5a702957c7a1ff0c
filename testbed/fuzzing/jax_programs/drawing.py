"""The random choices that a program is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np
from jax import lax
from jax import numpy as jnp

FLOATS = ("float32", "float32", "float32", "float16", "bfloat16", "float64")
INTEGERS = ("int32", "int32", "int8", "int16", "int64", "uint8", "uint16", "uint32", "uint64")
NUMBERS = (*FLOATS, *INTEGERS)
ANY = (*NUMBERS, "bool", "complex64")
Axis = int | str
"""A size, or a free one. `e` may be empty."""
_FREE_SIZES = ({"b": 1, "t": 1, "e": 0}, {"b": 3, "t": 7, "e": 2}, {"b": 2, "t": 4, "e": 5})
_ODD_FLOATS = (np.nan, np.inf, -np.inf, -0.0, 0.0, 3e9, -3e9, 0.5, 2.5, 1e20)


@dataclass
class Input:
    shape: Sequence[Axis]
    dtype: str
    values: str
    """`plain`, `odd` with NaN and extremes, `index` or `distinct`."""
    repeated_axis: int | None

    @property
    def fed_type(self) -> str:
        if "int" in self.dtype:
            return "int64" if self.dtype.endswith("64") else "int32"
        return "float64" if self.dtype == "float64" else "float32"

    @property
    def declared(self) -> str:
        return ", ".join(map(str, self.shape))

    def prepared(self, fed: Any) -> Any:
        """Inside the program: in its type, perhaps empty, and perhaps as a broadcast."""
        for axis in (n for n, size in enumerate(self.shape) if size == "e"):
            fed = lax.slice_in_dim(fed, 1, fed.shape[axis], axis=axis)
        if self.repeated_axis is not None:
            fed = jnp.broadcast_to(lax.slice_in_dim(fed, 0, 1, axis=self.repeated_axis), fed.shape)
        if self.dtype == "complex64":
            return lax.complex(fed, fed * fed - 1)
        return fed > 0 if self.dtype == "bool" else fed.astype(self.dtype)

    def array(self, sizes: dict[str, int], random: np.random.Generator) -> Any:
        shape = [it if isinstance(it, int) else sizes[it] + (it == "e") for it in self.shape]
        if self.values == "distinct":
            return (random.permutation(int(np.prod(shape))).reshape(shape) - 2).astype(
                self.fed_type
            )
        if self.values == "index":
            usual, odd = random.integers(-2, 7, shape), (2**31 - 1, -(2**31), 1000)
        elif "int" in self.dtype:
            usual, odd = (
                random.integers(-5, 9, shape),
                (2**31 - 1, -(2**31), -1, 0, 127, -128, 32, 64),
            )
        else:
            usual, odd = random.integers(-12, 13, shape) / 4, _ODD_FLOATS
        is_odd = random.random(shape) < {"plain": 0, "index": 0.05, "odd": 0.2}[self.values]
        is_odd &= self.dtype != "complex64"
        return np.asarray(np.where(is_odd, random.choice(odd, shape), usual)).astype(self.fed_type)


@dataclass
class Draw:
    random: Random
    has_free_axes: bool
    inputs: list[Input] = field(default_factory=list)

    def one(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def between(self, least: int, most: int) -> int:
        return self.random.randint(least, most)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def some(self, choices: Any, count: int | None = None) -> list[Any]:
        """In any order."""
        listed = list(choices)
        return self.random.sample(listed, self.between(0, len(listed)) if count is None else count)

    def size(self, least: int = 1, most: int = 5, *, may_be_free: bool = True) -> Axis:
        if self.has_free_axes and may_be_free and self.chance(0.4):
            return self.one("b", "b", "t", "t", "e")
        return 0 if self.chance(0.03) else self.between(least, most)

    def shape(self, least_rank: int = 0, most_rank: int = 4) -> list[Axis]:
        return [self.size() for _ in range(self.between(least_rank, most_rank))]

    def input(self, shape: Sequence[Axis], dtype: str, values: str = "plain") -> None:
        filled = [n for n, size in enumerate(shape) if size not in (0, "e")]
        repeats = filled and values != "distinct" and self.chance(0.15)
        self.inputs.append(
            Input(list(shape), dtype, values, self.one(*filled) if repeats else None)
        )

    def calls(self) -> list[list[Any]]:
        random = np.random.default_rng(self.between(0, 2**32))
        is_free = any(isinstance(size, str) for it in self.inputs for size in it.shape)
        chosen = _FREE_SIZES if is_free else _FREE_SIZES[:2]
        return [[it.array(sizes, random) for it in self.inputs] for sizes in chosen]
