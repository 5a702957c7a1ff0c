"""Replaces one node by several, without touching the nodes that use it."""

from collections.abc import Sequence

from tfxla.graph import attrs, nodes
from tfxla.graph.index import Body, Site, data_inputs, node_name
from tfxla.graph.shapes import Shape, forget_shape, record_shape
from tfxla.model.schema import NodeDef

BOOL, INT32 = attrs.DType("bool"), attrs.DType("int32")
Input = str | int | Sequence[int]
"""A tensor, or the values of an int32 constant."""


class Builder:
    """Adds nodes to a body, and gives their tensors."""

    def __init__(self, body: Body, beside: NodeDef | None = None) -> None:
        """With `beside`, new nodes take their name's prefix and their device from that node."""
        self._body, self._beside = body, beside

    def op(
        self, op: str, *inputs: Input, recorded: Shape | None = None, **values: attrs.Value
    ) -> str:
        node = self._new(op, [it if isinstance(it, str) else self.constant(it) for it in inputs])
        attrs.assign(node.attr, **values)
        if recorded is not None:
            record_shape(node, recorded)
        return self._body.output(node)

    def int_op(self, op: str, *inputs: Input, **values: attrs.Value) -> str:
        return self.op(op, *inputs, recorded=None, T=INT32, **values)

    def constant(self, values: int | Sequence[int], *shape: int, dtype: attrs.DType = INT32) -> str:
        """An integer scalar or vector, or, given a shape, a tensor in row-major order."""
        node = self._new("Const", [])
        flat, dims = ([values], ()) if isinstance(values, int) else (values, shape or [len(values)])
        nodes.make_const(node, nodes.listed(flat, dtype.name, dims))
        return self._body.output(node)

    def cast(self, tensor: Input, source: attrs.DType, target: attrs.DType) -> str:
        return self.op("Cast", tensor, SrcT=source, DstT=target)

    def slice(self, tensor: str, start: Input, size: Input, dtype: attrs.DType = INT32) -> str:
        return self.op("Slice", tensor, start, size, T=dtype, Index=INT32)

    def join(self, *sizes: Input) -> str:
        return self.int_op("ConcatV2", *sizes, 0, N=len(sizes))

    def all_of(self, booleans: str) -> str:
        return self.op("All", self.op("Reshape", booleans, [-1], T=BOOL), 0)

    def size_at(self, shape: str, axis: int | str, dtype: attrs.DType = INT32) -> str:
        """One value of a vector. A negative position counts from the end."""
        one = self.constant([1])
        at = self.int_op("Mul", axis, one)
        limits = at, self.int_op("AddV2", at, one), one
        return self.op("StridedSlice", shape, *limits, T=dtype, Index=INT32, shrink_axis_mask=1)

    def _new(self, op: str, inputs: Sequence[str]) -> NodeDef:
        if self._beside is None:
            return self._body.add(op, op, *inputs)
        if not inputs and not self._body.function:  # it would fall outside a TF1 loop's frame
            inputs = [f"^{node_name(self._beside.input[0])}"]
        node = self._body.add(f"{self._beside.name}/{op}", op, *inputs)
        node.device = self._beside.device
        return node


class Splice(Builder):
    """Builds the replacement of a node that has one output.

    The node ends as an Identity of the result, so its name still feeds and fetches.
    """

    def __init__(self, site: Site, type_attribute: str = "T") -> None:
        super().__init__(site.body, site.node)
        self._node = site.node
        self.inputs = data_inputs(site.node)
        self.dtype = attrs.dtype(site.node, type_attribute)
        self._successors: list[Site] = []

    def split(self, tensor: str, shape: Shape, count: int) -> list[str]:
        """Cuts the last axis into equal parts."""
        node = self._new("Split", [self.constant(len(shape) - 1), tensor])
        attrs.assign(node.attr, T=self.dtype, num_split=count)
        record_shape(node, (*shape[:-1], shape[-1] // count), outputs=count)
        return [self._body.output(node, index) for index in range(count)]

    def without_static_shape(self, tensor: str) -> str:
        node = self._new("PlaceholderWithDefault", [tensor])
        attrs.assign(node.attr, dtype=self.dtype)
        node.attr["shape"].shape.unknown_rank = True
        return self._body.output(node)

    def successor(
        self,
        *inputs: str,
        op: str | None = None,
        without: Sequence[str] = (),
        recorded: Shape | None = None,
        **values: attrs.Value,
    ) -> str:
        """A copy of the node, control inputs included, on other inputs and attributes."""
        controls = self._node.input[len(self.inputs) :]
        node = self._new(op or self._node.op, [*inputs, *controls])
        nodes.copy_attrs(node, self._node, without)
        attrs.assign(node.attr, **values)
        if recorded is None:
            forget_shape(node)
        else:
            record_shape(node, recorded)
        self._successors.append(Site(self._body, node))
        return self._body.output(node)

    def finish(self, result: str) -> list[Site]:
        """Makes the node hand on `result`. Returns its successors, for further rewriting."""
        controls = [] if self._successors else self._node.input[len(self.inputs) :]
        before = self._body.output(self._node)
        nodes.hand_on(self._node, [result, *controls], [self.dtype.name])
        if (after := self._body.output(self._node)) != before:
            self._body.redirect({before: after})
        return self._successors
