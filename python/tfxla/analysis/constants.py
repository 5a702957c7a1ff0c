"""Which tensors depend on constants alone, also through captures."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property

from tfxla.graph.folding import constant_nodes, is_stateless
from tfxla.graph.index import BRANCH_OPS, CALL_OPS, LOOP_OPS, Body, Graph, Site, node_name
from tfxla.graph.reach import Reach, with_callees
from tfxla.graph.shapes import count, recorded_shape
from tfxla.model.schema import dtype_number
from tfxla.runtimes.facts import DIFFERS, disagreement
from tfxla.runtimes.releases import NEWEST
from tfxla.runtimes.tables import tables_of

_AS_PURE_AS_THEIR_FUNCTIONS = CALL_OPS | BRANCH_OPS | LOOP_OPS
_RESOURCE = dtype_number("resource")
_NEVER_CONSTANT = frozenset({"PlaceholderWithDefault", "Switch", "Merge", "Enter", "NoOp"})


class Constants:
    """A view of a graph as it is now. Make a new one after an edit."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._arguments: dict[tuple[Body, str], Site | None] = {}
        self._fed = graph.fed_nodes()
        self._names = cache(self._constant_names)

    @cached_property
    def _callers(self) -> dict[Body, list[Site]]:
        return self.graph.callers()

    def source(self, body: Body, reference: str) -> Site | None:
        """The Const whose value this tensor is, behind any Identity or argument."""
        name = node_name(reference)
        for _ in range(len(body.nodes) + 1):
            node = body.nodes.get(name)
            if node is None:
                return self._argument(body, name)
            if body.function is None and name in self._fed:
                break
            if node.op == "Const":
                return Site(body, node)
            if node.op != "Identity" or len(node.input) != 1:
                break
            name = node_name(node.input[0])
        return None

    def integers(self, body: Body, reference: str) -> list[int]:
        """The values of that Const, flattened. Empty unless there is one and it holds integers."""
        from tfxla.graph.tensors import to_array  # NumPy is slow to import

        const = self.source(body, reference)
        array = to_array(const.node.attr["value"].tensor) if const else None
        return [] if array is None or array.dtype.kind != "i" else list(map(int, array.flat))

    def holds(self, body: Body, reference: str) -> bool:
        """Whether the tensor depends on constants alone."""
        return node_name(reference) in self._names(body, self._is_pure)

    def is_computable(self, body: Body, reference: str) -> bool:
        """Constant, and not behind an op whose answer depends on whether it is compiled."""
        return node_name(reference) in self._names(body, self._is_alike)

    def _constant_names(self, body: Body, is_foldable: Callable[[Site], bool]) -> set[str]:
        def can_fold(name: str) -> bool:
            node = body.nodes.get(name)
            if node is None:
                return self._argument(body, name) is not None
            return bool(node.input or node.op == "Const") and is_foldable(Site(body, node))

        inputs = {name: map(node_name, node.input) for name, node in body.nodes.items()}
        return constant_nodes({**dict.fromkeys(body.arguments(), ()), **inputs}, can_fold)

    def _is_pure(self, site: Site) -> bool:
        is_fed = not site.body.function and site.node.name in self._fed
        if is_fed or site.node.op in _NEVER_CONSTANT:
            return False
        inner = (node for body in with_callees(site.callees()) for node in body.nodes.values())
        return all(
            node.op in _AS_PURE_AS_THEIR_FUNCTIONS or is_stateless(node.op, tables_of(NEWEST))
            for node in (site.node, *inner)
        )

    def _is_alike(self, site: Site) -> bool:
        differs = (disagreement(each.node, DIFFERS) for each in Reach("", [site]).sites)
        return self._is_pure(site) and not any(differs)

    def _argument(self, body: Body, name: str) -> Site | None:
        position = body.argument_position(name)
        if (body, name) not in self._arguments and body.function and position is not None:
            self._arguments[body, name] = None  # ends a recursion
            is_variable = body.function.signature.input_arg[position].type == _RESOURCE  # most are
            given = [] if is_variable else list(self._given(body, position))
            if given and all(site and site.place == given[0].place for site in given if given[0]):
                self._arguments[body, name] = given[0]
        return self._arguments.get((body, name))

    def _given(self, body: Body, position: int) -> Iterable[Site | None]:
        """What each caller passes, Python's loader among them."""
        for call in self._callers.get(body, ()):
            at = position + (call.node.op in BRANCH_OPS)
            direct = (call.is_call or call.node.op in BRANCH_OPS) and at < len(call.node.input)
            yield self.source(call.body, call.node.input[at]) if direct else None
        objects = self.graph.meta.object_graph_def
        if body.function and body.name in objects.concrete_functions:
            bound = objects.concrete_functions[body.name].bound_inputs
            at = position - len(body.function.signature.input_arg) + len(bound)
            operation = objects.nodes[bound[at]].constant.operation if at >= 0 else ""
            yield self.source(self.graph.main, operation)


def elements(body: Body, reference: str) -> int | None:
    """How many values a tensor has, where the exporter recorded it."""
    return count(recorded_shape(body, reference))


def stored_bytes(const: Site) -> int:
    """Its size in the file, which is small for one value that fills a large shape."""
    return const.node.attr["value"].ByteSize() if "value" in const.node.attr else 0


def megabytes(size: float) -> str:
    return f"{size / 1e6:.1f} MB"
