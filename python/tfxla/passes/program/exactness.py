"""Makes compiled ops answer odd inputs as TensorFlow's kernels do, with no fallback."""

from collections import defaultdict
from typing import Any

import numpy as np

from tfxla.graph import attrs
from tfxla.graph.nodes import make_const
from tfxla.graph.splice import Builder
from tfxla.graph.tensors import pack
from tfxla.passes.compile.dataflow import VOUCHED_FOR, Fact
from tfxla.passes.compile.operations import Operation
from tfxla.passes.program.policy import ProgramPolicy

_FLOATS = ("float32", "float64")
_DIVISIONS = ("RealDiv", "Div", "FloorDiv")
# XLA merges each op with these before it, and so skips an overflow between the two.
_MERGED_WITH = {
    **dict.fromkeys(("Mul", "RealDiv", "Div", "Pow"), ("Exp", "Pow")),
    "Log": ("Exp", "Pow", "Sqrt", "Rsqrt"),
    "Sqrt": ("Square",),
}


def keep_exact(policy: ProgramPolicy) -> None:
    """The policy is out of date afterwards."""
    flow, sealed = policy.flow, defaultdict(list)
    for it in (each for each in policy.operations if each.inputs and each.outputs):
        dtype, op = flow.type_of(it.inputs[0]), it.node.op
        if dtype not in _FLOATS or it.entered:
            continue
        edit = _Edit(it, dtype)
        for position, tensor in enumerate(it.inputs):
            if (before := tensor.source.producer) and before.op in _MERGED_WITH.get(op, ()):
                edit.seal_input(position)
        feeds_step = any(
            flow.holds(known, it.outputs[0]) for known in (Fact.STEPPED, Fact.COMPARED)
        )
        if op == "FloorDiv" or (op in _DIVISIONS and feeds_step):
            edit.seal_input(1, by=0)
        if op in ("ArgMax", "ArgMin", "MaxPool"):
            edit.ignore_nan(least=op != "ArgMin")
        elif op == "Bucketize":
            edit.replace_input(edit.test("Equal", edit.first, edit.first), np.inf)
        elif op == "TopKV2":  # XLA would put -0 after 0
            edit.replace_input(edit.test("NotEqual", edit.first, edit.number(0)), 0)
        elif op == "Cast" and it.output_types[0] in ("int32", "int64"):
            edit.overflow_as_x86(it.output_types[0])
        elif feeds_step and it.has("rounds") and it.output_types[0] in _FLOATS:
            sealed[it.body].append(it)
    for body, operations in sealed.items():
        users = list(body.nodes.values())
        moved = {
            it.outputs[0].reference: _Edit(it, it.output_types[0]).sealed_output()
            for it in operations
        }
        for node in users:
            node.input[:] = [moved.get(name, name) for name in node.input]
        results = body.definition.ret
        results.update({key: moved.get(name, name) for key, name in results.items()})


class _Edit(Builder):
    """Its own comparisons make no difference large, so they are vouched for."""

    def __init__(self, it: Operation, dtype: str) -> None:
        super().__init__(it.body, it.node)
        self._it, self._dtype = it, attrs.DType(dtype)
        self.first = it.node.input[0]

    def number(self, value: Any, dtype: str = "") -> str:
        dtype, node = dtype or self._dtype.name, self._new("Const", [])
        make_const(node, pack(np.asarray(value, dtype), dtype))
        return self._body.output(node)

    def test(self, op: str, x: str, y: str) -> str:
        return self.op(op, x, y, recorded=None, T=self._dtype, **{VOUCHED_FOR: True})

    def replace_input(self, is_kept: str, otherwise: float) -> None:
        number, shape = self.number(otherwise), self._it.inputs[0].shape
        chosen = self.op("SelectV2", is_kept, self.first, number, recorded=shape, T=self._dtype)
        self._it.node.input[0] = chosen

    def ignore_nan(self, *, least: bool) -> None:
        """TensorFlow starts from the most extreme number, and takes only what beats that."""
        limits = np.finfo(self._dtype.name)
        start = float(limits.min if least else limits.max)
        beats = self.test("Greater" if least else "Less", self.first, self.number(start))
        self.replace_input(beats, start)

    def overflow_as_x86(self, target: str) -> None:
        """There, NaN and all that is out of range become the least integer. XLA saturates."""
        least = float(np.iinfo(target).min)
        self.replace_input(self.test("Less", self.first, self.number(-least)), least)

    def _sealed(self, tensor: str, by: str, shape: tuple[int, ...] | None) -> str:
        """The same values, but neither XLA nor LLVM merges arithmetic across them."""
        is_number, nan = self.test("Equal", by, by), self.number(np.nan)
        return self.op("SelectV2", is_number, tensor, nan, recorded=shape, T=self._dtype)

    def seal_input(self, position: int, by: int | None = None) -> None:
        """Sealed by another input, a divisor is no constant for XLA to invert."""
        it, inputs = self._it, self._it.node.input
        like, by = (it.inputs[position], position) if by is None else (it.outputs[0], by)
        inputs[position] = self._sealed(inputs[position], inputs[by], like.shape)

    def sealed_output(self) -> str:
        result = self._it.outputs[0]
        return self._sealed(result.reference, result.reference, result.shape)
