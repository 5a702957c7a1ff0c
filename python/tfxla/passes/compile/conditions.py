"""Builds the condition of each guard: a scalar that is true where XLA gives TensorFlow's answer."""

from collections.abc import Sequence

from tfxla.graph import attrs
from tfxla.graph.index import Body
from tfxla.graph.splice import BOOL, INT32, Builder
from tfxla.passes.compile.dataflow import Dataflow
from tfxla.passes.compile.operations import Operation
from tfxla.runtimes.facts.compile_rules import Rule

_INT64 = attrs.DType("int64")
# A float lies strictly between these, if a cast to the type is defined.
_RANGES = {"uint8": (-1, 256), "int32": (-(2**31), 2**31), "int64": (-(2**62), 2**62)}


class Conditions(Builder):
    """Adds the conditions to a copy of the function that the guarded ops are in."""

    def __init__(self, copy: Body, flow: Dataflow) -> None:
        super().__init__(copy)
        self._flow = flow

    def of(self, it: Operation, rule: Rule) -> list[str]:
        tested = [it.inputs[position] for position in rule.tested]
        typed = [(x.reference, attrs.DType(self._flow.type_of(x))) for x in tested]
        return [self.all_of(self._test(rule.test, it, x, dtype)) for x, dtype in typed]

    def every(self, conditions: Sequence[str]) -> str:
        if not conditions:
            return self.cast(1, INT32, BOOL)
        return self.all_of(self.op("Pack", *conditions, T=BOOL, N=len(conditions)))

    def fitted(self, tensor: str, like: str, dtype: attrs.DType) -> tuple[str, str]:
        """The tensor, forced into the shape of another, and whether it had that shape anyway."""
        own, wanted = (self.op("Shape", it, T=dtype) for it in (tensor, like))
        size = self.op("Pack", self.op("Size", like, T=dtype), T=INT32, N=1)
        edges = self.op("Mul", self.constant([0, 1], 1, 2), size, T=INT32)
        padded = self.op("Pad", self.op("Reshape", tensor, [-1], T=dtype), edges, T=dtype)
        cut = self.slice(padded, [0], size, dtype)
        is_same = self.all_of(self.op("Equal", own, wanted, T=INT32))
        return self.op("Reshape", cut, wanted, T=dtype), is_same

    def _test(self, test: str, it: Operation, x: str, dtype: attrs.DType) -> str:
        if test == "true":
            return x
        if test == "not_nan":
            return self.op("Equal", x, x, T=dtype)
        if test == "gives_no_nan":
            return self._test("not_nan", it, it.outputs[0].reference, dtype)
        if test == "finite":
            return self.op("IsFinite", x, T=dtype)
        if test == "nonzero":
            return self.op("NotEqual", x, self.op("ZerosLike", x, T=dtype), T=dtype)
        if test == "in_range":
            bounds = (self.constant(n, dtype=_INT64) for n in _RANGES[it.output_types[0]])
            low, high = (self.cast(bound, _INT64, dtype) for bound in bounds)
            return self._between(x, low, high, dtype)
        if test == "segment":
            return self.op("Less", x, self.cast(self._limit(it), INT32, dtype), T=dtype)
        if test.startswith("picks"):
            return self._picks(it, x, dtype, from_front=test == "picks")
        limits = self._nd_limits(it, x, dtype) if test == "index_nd" else self._limit(it)
        return self._both([self._indexes(x, limits, dtype), *self._same_batches(it, x, dtype)])

    def _between(self, x: str, low: str, high: str, dtype: attrs.DType) -> str:
        return self._both([self.op("Greater", x, low, T=dtype), self.op("Less", x, high, T=dtype)])

    def _both(self, conditions: list[str]) -> str:
        first, *others = conditions
        return self.op("LogicalAnd", first, self._both(others)) if others else first

    def _indexes(self, indices: str, limits: str, dtype: attrs.DType) -> str:
        below = self.constant(-1, dtype=dtype)
        return self._between(indices, below, self.cast(limits, INT32, dtype), dtype)

    def _sizes(self, it: Operation, position: int) -> str:
        """An input that gives sizes, as int32."""
        tensor = it.inputs[position]
        return self.cast(tensor.reference, attrs.DType(self._flow.type_of(tensor)), INT32)

    def _table_shape(self, it: Operation) -> str:
        table, dtype = it.inputs[0].reference, self._flow.type_of(it.inputs[0])
        if dtype == "resource":
            return self.op("VariableShape", table)
        return self.op("Shape", table, T=attrs.DType(dtype))

    def _limit(self, it: Operation) -> str:
        if it.node.op.startswith("TensorList"):
            return self.op("TensorListLength", it.inputs[0].reference)
        if it.node.op == "UnsortedSegmentSum":
            return self._sizes(it, 2)
        axis = self._sizes(it, 2) if it.node.op == "GatherV2" else it.integer("batch_dims")
        return self.size_at(self._table_shape(it), axis)

    def _nd_limits(self, it: Operation, indices: str, dtype: attrs.DType) -> str:
        shape = self._sizes(it, 2) if it.node.op == "ScatterNd" else self._table_shape(it)
        depth = self.size_at(self.op("Shape", indices, T=dtype), -1)
        limits = self.slice(shape, [0], self.int_op("Pack", depth, N=1))
        # TensorFlow takes no index into an empty table, whichever of its axes is empty.
        return self.int_op("Mul", limits, self.int_op("Sign", self.int_op("Min", shape, 0)))

    def _same_batches(self, it: Operation, indices: str, dtype: attrs.DType) -> list[str]:
        found = []
        for axis in range(it.integer("batch_dims")):
            shapes = self._table_shape(it), self.op("Shape", indices, T=dtype)
            found.append(self.op("Equal", *(self.size_at(s, axis) for s in shapes), T=INT32))
        return found

    def _picks(self, it: Operation, begin: str, dtype: attrs.DType, *, from_front: bool) -> str:
        """Whether each single index of a slice is inside its axis."""
        (count,) = it.inputs[1].shape or (0,)
        specs = [n for n in range(count) if not it.integer("new_axis_mask") >> n & 1]
        ellipsis = next((n for n in specs if it.integer("ellipsis_mask") >> n & 1), count)
        starts, shape, found = self.cast(begin, dtype, _INT64), self._table_shape(it), []
        for axis, n in enumerate(specs):
            if it.integer("shrink_axis_mask") >> n & 1:
                size = self.size_at(shape, axis if n < ellipsis else axis - len(specs))
                index = self.size_at(starts, n, _INT64)
                if not from_front:  # -1 becomes 0, and so on
                    index = self.op("Maximum", index, self.op("Invert", index, T=_INT64), T=_INT64)
                found.append(self._indexes(index, size, _INT64))
        return self.every(found)
