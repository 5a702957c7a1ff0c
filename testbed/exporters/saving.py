"""Saves a model together with reference inputs and outputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf


def normal(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def signature(function: Any, **specs: Any) -> Any:
    """A tf.function whose inputs are given as shapes, for float32, or as (shape, dtype)."""
    pairs = {k: v if isinstance(v, tuple) else (v, tf.float32) for k, v in specs.items()}
    inputs = [tf.TensorSpec(shape, dtype, name) for name, (shape, dtype) in pairs.items()]
    return tf.function(function, input_signature=inputs)


def save(root: Any, folder: Path, serve: Any, inputs: Mapping[str, Any], **others: Any) -> None:
    tf.saved_model.save(root, str(folder), signatures={"serving_default": serve, **others})
    save_reference(folder, inputs, serve(*inputs.values()))


def save_reference(folder: Path, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
    for name, tensors in [("inputs", inputs), ("outputs", outputs)]:
        arrays = {key: np.asarray(tensor) for key, tensor in tensors.items()}
        plain = {k: np.array(a.tolist()) if a.dtype == object else a for k, a in arrays.items()}
        np.savez(folder.with_name(f"{name}.npz"), **plain)


def save_jax(
    function: Any,
    weights: Any,
    folder: Path,
    inputs: Mapping[str, Any],
    shapes: list[str],
    *,
    as_variables: bool = True,
    **options: Any,
) -> None:
    """`function` takes the weights and then the inputs. The reference is JAX's own answer."""
    import jax
    from jax.experimental import jax2tf

    root, (leaves, tree) = tf.Module(), jax.tree.flatten(weights)
    root.weights = [tf.Variable(np.asarray(it), trainable=False) for it in leaves * as_variables]

    def flat(given: Any, *x: Any) -> Any:
        return function(jax.tree.unflatten(tree, given) if as_variables else weights, *x)

    converted = jax2tf.convert(
        flat, polymorphic_shapes=[None, *shapes], with_gradient=False, **options
    )
    specs = []
    for (name, array), shape in zip(inputs.items(), shapes, strict=True):
        free = [
            n for n, size in enumerate(shape.split(", ")) if not size.isdigit() and size != "..."
        ]
        sizes = [None if n in free else size for n, size in enumerate(array.shape)]
        specs.append(tf.TensorSpec(sizes, array.dtype, name))
    serve = tf.function(
        lambda *x: converted(list(root.weights), *x), specs, autograph=False, jit_compile=True
    )
    tf.saved_model.save(root, str(folder), signatures=serve)
    save_reference(folder, inputs, jax.jit(function)(weights, *inputs.values()))
