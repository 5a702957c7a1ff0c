"""Exports a recipe with Python's TensorFlow, so it runs in a process of its own."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import tensorflow as tf

from testbed.fuzzing.differential import risky_steps, steps
from testbed.fuzzing.differential.context import Context, Tensor
from testbed.fuzzing.differential.recipes import COUNTS, DEFAULT, EXACT, Recipe, Step

_v1 = tf.compat.v1
_Key = tuple[Any, ...]
_MANTISSA_BITS = {tf.bfloat16: 7, tf.float16: 10, tf.float32: 23, tf.float64: 52}


def export(recipe: Recipe, folder: Path, jitter: int | None) -> None:
    """With a seed for `jitter`, each step's result is moved by a rounding error or two."""
    shape = [None if axis in recipe.free_axes else n for axis, n in enumerate(recipe.shape)]
    spec = tf.TensorSpec(shape, recipe.dtype, "x")
    (_export_tf1 if recipe.is_tf1 else _export_tf2)(_Model(recipe, jitter), spec, str(folder))


def _export_tf2(model: "_Model", spec: Any, folder: str) -> None:
    signatures = {
        name: tf.function(function, autograph=False).get_concrete_function(spec)
        for name, function in model.signatures().items()
    }
    root = tf.Module()
    root.kept = model.variables()
    # Tracing a saver takes a third of an export, and running it a third of a load.
    options = tf.saved_model.SaveOptions(experimental_skip_saver=not root.kept)
    tf.saved_model.save(root, folder, signatures, options)


def _export_tf1(model: "_Model", spec: Any, folder: str) -> None:
    with tf.Graph().as_default(), _v1.Session() as session:
        signatures = {}
        for name, function in model.signatures().items():
            x = _v1.placeholder(spec.dtype, spec.shape)
            signatures[name] = _v1.saved_model.predict_signature_def({"x": x}, function(x))
        session.run([variable.initializer for variable in model.variables()])
        builder = _v1.saved_model.Builder(folder)
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()


class _Model:
    def __init__(self, recipe: Recipe, jitter: int | None) -> None:
        self._recipe, self._jitter = recipe, jitter
        self._stored: dict[_Key, Any] = {}
        self._functions: dict[_Key, Any] = {}
        self._counters: list[Any] = []
        self._graph: Any = None
        self._shown: list[Tensor] = []

    def signatures(self) -> dict[str, Callable[[Tensor], dict[str, Tensor]]]:
        found = {DEFAULT: partial(self._outputs, self._recipe.steps)}
        if self._recipe.sibling == "shares":
            found["sibling"] = partial(self._outputs, self._recipe.steps[:2])
        elif self._recipe.sibling == "updates":
            found["sibling"] = self._update
        if "counter" in self._recipe.kinds():
            found[COUNTS] = self._take_counts
        return found

    def variables(self) -> list[Any]:
        return [each for each in self._stored.values() if isinstance(each, tf.Variable)]

    def _outputs(self, chain: tuple[Step, ...], x: Tensor) -> dict[str, Tensor]:
        """Every value that no step reads, and those that steps show."""
        self._graph, self._shown = x.graph, []
        values = self._values(chain, (), x, x)
        read = {max(number - step.back, 0) for number, step in enumerate(chain)}
        outputs = {f"y{n}": value for n, value in enumerate(values) if n not in read}
        return outputs | {f"{EXACT}{n}": value for n, value in enumerate(self._shown)}

    def _show(self, value: Tensor) -> bool:
        if is_outermost := value.graph is self._graph:
            self._shown.append(value)
        return is_outermost

    def _take_counts(self, x: Tensor) -> dict[str, Tensor]:
        counts = tf.stack([each.read_value() for each in self._counters])
        with tf.control_dependencies([counts]):
            resets = [each.assign(0.0) for each in self._counters]
        with tf.control_dependencies(resets):
            return {EXACT: tf.identity(counts)}

    def _update(self, x: Tensor) -> dict[str, Tensor]:
        first = self.variables()[:2]
        with tf.control_dependencies([each.assign(each * 2) for each in first]):
            return {"y": x + 1}

    def _values(self, chain: tuple[Step, ...], path: _Key, x: Tensor, fed: Tensor) -> list[Tensor]:
        values = [self._jittered(x, path)]
        for number, step in enumerate(chain):
            key = (*path, number)
            if key not in self._functions:  # so that signatures share it
                run = partial(self._step, step, key)
                marked = partial(tf.function, jit_compile=True, autograph=False)
                self._functions[key] = marked(run) if step.marked else run
            operand, earlier = values[max(number - step.back, 0)], values[step.seed % len(values)]
            earlier = earlier if step.kind == "combine" else None
            values.append(self._jittered(self._functions[key](operand, earlier, fed), key))
        return values

    def _step(self, step: Step, key: _Key, x: Tensor, earlier: Tensor, fed: Tensor) -> Tensor:
        numbers = count()

        def stored(array: Any, dtype: Any, how: str) -> Tensor:
            value, name = np.asarray(array, dtype.as_numpy_dtype), (key, next(numbers))
            if how == "inline":
                return tf.constant(value)
            if name not in self._stored:
                with tf.init_scope():
                    make = tf.constant if how == "captured" else tf.Variable
                    shape = tf.TensorShape(None) if how == "shapeless" else None
                    label = f"weights{len(self._stored)}"
                    self._stored[name] = make(value, shape=shape, name=label)
                if how == "counter":
                    self._counters.append(self._stored[name])
            return self._stored[name]

        def inner(x: Tensor, fed: Tensor) -> Tensor:
            return self._values(step.inner, key, x, fed)[-1]

        if x.dtype.is_integer and step.kind not in steps.FOR_INTEGERS:
            x = tf.cast(x, tf.float32) / 4
        context = Context(
            self._recipe,
            Random(step.seed),
            fed,
            earlier,
            stored,
            inner,
            show=self._show,
            may_mark=step.may_mark,
        )
        return getattr(steps if hasattr(steps, step.kind) else risky_steps, step.kind)(context, x)

    def _jittered(self, x: Tensor, key: _Key) -> Tensor:
        if self._jitter is None or x.dtype.is_integer:
            return x
        places = tf.cast(tf.reshape(tf.range(tf.size(x)), tf.shape(x)), tf.float32)
        signs = tf.sign(tf.sin((places + 1) * Random(f"{self._jitter}{key}").uniform(1, 99)))
        return x * (1 + tf.cast(signs, x.dtype) * 2.0 ** -_MANTISSA_BITS[x.dtype])
