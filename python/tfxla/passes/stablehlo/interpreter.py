"""Walks a module, and has each op's rule build its result. Calls are inlined."""

from collections import ChainMap
from collections.abc import Sequence
from functools import partial

from tfxla.graph.attrs import DType
from tfxla.graph.shapes import UNKNOWN
from tfxla.model import limits
from tfxla.passes.stablehlo import (
    control_flow,
    convolutions,
    elementwise,
    fourier,
    indexing,
    products,
    reductions,
    shaping,
    slices,
    sorting,
    windows,
)
from tfxla.passes.stablehlo.arithmetic import Ops
from tfxla.passes.stablehlo.idioms import simplified
from tfxla.passes.stablehlo.layout import spread
from tfxla.passes.stablehlo.program import Block, Module, Operation, Type, Unsupported
from tfxla.passes.stablehlo.step import Rule, Step
from tfxla.passes.stablehlo.values import Size, Value

_WITH_RULES = (
    *(control_flow, convolutions, elementwise, fourier, indexing, products),
    *(reductions, shaping, slices, sorting, windows),
)
RULES: dict[str, Rule] = {name: it for each in _WITH_RULES for name, it in each.RULES.items()}
DTYPES = frozenset(
    {"bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)
_CONTROL_FLOW = ("while", "case", "if")


class Refused(Unsupported):
    """One that names its op and its place."""


class Interpreter:
    def __init__(self, ops: Ops, module: Module) -> None:
        self._ops, self._module = ops, module
        self._depth = self._steps = self._awaited = 0

    def call(self, name: str, arguments: Sequence[Value]) -> list[Value]:
        if self._depth > limits.CALL_DEPTH:
            raise Unsupported(f"nests more than {limits.CALL_DEPTH} calls")
        self._depth += 1
        try:
            return self._run(self._module[name], ChainMap(), self._checked(arguments))
        finally:
            self._depth -= 1

    def _checked(self, values: Sequence[Value]) -> Sequence[Value]:
        """Inputs wait for the checks of their shapes, so that a call fails with their message."""
        ops = self._ops
        if ops.scope is not ops.root or self._awaited or self._depth != 2 or not ops.root.checks:
            return values
        is_free = [any(isinstance(size, Size) for size in it.stored) for it in values]
        self._awaited = any(is_free)

        def waiting(it: Value) -> Value:
            output = it.dtype, list(map(ops.resolved, it.dims))
            return ops.ops(
                "Identity", [ops.dense(it)], [output], {"T": DType(it.dtype)}, (*ops.root.checks,)
            )[0]

        return [waiting(it) if free else it for it, free in zip(values, is_free, strict=True)]

    def _run(
        self, block: Block, outer: ChainMap[int, Value], arguments: Sequence[Value]
    ) -> list[Value]:
        values = outer.new_child(dict(zip(block.arguments, arguments, strict=True)))
        for operation in block.operations:
            try:
                results = self._lower(operation, values)
            except Refused:
                raise
            except Unsupported as error:
                place = f" at {operation.place}" if operation.place else ""
                raise Refused(f"holds {operation.name}{place}, which {error}") from None
            values.update(zip(operation.results, results, strict=True))
        return [values[number] for number in block.results]

    def _lower(self, operation: Operation, values: ChainMap[int, Value]) -> Sequence[Value]:
        self._steps += 1
        if self._steps > 10 * limits.NODES:
            raise Unsupported(f"comes after {10 * limits.NODES:,} others, once calls are inlined")
        operands, attributes = [values[it] for it in operation.operands], dict(operation.attributes)
        name, types = operation.name, list(operation.results.values())
        if name == "composite" and attributes["name"] in RULES:
            name = attributes["name"]
        elif name in ("call", "composite"):
            return self.call(attributes.get("callee") or attributes["decomposition"], operands)
        # A function of scalars runs on whole tensors, which suits only ops that work on each value.
        if (
            name not in elementwise.RULES
            and [it.rank for it in operands] != operation.operand_ranks
        ):
            if name not in ("broadcast_in_dim", "reshape") or types[0].shape:
                raise Unsupported("is in a function of scalars")
            return operands
        regions = [partial(self._run, block, values) for block in operation.regions]
        regions += [partial(self.call, it) for it in attributes.get("called_computations") or ()]
        if name == "while":
            body = operation.regions[1]
            pairs = enumerate(zip(body.arguments, body.results, strict=True))
            attributes["handed_on"] = [n for n, (before, after) in pairs if before == after]
        return lower(name, Step(self._ops, operands, types, attributes, regions))


def lower(name: str, step: Step) -> list[Value]:
    """Raises Unsupported."""
    if name not in RULES:
        raise Unsupported("has no form in TensorFlow's own ops")
    for strange in {it.dtype for it in step.types} - DTYPES:
        raise Unsupported(f"gives {strange}, which TensorFlow cannot compute with")
    shapes = [it.shape for it in step.types]
    if shapes and all(0 in it and UNKNOWN not in it for it in shapes) and name not in _CONTROL_FLOW:
        return [step.ops.filled(0, it.dtype, it.shape) for it in step.types]
    found = RULES[name](step)
    results = [found] if isinstance(found, Value) else found
    return [
        _refined(simplified(step.ops, it), kind)
        for it, kind in zip(results, step.types, strict=True)
    ]


def _refined(value: Value, kind: Type) -> Value:
    """The module may know a size that the rule did not."""
    if value.rank != len(kind.shape):  # a function of scalars, on whole tensors
        return value
    dims = [
        own if size == UNKNOWN else size for own, size in zip(value.dims, kind.shape, strict=True)
    ]
    return value if tuple(dims) == value.dims else spread(value, dims)
