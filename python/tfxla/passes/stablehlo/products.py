"""Every layout of `dot_general`, as one MatMul or BatchMatMul."""

from collections.abc import Sequence

from tfxla.passes.stablehlo.arithmetic import Ops, working_type
from tfxla.passes.stablehlo.elementwise import convert
from tfxla.passes.stablehlo.idioms import softmax_in
from tfxla.passes.stablehlo.step import Rule, Step
from tfxla.passes.stablehlo.values import Dims, Value, product

Axes = Sequence[int]


def dot(
    ops: Ops, a: Value, b: Value, summed: tuple[Axes, Axes], batch: tuple[Axes, Axes] = ((), ())
) -> Value:
    """The result has the batch's axes, then the others of `a`, and then those of `b`."""
    if a.rank - 1 in summed[0]:
        a = softmax_in(a) or a
    if b.rank - 1 in summed[1]:
        b = softmax_in(b) or b
    dtype, working = a.dtype, working_type("MatMul", a.dtype)
    left, rows, is_left_turned = _matrices(ops, ops.cast(a, working), summed[0], batch[0], False)
    right, columns, is_right_turned = _matrices(
        ops, ops.cast(b, working), summed[1], batch[1], True
    )
    outer = left.dims[:-2]
    if 0 in (*a.dims, *b.dims):
        return ops.filled(0, dtype, [*outer, *rows, *columns])
    op, flags = (
        ("BatchMatMulV2", ("adj_x", "adj_y"))
        if outer
        else ("MatMul", ("transpose_a", "transpose_b"))
    )
    turned = dict(zip(flags, (is_left_turned, is_right_turned), strict=True))
    found = ops.op(
        op, left, right, dims=[*outer, product(rows), product(columns)], dtype=working, **turned
    )
    return ops.cast(ops.reshape(found, [*outer, *rows, *columns]), dtype)


def _matrices(
    ops: Ops, value: Value, summed: Axes, batch: Axes, sum_first: bool
) -> tuple[Value, Dims, bool]:
    """With the sizes of its other axes, and whether the kernel is to transpose it."""
    free = [axis for axis in range(value.rank) if axis not in (*summed, *batch)]
    groups = [summed, free] if sum_first else [free, summed]
    usual, other = ([*batch, *each[0], *each[1]] for each in (groups, groups[::-1]))
    # The kernel for batches would also conjugate.
    is_turned = other[-1:] == [value.rank - 1] != usual[-1:] and "complex" not in value.dtype
    sizes = [product(value.dims[axis] for axis in it) for it in groups[:: -1 if is_turned else 1]]
    moved = ops.transpose(value, other if is_turned else usual)
    matrices = ops.dense(ops.reshape(moved, [*moved.dims[: len(batch)], *sizes]))
    return matrices, tuple(value.dims[axis] for axis in free), is_turned


def factors(step: Step) -> list[Value]:
    """In the type in which their products are summed."""
    ops, given = step.ops, step.operands[:2]
    if "float" in step.dtype and all("float" in it.dtype for it in given):
        is_double = "float64" in (step.dtype, *(it.dtype for it in given))
        return [ops.cast(it, "float64" if is_double else "float32") for it in given]
    return [convert(ops, it, step.dtype) for it in given]


def _dot_general(step: Step) -> Value:
    numbers = step.attributes["dot_dimension_numbers"]
    summed, batch = (
        (numbers[f"lhs_{kind}_dimensions"], numbers[f"rhs_{kind}_dimensions"])
        for kind in ("contracting", "batching")
    )
    a, b = factors(step)
    return step.ops.cast(dot(step.ops, a, b, summed, batch), step.dtype)


RULES: dict[str, Rule] = {"dot_general": _dot_general}
