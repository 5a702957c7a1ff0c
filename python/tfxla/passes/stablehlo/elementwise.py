"""The table of plain ops, and those few whose edge cases XLA defines and TensorFlow does not."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tfxla.graph.attrs import DType
from tfxla.passes.stablehlo.arithmetic import NARROW_FLOATS, Ops, bits_of, extremes, is_float
from tfxla.passes.stablehlo.program import Unsupported
from tfxla.passes.stablehlo.step import Rule, Step
from tfxla.passes.stablehlo.values import Value

# Each op's kernel, and then the one for booleans.
_PLAIN = {
    **{"add": "AddV2 LogicalOr", "multiply": "Mul LogicalAnd", "subtract": "Sub", "negate": "Neg"},
    **{"maximum": "Maximum LogicalOr", "minimum": "Minimum LogicalAnd", "not": "Invert LogicalNot"},
    **{"and": "BitwiseAnd LogicalAnd", "or": "BitwiseOr LogicalOr", "xor": "BitwiseXor NotEqual"},
    **{
        "exponential": "Exp",
        "exponential_minus_one": "Expm1",
        "log": "Log",
        "log_plus_one": "Log1p",
    },
    **{"sine": "Sin", "cosine": "Cos", "tan": "Tan", "tanh": "Tanh", "atan2": "Atan2"},
    **{"sqrt": "Sqrt", "rsqrt": "Rsqrt", "logistic": "Sigmoid", "is_finite": "IsFinite"},
    **{"floor": "Floor", "ceil": "Ceil", "round_nearest_even": "Rint"},
    **{"mhlo.erf": "Erf", "chlo.erf": "Erf", "mhlo.tan": "Tan"},
}
_COMPARISONS = {
    **{"EQ": "Equal", "NE": "NotEqual", "LT": "Less", "LE": "LessEqual"},
    **{"GT": "Greater", "GE": "GreaterEqual"},
}
_PARTS = {"complex64": "float32", "complex128": "float64"}


def plain(name: str, ops: Ops, *operands: Value) -> Value:
    first, kernels = operands[0], _PLAIN[name].split()
    if name in ("maximum", "minimum") and is_float(first.dtype):
        for own, other in (operands, operands[::-1]):
            if other.scalar == extremes(first.dtype)[name == "minimum"] and own.rank >= other.rank:
                return own
    return ops.apply(kernels[-1 if first.dtype == "bool" else 0], *operands)


def convert(ops: Ops, value: Value, dtype: str) -> Value:
    """A float that is out of range becomes the nearest whole number in it, and NaN becomes 0."""
    if dtype == "bool" and value.dtype != "bool":
        return ops.apply("NotEqual", value, 0)
    if value.dtype in _PARTS and dtype not in _PARTS:
        value = _part("Real", ops, value)
    if not is_float(value.dtype) or "int" not in dtype:
        return ops.cast(value, dtype)
    value = _widened(ops, value)
    (least, most), number = extremes(dtype), np.dtype(value.dtype).type
    below = np.nextafter(number(most + 1), number(0))
    ordinary = ops.select(ops.apply("IsNan", value), 0, value)
    whole = ops.cast(ops.clamp(ordinary, least, below), dtype)
    return (
        whole if int(below) == most else ops.select(ops.apply("Greater", value, below), most, whole)
    )


def _widened(ops: Ops, value: Value) -> Value:
    return ops.cast(value, "float32") if value.dtype in NARROW_FLOATS else value


def _part(op: str, ops: Ops, value: Value) -> Value:
    if value.dtype not in _PARTS:
        return value if op == "Real" else ops.filled(0, value.dtype, value.dims)
    return ops.changed(op, value, _PARTS[value.dtype], Tout=DType(_PARTS[value.dtype]))


def _complex(ops: Ops, real: Value, imaginary: Value) -> Value:
    dtype = {part: whole for whole, part in _PARTS.items()}[real.dtype]
    parts = map(ops.dense, (real, imaginary))
    return ops.op("Complex", *parts, dims=real.dims, dtype=dtype, Tout=DType(dtype))


def _abs(ops: Ops, value: Value) -> Value:
    if value.dtype in _PARTS:
        return _part("ComplexAbs", ops, value)
    return value if value.dtype.startswith("u") else ops.apply("Abs", value)


def _sign(ops: Ops, value: Value) -> Value:
    if value.dtype.startswith("u"):
        return ops.apply("Minimum", value, 1)
    signs = ops.apply("Sign", value)
    # Zeros keep their sign, and NaN stays.
    return ops.select(_is_nonzero(ops, value), signs, value) if is_float(value.dtype) else signs


def _is_nonzero(ops: Ops, value: Value) -> Value:
    return ops.apply("Greater", ops.apply("Abs", value), 0)


def _divide(ops: Ops, a: Value, b: Value) -> Value:
    """A division by zero gives all ones. TensorFlow fails there, and dies at the least by -1."""
    if "int" not in a.dtype:
        return ops.apply("RealDiv", a, b)
    if b.scalar is not None and b.scalar > 0:
        return ops.apply("Div", a, b)
    ones = np.invert(np.zeros((), a.dtype))
    is_zero = ops.apply("Equal", b, 0)
    if a.dtype.startswith("u"):
        return ops.select(is_zero, ones, ops.apply("Div", a, ops.select(is_zero, 1, b)))
    negates = ops.apply("Equal", b, -1)
    quotient = ops.apply("Div", a, ops.select(ops.apply("LogicalOr", is_zero, negates), 1, b))
    return ops.select(is_zero, ones, ops.select(negates, ops.apply("Neg", a), quotient))


def _remainder(ops: Ops, a: Value, b: Value) -> Value:
    if "int" not in a.dtype:
        return ops.apply("Mod", a, b)
    return ops.apply("Sub", a, ops.apply("Mul", _divide(ops, a, b), b))


def _power(ops: Ops, base: Value, exponent: Value) -> Value:
    if "int" not in base.dtype:
        power, known = ops.apply("Pow", base, exponent), exponent.scalar
        if not is_float(base.dtype) or (known is not None and known % 2 != 1):
            return power
        # The kernel of TensorFlow 2.7 loses the sign of an infinite result.
        is_odd = ops.apply("Equal", ops.apply("FloorMod", exponent, 2), 1)
        is_below = ops.apply("LogicalAnd", is_odd, ops.apply("Less", ops.order_key(base), 0))
        return ops.select(is_below, ops.apply("Neg", ops.apply("Abs", power)), power)
    if base.dtype.startswith("u"):
        wide = (
            ops.cast(base, "int64"),
            ops.apply("BitwiseAnd", ops.cast(exponent, "int64"), 2**63 - 1),
        )
        return ops.cast(ops.apply("Pow", *wide), base.dtype)
    is_negative = ops.apply("Less", exponent, 0)
    powers = ops.apply(
        "Pow", base, ops.select(is_negative, ops.apply("BitwiseAnd", exponent, 1), exponent)
    )
    is_fraction = ops.apply("NotEqual", ops.apply("Abs", base), 1)
    return ops.select(ops.apply("LogicalAnd", is_negative, is_fraction), 0, powers)


def _shift(op: str, sign: str, ops: Ops, value: Value, count: Value) -> Value:
    """`sign` is how the bits are read. A count past the width shifts all out."""
    bits = bits_of(value.dtype)
    steps, read = ops.cast(count, f"uint{bits}"), ops.cast(value, f"{sign}int{bits}")
    shifted = ops.apply(op, read, ops.cast(ops.apply("Minimum", steps, bits - 1), read.dtype))
    if sign == "u" and not (steps.scalar is not None and steps.scalar < bits):
        shifted = ops.select(ops.apply("Less", steps, bits), shifted, 0)
    return ops.cast(shifted, value.dtype)


def _count_ones(ops: Ops, value: Value) -> Value:
    return ops.cast(ops.changed("PopulationCount", value, "uint8"), value.dtype)


def _leading_zeros(ops: Ops, value: Value) -> Value:
    bits = bits_of(value.dtype)
    smeared = ops.cast(value, f"uint{bits}")
    for power in range(bits.bit_length() - 1):
        smeared = ops.apply("BitwiseOr", smeared, ops.apply("RightShift", smeared, 1 << power))
    return ops.cast(_count_ones(ops, ops.apply("Invert", smeared)), value.dtype)


def _round_away(ops: Ops, value: Value) -> Value:
    size = ops.apply("Abs", _widened(ops, value))
    below = ops.apply("Floor", size)
    up = ops.apply("GreaterEqual", ops.apply("Sub", size, below), 0.5)
    rounded = ops.cast(ops.select(up, ops.apply("AddV2", below, 1), below), value.dtype)
    return ops.apply("Mul", rounded, _sign(ops, value))


def _cube_root(ops: Ops, value: Value) -> Value:
    root = ops.apply("Pow", ops.apply("Abs", _widened(ops, value)), 1 / 3)
    return ops.apply("Mul", ops.cast(root, value.dtype), _sign(ops, value))


def _compare(step: Step) -> Value:
    ops, (a, b) = step.ops, step.operands
    if step.attributes.get("compare_type") == "TOTALORDER":
        a, b = ops.order_key(a), ops.order_key(b)
    return ops.apply(_COMPARISONS[step.attributes["comparison_direction"]], a, b)


def _bitcast(step: Step) -> Value:
    ops, (value,) = step.ops, step.operands
    if "bool" in (value.dtype, step.dtype):
        raise Unsupported("reads booleans as bits")
    parts = bits_of(value.dtype) / bits_of(step.dtype)
    if parts == 1:
        return ops.bitcast(value, step.dtype)
    dims = (*value.dims, int(parts)) if parts > 1 else value.dims[:-1]
    return ops.op("Bitcast", ops.dense(value), dims=dims, dtype=step.dtype, type=DType(step.dtype))


def _reduce_precision(step: Step) -> Value:
    ops, value = step.ops, _widened(step.ops, step.operands[0])
    own = np.finfo(value.dtype)
    bits = ops.bitcast(value, f"int{own.bits}")
    if (lost := own.nmant - step.attributes["mantissa_bits"]) > 0:
        is_odd = ops.apply("BitwiseAnd", ops.apply("RightShift", bits, lost), 1)
        nudged = ops.apply("AddV2", bits, ops.apply("AddV2", is_odd, (1 << lost - 1) - 1))
        bits = ops.apply("BitwiseAnd", nudged, -1 << lost)
    rounded = ops.bitcast(bits, value.dtype)
    if (exponent := step.attributes["exponent_bits"]) < {"float16": 5}.get(step.dtype, own.nexp):
        size, signs, top = ops.apply("Abs", rounded), _sign(ops, value), 2 ** (exponent - 1)
        for test, bound, limit in [
            ("GreaterEqual", 2.0**top, np.inf),
            ("Less", 2.0 ** (2 - top), 0),
        ]:
            rounded = ops.select(
                ops.apply(test, size, bound), ops.apply("Mul", signs, limit), rounded
            )
    return ops.cast(ops.select(ops.apply("IsNan", value), value, rounded), step.dtype)


def _on_operands(function: Callable[..., Value]) -> Rule:
    return lambda step: function(step.ops, *step.operands)


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(plain, name) for name in _PLAIN},
    **{"abs": _abs, "sign": _sign, "divide": _divide, "remainder": _remainder, "power": _power},
    **{"popcnt": _count_ones, "count_leading_zeros": _leading_zeros, "cbrt": _cube_root},
    **{"real": partial(_part, "Real"), "imag": partial(_part, "Imag"), "complex": _complex},
    "round_nearest_afz": _round_away,
    "shift_left": partial(_shift, "LeftShift", "u"),
    "shift_right_logical": partial(_shift, "RightShift", "u"),
    "shift_right_arithmetic": partial(_shift, "RightShift", ""),
    "select": Ops.select,
    "clamp": lambda ops, least, value, most: ops.clamp(value, least, most),
}
RULES: dict[str, Rule] = {
    **{name: _on_operands(function) for name, function in _FUNCTIONS.items()},
    "convert": lambda step: convert(step.ops, step.operands[0], step.dtype),
    "compare": _compare,
    "bitcast_convert": _bitcast,
    "reduce_precision": _reduce_precision,
}
