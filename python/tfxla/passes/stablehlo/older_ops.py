"""The XlaConvV2, XlaGather and so on of older exports, as the StableHLO ops that they are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tfxla.graph import attrs
from tfxla.graph.index import Body, Site, data_inputs, node_name
from tfxla.graph.shapes import count
from tfxla.graph.tensors import unpacked
from tfxla.model.schema import xla_message
from tfxla.passes.compile.operations import Operation, Tensor
from tfxla.passes.stablehlo import elementwise
from tfxla.passes.stablehlo.arithmetic import Ops
from tfxla.passes.stablehlo.interpreter import lower
from tfxla.passes.stablehlo.program import Type, Unsupported
from tfxla.passes.stablehlo.step import Region, Step
from tfxla.passes.stablehlo.values import Value

_SAME_IN_XLA = frozenset(
    {"AddV2", "Sub", "Mul", "RealDiv", "Neg", "Abs", "Maximum", "Minimum", "Exp", "Log", "Log1p"}
    | {"Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual", "IsNan", "IsFinite"}
    | {"LogicalAnd", "LogicalOr", "LogicalNot", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Invert"}
    | {"LeftShift", "RightShift"}
)
_MOST_NODES = 500
_MOST_SIZES = 64


def lower_older(ops: Ops, site: Site, arguments: Sequence[Value]) -> list[Value]:
    """`arguments` stand for the node's inputs."""
    it = Operation(site)
    operands = [_known(ops, *pair) for pair in zip(it.inputs, arguments, strict=True)]
    outputs = zip(it.output_types, it.outputs, strict=True)
    types = [Type(dtype, tensor.shape or ()) for dtype, tensor in outputs]
    name, step = _FORMS[site.node.op](site, Step(ops, operands, types))
    return lower(name, step)


def _known(ops: Ops, tensor: Tensor, value: Value) -> Value:
    """With its constant parts in sight, if it is a scalar or a few sizes."""
    node = tensor.source.producer
    if node and node.op == "Const" and (count(tensor.shape) or 0) <= _MOST_SIZES:
        array = unpacked(node.attr["value"].tensor)
        return value if array is None else ops.constant(array, value.dtype)
    if node and node.op == "Pack" and value.rank == 1 and "int" in value.dtype:
        parts = [Tensor.at(tensor.body, it).integers for it in data_inputs(node)]
        sizes = zip(parts, ops.sizes_in(value), strict=True) if len(parts) <= _MOST_SIZES else None
        if sizes and any(parts):
            return ops.vector([known[0] if known else size for known, size in sizes])
    return value


def _region(ops: Ops, site: Site, key: str) -> Region:
    return partial(_run, ops, site.body.graph.functions[site.node.attr[key].func.name])


def _run(ops: Ops, body: Body, arguments: Sequence[Value]) -> list[Value]:
    """A function of scalars."""
    if len(body.nodes) > _MOST_NODES:
        raise Unsupported(f"has a function of over {_MOST_NODES} nodes")
    values = dict(zip(body.arguments(), arguments, strict=True))

    def value_of(reference: str) -> Value:
        if (name := node_name(reference)) not in values:
            node = body.nodes[name]
            values[name] = _scalar_op(ops, node, list(map(value_of, data_inputs(node))))
        return values[name]

    return [value_of(body.definition.ret[it.name]) for it in body.definition.signature.output_arg]


def _scalar_op(ops: Ops, node: Any, inputs: list[Value]) -> Value:
    op = "AddV2" if node.op == "Add" else node.op
    is_scalar = op == "Const" and not node.attr["value"].tensor.tensor_shape.dim
    if is_scalar and (array := unpacked(node.attr["value"].tensor)) is not None:
        return ops.constant(array, attrs.dtype(node, "dtype").name)
    if op in ("Identity", "StopGradient", "PreventGradient", "EnsureShape"):
        return inputs[0]
    if op in ("Select", "SelectV2"):
        return ops.select(*inputs)
    if op == "Cast":
        return elementwise.convert(ops, inputs[0], attrs.dtype(node, "DstT").name)
    if op == "Bitcast":
        return ops.bitcast(inputs[0], attrs.dtype(node, "type").name)
    if op not in _SAME_IN_XLA:
        raise Unsupported(f"has a function with {op} in it")
    return ops.apply(op, *inputs)


def _numbers(site: Site, kind: str, **renamed: str) -> dict[str, Any]:
    """`renamed` has StableHLO's names for XLA's."""
    message = xla_message(f"{kind}DimensionNumbers").FromString(
        site.node.attr["dimension_numbers"].s
    )
    values = {it.name: getattr(message, it.name) for it in message.DESCRIPTOR.fields}
    return {renamed.get(k, k): it if isinstance(it, int) else list(it) for k, it in values.items()}


def _dot(site: Site, step: Step) -> tuple[str, Step]:
    names = {f"{side}_batch_dimensions": f"{side}_batching_dimensions" for side in ("lhs", "rhs")}
    return "dot_general", replace(
        step, attributes={"dot_dimension_numbers": _numbers(site, "Dot", **names)}
    )


def _convolution(site: Site, step: Step) -> tuple[str, Step]:
    image, weights, strides, padding, *others = step.operands
    names = ("window_strides", "lhs_dilation", "rhs_dilation")
    *listed, (groups,) = map(step.ops.numbers_in, (strides, *others))
    attributes = {
        **{name: it or None for name, it in zip(names, listed, strict=True)},
        "dimension_numbers": _numbers(site, "Convolution"),
        "feature_group_count": groups,
        "batch_group_count": attrs.integer(site.node, "batch_group_count", 1),
    }
    return "dynamic_conv", replace(step, operands=[image, weights, padding], attributes=attributes)


def _gather(site: Site, step: Step) -> tuple[str, Step]:
    return "dynamic_gather", replace(
        step, attributes={"dimension_numbers": _numbers(site, "Gather")}
    )


def _scatter(site: Site, step: Step) -> tuple[str, Step]:
    numbers = _numbers(
        site, "Scatter", scatter_dims_to_operand_dims="scattered_dims_to_operand_dims"
    )
    region = _region(step.ops, site, "update_computation")
    return "scatter", replace(
        step, attributes={"scatter_dimension_numbers": numbers}, regions=[region]
    )


def _reduce(site: Site, step: Step) -> tuple[str, Step]:
    attributes = {"dimensions": attrs.integers(site.node, "dimensions_to_reduce")}
    return "reduce", replace(
        step, attributes=attributes, regions=[_region(step.ops, site, "reducer")]
    )


def _reduce_window(site: Site, step: Step) -> tuple[str, Step]:
    return "reduce_window", replace(step, regions=[_region(step.ops, site, "computation")])


def _variadic_sort(site: Site, step: Step) -> tuple[str, Step]:
    *operands, axis = step.operands
    attributes = {"dimension": step.ops.numbers_in(axis)[0]}
    region = _region(step.ops, site, "comparator")
    return "sort", replace(step, operands=operands, attributes=attributes, regions=[region])


def _sort(_: Site, step: Step) -> tuple[str, Step]:
    def before(pairs: Sequence[Value]) -> list[Value]:
        return [step.ops.apply("Less", *map(step.ops.order_key, pairs[:2]))]

    return "sort", replace(step, regions=[before])


def _reduce_precision(site: Site, step: Step) -> tuple[str, Step]:
    attributes = {it: attrs.integer(site.node, it) for it in ("exponent_bits", "mantissa_bits")}
    return "reduce_precision", replace(step, attributes=attributes)


_FORMS: dict[str, Callable[[Site, Step], tuple[str, Step]]] = {
    **dict.fromkeys(("XlaDot", "XlaDotV2"), _dot),
    **dict.fromkeys(("XlaConv", "XlaConvV2"), _convolution),
    **dict.fromkeys(("XlaReduce", "XlaVariadicReduce", "XlaVariadicReduceV2"), _reduce),
    **dict.fromkeys(("XlaSort", "XlaKeyValueSort"), _sort),
    **{"XlaGather": _gather, "XlaScatter": _scatter, "XlaReduceWindow": _reduce_window},
    **{"XlaVariadicSort": _variadic_sort, "XlaReducePrecision": _reduce_precision},
}
OLDER_OPS = frozenset(_FORMS)
