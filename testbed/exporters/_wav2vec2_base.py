"""Wav2Vec2 base from Transformers' Flax layers. Its own Flax model has only the large variant."""

from typing import Any

import numpy as np
from flax import linen as nn
from flax import traverse_util
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from transformers.models.wav2vec2 import modeling_flax_wav2vec2 as layers


class Wav2Vec2Base(nn.Module):
    """Each layer has the name of its published weights."""

    config: Any

    @nn.compact
    def __call__(self, audio: Any) -> Any:
        config, x = self.config, audio[:, :, None]

        def norm(name: str, x: Any) -> Any:
            return nn.LayerNorm(config.layer_norm_eps, name=name)(x)

        windows = zip(config.conv_dim, config.conv_kernel, config.conv_stride, strict=True)
        for n, (width, size, stride) in enumerate(windows):
            name = f"feature_extractor.conv_layers.{n}"
            x = nn.Conv(width, (size,), stride, "VALID", use_bias=False, name=f"{name}.conv")(x)
            if n == 0:
                x = nn.InstanceNorm(epsilon=1e-5, name=f"{name}.layer_norm")(x)
            x = nn.gelu(x, approximate=False)
        x, _ = layers.FlaxWav2Vec2FeatureProjection(config, name="feature_projection")(x)
        x += layers.FlaxWav2Vec2PositionalConvEmbedding(config, name="encoder.pos_conv_embed")(x)
        x = norm("encoder.layer_norm", x)
        for name in (f"encoder.layers.{n}" for n in range(config.num_hidden_layers)):
            sizes = config.hidden_size, config.num_attention_heads
            attended, _ = layers.FlaxWav2Vec2Attention(config, *sizes, name=f"{name}.attention")(x)
            x = norm(f"{name}.layer_norm", x + attended)
            x += layers.FlaxWav2Vec2FeedForward(config, name=f"{name}.feed_forward")(x)
            x = norm(f"{name}.final_layer_norm", x)
        return nn.Dense(config.vocab_size, name="lm_head")(x)


def published_weights(name: str, shapes: Any) -> Any:
    """In the tree of `shapes`. PyTorch has its kernels' axes the other way round."""
    stored = load_file(hf_hub_download(name, "model.safetensors"))
    found = {}
    for path in traverse_util.flatten_dict(shapes):
        *layer, kind = path[1:]
        key = ".".join([*layer, "weight" if kind in ("kernel", "scale") else kind])
        array = stored[key if key in stored else f"wav2vec2.{key}"]
        found[path] = np.ascontiguousarray(array.T if kind == "kernel" else array)
    return traverse_util.unflatten_dict(found)
