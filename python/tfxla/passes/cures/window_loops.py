"""Builds what takes the place of a gather or scatter at windows: a check, and a loop of slices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tfxla.graph import attrs
from tfxla.graph.index import Body, Site, data_inputs
from tfxla.graph.nodes import copy_attrs, set_types
from tfxla.graph.splice import BOOL, INT32, Builder, Input, Splice
from tfxla.runtimes.facts import fact

GATHERS = ("GatherV2", "GatherNd")
_SCATTERS = ("ScatterNd", "UnsortedSegmentSum", "TensorScatterAdd")
INDICES_AT = {op: 0 if op == "ScatterNd" else 1 for op in (*GATHERS, *_SCATTERS)}
TYPES = ("float16", "bfloat16", "float32", "float64", "int32", "int64")


@dataclass(frozen=True)
class Windows:
    site: Site
    width: int
    axis: int
    """The first indexed axis."""
    batch: int
    """How many leading axes the table and the indices share."""
    depth: int
    """How many axes are indexed."""
    is_nd: bool
    is_certain: bool
    """Whether the indices are nothing but starts plus the range, so that only the starts matter."""

    @property
    def dtype(self) -> attrs.DType:
        return attrs.dtype(self.site.node, "Tparams" if self.site.node.op in GATHERS else "T")

    def input_types(self) -> list[attrs.DType]:
        node = self.site.node
        arguments = self.site.body.graph.definition(node.op).input_arg
        return [
            attrs.dtype(node, it.type_attr, "int32") if it.type_attr != "T" else self.dtype
            for it in arguments
        ]


def rewrite(it: Windows) -> None:
    node, body = it.site.node, it.site.body
    splice = Splice(it.site, "Tparams" if node.op in GATHERS else "T")
    first, starts, are_windows = _Parts(it, splice, splice.inputs).checked_starts()
    types = [*it.input_types(), it.input_types()[INDICES_AT[node.op]], INT32]

    def original(inner: Body, arguments: Sequence[str]) -> list[str]:
        inputs = list(arguments[:-2])
        if it.is_certain:  # so that XLA need not store all indices before it knows the branch
            inputs[INDICES_AT[node.op]] = _Parts(it, Builder(inner), inputs).indices(arguments[-2])
        copy = inner.add(node.op, node.op, *inputs)
        copy_attrs(copy, node, without=[key for key in node.attr if key.startswith("_")])
        return [inner.output(copy)]

    def by_slices(inner: Body, arguments: Sequence[str]) -> list[str]:
        parts = _Parts(it, Builder(inner), arguments[:-2])
        return [parts.by_slices(inner, arguments[-1])]

    branch = body.add(
        f"{node.name}/windows", "StatelessIf", are_windows, *data_inputs(node), first, starts
    )
    attrs.assign(branch.attr, Tcond=BOOL, **dict.fromkeys(fact("shortcut"), True))
    set_types(branch, "Tin", (each.name for each in types))
    set_types(branch, "Tout", [it.dtype.name])
    for key, build in [("then_branch", by_slices), ("else_branch", original)]:
        branch.attr[key].func.name = _function(body, types, [it.dtype], build)
    splice.finish(body.output(branch))


class _Parts:
    """All sizes are int32 vectors, which XLA computes as it compiles."""

    def __init__(self, it: Windows, builder: Builder, inputs: Sequence[str]) -> None:
        self._it, self._b, self._inputs = it, builder, inputs
        self._int = builder.int_op
        op, types = it.site.node.op, it.input_types()
        self._indices, self._index = inputs[INDICES_AT[op]], types[INDICES_AT[op]]
        self._layout = builder.op("Shape", self._indices, T=self._index)
        if op == "ScatterNd":
            self._table = builder.cast(inputs[2], types[2], INT32)
        else:
            self._table = builder.op("Shape", inputs[0], T=it.dtype)
        if op == "UnsortedSegmentSum":
            rows = self._flat(builder.cast(inputs[2], types[2], INT32))
            rank = self._flat(builder.op("Rank", self._indices, T=self._index))
            self._table = builder.join(rows, builder.slice(self._table, rank, [-1]))
        self._sizes = self._part(self._table, it.axis, it.depth)
        self._along = [0] * (it.depth - 1) + [1]  # a window runs along the last indexed axis
        self._inner = self._product(self._part(self._table, it.axis + it.depth, -1))

    def indices(self, first: str) -> str:
        """All of them, from the first of each window."""
        return self._b.op("Reshape", self._runs(first), self._layout, T=self._index)

    def _runs(self, first: str) -> str:
        steps = self._int("Reshape", self._range([self._it.width]), [-1, 1])
        steps = self._b.cast(self._int("Mul", steps, self._along), INT32, self._index)
        return self._b.op("AddV2", first, steps, T=self._index)

    def checked_starts(self) -> tuple[str, str, str]:
        """Each window's first index, its flat offset, and whether all are windows that fit."""
        it, b, index = self._it, self._b, self._index

        runs = b.op("Reshape", self._indices, [-1, it.width, it.depth], T=index)
        first = b.slice(runs, [0, 0, 0], [-1, 1, -1], index)
        last = self._int("Sub", self._sizes, [1 + (it.width - 1) * each for each in self._along])
        checks = [
            *([] if it.is_certain else [b.op("Equal", runs, self._runs(first), T=index)]),
            b.op("GreaterEqual", first, b.constant(0, dtype=index), T=index),
            b.op("LessEqual", first, b.cast(last, INT32, index), T=index),
        ]
        are_windows = b.op("All", b.op("Pack", *map(b.all_of, checks), T=BOOL, N=len(checks)), 0)
        strides = self._int("Cumprod", self._sizes, 0, exclusive=True, reverse=True)
        offsets = self._int("Mul", b.cast(first, index, INT32), strides)
        return first, self._int("Sum", offsets, [1, 2]), are_windows

    def by_slices(self, body: Body, starts: str) -> str:
        it, b, op = self._it, self._b, self._it.site.node.op
        width = self._int("Mul", self._inner, it.width)
        if op in GATHERS:
            starts, shape = self._for_each_outer_row(starts), self._gathered_shape()
        starts = self._int("Mul", starts, self._inner)
        count = self._int("Shape", starts)
        own = self._int("Mul", self._range(count), width)
        if op in GATHERS:
            source, froms, tos = self._inputs[0], starts, own
        else:
            source = self._inputs[{"UnsortedSegmentSum": 0, "ScatterNd": 1}.get(op, 2)]
            froms, tos, shape = own, starts, self._table
        size, zero = self._product(shape), b.cast(0, INT32, it.dtype)
        adds = op == "TensorScatterAdd"
        target = self._inputs[0] if adds else b.op("Fill", size, zero, T=it.dtype)
        # XLA compiles the loop even for tensors that no window fits in.
        source, target = (self._at_least(each, width, it.dtype) for each in (source, target))
        froms, tos = (self._at_least(each, [1], INT32) for each in (froms, tos))
        steps = self._int("Reshape", count, [])
        window = b.op("Fill", width, zero, T=it.dtype)
        result = _loop(body, it.dtype, [b.constant(0), target, steps, source, froms, tos, window])
        return b.op("Reshape", b.slice(result, [0], size, it.dtype), shape, T=it.dtype)

    def _for_each_outer_row(self, starts: str) -> str:
        """The axes before the indexed one repeat each window, within their batch."""
        it = self._it
        batches = self._product(self._part(self._table, 0, it.batch))
        outer = self._product(self._part(self._table, it.batch, it.axis - it.batch))
        rows = self._range(self._int("Mul", batches, outer))
        rows = self._int("Mul", rows, self._product(self._sizes))
        rows = self._int("Reshape", rows, self._b.join(batches, outer, [1]))
        each = self._int("FloorDiv", self._int("Shape", starts), self._int("Maximum", batches, 1))
        starts = self._int("Reshape", starts, self._b.join(batches, [1], each))
        return self._flat(self._int("AddV2", rows, starts))

    def _gathered_shape(self) -> str:
        it = self._it
        limits = [it.batch], [-1], [1]
        layout = self._int(
            "StridedSlice", self._layout, *limits, Index=INT32, end_mask=int(not it.is_nd)
        )
        inner = self._part(self._table, it.axis + it.depth, -1)
        return self._b.join(self._part(self._table, 0, it.axis), layout, inner)

    def _at_least(self, tensor: str, size: Input, dtype: attrs.DType) -> str:
        """Flattened, and padded with zeros up to this size."""
        flat = self._b.op("Reshape", tensor, [-1], T=dtype)
        missing = self._int("Sub", size, self._b.op("Shape", flat, T=dtype))
        edges = self._b.join([0], self._int("Maximum", missing, 0))
        return self._b.op("Pad", flat, self._int("Reshape", edges, [1, 2]), T=dtype)

    def _flat(self, integers: str) -> str:
        return self._int("Reshape", integers, [-1])

    def _part(self, sizes: str, start: int, count: int) -> str:
        return self._b.slice(sizes, [start], [count])

    def _product(self, sizes: str) -> str:
        return self._int("Prod", sizes, [0], keep_dims=True)

    def _range(self, count: Input) -> str:
        return self._b.op("Range", 0, self._int("Reshape", count, []), 1)


def _loop(body: Body, dtype: attrs.DType, state: Sequence[str]) -> str:
    """Each step adds a window of the source to the target."""
    types = [INT32, dtype, INT32, dtype, INT32, INT32, dtype]

    def goes_on(inner: Body, arguments: Sequence[str]) -> list[str]:
        return [Builder(inner).op("Less", arguments[0], arguments[2], T=INT32)]

    def step(inner: Body, arguments: Sequence[str]) -> list[str]:
        b, (number, target, _, source, froms, tos, window) = Builder(inner), arguments
        one, width = b.constant([1]), b.op("Shape", window, T=dtype)

        def read(tensor: str, start: str, size: str, of: attrs.DType) -> str:
            return b.op("XlaDynamicSlice", tensor, start, size, T=of, Tindices=INT32)

        at = b.op("Reshape", number, one, T=INT32)
        start, to = (read(each, at, one, INT32) for each in (froms, tos))
        values = b.op(
            "AddV2", read(target, to, width, dtype), read(source, start, width, dtype), T=dtype
        )
        target = b.op("XlaDynamicUpdateSlice", target, values, to, T=dtype, Tindices=INT32)
        return [b.int_op("AddV2", number, 1), target, *arguments[2:]]

    loop = body.add("loop", "StatelessWhile", *state)
    set_types(loop, "T", (each.name for each in types))
    loop.attr["cond"].func.name = _function(body, types, [BOOL], goes_on)
    loop.attr["body"].func.name = _function(body, types, types, step)
    return body.output(loop, 1)


def _function(
    beside: Body,
    takes: Sequence[attrs.DType],
    gives: Sequence[attrs.DType],
    build: Callable[[Body, Sequence[str]], Sequence[str]],
) -> str:
    body = beside.graph.add_function("tfxla_windows")
    body.definition.signature.is_stateful = False
    for position, dtype in enumerate(takes):
        body.add_argument(f"argument{position}", dtype.name)
    for position, pair in enumerate(zip(gives, build(body, body.arguments()), strict=True)):
        body.add_result(f"result{position}", pair[0].name, pair[1])
    return body.definition.signature.name
