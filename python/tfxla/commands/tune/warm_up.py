"""The call that a plan warms up with. It has the user's values only if they asked for that."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.errors import TfxlaError
from tfxla.jvm.driver import Arrays, to_bytes
from tfxla.model import limits
from tfxla.model.plan import ValuedInput, WarmUpInput
from tfxla.model.schema import dtype_constant
from tfxla.samples.generated import candidates
from tfxla.samples.intake import Intake


def check_keepable(given: Sequence[Arrays]) -> None:
    if not given:
        raise TfxlaError("--keep-inputs needs real inputs to keep.", "Give --inputs.")
    sizes = (sum(map(_size, call.values())) for call in given)
    if min(filter(None, sizes), default=0) > limits.KEPT_INPUT_BYTES:
        raise TfxlaError(
            f"A plan can keep a call of {limits.KEPT_INPUT_BYTES >> 20} MB, and all are larger.",
            "Add a smaller one, or give the model a tf_serving_warmup_requests file instead.",
        )


def _size(array: NDArray[Any]) -> int:
    return sum(len(text) + 8 for text in array.flat) if array.dtype == object else array.nbytes


def planned_call(
    call: Arrays, types: Mapping[str, str], intake: Intake, *, keep: bool
) -> dict[str, WarmUpInput]:
    """Java makes up the values that it lacks, but could not make up a tf.Example."""
    values = dict(call) if keep else {}
    if not keep and intake.examples:
        generated = next(candidates(intake, seed=0), {})
        values = {
            it: np.resize(generated[it], call[it].shape) for it in intake.examples if generated
        }
    if sum(map(_size, values.values())) > limits.KEPT_INPUT_BYTES:  # as --range can make them
        values = {}
    return {
        name: _valued(values[name], types[name])
        if name in values
        else WarmUpInput(dtype_constant(types[name]), array.shape)
        for name, array in call.items()
    }


def _valued(array: NDArray[Any], dtype: str) -> ValuedInput:
    parts = array.ravel().tolist() if dtype == "string" else [to_bytes(array, dtype)]
    encoded = tuple(base64.b64encode(part).decode() for part in parts)
    return ValuedInput(dtype_constant(dtype), array.shape, encoded)
