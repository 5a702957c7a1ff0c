"""Reads a signature as a `Flow`, with its calls inlined."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from tfxla.analysis.state import STATE_OPS, changes_state, is_random
from tfxla.graph import attrs
from tfxla.graph.index import BRANCH_OPS, LOOP_OPS, Body, Graph, Site, data_inputs, node_name
from tfxla.graph.shapes import record_shape, recorded_shape
from tfxla.graph.signatures import tensors_of
from tfxla.graph.tensors import to_array
from tfxla.model.schema import NodeDef
from tfxla.passes.compile.operations import Operation, arguments_of
from tfxla.passes.speed.flow import GIVEN, INT32, Flow, Function, Op, Value, argument, constant
from tfxla.passes.speed.recurrent import lift_input_products
from tfxla.passes.speed.scopes import Scopes
from tfxla.runtimes.facts import fact
from tfxla.runtimes.tables import Tables

_CHECKS = frozenset({*fact("checks"), "PrintV2", "If", "Case", "While"})
_TF1_CONTROL_FLOW = frozenset({"Switch", "Merge", "Enter", "Exit", "NextIteration"})
_MOST_OPS = 200_000


class NotFlat(Exception):
    """Why a signature cannot be read as a flow."""


def read_flow(graph: Graph, signature: str, tables: Tables, *, for_gpu: bool) -> Flow:
    for name in graph.signature_names():
        if op := changes_state(graph, name) or is_random(graph, name):
            raise NotFlat(f"the signature {name} changes state, with {op}")
    definition = graph.meta.signature_def[signature]
    sites = graph.signature_sites(signature)
    fed = {node_name(info.name) for info in tensors_of(definition.inputs).values()}
    if not graph.fed_nodes().isdisjoint(site.node.name for site in sites):
        raise NotFlat("another signature feeds one of its inner tensors")
    given = fed | {
        s.node.name for s in sites if s.node.op in STATE_OPS or s.node.op == "Placeholder"
    }
    fetched = sorted(
        {node_name(info.name) for info in tensors_of(definition.outputs).values()} - given
    )
    if not fetched or any(name not in graph.main.nodes for name in fetched):
        raise NotFlat("its outputs are not plain tensors")
    reader = _Reader(tables, for_gpu)
    outputs = reader.read(graph.main, [s for s in sites if s.node.name not in given], {}, "")
    return Flow({name: list(outputs[name].values()) for name in fetched}, reader.checks)


class _Reader:
    def __init__(self, tables: Tables, for_gpu: bool) -> None:
        self._tables, self._for_gpu = tables, for_gpu
        self._scopes = Scopes(tables)
        self._given: dict[str, Value] = {}
        self._count = 0
        self.checks: list[Op] = []

    def read(
        self, body: Body, sites: list[Site], arguments: Mapping[str, Value], scope: str
    ) -> dict[str, dict[str, Value]]:
        """Each node's outputs, by how a function refers to them."""
        self._count += len(sites)
        if self._count > _MOST_OPS:
            raise NotFlat("it has too many ops")
        if any(site.node.op in _TF1_CONTROL_FLOW for site in sites):
            raise NotFlat("it has TF1 loops or branches")
        outputs: dict[str, dict[str, Value]] = {}
        for site in _inputs_first(sites):
            inputs = [
                self._value(body, name, outputs, arguments) for name in data_inputs(site.node)
            ]
            outputs[site.node.name] = self._convert(site, inputs, scope)
        return outputs

    def _value(
        self,
        body: Body,
        reference: str,
        outputs: Mapping[str, Mapping[str, Value]],
        arguments: Mapping[str, Value],
    ) -> Value:
        name, _, output = reference.partition(":")
        if body.function:
            return outputs[name][output] if output else arguments[name]
        if name in outputs:
            return list(outputs[name].values())[body.position(reference)]
        tensor = f"{name}:{output or 0}"
        if tensor not in self._given:
            node, source = NodeDef(name=tensor, op=GIVEN), body.nodes[name]
            attrs.assign(node.attr, dtype=attrs.DType(body.type_of(tensor)), source=source.op)
            if "shape" in source.attr:
                node.attr["_output_shapes"].list.shape.append(source.attr["shape"].shape)
            self._given[tensor] = Value(Op(node, []))
        return self._given[tensor]

    def _convert(self, site: Site, inputs: list[Value], scope: str) -> dict[str, Value]:
        source = site.node
        callee = site.callees()[0] if site.is_call else None
        # Grappler swaps such a function for its cuDNN twin, and needs the call for that.
        if callee and not (self._for_gpu and "api_implements" in callee.definition.attr):
            inner = scope + source.name[: source.name.rfind("/") + 1]
            values = self._results(callee, inputs, inner)
            return dict(zip(callee.graph.output_types(source), values, strict=True))
        if source.op not in self._tables.ops:
            raise NotFlat(f"it has the unknown op {source.op}")
        names = list(self._tables.output_types(source))
        if source.op in ("Identity", "IdentityN", "StopGradient"):
            return dict(zip(names, inputs, strict=True))
        name = scope + source.name
        if source.op == "Const" and (array := to_array(source.attr["value"].tensor)) is not None:
            return {names[0]: self._scopes.own(constant(name, array))}
        node = NodeDef()
        node.CopyFrom(source)
        node.name = name
        node.ClearField("input")
        attrs.discard(node.attr, "_class")
        op = Op(node, inputs)
        outputs = op.outputs(self._tables)
        if source.op in (*LOOP_OPS, *BRANCH_OPS):
            outputs = self._enter(Operation(site), op) or outputs
        elif source.op == "ResourceGather":
            _read_then_gather(op)
            self._scopes.own(op.inputs[0])
        elif source.op == "ReadVariableOp" and inputs[0].shape is not None:
            record_shape(node, inputs[0].shape)
        elif len(names) == 1 and (shape := recorded_shape(site.body, source.name)) is not None:
            record_shape(node, shape)
        if source.op in _CHECKS or source.op == "StatefulPartitionedCall":
            self.checks.append(op)
        self._scopes.own(Value(op))
        return dict(zip(names, outputs, strict=True))

    def _enter(self, it: Operation, op: Op) -> list[Value]:
        """Reads the functions of a loop or branch into `op`. Returns a loop's outputs."""
        if it.is_branch:
            bodies = {"branches": it.entered}
            if "branches" not in op.node.attr:
                bodies = {key: [it.function(key)] for key in ("then_branch", "else_branch")}
            with self._scopes.inside() as scope:
                branches = {
                    key: [self._function(body, op.inputs[1:]) for body in each]
                    for key, each in bodies.items()
                }
            scope.close_branch(op, branches)
            return []
        changing, given, shapes = it.changing_variables(), op.inputs, arguments_of(it.entered[0])
        variables = {n: argument(given[n].type(self._tables), shapes[n].shape) for n in changing}
        state = [variables.get(n, value) for n, value in enumerate(given)]
        if not changing:
            raise NotFlat("it has a loop in which nothing changes")
        with self._scopes.inside(variables.values()) as scope:
            step, test = (self._function(body, state) for body in it.entered)
        step = replace(step, results=[step.results[n] for n in changing])
        for lifted in lift_input_products(step, scope):
            self._scopes.own(Value(lifted))
        op.inputs = [given[n] for n in changing]
        scope.close_loop(op, list(variables.values()), step, test)
        ends = {n: Value(op, position) for position, n in enumerate(changing)}
        return [ends.get(n, value) for n, value in enumerate(given)]

    def _function(self, body: Body, inputs: list[Value]) -> Function:
        """It still uses the outer values themselves."""
        outer, self.checks = self.checks, []
        function = Function((), self._results(body, inputs, ""), self.checks)
        self.checks = outer
        return function

    def _results(self, callee: Body, inputs: list[Value], scope: str) -> list[Value]:
        arguments = dict(zip(callee.arguments(), inputs, strict=True))
        outputs = self.read(callee, callee.live_sites(), arguments, scope)
        returned = (callee.definition.ret[it.name] for it in callee.definition.signature.output_arg)
        return [self._value(callee, tensor, outputs, arguments) for tensor in returned]


def _read_then_gather(op: Op) -> None:
    """Splits a ResourceGather, so that its table can be frozen like any other weight."""
    node, (handle, indices) = op.node, op.inputs
    dtype = attrs.dtype(node, "dtype")
    read = NodeDef(name=f"{node.name}/table", op="ReadVariableOp")
    attrs.assign(read.attr, dtype=dtype)
    if handle.shape is not None:
        record_shape(read, handle.shape)
    first = constant(f"{node.name}/axis", attrs.integer(node, "batch_dims"), "int32")
    op.inputs = [Value(Op(read, [handle])), indices, first]
    node.op = "GatherV2"
    attrs.discard(node.attr, "dtype", "validate_indices")
    attrs.assign(node.attr, Tparams=dtype, Taxis=INT32)


def _inputs_first(sites: list[Site]) -> list[Site]:
    by_name = {site.node.name: site for site in sites}
    needs = {
        name: [each for each in map(node_name, data_inputs(site.node)) if each in by_name]
        for name, site in by_name.items()
    }
    try:
        return [by_name[name] for name in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        raise NotFlat("its nodes form a cycle") from error
