"""Fourier transforms, one axis at a time."""

from tfxla.graph.attrs import DType
from tfxla.passes.stablehlo.arithmetic import Ops
from tfxla.passes.stablehlo.step import Rule, Step
from tfxla.passes.stablehlo.values import Value


def _along(ops: Ops, op: str, value: Value, axis: int) -> Value:
    order = [*(n for n in range(value.rank) if n != axis), axis]
    moved = ops.dense(ops.transpose(value, order))
    found = ops.op(op, moved, dims=moved.dims, T=None, Tcomplex=DType(value.dtype))
    return ops.arranged(found, order, range(value.rank))


def _fft(step: Step) -> Value:
    ops, (value,), kind = step.ops, step.operands, step.attributes["fft_type"]
    lengths = list(map(int, step.attributes["fft_length"]))
    is_real, length = "R" in kind, ops.constant(lengths[-1:])
    if kind == "RFFT":
        types = {"Treal": DType(value.dtype), "Tcomplex": DType(step.dtype), "T": None}
        dims = [*value.dims[:-1], lengths[-1] // 2 + 1]
        value = ops.op(kind, ops.dense(value), length, dims=dims, dtype=step.dtype, **types)
    for axis in range(value.rank - len(lengths), value.rank - is_real):
        value = _along(ops, kind.replace("R", ""), value, axis)
    if kind == "IRFFT":
        types = {"Treal": DType(step.dtype), "Tcomplex": DType(value.dtype), "T": None}
        dims = [*value.dims[:-1], lengths[-1]]
        value = ops.op(kind, ops.dense(value), length, dims=dims, dtype=step.dtype, **types)
    return value


RULES: dict[str, Rule] = {"fft": _fft}
