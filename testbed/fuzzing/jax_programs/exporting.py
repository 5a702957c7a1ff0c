"""Exports numbered programs as the signatures of models, with what JAX answers.

Usage: python -m testbed.fuzzing.jax_programs.exporting FOLDER STYLE NUMBER...
"""

import itertools
import pickle
import sys
import warnings
from pathlib import Path
from random import Random
from typing import Any

import jax
import numpy as np
import tensorflow as tf
from jax import numpy as jnp
from jax.experimental import jax2tf

from testbed.fuzzing.jax_programs.drawing import Draw
from testbed.fuzzing.jax_programs.families import FAMILIES, WITH_XLA_OPS

# What JAX raises for a program that is not valid, or that it cannot export with free axes.
_INVALID = (TypeError, ValueError, IndexError, NotImplementedError, ArithmeticError, AssertionError)


def _fetchable(value: Any) -> Any:
    """In a type that TensorFlow Java has, and that loses nothing."""
    if jnp.iscomplexobj(value):
        return jnp.stack([value.real, value.imag])
    if value.dtype in (jnp.float16, jnp.bfloat16):
        return value.astype("float32")
    is_unsigned = jnp.issubdtype(value.dtype, jnp.unsignedinteger)
    if is_unsigned or value.dtype in (jnp.int8, jnp.int16):
        return value.astype("int64" if value.dtype.itemsize == 8 else "int32")
    return value


def _needs_xla(function: Any) -> bool:
    graph = function.graph.as_graph_def()
    nodes = (*graph.node, *(node for it in graph.library.function for node in it.node_def))
    return any(node.op.startswith("Xla") for node in nodes)


def _attempt(family: Any, random: Random, style: str) -> tuple[Any, dict[str, Any]]:
    draw = Draw(random, has_free_axes=random.random() < 0.5)
    function = family(draw)
    dtypes = [it.dtype for it in draw.inputs]
    jax.config.update(
        "jax_enable_x64", random.random() < 0.1 or any(it.endswith("t64") for it in dtypes)
    )

    def program(*fed: Any) -> dict[str, Any]:
        results = function(*(it.prepared(x) for it, x in zip(draw.inputs, fed, strict=True)))
        dtypes.extend(str(it.dtype) for it in jax.tree.leaves(results))
        return {f"y{n}": _fetchable(it) for n, it in enumerate(jax.tree.leaves(results))}

    options = {"native_serialization": False} if style == "older" else {}
    shapes = [it.declared for it in draw.inputs]
    converted = jax2tf.convert(program, polymorphic_shapes=shapes, with_gradient=False, **options)
    specs = [
        tf.TensorSpec(
            [None if isinstance(size, str) else size for size in it.shape], it.fed_type, f"x{n}"
        )
        for n, it in enumerate(draw.inputs)
    ]
    traced = tf.function(converted, autograph=False, jit_compile=random.random() < 0.5)
    signature = traced.get_concrete_function(*specs)
    if style == "older" and not _needs_xla(signature):
        raise ValueError("it has only TensorFlow's ops, which answer in their own way")
    if style == "older" and draw.has_free_axes and family.__name__ == "accumulation":
        raise ValueError("a strip refuses an XlaReduceWindow whose size is free")
    compiled = jax.jit(program)
    calls = [
        ({f"x{n}": it for n, it in enumerate(call)}, jax.tree.map(np.asarray, compiled(*call)))
        for call in draw.calls()
    ]
    inputs = ", ".join(f"{it.dtype}[{it.declared}]" for it in draw.inputs)
    name = getattr(getattr(function, "func", function), "__name__", "")
    return signature, {
        "about": f"{family.__name__} {name} of {inputs}",
        "calls": calls,
        "dtypes": set(dtypes),
    }


def export(folder: Path, style: str, numbers: list[int]) -> None:
    signatures, expected = {}, {}
    for number in numbers:
        random = Random(number)
        family = random.choice(WITH_XLA_OPS if style == "older" else FAMILIES)
        for tries in itertools.count():
            try:
                signatures[f"case{number}"], expected[number] = _attempt(family, random, style)
                break
            except (*_INVALID, jax.core.InconclusiveDimensionOperation):
                if tries > 200:
                    raise
    tf.saved_model.save(tf.Module(), str(folder / "model"), signatures=signatures)
    (folder / "expected.pickle").write_bytes(pickle.dumps(expected))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    wanted = list(map(int, sys.argv[3:]))
    # A Session optimises all functions for each signature, so a model holds only a few.
    for start in range(0, len(wanted), 5):
        export(Path(sys.argv[1], str(wanted[start])), sys.argv[2], wanted[start : start + 5])
