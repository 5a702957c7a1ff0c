"""Finds signatures that compute the same, as Keras 3's `serve` and `serving_default` do."""

from collections.abc import Iterable
from functools import cache

from tfxla.graph.index import Graph, node_name
from tfxla.graph.signatures import specs_of, tensors_of
from tfxla.model.schema import NodeDef


def aliases(graph: Graph, preferred: str = "serving_default") -> dict[str, str]:
    """For each signature that repeats another, that other's name."""
    numbers: dict[object, int] = {}

    def described(node: NodeDef, inputs: Iterable[str]) -> bytes:
        copy = NodeDef(op=node.op, input=inputs, device=node.device, attr=node.attr)
        for value in copy.attr.values():
            for callee in (it for it in (value.func, *value.list.func) if it.name):
                callee.name = str(number_of(callee.name))
        return copy.SerializeToString(deterministic=True)

    @cache
    def number_of(name: str) -> int | str:
        """Equal for functions that differ only in their names."""
        if name not in graph.functions or not (it := graph.functions[name].function):
            return name
        nodes = ((node.name, described(node, node.input)) for node in it.node_def)
        results = (it.ret[each.name] for each in it.signature.output_arg)
        marks = (f"{key}={value.b}" for key, value in it.attr.items())
        contents = (*(each.name for each in it.signature.input_arg), *nodes, *results)
        key = (*contents, *sorted(it.control_ret.values()), *sorted(marks))
        return numbers.setdefault(key, len(numbers))

    def computation(name: str) -> object:
        signature = graph.meta.signature_def[name]
        fed = {node_name(it.name): f"{key}=" for key, it in tensors_of(signature.inputs).items()}
        fetched = [it.name for _, it in sorted(tensors_of(signature.outputs).items())]
        # Variables and constants keep their names, since both signatures must share them.
        nodes = [site.node for site in graph.main.needed_for(fetched, fed) if site.node.input]
        names = fed | {node.name: f"{n}#" for n, node in enumerate(nodes)}

        def renamed(it: str) -> str:
            return it.replace(node_name(it), names.get(node_name(it), node_name(it)), 1)

        return *map(renamed, fetched), *(described(it, map(renamed, it.input)) for it in nodes)

    alike: dict[object, list[str]] = {}
    for name in sorted(graph.signature_names(), key=lambda name: name != preferred):
        signature = graph.meta.signature_def[name]
        alike.setdefault((specs_of(signature.inputs), specs_of(signature.outputs)), []).append(name)
    found, first_with = {}, dict[object, str]()
    for interface, names in alike.items():
        for name in names if len(names) > 1 else ():
            if (first := first_with.setdefault((interface, computation(name)), name)) != name:
                found[name] = first
    return found
