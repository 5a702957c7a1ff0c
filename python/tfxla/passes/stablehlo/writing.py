"""Writes what was built into a graph, as functions."""

from typing import Any

import numpy as np

from tfxla.graph import attrs
from tfxla.graph.index import Body, Graph
from tfxla.graph.nodes import listed, make_const, set_types
from tfxla.graph.shapes import append_shape, record_argument_shape, to_proto
from tfxla.graph.tensors import pack
from tfxla.model.schema import NodeDef, TensorProto
from tfxla.passes.stablehlo.building import nodes_of
from tfxla.passes.stablehlo.values import ARGUMENT, Function, Node, Value, shape_of
from tfxla.runtimes.facts import fact

_STEM = "tfxla_plain"
# Once inlined, a node's name must not be that of one which the exporter put under the call's name.
_SCOPE = "tfxla"


def write(graph: Graph, function: Function) -> Body:
    body, names = graph.add_function(_STEM), dict[tuple[Node, int], str]()
    for n, value in enumerate([*function.arguments, *function.captured]):
        body.add_argument(name := f"input{n}", value.dtype)
        record_argument_shape(body, value.node.shapes[value.index])
        names[value.node, value.index] = name

    def name_of(value: Value) -> str:
        return names[value.node, value.index]

    written = dict[Node, NodeDef]()
    for node in (it for it in nodes_of(function) if it.op != ARGUMENT):
        waits = (f"^{written[it].name}" for it in node.after)
        made = written[node] = body.add(
            f"{_SCOPE}/{node.op}", node.op, *map(name_of, node.inputs), *waits
        )
        _fill(graph, made, node)
        names |= {(node, n): name for n, name in enumerate(body.outputs(made))}
    for n, value in enumerate(function.results):
        result = body.add(f"{_SCOPE}/result{n}", "Identity", name_of(value))
        attrs.assign(result.attr, T=attrs.DType(value.dtype))
        append_shape(result, shape_of(value.dims))
        body.add_result(f"output{n}", value.dtype, body.output(result))
    for check in dict.fromkeys(function.scope.checks):
        body.add_control_result(f"check{check.number}", written[check].name)
    body.definition.signature.is_stateful = bool(function.scope.checks)
    return body


def _fill(graph: Graph, made: NodeDef, node: Node) -> None:
    for key, value in node.attributes.items():
        if isinstance(value, Function):
            made.attr[key].func.name = write(graph, value).definition.signature.name
        elif key == "shape":
            made.attr[key].shape.CopyFrom(to_proto(value))
        elif isinstance(value, tuple):
            set_types(made, key, value)
        else:
            attrs.assign(made.attr, **{key: value})
    if node.array is not None:
        make_const(made, _tensor(node.array, node.attributes["dtype"].name))
    for shape in node.shapes:
        append_shape(made, shape)
    if functions := [it for it in node.attributes.values() if isinstance(it, Function)]:
        made.op = node.op if any(it.scope.checks for it in functions) else f"Stateless{node.op}"
        made.attr["output_shapes"].list.shape.extend(map(to_proto, node.shapes))
        attrs.assign(made.attr, **dict.fromkeys(fact("take_apart"), True))


def _tensor(array: Any, dtype: str) -> TensorProto:
    if dtype == "string":
        return listed(array.ravel().tolist(), dtype, array.shape)
    if dtype == "bfloat16":
        array = (np.atleast_1d(array).view(np.uint32) >> 16).astype(np.uint16).reshape(array.shape)
    return pack(array, dtype)
