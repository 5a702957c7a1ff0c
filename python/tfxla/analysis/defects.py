"""Finds where a graph breaks TensorFlow's own rules.

The passes take those rules for granted, and checking all of them would double the time of a strip.
So this runs only once a pass has failed, to tell a damaged model from a fault of ours.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from tfxla.errors import TfxlaError
from tfxla.graph.index import CALL_OPS, Body, Graph, Site, data_inputs, node_name
from tfxla.graph.reading import read_model
from tfxla.model.folder import ModelFolder
from tfxla.model.schema import TensorProto, dtype_name
from tfxla.runtimes.releases import NEWEST
from tfxla.runtimes.tables import Tables, tables_of

_MOST_LISTED = 5
_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}


@contextmanager
def naming_defects(folder: ModelFolder) -> Iterator[None]:
    try:
        yield
    except (LookupError, ValueError, TypeError, ArithmeticError, AssertionError) as error:
        graphs = map(Graph, read_model(folder).meta_graphs)  # as it was before any edit
        if found := list(islice((d for graph in graphs for d in defects(graph)), _MOST_LISTED)):
            raise TfxlaError(
                f"The graph in {folder.path} is malformed.",
                "Copy it again or export it again, without editing it by hand.",
                found,
            ) from error
        raise


def defects(graph: Graph) -> Iterator[str]:
    tables = tables_of(NEWEST)
    for site in graph.sites():
        yield from (f"{site.place} {defect}" for defect in _of_node(site, tables))
    for body in graph.bodies():
        yield from (f"{body.place} {defect}" for defect in _of_body(body, tables))
    yield from _of_objects(graph)


def _of_node(site: Site, tables: Tables) -> Iterator[str]:
    node, given = site.node, len(data_inputs(site.node))
    for reference in site.function_references():
        if reference.name not in site.body.graph.functions:
            yield f"names the missing function {reference.name}"
    if site.is_call and any(len(callee.arguments()) != given for callee in site.callees()):
        yield "gives its function the wrong number of arguments"
    if node.op not in tables.ops:
        return
    for key, definition in (tables.attr_definitions(node.op) or {}).items():
        value = tables.attr_value(node, key)
        if value is None or not _fits(value, definition):
            yield f"has no valid attribute {key}"
            return
        if definition.type == "tensor" and not _is_whole(value.tensor, node):
            yield "holds a tensor whose values, shape and type do not agree"
    wanted = sum(tables.count(node, argument) for argument in tables.ops[node.op].input_arg)
    if wanted != given or list(node.input[:given]) != data_inputs(node):
        yield f"has {given} inputs, where a {node.op} takes {wanted}"
    if node.op in CALL_OPS:
        for callee in site.callees():
            if len(callee.definition.signature.output_arg) != len(node.attr["Tout"].list.type):
                yield "takes the wrong number of results from its function"


def _fits(value: Any, definition: Any) -> bool:
    kind = value.WhichOneof("value")
    if definition.type.startswith("list("):
        return kind in ("list", None, "placeholder")
    if kind == "type":
        return bool(definition.type == "type" and value.type and " " not in dtype_name(value.type))
    in_range = kind != "i" or not definition.has_minimum or value.i >= definition.minimum
    return kind in (_FIELDS.get(definition.type, definition.type), "placeholder") and in_range


def _is_whole(tensor: TensorProto, node: Any) -> bool:
    sizes = [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.tensor_shape.unknown_rank or min(sizes, default=0) < 0:
        return False
    if node.op == "Const" and tensor.dtype != node.attr["dtype"].type:
        return False
    name = dtype_name(tensor.dtype)
    bits = int("".join(filter(str.isdecimal, name.partition("_")[0])) or 8)
    stored = len(tensor.tensor_content)
    return not stored or name == "string" or stored == math.prod(sizes) * max(bits // 8, 1)


def _of_body(body: Body, tables: Tables) -> Iterator[str]:
    references = [name for node in body.nodes.values() for name in node.input]
    if body.function:
        results = {result.name for result in body.function.signature.output_arg}
        if results != set(body.function.ret):
            yield "does not return what it declares"
        references += [*body.function.ret.values()]
        references += [f"^{name}" for name in body.function.control_ret.values()]
    else:
        for signature in body.graph.meta.signature_def.values():
            infos = (*signature.inputs.values(), *signature.outputs.values())
            references += [f"^{node_name(info.name)}" for info in infos if info.name]
        references += [f"^{node_name(a.tensor_info.name)}" for a in body.graph.meta.asset_file_def]
    arguments = set(body.arguments())
    for reference in references:
        if reference.lstrip("^") not in arguments and not _exists(body, reference, tables):
            yield f"uses {reference}, which does not exist"
    needs = {
        name: map(node_name, node.input)
        for name, node in body.nodes.items()
        if node.op != "NextIteration"  # which closes a TF1 loop
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        yield f"has a cycle through {error.args[1][0]}"


def _exists(body: Body, reference: str, tables: Tables) -> bool:
    node = body.nodes.get(node_name(reference))
    if node is None or reference.startswith("^") or node.op not in tables.ops:
        return node is not None
    return (reference if ":" in reference else f"{reference}:0") in body.outputs(node)


def _of_objects(graph: Graph) -> Iterator[str]:
    objects = graph.meta.object_graph_def
    for name, trace in objects.concrete_functions.items():
        if name not in graph.functions:
            yield f"Python's objects name the missing function {name}"
        elif len(trace.bound_inputs) > len(graph.functions[name].arguments()) or not all(
            0 <= number < len(objects.nodes) for number in trace.bound_inputs
        ):
            yield f"Python's objects give {name} arguments that do not exist"
