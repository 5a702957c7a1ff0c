"""Turns a folded signature into one function that XLA can compile ahead of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from tfxla.graph import attrs
from tfxla.graph.index import Body, Graph, node_name
from tfxla.graph.nodes import set_callee
from tfxla.graph.reach import with_callees
from tfxla.graph.shapes import forget_shape
from tfxla.graph.signatures import specs_of
from tfxla.graph.splice import BOOL
from tfxla.model.schema import MetaGraphDef
from tfxla.passes.compile.conditions import Conditions
from tfxla.passes.compile.guards import Guards
from tfxla.passes.control_flow import keep_whole
from tfxla.passes.program.convolutions import as_products
from tfxla.passes.program.exactness import keep_exact
from tfxla.passes.program.policy import ProgramPolicy, refuse
from tfxla.passes.speed.flow import GIVEN, Flow, Function, Op, Value, argument
from tfxla.passes.speed.out_of_place import carry_twice
from tfxla.passes.speed.writing import write_function
from tfxla.runtimes.tables import Tables

TYPES = ("float32", "float64", "int32", "int64", "uint8", "bool")
"""Of inputs and outputs."""
_MOST_INLINED_BYTES = 256
_MOST_INLINED_INTEGER_BYTES = 1 << 12


@dataclass(frozen=True)
class Program:
    graph: bytes
    """A GraphDef."""
    feeds: Sequence[str]
    """The nodes of the inputs, and then of the weights."""
    weights: Sequence[NDArray[Any]]
    fetches: Sequence[str]
    """The nodes of the outputs, and then of a boolean for each failure, which is true if absent."""
    failures: Sequence[str]


def program_of(flow: Flow, signature: Any, tables: Tables) -> Program:
    """Its inputs and outputs are in the order of `specs_of`. Raises TfxlaError."""
    flow = flow.copy()
    carry_twice(flow, tables)
    graph, given = (
        Graph(MetaGraphDef()),
        {op.node.name: Value(op) for op in flow.ops() if op.node.op == GIVEN},
    )
    fed = {
        name: given.get(name) or argument(dtype, None) for name, dtype in _tensors(signature.inputs)
    }
    if len(fed) < len(signature.inputs):
        refuse(["two of its inputs are one tensor"])
    outputs = [
        fed.get(name) or flow.results[node_name(name)][int(name.rpartition(":")[2])]
        for name, _ in _tensors(signature.outputs)
    ]
    ops = Function((), outputs, flow.checks).ops()
    if kept := [op for op in ops if op.node.op == GIVEN and op.node.name not in fed]:
        refuse(f"{node_name(op.node.name)} is {_described(Value(op))}" for op in kept)
    arguments, weights = list(fed.values()), [Value(op) for op in ops if _is_weight(op)]
    function = write_function(Function([*arguments, *weights], outputs, flow.checks), graph, tables)

    keep_exact(ProgramPolicy(function))
    ProgramPolicy(function).require_all_compiled()
    for body in with_callees([function]):
        as_products(body)
    policy = ProgramPolicy(function)
    guarded, conditions = Guards(policy).with_conditions(function)
    b = Conditions(guarded, policy.flow)
    held = [*map(b.every, conditions.values()), b.every([])]  # a result cannot be empty
    guarded.add_result("tfxla_held", "bool", b.op("Pack", *held, T=BOOL, N=len(held)))
    feeds, fetches = _called(guarded)
    return Program(
        _serialised(graph),
        feeds,
        [it.array for it in weights if it.array is not None],
        fetches,
        list(map(policy.failure, conditions)),
    )


def _tensors(infos: Any) -> list[tuple[str, str]]:
    """The full name and the type of each."""
    if any(not it.name for it in infos.values()):
        refuse(["it takes or gives a sparse or ragged tensor"])
    named = ((infos[it.name].name, it.dtype) for it in specs_of(infos))
    return [(name if ":" in name else f"{name}:0", dtype) for name, dtype in named]


def _described(value: Value) -> str:
    source = attrs.text(value.node, "source")
    if source == "Placeholder":
        return "an input that the signature does not feed"
    return "a lookup table" if "Table" in source else f"state that a program cannot hold ({source})"


def _is_weight(op: Op) -> bool:
    """Weights come as arguments, so that the code for each CPU shares one copy."""
    if op.array is None:
        return False
    is_float = op.array.dtype.kind == "f"
    return op.array.nbytes > (_MOST_INLINED_BYTES if is_float else _MOST_INLINED_INTEGER_BYTES)


def _called(function: Body) -> tuple[list[str], list[str]]:
    """Fills the main graph with a call of it. Returns the nodes to feed and to fetch."""
    main, signature = function.graph.main, function.definition.signature
    feeds = [main.add(f"feed_{n}", "Placeholder") for n in range(len(signature.input_arg))]
    for node, each in zip(feeds, signature.input_arg, strict=True):
        node.attr["dtype"].type = each.type
    call = main.add("program", "StatefulPartitionedCall", *(node.name for node in feeds))
    set_callee(call, function.definition)
    fetches = [main.add(f"fetch_{n}", "Identity", it) for n, it in enumerate(main.outputs(call))]
    for node, each in zip(fetches, signature.output_arg, strict=True):
        node.attr["T"].type = each.type
    return [node.name for node in feeds], [node.name for node in fetches]


def _serialised(graph: Graph) -> bytes:
    keep_whole(graph.sites())
    for site in graph.sites():
        forget_shape(site.node)
        site.node.ClearField("device")
    graph.meta.graph_def.versions.producer = 1994  # that of TensorFlow 2.18
    return bytes(graph.meta.graph_def.SerializeToString(deterministic=True))
