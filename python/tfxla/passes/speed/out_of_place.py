"""Keeps XLA from updating a recurrent layer's state in place.

LLVM tests at run time whether a loop's input and output overlap. After a product it cannot see that
they are the same, and so takes its scalar code. A state that is carried twice has another buffer.
"""

from collections.abc import Sequence

from tfxla.graph.index import LOOP_OPS
from tfxla.graph.shapes import append_shape, forget_shape, to_proto
from tfxla.model.schema import NodeDef
from tfxla.passes.speed.flow import FLOAT32, Flow, Function, Op, Value, argument, make
from tfxla.runtimes.tables import Tables


def carry_twice(flow: Flow, tables: Tables) -> None:
    for op in (it for it in flow.ops() if it.node.op in LOOP_OPS):
        (step,), (test,) = op.functions["body"], op.functions["cond"]
        if not any(it.node.op == "MatMul" for it in step.ops()):
            continue
        states = [
            n
            for n, (before, after) in enumerate(zip(step.arguments, step.results, strict=True))
            if before != after
            and len(before.shape or ()) == 2
            and before.type(tables) == FLOAT32.name
        ]
        if states:
            loop = _with_doubled(op, step, test, states)
            ends = [Value(loop, n) for n in range(len(op.inputs))]
            flow.checks = [loop if it is op else it for it in flow.checks]
            flow.replace(
                {Value(op, n): _first(it) if n in states else it for n, it in enumerate(ends)}
            )


def _with_doubled(loop: Op, step: Function, test: Function, states: Sequence[int]) -> Op:
    def doubled(values: Sequence[Value]) -> list[Value]:
        return [_twice(it) if n in states else it for n, it in enumerate(values)]

    arguments = list(step.arguments)
    for n in states:
        arguments[n] = argument(FLOAT32.name, (2, *(arguments[n].shape or ())))
    given = [_first(it) if n in states else it for n, it in enumerate(arguments)]
    (results, checks), tested = step.called_with(given), test.called_with(given)
    node = NodeDef()
    node.CopyFrom(loop.node)
    forget_shape(node)
    for n, value in enumerate(arguments):
        node.attr["output_shapes"].list.shape[n].CopyFrom(to_proto(value.shape))
        append_shape(node, value.shape)
    body, cond = Function(arguments, doubled(results), checks), Function(arguments, *tested)
    return Op(node, doubled(loop.inputs), functions={"body": [body], "cond": [cond]})


def _twice(value: Value) -> Value:
    return make("Pack", value, value, value, shape=value.shape and (2, *value.shape), N=2)


def _first(value: Value) -> Value:
    first = make("Unpack", value, value, num=2)
    for _ in range(2):
        append_shape(first.node, value.shape and value.shape[1:])
    return first
