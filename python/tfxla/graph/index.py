"""A MetaGraph as bodies of nodes, and the calls between them."""

from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tfxla.model.schema import FunctionDef, MetaGraphDef, NodeDef, dtype_number
from tfxla.runtimes.releases import NEWEST
from tfxla.runtimes.tables import tables_of

CALL_OPS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
BRANCH_OPS = frozenset({"If", "StatelessIf", "Case", "StatelessCase"})
LOOP_OPS = frozenset({"While", "StatelessWhile"})
INIT_SIGNATURE = "__saved_model_init_op"


@dataclass(frozen=True)
class Place:
    """Where something is. Without a function, it is in the MetaGraph's main graph."""

    tags: tuple[str, ...]
    function: str | None = None
    node: str | None = None

    def __str__(self) -> str:
        if self.node and self.function:
            return f"{self.node} in {self.function}"
        graph = f"the graph tagged {','.join(self.tags)}" if self.tags else "the graph"
        return self.node or self.function or graph


def node_name(reference: str) -> str:
    """The node in an input such as `^a`, `a:1` or `a:output:0`."""
    return reference.lstrip("^").partition(":")[0]


def data_inputs(node: NodeDef) -> list[str]:
    return [reference for reference in node.input if not reference.startswith("^")]


class Body:
    """The nodes of the main graph or of one function."""

    def __init__(self, graph: "Graph", function: FunctionDef | None) -> None:
        self.graph = graph
        self.function = function
        self.name = function.signature.name if function else None
        self._stored = function.node_def if function else graph.meta.graph_def.node
        self._variations = Counter[str]()
        self._positions: dict[str, int] = {}

    @cached_property
    def nodes(self) -> dict[str, NodeDef]:
        return {node.name: node for node in self._stored}

    @property
    def definition(self) -> FunctionDef:
        """`function`, for a body that is known not to be the main graph."""
        assert self.function
        return self.function

    def sites(self) -> list["Site"]:
        return [Site(self, node) for node in self.nodes.values()]

    def users(self) -> dict[str, list[tuple["Site", int]]]:
        """For each node or argument, the nodes that read it, and as which input."""
        users = defaultdict(list)
        for site in self.sites():
            for position, reference in enumerate(data_inputs(site.node)):
                users[node_name(reference)].append((site, position))
        return users

    def arguments(self) -> list[str]:
        return [each.name for each in self.function.signature.input_arg] if self.function else []

    def argument_position(self, name: str) -> int | None:
        arguments = self.function.signature.input_arg if self.function else ()
        for position in range(len(self._positions), len(arguments)):  # passes only append
            self._positions.setdefault(arguments[position].name, position)
        return self._positions.get(name)

    def add_argument(self, name: str, dtype: str) -> None:
        self.definition.signature.input_arg.add(name=name, type=dtype_number(dtype))

    def add_result(self, name: str, dtype: str, tensor: str) -> None:
        self.definition.signature.output_arg.add(name=name, type=dtype_number(dtype))
        self.definition.ret[name] = tensor

    def add_control_result(self, name: str, node: str) -> None:
        """Makes each call wait for this node, although no result needs it."""
        self.definition.signature.control_output.append(name)
        self.definition.control_ret[name] = node

    def add(self, name: str, op: str = "", *inputs: str) -> NodeDef:
        """Adds a node, named `name` or the first free variation of it."""
        unique = name
        while unique in self.nodes:
            self._variations[name] += 1
            unique = f"{name}_{self._variations[name]}"
        node: NodeDef = self._stored.add(name=unique, op=op, input=inputs)
        self.nodes[unique] = node
        return node

    def output(self, node: NodeDef, index: int = 0) -> str:
        """How this body refers to a node's first output, or to one tensor of it if it is a list."""
        if self.function:
            return f"{node.name}:{self.graph.definition(node.op).output_arg[0].name}:{index}"
        return f"{node.name}:{index}"

    def outputs(self, node: NodeDef) -> list[str]:
        """References to a node's outputs: by name in a function, and else by position."""
        names = enumerate(self.graph.output_types(node))
        return [f"{node.name}:{name if self.function else position}" for position, name in names]

    def position(self, reference: str) -> int:
        """Which of its node's outputs a tensor is. Raises LookupError or ValueError."""
        name, _, output = reference.partition(":")
        node, index = self.nodes[name], int(output.rpartition(":")[2] or 0)
        if ":" not in output or reference == self.output(node, index):
            return index
        return list(self.graph.output_types(node)).index(output)

    def type_of(self, reference: str) -> str:
        types = self.graph.output_types(self.nodes[node_name(reference)])
        return list(types.values())[self.position(reference)]

    def redirect(self, moved: Mapping[str, str]) -> None:
        """Replaces each use of a key of `moved` by its value."""
        for node in self.nodes.values():
            if not moved.keys().isdisjoint(node.input):
                node.input[:] = [moved.get(name, name) for name in node.input]
        if self.function:
            results = self.function.ret
            results.update({key: moved.get(name, name) for key, name in results.items()})

    def drop_unused_behind(self, references: Iterable[str]) -> None:
        """Removes what only these tensors needed. Callers may fetch any node of the main graph."""
        if self.function:
            behind = {site.node.name for site in self.needed_for(references)}
            needed = [*self.live_sites(), *self.needed_for(self.nodes.keys() - behind)]
            self.remove(behind - {site.node.name for site in needed})

    def remove(self, names: Container[str]) -> None:
        for position in reversed(range(len(self._stored))):
            if self._stored[position].name in names:
                del self.nodes[self._stored[position].name]
                del self._stored[position]

    def needed_for(self, references: Iterable[str], fed: Iterable[str] = ()) -> list["Site"]:
        """The nodes that must run to give `references`."""
        seen = set(map(node_name, fed))
        pending = deque(map(node_name, references))
        sites = []
        while pending:
            name = pending.popleft()
            if name not in seen and name in self.nodes:
                seen.add(name)
                sites.append(Site(self, self.nodes[name]))
                pending.extend(map(node_name, self.nodes[name].input))
        return sites

    def ends(self) -> list[str]:
        """This function's results, and the nodes that a call of it waits for."""
        return [*self.definition.ret.values(), *self.definition.control_ret.values()]

    def live_sites(self) -> list["Site"]:
        """The nodes that run when this function is called."""
        return self.needed_for(self.ends())

    @property
    def place(self) -> Place:
        return Place(self.graph.tags, self.name)


@dataclass(frozen=True, eq=False, slots=True)
class Site:
    """A node, with the body that it is in."""

    body: Body
    node: NodeDef

    @property
    def place(self) -> Place:
        return Place(self.body.graph.tags, self.body.name, self.node.name)

    def function_references(self) -> Iterator[Any]:
        """The attribute values that name a function: a call's, a loop's body, a branch."""
        attrs = self.node.attr
        for key in attrs:
            if key not in _PLAIN_ATTRS:
                value = attrs[key]
                if value.HasField("func"):
                    yield value.func
                yield from value.list.func

    def callees(self) -> list[Body]:
        functions = self.body.graph.functions
        names = [self.node.op, *(reference.name for reference in self.function_references())]
        return [functions[name] for name in names if name in functions]

    @property
    def is_call(self) -> bool:
        return self.node.op in CALL_OPS or self.node.op in self.body.graph.functions


# Skipping the commonest attributes halves the time of a walk.
_PLAIN_ATTRS = frozenset({"T", "dtype", "value", "_output_shapes"})


class Graph:
    def __init__(self, meta: MetaGraphDef) -> None:
        self.meta = meta
        self.tags = tuple(meta.meta_info_def.tags)
        self.main = Body(self, None)
        self.functions = {
            function.signature.name: Body(self, function)
            for function in meta.graph_def.library.function
        }

    def bodies(self) -> list[Body]:
        return [self.main, *self.functions.values()]

    def sites(self) -> list[Site]:
        return [site for body in self.bodies() for site in body.sites()]

    def definition(self, op: str) -> Any:
        """Its OpDef: a function's, the newest release's or else the exporter's. Raises KeyError."""
        if op in self.functions:
            return self.functions[op].definition.signature
        return tables_of(NEWEST).ops.get(op) or self._exported_ops[op]

    @cached_property
    def _exported_ops(self) -> dict[str, Any]:
        return {op.name: op for op in self.meta.meta_info_def.stripped_op_list.op}

    def output_types(self, node: NodeDef) -> dict[str, str]:
        """As `Tables.output_types`, for any op that has a definition."""
        return tables_of(NEWEST).output_types(node, self.definition(node.op))

    def add_function(self, stem: str) -> Body:
        """An empty, stateful function, named as TensorFlow names them."""
        number = len(self.functions)
        while (name := f"__inference_{stem}_{number}") in self.functions:
            number += 1
        function = self.meta.graph_def.library.function.add()
        function.signature.name, function.signature.is_stateful = name, True
        self.functions[name] = Body(self, function)
        return self.functions[name]

    def callers(self) -> dict[Body, list[Site]]:
        callers = defaultdict(list)
        for site in self.sites():
            for callee in site.callees():
                callers[callee].append(site)
        return callers

    def init_ops(self) -> list[str]:
        """What a loader runs after it has restored the checkpoint."""
        if INIT_SIGNATURE in self.meta.signature_def:
            names = [info.name for info in self.meta.signature_def[INIT_SIGNATURE].outputs.values()]
            return list(map(node_name, names))
        for key in ("saved_model_main_op", "legacy_init_op"):
            if key in self.meta.collection_def:
                return list(map(node_name, self.meta.collection_def[key].node_list.value))
        return []

    def loading_sites(self) -> list[Site]:
        return self.main.needed_for([self.meta.saver_def.restore_op_name, *self.init_ops()])

    def signature_names(self) -> list[str]:
        """The signatures that users call, which leaves out the loader's own."""
        return sorted(n for n in self.meta.signature_def if not n.startswith("__saved_model_"))

    def fed_nodes(self) -> set[str]:
        infos = (info for each in self.meta.signature_def.values() for info in each.inputs.values())
        return set(map(node_name, _tensors(infos)))

    def signature_sites(self, name: str) -> list[Site]:
        """The nodes of the main graph that a call of this signature runs."""
        signature = self.meta.signature_def[name]
        fed = _tensors(signature.inputs.values())
        return self.main.needed_for(_tensors(signature.outputs.values()), fed)


def _tensors(infos: Iterable[Any]) -> Iterator[str]:
    for info in infos:
        if info.HasField("coo_sparse"):
            yield info.coo_sparse.values_tensor_name
            yield info.coo_sparse.indices_tensor_name
            yield info.coo_sparse.dense_shape_tensor_name
        elif info.HasField("composite_tensor"):
            yield from _tensors(info.composite_tensor.components)
        else:
            yield info.name
