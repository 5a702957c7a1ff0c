"""Replaces ops that only XLA runs, and that ordinary ops can stand in for."""

from collections.abc import Callable
from functools import partial

from tfxla.analysis.blockers import has_plain_form
from tfxla.graph import attrs
from tfxla.graph.index import Site
from tfxla.graph.nodes import make_identity_n
from tfxla.graph.splice import INT32, Splice
from tfxla.model.schema import dtype_name
from tfxla.passes.lowering.rule import Lowering
from tfxla.runtimes.facts import fact


def without_shortcut(site: Site) -> Lowering | None:
    settings, (attribute,) = site.node.attr, fact("shortcut")
    if attribute not in settings:
        return None

    def apply() -> list[Site]:
        settings["then_branch"].CopyFrom(settings["else_branch"])
        attrs.discard(settings, attribute)
        return []

    change = "went back from windows to the original op"
    return Lowering("plain_ops", change, "without XLA, that op is the faster", apply)


def is_translated(site: Site) -> bool:
    """Whether `passes/stablehlo` replaces it. The ops here need no shapes, which that pass does."""
    return has_plain_form(site) and site.node.op not in _FORMS


def to_plain_ops(site: Site) -> Lowering | None:
    op = site.node.op
    if op not in _FORMS or site.is_call:
        return None
    change = f"replaced the {op} with ordinary ops"
    return Lowering("plain_ops", change, "only XLA runs it", partial(_FORMS[op], site))


class _Indexing(Splice):
    """With arithmetic on vectors of sizes, so that no rank needs to be known."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.index = attrs.dtype(site.node, "Tindices", "int32")

    def sizes_of(self, tensor: str) -> str:
        return self.op("Shape", tensor, T=self.dtype, out_type=self.index)

    def of_sizes(self, op: str, *operands: str | int) -> str:
        given = (
            self.constant(it, dtype=self.index) if isinstance(it, int) else it for it in operands
        )
        return self.op(op, *given, T=self.index)

    def clamped(self, start: str, sizes: str) -> str:
        """XLA moves a window until all of it is inside."""
        last = self.of_sizes("Sub", self.sizes_of(self.inputs[0]), sizes)
        return self.of_sizes("Maximum", self.of_sizes("Minimum", start, last), 0)

    def sliced(self, tensor: str, start: str, sizes: str) -> str:
        return self.op("Slice", tensor, start, sizes, T=self.dtype, Index=self.index)

    def updated(self, tensor: str, start: str, span: str, steps: str, values: str) -> str:
        limits = start, self.of_sizes("AddV2", start, span), steps
        return self.op(
            "TensorStridedSliceUpdate", tensor, *limits, values, T=self.dtype, Index=self.index
        )


def _slice(site: Site) -> list[Site]:
    it = _Indexing(site)
    tensor, start, sizes = it.inputs
    return it.finish(it.sliced(tensor, it.clamped(start, sizes), sizes))


def _update(site: Site) -> list[Site]:
    it = _Indexing(site)
    tensor, values, start = it.inputs
    sizes = it.sizes_of(values)
    steps = it.of_sizes("OnesLike", sizes)
    return it.finish(it.updated(tensor, it.clamped(start, sizes), sizes, steps, values))


def _pad(site: Site) -> list[Site]:
    """XlaPad can also pad between values, and cuts where the padding is negative."""
    it = _Indexing(site)
    tensor, filler, low, high, between = it.inputs
    of = it.of_sizes
    steps = of("AddV2", between, 1)
    # With its length unknown, Grappler would turn `+ 0` into an op that plugged-in GPUs lack.
    own = it.op("Reshape", it.sizes_of(tensor), it.op("Shape", low, T=it.index), T=it.index)
    span = of("Maximum", of("Sub", of("Mul", own, steps), between), 0)
    before, after = of("Maximum", low, 0), of("Maximum", high, 0)
    sizes = of("AddV2", span, of("AddV2", before, after))
    filled = it.op("Fill", sizes, filler, T=it.dtype, index_type=it.index)
    padded = it.updated(filled, before, span, steps, tensor)
    return it.finish(
        it.sliced(padded, of("Sub", before, low), of("AddV2", span, of("AddV2", low, high)))
    )


def _einsum(site: Site) -> list[Site]:
    splice = Splice(site)
    return splice.finish(splice.successor(*splice.inputs, op="Einsum", N=2))


def _hint(site: Site) -> list[Site]:
    splice = Splice(site)
    if site.node.op == "XlaSetBound":
        splice.dtype = INT32
    return splice.finish(splice.inputs[0])


def _barrier(site: Site) -> list[Site]:
    node = site.node
    make_identity_n(node, list(node.input), list(map(dtype_name, node.attr["T"].list.type)))
    return []


_FORMS: dict[str, Callable[[Site], list[Site]]] = {
    "XlaDynamicSlice": _slice,
    "XlaDynamicUpdateSlice": _update,
    "XlaPad": _pad,
    "XlaEinsum": _einsum,
    "XlaSharding": _hint,
    "XlaSetBound": _hint,
    "XlaOptimizationBarrier": _barrier,
}
