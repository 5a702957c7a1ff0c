"""Loads a model and makes a recipe's calls in Python's TensorFlow, so in the exporter's process."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from testbed.fuzzing.differential.outcomes import Failure, Served
from testbed.fuzzing.differential.recipes import CROWD, Call, Recipe
from tfxla.running.comparison import Output, Outputs


def serve(folder: Path, recipe: Recipe) -> Served:
    """It leaves out the crowd and what follows, since the Java routes test threads."""
    tf.random.set_seed(None)  # which drops the kernels that hold another model's sequence
    try:
        model = tf.saved_model.load(str(folder))
    except Exception as error:
        return Served(not_loaded=_failure(error))
    served = Served()
    for call in recipe.calls():
        if call.kind == CROWD:
            break
        served.answers.append(_outcome(model, call, recipe))
    return served


def _outcome(model: Any, call: Call, recipe: Recipe) -> Outputs | Failure:
    x = tf.constant(call.x.astype(tf.as_dtype(recipe.dtype).as_numpy_dtype))
    try:
        outputs = model.signatures[call.signature](x=x)
    except tf.errors.OpError as error:
        return _failure(error)
    return {name: _output(tensor) for name, tensor in outputs.items()}


def _output(tensor: Any) -> Output:
    values = np.asarray(tensor)
    is_unknown_to_numpy = tensor.dtype == tf.bfloat16
    return Output(tensor.dtype.name, values.astype(np.float32) if is_unknown_to_numpy else values)


def _failure(error: Exception) -> Failure:
    return Failure(" ".join(f"{type(error).__name__}: {error}".split()))
