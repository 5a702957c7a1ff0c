"""Every place where a SavedModel can ask for XLA. Nothing else looks for marks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from google.protobuf.message import DecodeError

from tfxla.graph import attrs
from tfxla.graph.index import Body, Graph, Place, Site
from tfxla.model.schema import ConfigProto, NodeDef
from tfxla.runtimes.facts import fact

MUST_COMPILE = "_XlaMustCompile"
CLUSTER = "_XlaCompile"
NO_INLINE = "_noinline"
(COMPILE_ID,) = fact("old_mark")
(UNGUARDED,) = fact("unguarded")
OUR_PREFIXES = tuple(f"__inference_{stem}_" for stem in fact("compiled_by_tfxla"))

# Attributes that TensorFlow writes together with a request, and that go with it.
_COMPANIONS = {mark: fact(mark) for mark in fact("marks")}
_JIT_COMPILE_DEFAULT, _JIT_COMPILE_ON = 0, 1


@dataclass(frozen=True)
class Mark:
    """One request for XLA. Opt-outs are not marks."""

    attribute: str
    holder: str
    place: Place
    remove: Callable[[], None]
    site: Site | None = None
    functions: tuple[Body, ...] = ()
    """The functions that it sends to XLA."""
    compiles: bool = True


def find_marks(graph: Graph) -> list[Mark]:
    marks = list(_object_graph_marks(graph))
    for body in graph.bodies():
        if body.function:
            for key in _requests(body.function.attr):
                remove = partial(attrs.discard, body.function.attr, key, *_COMPANIONS[key])
                marks.append(Mark(key, "function", body.place, remove, functions=(body,)))
        for site in body.sites():
            marks.extend(_node_marks(site))
    return marks


def is_ours(site: Site) -> bool:
    """Whether this is a call that tfxla made to compile, with or without a guard."""
    settings = site.node.attr
    is_marked = attrs.is_true(settings, MUST_COMPILE) and "f" in settings
    return UNGUARDED in settings or (is_marked and settings["f"].func.name.startswith(OUR_PREFIXES))


def _requests(holder: attrs.Attrs) -> list[str]:
    return [key for key in _COMPANIONS if attrs.is_true(holder, key)]


def _node_marks(site: Site) -> Iterator[Mark]:
    node = site.node

    def mark(attribute: str, remove: Callable[[], None]) -> Mark:
        holder = "call" if site.is_call else "node"
        return Mark(attribute, holder, site.place, remove, site, tuple(site.callees()))

    for holder in (node.attr, *(reference.attr for reference in site.function_references())):
        for key in _requests(holder):
            yield mark(key, partial(attrs.discard, holder, key, *_COMPANIONS[key]))
    if UNGUARDED in node.attr:
        yield Mark(UNGUARDED, "call", site.place, partial(_unguard, node), site)
    if COMPILE_ID in node.attr or node.op in fact("cluster_output"):
        yield mark(COMPILE_ID, partial(_leave_old_cluster, node))
    config = node.attr.get("config_proto")
    if config is not None and (plain := _without_jit(config.s)) is not None:
        remove = partial(setattr, config, "s", plain)
        yield Mark("JIT level", "config_proto", site.place, remove, site, compiles=False)


def _unguard(call: NodeDef) -> None:
    call.attr["f"].CopyFrom(call.attr[UNGUARDED])
    attrs.discard(call.attr, UNGUARDED)


def _leave_old_cluster(node: NodeDef) -> None:
    """Undoes `xla.compile`, whose results pass through an op that has no kernel."""
    attrs.discard(node.attr, COMPILE_ID)
    if node.op in fact("cluster_output"):
        node.op = "Identity"


@cache
def _without_jit(serialised: bytes) -> bytes | None:
    """The ConfigProto with auto-clustering cleared, or None if it does not ask for it."""
    try:
        config = ConfigProto.FromString(serialised)
    except DecodeError:
        return None
    options = config.graph_options.optimizer_options
    if options.global_jit_level <= 0 and not options.cpu_global_jit:
        return None
    options.cpu_global_jit = False
    if options.global_jit_level > 0:
        options.ClearField("global_jit_level")
    return config.SerializeToString(deterministic=True)


def _object_graph_marks(graph: Graph) -> Iterator[Mark]:
    for number, saved in enumerate(graph.meta.object_graph_def.nodes):
        spec, names = _function_spec(saved)
        if spec.jit_compile == _JIT_COMPILE_ON:
            unnamed = Place(graph.tags, node=f"object {number}")
            place = Place(graph.tags, names[0]) if names else unnamed
            remove = partial(setattr, spec, "jit_compile", _JIT_COMPILE_DEFAULT)
            traces = tuple(graph.functions[n] for n in names if n in graph.functions)
            yield Mark("jit_compile", "object graph", place, remove, functions=traces)


def _function_spec(saved: Any) -> tuple[Any, list[str]]:
    """An object's FunctionSpec, which is empty unless it is a function, and its traces."""
    if saved.HasField("bare_concrete_function"):
        bare = saved.bare_concrete_function
        return bare.function_spec, [bare.concrete_function_name]
    return saved.function.function_spec, list(saved.function.concrete_functions)
