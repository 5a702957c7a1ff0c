"""Makes compiled code refuse the shapes that TensorFlow's kernel refuses, and XLA's takes.

The op's result passes through a Slice that is too large if the shapes do not fit. XLA works that
out as it compiles, so the check costs nothing. Without XLA, the op itself fails first.
"""

from collections import defaultdict
from itertools import chain, repeat

from tfxla.graph import attrs
from tfxla.graph.nodes import copy_attrs
from tfxla.graph.shapes import UNKNOWN
from tfxla.graph.splice import INT32, Builder
from tfxla.passes.compile.operations import Operation
from tfxla.passes.compile.policy import Policy

_UNCHECKED = "/tfxla_unchecked"
_Axis = tuple[int, int]
"""An input's position, and an axis of it."""


def add_shape_check(it: Operation, policy: Policy) -> bool:
    """Returns whether the op needed one."""
    rule = policy.verdict(it).check
    if rule is None or rule.test == "unfused" or it.node.name.endswith(_UNCHECKED):
        return False
    is_broadcast = rule.test == "broadcast"
    pairs = [] if is_broadcast else [pair for pair in _equal_axes(it) if not _fits(it, *pair)]
    if not (_may_tile(it) if is_broadcast else pairs):
        return False
    node, b = it.node, Builder(it.body, it.node)
    dtypes = [attrs.DType(policy.flow.type_of(tensor)) for tensor in it.inputs]
    dtype = attrs.DType(it.output_types[0])
    original = it.body.add(node.name + _UNCHECKED, node.op, *node.input)
    original.device = node.device
    copy_attrs(original, node)
    result = it.body.output(original)
    shapes = [b.op("Shape", x.reference, T=of) for x, of in zip(it.inputs, dtypes, strict=True)]
    size = b.op("Shape", result, T=dtype)
    if is_broadcast:
        size = b.op("BroadcastArgs", shapes[0], size, T=INT32)
    for pair in pairs:
        one, other = (b.size_at(shapes[position], axis) for position, axis in pair)
        size = b.int_op("AddV2", size, b.int_op("Abs", b.int_op("Sub", one, other)))
    attrs.discard(node.attr, *(node.attr.keys() - {"_output_shapes"}))
    node.op, node.input[:] = "Slice", [result, b.op("ZerosLike", size, T=INT32), size]
    attrs.assign(node.attr, T=dtype, Index=INT32)
    return True


def _may_tile(broadcast: Operation) -> bool:
    """XLA repeats an axis whose size divides the one that is asked for."""
    given, wanted = broadcast.inputs[0].shape, broadcast.outputs[0].shape or ()
    pairs = zip(reversed(given or ()), chain(reversed(wanted), repeat(UNKNOWN)), strict=False)
    return given is None or any(a != 1 and (a != b or a == UNKNOWN) for a, b in pairs)


def _equal_axes(product: Operation) -> list[tuple[_Axis, _Axis]]:
    if product.node.op != "Einsum":
        return [((0, -1 - product.is_true("adj_x")), (1, -2 + product.is_true("adj_y")))]
    axes = defaultdict(list)
    operands = attrs.text(product.node, "equation").partition("->")[0].split(",")
    for position, labels in enumerate(operands[: len(product.inputs)]):
        front, _, back = labels.partition("...")
        for axis, label in [*enumerate(front), *enumerate(back, -len(back))]:
            axes[label].append((position, axis))
    return [(first, other) for first, *others in axes.values() for other in others]


def _fits(it: Operation, *pair: _Axis) -> bool:
    shapes = [(it.inputs[position].shape or (), axis) for position, axis in pair]
    one, other = (s[axis] if -len(s) <= axis < len(s) else UNKNOWN for s, axis in shapes)
    return one == other != UNKNOWN
