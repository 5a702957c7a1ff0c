"""The full-sized models that the tests and the benchmark use."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from testbed.exporters.saving import normal, save_jax, save_reference, signature

_QUESTION = "why is the sky blue"
_PASSAGES = (
    "Sunlight holds every colour, and the molecules of the air scatter its short waves far more "
    "than its long ones. So blue light reaches the eye from all over the sky, while the sun looks "
    "yellow. ",
    "Knead the dough for ten minutes, cover it with a damp cloth and leave it to rise in a warm "
    "place. Then shape two loaves, and bake them until they sound hollow. ",
)


def wav2vec2(folder: Path) -> None:
    """facebook/wav2vec2-base-960h, with its vocabulary beside the graph."""
    from transformers import TFWav2Vec2ForCTC

    name = "facebook/wav2vec2-base-960h"
    model = TFWav2Vec2ForCTC.from_pretrained(name)
    _save(
        model,
        folder,
        lambda input_values: {"logits": model(input_values).logits},
        tf.TensorSpec([None, None], tf.float32, "input_values"),
    )
    _add_vocabulary(name, folder)


def _add_vocabulary(name: str, folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    (folder / "assets.extra").mkdir()
    vocabulary = Path(hf_hub_download(name, "vocab.json")).read_bytes()
    (folder / "assets.extra" / "vocab.json").write_bytes(vocabulary)


def minilm(folder: Path) -> None:
    """sentence-transformers/all-MiniLM-L6-v2."""
    _save_text_encoder("sentence-transformers/all-MiniLM-L6-v2", folder)


def bert(folder: Path) -> None:
    """google-bert/bert-base-uncased."""
    _save_text_encoder("google-bert/bert-base-uncased", folder)


def cross_encoder(folder: Path) -> None:
    """cross-encoder/ms-marco-MiniLM-L6-v2, as Transformers' users export it.

    Its reference is one row for each pair of 8 to 128 tokens, scored alone and without padding.
    """
    from transformers import AutoTokenizer, TFAutoModelForSequenceClassification

    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    model = TFAutoModelForSequenceClassification.from_pretrained(name)
    with TemporaryDirectory(dir=folder.parent) as pretrained:
        model.save_pretrained(pretrained, saved_model=True)
        Path(pretrained, "saved_model", "1").rename(folder)
    tokenizer = AutoTokenizer.from_pretrained(name)
    pairs = [
        tokenizer(_QUESTION, passage * 4, truncation=True, max_length=length)
        for length in (8, 9, 17, 31, 32, 33, 50, 64, 77, 100, 127, 128)
        for passage in _PASSAGES
    ]
    scores = [model({key: tf.constant([ids]) for key, ids in p.items()}).logits[0] for p in pairs]
    save_reference(folder, tokenizer.pad(pairs), {"logits": scores})


def convnext(folder: Path) -> None:
    """ConvNeXt-T with seeded random weights, giving features."""
    tf_keras.utils.set_random_seed(0)
    model = tf_keras.applications.ConvNeXtTiny(weights=None, include_top=False, pooling="avg")
    # Fresh layer scales are 1e-6, which would hide a wrong convolution.
    for layer in model.layers:
        if type(layer).__name__ == "LayerScale":
            layer.set_weights([np.full_like(scale, 0.5) for scale in layer.get_weights()])
    _save_image_model(model, folder)


def resnet50(folder: Path) -> None:
    """ResNet50 with seeded random weights, giving features."""
    tf_keras.utils.set_random_seed(0)
    model = tf_keras.applications.ResNet50(weights=None, include_top=False, pooling="avg")
    _save_image_model(model, folder)


def efficientnet(folder: Path) -> None:
    """EfficientNet-B0 with seeded random weights, giving features."""
    tf_keras.utils.set_random_seed(0)
    model = tf_keras.applications.EfficientNetB0(weights=None, include_top=False, pooling="avg")
    _save_image_model(_with_fitted_norms(model), folder)


def mobilenet(folder: Path) -> None:
    """MobileNetV3-Large with seeded random weights, giving features."""
    tf_keras.utils.set_random_seed(0)
    model = tf_keras.applications.MobileNetV3Large(
        (224, 224, 3), weights=None, include_top=False, pooling="avg"
    )
    _save_image_model(_with_fitted_norms(model), folder)


def resnext(folder: Path) -> None:
    """ResNeXt-50 (32 x 4d) with seeded random weights, giving features."""
    tf_keras.utils.set_random_seed(0)
    layers = tf_keras.layers

    def normed(x: Any, channels: int, size: int, stride: int = 1, groups: int = 1) -> Any:
        x = layers.ZeroPadding2D(size // 2)(x) if size > 1 else x
        x = layers.Conv2D(channels, size, stride, groups=groups, use_bias=False)(x)
        return layers.BatchNormalization()(x)

    images = tf_keras.Input((224, 224, 3))
    x = layers.MaxPool2D(3, 2, "same")(layers.ReLU()(normed(images, 64, 7, 2)))
    for width, blocks in [(128, 3), (256, 4), (512, 6), (1024, 3)]:
        for block in range(blocks):
            stride = 2 if block == 0 and width > 128 else 1
            inner = layers.ReLU()(normed(x, width, 1))
            inner = normed(layers.ReLU()(normed(inner, width, 3, stride, 32)), 2 * width, 1)
            x = layers.ReLU()(inner + (x if block else normed(x, 2 * width, 1, stride)))
    model = tf_keras.Model(images, layers.GlobalAveragePooling2D()(x))
    _save_image_model(_with_fitted_norms(model), folder)


def frozen_hubert(folder: Path) -> None:
    """Two of HuBERT's twelve layers, with random weights that are frozen to constants."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
    from transformers import HubertConfig, TFHubertModel

    tf_keras.utils.set_random_seed(0)
    model = TFHubertModel(HubertConfig(num_hidden_layers=2))
    model(tf.zeros([1, 8000]))
    traced = signature(lambda audio: model(audio).last_hidden_state, audio=[1, None])
    frozen = convert_variables_to_constants_v2(traced.get_concrete_function())
    compiled = tf.function(lambda audio: frozen(audio)[0], jit_compile=True)
    serve = signature(lambda audio: {"y": compiled(audio)}, audio=[1, None])
    tf.saved_model.save(tf.Module(), str(folder), signatures=serve)


def _save_text_encoder(name: str, folder: Path) -> None:
    from transformers import TFBertModel

    model = TFBertModel.from_pretrained(name)
    _save(
        model,
        folder,
        lambda ids, mask: {"hidden": model(ids, attention_mask=mask).last_hidden_state},
        tf.TensorSpec([None, None], tf.int32, "input_ids"),
        tf.TensorSpec([None, None], tf.int32, "attention_mask"),
    )


def _with_fitted_norms(model: Any) -> Any:
    """Otherwise the image fades from layer to layer, and a wrong convolution hides."""
    norms = [it for it in model.layers if isinstance(it, tf_keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0
    model(tf.random.uniform([4, 224, 224, 3], 0, 255), training=True)
    for norm in norms:
        norm.moving_variance.assign_add(tf.fill(norm.moving_variance.shape, 0.25))
    return model


def _save_image_model(model: Any, folder: Path) -> None:
    _as_if_trained(model)
    images = tf.TensorSpec([None, 224, 224, 3], tf.float32, "images")
    _save(model, folder, lambda images: {"features": model(images)}, images)


def _as_if_trained(model: Any) -> None:
    """Fresh biases and norms do nothing, so optimisers drop them and a wrong folding hides."""
    random = np.random.default_rng(0)
    for vector in (weight for weight in model.weights if weight.shape.rank == 1):
        vector.assign_add(random.uniform(-0.2, 0.2, vector.shape).astype(np.float32))


def _save(model: Any, folder: Path, serve: Any, *inputs: Any) -> None:
    tf.saved_model.save(model, str(folder), signatures=tf.function(serve, input_signature=inputs))


def flax_wav2vec2(folder: Path) -> None:
    """facebook/wav2vec2-base-960h in Flax, for any number of clips of any length from 25 ms."""
    import jax
    from transformers import AutoConfig

    from testbed.exporters._wav2vec2_base import Wav2Vec2Base, published_weights

    name, audio = "facebook/wav2vec2-base-960h", normal(1, 16_000)
    model = Wav2Vec2Base(AutoConfig.from_pretrained(name))
    weights = published_weights(name, jax.eval_shape(model.init, jax.random.PRNGKey(0), audio))
    save_jax(
        lambda w, x: {"logits": model.apply(w, x)},
        weights,
        folder,
        {"input_values": audio},
        ["b, t"],
        polymorphic_constraints=["t >= 400"],  # or JAX takes minutes to work the sizes out
    )
    _add_vocabulary(name, folder)


def vit(folder: Path) -> None:
    """google/vit-base-patch16-224."""
    from transformers import TFViTForImageClassification

    model = TFViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    images = tf.TensorSpec([None, 3, 224, 224], tf.float32, "pixel_values")
    _save(model, folder, lambda pixel_values: {"logits": model(pixel_values).logits}, images)


def flax_vit(folder: Path) -> None:
    """google/vit-base-patch16-224 in Flax."""
    from transformers import FlaxViTForImageClassification

    model = FlaxViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    inputs = {"pixel_values": normal(1, 3, 224, 224)}
    save_jax(
        lambda w, x: {"logits": model(x, params=w).logits}, model.params, folder, inputs, ["b, ..."]
    )


def flax_mobile_v2(folder: Path) -> None:
    """Of MobileNetV2's size, with random weights."""
    from testbed.exporters import flax_models

    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)]
    stages += [(6, 160, 3, 2), (6, 320, 1, 1)]
    blocks = tuple((e, w, 1 if n else s) for e, w, count, s in stages for n in range(count))
    inputs = {"image": normal(1, 224, 224, 3)}
    flax_models._save(flax_models._Mobile(blocks, 1000), folder, inputs, ["b, ..."])
