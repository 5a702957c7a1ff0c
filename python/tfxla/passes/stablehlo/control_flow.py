"""Loops, branches, and the checks of a module's input shapes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tfxla.graph.attrs import DType
from tfxla.passes.stablehlo.arithmetic import Ops
from tfxla.passes.stablehlo.building import sharing_captures
from tfxla.passes.stablehlo.program import Type
from tfxla.passes.stablehlo.step import Region, Rule, Step
from tfxla.passes.stablehlo.values import Function, Value, shape_of


def _function(ops: Ops, like: Sequence[Value], region: Region) -> Function:
    return ops.function(like, lambda arguments: list(map(ops.dense, region(arguments))))


def _made(ops: Ops, results: list[Value], *functions: Function) -> list[Value]:
    if results and any(it.scope.checks for it in functions):
        ops.scope.checks.append(results[0].node)
    return results


def loop(ops: Ops, start: Sequence[Value], test: Region, body: Region) -> list[Value]:
    """Each variable keeps its shape."""
    start = list(map(ops.dense, start))
    condition, turn = sharing_captures(_function(ops, start, test), _function(ops, start, body))
    inputs = [*start, *turn.captured]
    attributes = {
        "cond": condition,
        "body": replace(turn, results=[*turn.results, *turn.captured]),
        "T": tuple(it.dtype for it in inputs),
    }
    found = ops.ops("While", inputs, [(it.dtype, it.dims) for it in inputs], attributes)
    return _made(ops, found, condition, turn)[: len(start)]


def _while(step: Step) -> list[Value]:
    """What the body only hands on is no variable, so it stays known as a constant or a size."""
    fixed = {n: step.operands[n] for n in step.attributes["handed_on"]}
    changing = [n for n in range(len(step.operands)) if n not in fixed]

    def whole(state: Sequence[Value]) -> list[Value]:
        values = fixed | dict(zip(changing, state, strict=True))
        return [values[n] for n in sorted(values)]

    def turn(state: Sequence[Value]) -> list[Value]:
        results = step.regions[1](whole(state))
        return [results[n] for n in changing]

    start = [step.operands[n] for n in changing]
    return whole(
        loop(step.ops, start, lambda it: step.regions[0](whole(it)), turn) if start else []
    )


def _branch(ops: Ops, test: Value, yes: Region, no: Region, types: Sequence[Type]) -> list[Value]:
    first, second = sharing_captures(_function(ops, [], yes), _function(ops, [], no))
    attributes = {
        "then_branch": first,
        "else_branch": second,
        "Tin": tuple(it.dtype for it in first.captured),
        "Tout": tuple(it.dtype for it in types),
        "Tcond": DType("bool"),
    }
    outputs = [(it.dtype, it.dims) for it in first.results]
    found = ops.ops("If", [ops.dense(test), *first.captured], outputs, attributes)
    # A free size of a result may have been computed inside its branch.
    return [ops.measured(it, shape_of(it.dims)) for it in _made(ops, found, first, second)]


def _case(step: Step) -> list[Value]:
    """An index out of range takes the last branch."""
    ops, (index,), regions = step.ops, step.operands, step.regions
    if index.scalar is not None:
        return regions[index.scalar if 0 <= index.scalar < len(regions) else -1]([])

    def among(low: int, high: int) -> Region:
        if high - low == 1:
            return regions[low]
        middle = (low + high) // 2
        return lambda _: _branch(
            ops,
            ops.apply("Less", chosen, middle),
            among(low, middle),
            among(middle, high),
            step.types,
        )

    chosen = ops.select(ops.apply("Less", index, 0), len(regions), index)
    return among(0, len(regions))([])


def _shape_assertion(step: Step) -> list[Value]:
    """What it checks can be relied on from then on."""
    ops, (test, *shown) = step.ops, step.operands
    if test.scalar:
        return []
    parts = re.split(r"\{(\d+)\}", step.attributes.get("error_message", ""))
    data = [
        ops.dense(shown[int(part)]) if n % 2 else ops.constant(part.strip().encode(), "string")
        for n, part in enumerate(parts)
    ]
    settings = {"T": tuple(it.dtype for it in data)}
    ops.scope.checks.append(ops.node("Assert", [ops.dense(test), *data], [], settings))
    if pair := test.made_by("GreaterEqual", "Equal"):
        (a,), (b,) = map(ops.sizes_in, pair)
        (ops.note_equal if test.node.op == "Equal" else ops.note_at_least)(a, b)
    return []


RULES: dict[str, Rule] = {
    "while": _while,
    "case": _case,
    "if": lambda it: _branch(it.ops, it.operands[0], it.regions[0], it.regions[1], it.types),
    "shape_assertion": _shape_assertion,
}
