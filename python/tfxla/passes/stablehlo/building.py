"""Makes nodes, each once."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tfxla.graph.attrs import DType
from tfxla.graph.reach import closure
from tfxla.graph.shapes import Shape
from tfxla.model import limits
from tfxla.passes.stablehlo.probing import folded
from tfxla.passes.stablehlo.program import Unsupported
from tfxla.passes.stablehlo.values import ARGUMENT, Dim, Function, Node, Scope, Value, shape_of

_MOST_REPEATED_BYTES = 1 << 10


class Builder:
    def __init__(self) -> None:
        self.scope = self.root = Scope()
        self._numbers = itertools.count()

    def op(
        self, op: str, *inputs: Value, dims: Iterable[Dim], dtype: str = "", **attributes: Any
    ) -> Value:
        """It takes its inputs as they are stored. `T` is the first one's type, unless given."""
        outputs = [(dtype or inputs[0].dtype, tuple(dims))]
        if (array := folded(op, inputs, attributes)) is not None:
            return self.constant(array, outputs[0][0])
        return self.ops(op, inputs, outputs, {"T": DType(inputs[0].dtype), **attributes})[0]

    def ops(
        self,
        op: str,
        inputs: Sequence[Value],
        outputs: Sequence[tuple[str, Sequence[Dim]]],
        attributes: dict[str, Any],
        after: Sequence[Node] = (),
    ) -> list[Value]:
        """For an op with several outputs."""
        node = self.node(op, inputs, [shape_of(dims) for _, dims in outputs], attributes, after)
        return [Value(node, n, kind, (*dims,), (*dims,)) for n, (kind, dims) in enumerate(outputs)]

    def node(
        self,
        op: str,
        inputs: Sequence[Value],
        shapes: Sequence[Shape],
        attributes: dict[str, Any],
        after: Sequence[Node] = (),
    ) -> Node:
        """An attribute that is a tuple lists types, and one that is a list has numbers."""
        given = {name: value for name, value in attributes.items() if value is not None}
        settings = (
            (k, it.scope if isinstance(it, Function) else repr(it)) for k, it in given.items()
        )
        key = op, *((it.node, it.index) for it in inputs), *settings, *after
        scope: Scope | None = self.scope
        while scope and key not in scope.nodes:
            scope = scope.outer
        if scope is None:
            node = Node(op, [it.compact for it in inputs], given, self.scope, self._next(), shapes)
            node.is_static = op == "Shape" or (
                op not in ("While", "If") and all(it.node.is_static for it in inputs)
            )
            node.after, self.scope.nodes[key] = after, node
        return (scope or self.scope).nodes[key]

    def constant(self, values: Any, dtype: str = "int32") -> Value:
        held_as = {"bfloat16": "float32", "string": "object"}.get(dtype, dtype)
        array = np.asarray(values, held_as)
        is_small = array.nbytes <= _MOST_REPEATED_BYTES and dtype != "string"
        key = (dtype, array.shape, array.tobytes()) if is_small else object()
        if key not in self.root.nodes:
            scope = None if is_small or dtype == "string" else self.root
            node = Node("Const", (), {"dtype": DType(dtype)}, scope, self._next(), [array.shape])
            node.array, node.is_static, self.root.nodes[key] = array, True, node
        return Value(self.root.nodes[key], 0, dtype, array.shape, array.shape)

    def argument(self, dtype: str, dims: Sequence[Dim]) -> Value:
        node = Node(ARGUMENT, (), {}, self.scope, self._next(), [shape_of(dims)])
        return Value(node, 0, dtype, tuple(dims), tuple(dims))

    def function(
        self, like: Sequence[Value], build: Callable[[list[Value]], Sequence[Value]]
    ) -> Function:
        """`build` gets arguments of those types and shapes, and gives whole tensors."""
        scope = self.scope = Scope(self.scope)
        try:
            arguments = [self.argument(it.dtype, it.dims) for it in like]
            return Function(scope, arguments, build(arguments))
        finally:
            self.scope = scope.outer or self.root

    def _next(self) -> int:
        if (number := next(self._numbers)) > limits.NODES:
            raise Unsupported(f"would take more than {limits.NODES:,} nodes")
        return number


def nodes_of(function: Function) -> list[Node]:
    """Those of its own that it needs, each after its inputs."""

    def is_own(node: Node) -> bool:
        return node.scope is None or node.scope is function.scope

    def before(node: Node) -> list[Node]:
        return list(filter(is_own, [*(it.node for it in node.inputs), *node.after]))

    ends = [*(it.node for it in function.results), *function.scope.checks]
    return sorted(closure(filter(is_own, ends), before), key=lambda node: node.number)


def sharing_captures(*functions: Function) -> list[Function]:
    """The functions of one loop or branch all take the outer values that any of them uses."""
    captured = {}
    for function in functions:
        used = (it for node in nodes_of(function) for it in node.inputs)
        for value in (*used, *function.results):
            if value.node.scope not in (None, function.scope):
                captured[value.node, value.index] = value.compact
    return [replace(function, captured=list(captured.values())) for function in functions]
