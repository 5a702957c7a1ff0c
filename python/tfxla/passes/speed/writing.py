"""Writes a `Flow` into a model's main graph, under the names that its signature fetches."""

from collections.abc import Callable, Sequence

from tfxla.graph import attrs, tensors
from tfxla.graph.index import Body, Graph, Site
from tfxla.graph.nodes import copy_attrs, hand_on, make_const, make_identity_n
from tfxla.graph.shapes import forget_shape, record_argument_shape, record_shape
from tfxla.model.schema import NodeDef, TensorProto, dtype_number
from tfxla.passes.compile.operations import Operation
from tfxla.passes.compile.splitting import PART
from tfxla.passes.cures.stored import Store
from tfxla.passes.speed import empty_results
from tfxla.passes.speed.flow import GIVEN, Flow, Function, Op, Value
from tfxla.runtimes.tables import Tables

TUNED = "tuned/"
_FUNCTION = "tfxla_tuned"
_LEAST_STORED_BYTES = 1 << 16


class Writer:
    """Adds ops to the main graph or to a function."""

    def __init__(self, body: Body, tables: Tables, ops: Sequence[Op] = ()) -> None:
        """The GIVEN ops among `ops` are in the main graph already, and keep their names."""
        self.body, self._tables = body, tables
        self.names = {Value(op): op.node.name for op in ops if op.node.op == GIVEN}

    def add(self, op: Op, name: str) -> NodeDef:
        node = self.body.add(name, op.node.op, *(self.names[value] for value in op.inputs))
        node.device = op.node.device
        copy_attrs(node, op.node)
        if op.array is not None:
            make_const(node, _packed(op))
        for key, functions in op.functions.items():
            bodies = (write_function(it, self.body.graph, self._tables) for it in functions)
            for body in bodies:
                reference = (
                    node.attr[key].list.func.add() if key == "branches" else node.attr[key].func
                )
                reference.name = body.definition.signature.name
        self.names |= {Value(op, i): name for i, name in enumerate(self.body.outputs(node))}
        return node


def write_function(function: Function, graph: Graph, tables: Tables) -> Body:
    body, ops = graph.add_function(_FUNCTION), function.ops()
    writer = Writer(body, tables)
    for n, value in enumerate(function.arguments):
        body.add_argument(name := f"tfxla_in_{n}", value.type(tables))
        record_argument_shape(body, value.shape)
        writer.names[value] = name
    nodes = {op: writer.add(op, f"{TUNED}{op.node.name}") for op in ops}
    ends = [_end_of(nodes[op], body) for op in function.checks]
    for n, name in enumerate(ends):
        body.add_control_result(f"check_{n}", name)
    for n, value in enumerate(function.results):
        tensor, dtype = writer.names[value], value.type(tables)
        if ends and dtype != "resource":  # once it is taken apart, only its results are awaited
            hand_on(node := body.add("result"), [tensor, *(f"^{it}" for it in ends)], [dtype])
            if value.shape is not None:
                record_shape(node, value.shape)
            tensor = body.output(node)
        body.add_result(f"tfxla_out_{n}", dtype, tensor)
    is_stateful = (graph.definition(op.node.op).is_stateful for op in ops)
    body.definition.signature.is_stateful = any(is_stateful)
    return body


def write_flow(
    flow: Flow, graph: Graph, tables: Tables, with_shapes: Callable[[], object] = lambda: None
) -> dict[str, bytes]:
    """Returns the asset files that hold the large arrays. As constants, they would load slowly.

    `with_shapes` runs on the result while that still has the flow's shapes. A loader would hold
    them to its own, which may be less exact.
    """
    flow.sweep(empty_results.put_back)
    ops, store = flow.ops(), Store(graph)
    # With a constant gamma, oneDNN fuses a layer norm, and TensorFlow 2.18 then answers wrongly.
    scales = {value.op for op in ops if op.node.op == "Mul" for value in op.inputs}
    stored = {
        op
        for op in ops
        if op.array is not None
        and _is_weight(op)
        and (op.array.nbytes >= _LEAST_STORED_BYTES or (op in scales and op.array.size > 1))
    }
    writer, nodes = Writer(graph.main, tables, ops), {}
    for op in ops:
        if op in stored:
            writer.names[Value(op)] = _read_from(store, op, graph.main)
        elif op.node.op != GIVEN:
            nodes[op] = writer.add(op, f"{TUNED}{op.node.name}")
    checks = [f"^{_end_of(nodes[op], graph.main)}" for op in flow.checks]
    for name, values in flow.results.items():
        node = graph.main.nodes[name]
        node.ClearField("attr")
        inputs = [*(writer.names[value] for value in values), *checks]
        make_identity_n(node, inputs, (value.type(tables) for value in values))
    assets = store.finish()
    with_shapes()
    for node in graph.main.nodes.values():
        if node.name.startswith((TUNED, PART)):
            forget_shape(node)
    for body in (it for name, it in graph.functions.items() if PART in name or _FUNCTION in name):
        for node in body.nodes.values():
            forget_shape(node)
    return assets


def _end_of(check: NodeDef, body: Body) -> str:
    """The node to wait for. A TF1 branch runs its assertion only if its outputs are used."""
    it = Operation(Site(body, check))
    if not it.outputs or check.op not in ("If", "Case", "While"):
        return check.name
    used = it.changing_variables() if it.is_loop else range(len(it.outputs))
    # A list cannot leave compiled code.
    used = [n for n in used if it.output_types[n] != "variant"] or used
    end = body.add(f"{check.name}/end")
    # Waiting for the node too keeps a compiled part's fallback from pruning it with its outputs.
    inputs = [*(it.outputs[n].reference for n in used), f"^{check.name}"]
    make_identity_n(end, inputs, (it.output_types[n] for n in used))
    return end.name


def add_signature(values: Sequence[Value], ops: Sequence[Op], graph: Graph, tables: Tables) -> str:
    """One with no inputs that gives these values, named by their positions. Returns its name."""
    writer, name = Writer(graph.main, tables, ops), "tfxla_weights"
    for op in ops:
        if op.node.op != GIVEN:
            forget_shape(writer.add(op, f"{name}/{op.node.name}"))
    for position, value in enumerate(values):
        info = graph.meta.signature_def[name].outputs[str(position)]
        info.name, info.dtype = writer.names[value], dtype_number(value.type(tables))
        info.tensor_shape.unknown_rank = True
    return name


def _read_from(store: Store, op: Op, main: Body) -> str:
    variable = store.variable_for(_packed(op))
    read = main.add(f"{TUNED}{op.node.name}", "ReadVariableOp", variable.handle)
    attrs.assign(read.attr, dtype=variable.dtype)
    return read.name


def _is_weight(op: Op) -> bool:
    kind = attrs.dtype(op.node, "dtype").name
    return "float" in kind or kind == "qint8"


def _packed(op: Op) -> TensorProto:
    assert op.array is not None
    return tensors.pack(op.array, attrs.dtype(op.node, "dtype").name)
