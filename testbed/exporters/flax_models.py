"""Flax models, exported by jax2tf with free axes as their users do."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import linen as nn
from jax import numpy as jnp

from testbed.exporters.saving import normal, save_jax


class _Mobile(nn.Module):
    """Inverted bottlenecks, each as its expansion, its width and its stride."""

    blocks: tuple[tuple[int, int, int], ...]
    classes: int

    @nn.compact
    def __call__(self, x: Any) -> Any:
        def layer(x: Any, width: int, size: int = 1, **options: Any) -> Any:
            x = nn.Conv(width, (size, size), use_bias=False, **options)(x)
            return nn.BatchNorm(use_running_average=True)(x)

        x = nn.relu6(layer(x, 32, 3, strides=2))
        for expansion, width, stride in self.blocks:
            y = nn.relu6(layer(x, expansion * x.shape[-1])) if expansion > 1 else x
            inner = y.shape[-1]
            y = layer(
                nn.relu6(layer(y, inner, 3, strides=stride, feature_group_count=inner)), width
            )
            x = x + y if x.shape[1:] == y.shape[1:] else y
        return nn.Dense(self.classes)(nn.relu6(layer(x, 4 * x.shape[-1])).mean((1, 2)))


def _save(
    module: Any, folder: Path, inputs: dict[str, Any], shapes: list[str], **options: Any
) -> None:
    random = np.random.default_rng(0)

    def drawn(path: Any, kind: Any) -> Any:
        """Flax's own biases are zeros and its scales are ones, which would hide their loss."""
        if path[-1].key in ("scale", "var"):
            return np.float32(random.uniform(0.8, 1.2, kind.shape))
        spread = 0.1 if kind.ndim == 1 else np.prod(kind.shape[:-1]) ** -0.5
        return np.float32(random.normal(0, spread, kind.shape))

    shapes_of_weights = jax.eval_shape(module.init, jax.random.PRNGKey(0), *inputs.values())
    weights = jax.tree_util.tree_map_with_path(drawn, shapes_of_weights)
    save_jax(lambda w, *x: {"y": module.apply(w, *x)}, weights, folder, inputs, shapes, **options)


def _mobile(folder: Path, **options: Any) -> None:
    module = _Mobile(((1, 16, 1), (2, 16, 1), (2, 24, 2)), 10)
    _save(module, folder, {"image": normal(2, 16, 16, 3)}, ["b, ..."], **options)


def flax_mobile(folder: Path) -> None:
    _mobile(folder)


def flax_mobile_older(folder: Path) -> None:
    _mobile(folder, native_serialization=False)


class _Encoder(nn.Module):
    @nn.compact
    def __call__(self, ids: Any, mask: Any) -> Any:
        x = nn.Embed(50, 32)(ids) + nn.Embed(64, 32)(jnp.arange(ids.shape[1]))
        attention = nn.MultiHeadDotProductAttention(4)
        x = nn.LayerNorm()(x + attention(x, mask=mask[:, None, None, :] > 0))
        return nn.LayerNorm()(x + nn.Dense(32)(nn.gelu(nn.Dense(64)(x), approximate=False)))


def flax_encoder(folder: Path) -> None:
    inputs = {"ids": np.int32([[3, 49, 7, 0, 0], [1, 2, 3, 4, 5]])}
    _save(_Encoder(), folder, inputs | {"mask": np.minimum(inputs["ids"], 1)}, ["b, t", "b, t"])


class _Recurrent(nn.Module):
    @nn.compact
    def __call__(self, x: Any) -> Any:
        x = nn.max_pool(nn.relu(nn.Conv(8, (3,))(x)), (2,), (2,), "SAME")
        x = nn.ConvTranspose(8, (4,), (2,))(nn.avg_pool(x, (3,), padding="SAME"))
        return nn.log_softmax(nn.Dense(3)(nn.RNN(nn.LSTMCell(8))(x)))


def flax_recurrent(folder: Path) -> None:
    _save(_Recurrent(), folder, {"x": normal(2, 9, 4)}, ["b, t, 4"])


def flax_captured(folder: Path) -> None:
    """Its 512 KB of weights are constants of the module."""
    module = nn.Sequential([nn.Dense(512), nn.relu, nn.Dense(2)])
    _save(module, folder, {"x": normal(3, 256)}, ["b, 256"], as_variables=False)


def jax_linear_algebra(folder: Path) -> None:
    def solve(_: Any, x: Any) -> Any:
        with jax.named_scope("whiten"):
            return {"y": jnp.linalg.cholesky(x @ x.T + jnp.eye(2))}

    save_jax(solve, {}, folder, {"x": normal(2, 4)}, ["2, 4"])
